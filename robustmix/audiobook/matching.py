"""Finding rough transcripts in a book.

Everything is compared as letters without spaces, because a weak recogniser gets most letters right
while it splits and joins words. A label is always a run of the book's whole words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

_GRAM = 5
_COMMON = 200
"""A run of letters that stands in more places than this says little about where a piece is."""
_DISTINCT = 20
"""A transcript of fewer letters could be anywhere, and is placed only against a neighbour."""
_FOUND, _TRUSTED = 0.45, 0.3
"""Shares of wrong letters up to which a piece has been found, and up to which its label is used."""
_NEAR_WORDS = 4
_EDGE, _WINDOW, _SKIPPED = 8, 24, 8

NOT_FOUND = "not in the book"
DIFFERS = "differs too much from the book"
SKIP = "words skipped or added"
EDGE = "first or last words uncertain"
NUMERAL = "holds a numeral"


@dataclass
class Match:
    """The book's words from `first` up to `last`. `doubt`, if any, is why the label must not be used."""

    first: int = 0
    last: int = 0
    doubt: str = NOT_FOUND

    def __bool__(self) -> bool:
        return self.last > self.first


def _letters(sentence: str) -> str:
    return sentence.replace(" ", "").replace("'", "")


def _grams(letters: str) -> NDArray[np.uint64]:
    codes = np.frombuffer(letters.encode("utf-32-le"), np.uint32).astype(np.uint64)
    hashes = np.zeros(max(len(codes) - _GRAM + 1, 0), np.uint64)
    for offset in range(_GRAM):
        hashes = hashes * np.uint64(1_000_003) + codes[offset : offset + len(hashes)]
    return hashes


class Book:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self._letters = _letters("".join(words))
        self._starts = np.cumsum([0, *(len(_letters(word)) for word in words)])
        grams = _grams(self._letters)
        self._places = np.argsort(grams, kind="stable")
        self._grams = grams[self._places]

    def match(self, transcripts: Sequence[str]) -> list[Match]:
        """Place a recording's consecutive, normalised transcripts."""
        heard = [_letters(transcript) for transcript in transcripts]
        matches: list[Match] = []
        expected = 0
        for letters in heard:
            matches.append(self._search(letters, expected) if len(letters) >= _DISTINCT else Match())
            expected = matches[-1].last or expected
        self._place_by_neighbours(heard, matches)
        for index, (before, after) in enumerate(pairwise(matches)):
            if before and after and 0 < abs(after.first - before.last) <= _NEAR_WORDS:
                self._settle_boundary(heard[index], before, heard[index + 1], after)
        joined = [False, *(bool(a and b and a.last == b.first) for a, b in pairwise(matches)), False]
        for index, found in enumerate(matches):
            if found:
                found.doubt = self._doubt(heard[index], found, joined[index], joined[index + 1])
        return matches

    def _text(self, first: int, last: int) -> str:
        return self._letters[self._starts[first] : self._starts[last]]

    def _cost(self, letters: str, first: int, last: int) -> int:
        return Levenshtein.distance(letters, self._text(first, last))

    def _word_at(self, letter: int) -> int:
        return min(int(np.searchsorted(self._starts, letter)), len(self.words))

    def _near(self, word: int) -> range:
        return range(max(word - _NEAR_WORDS, 0), min(word + _NEAR_WORDS, len(self.words)) + 1)

    def _search(self, letters: str, expected: int) -> Match:
        """Try where the last piece ended, then the places that share most runs of letters."""
        grams = _grams(letters)
        low, high = np.searchsorted(self._grams, grams), np.searchsorted(self._grams, grams, "right")
        votes = [
            self._places[a:b] - at
            for at, (a, b) in enumerate(zip(low, high, strict=True))
            if b - a <= _COMMON
        ]
        bins, counts = np.unique(np.concatenate([np.zeros(1, np.intp), *votes]) // 8, return_counts=True)
        starts = [expected, *(self._word_at(8 * int(place)) for place in bins[np.argsort(-counts)[:4]])]
        cost, _, found = min(
            (*self._fit(letters, start, rank),) for rank, start in enumerate(dict.fromkeys(starts))
        )
        return found if cost <= _FOUND * len(letters) else Match()

    def _fit(self, letters: str, first: int, rank: int) -> tuple[int, int, Match]:
        """Move each end by whole words while that brings the text closer."""
        last, moved = self._word_at(self._starts[first] + len(letters)), None
        while moved != (first, last):
            moved = first, last
            last = min(self._near(last), key=lambda word: (self._cost(letters, first, word), word))
            first = min(self._near(first), key=lambda word: (self._cost(letters, word, last), -word))
        return self._cost(letters, first, last), rank, Match(first, last)

    def _place_by_neighbours(self, heard: list[str], matches: list[Match]) -> None:
        """A short piece is sought right after the piece before it, then right before the piece after it."""
        forwards = [(index, index - 1) for index in range(1, len(heard))]
        for index, neighbour in forwards + [(b, a) for a, b in reversed(forwards)]:
            letters, beside = heard[index], matches[neighbour]
            if matches[index] or not beside or not 0 < len(letters) < _DISTINCT:
                continue
            if neighbour < index:
                spans = [(beside.last, last) for last in range(beside.last, len(self.words) + 1)[1:_DISTINCT]]
            else:
                spans = [(first, beside.first) for first in range(beside.first - 1, -1, -1)[:_DISTINCT]]
            cost, span = min(
                ((self._cost(letters, *span), span) for span in spans), default=(len(letters), (0, 0))
            )
            if cost <= _FOUND * len(letters):
                matches[index] = Match(*span)

    def _settle_boundary(self, letters: str, before: Match, next_letters: str, after: Match) -> None:
        """Neighbours that nearly meet share one boundary, if that fits the transcripts nearly as well."""
        apart = self._cost(letters, before.first, before.last) + self._cost(
            next_letters, after.first, after.last
        )
        low, high = sorted([before.last, after.first])
        costs = sorted(
            (self._cost(letters, before.first, word) + self._cost(next_letters, word, after.last), word)
            for word in range(max(low, before.first + 1), min(high, after.last - 1) + 1)
        )
        if costs and costs[0][0] <= apart + 1 and (len(costs) == 1 or costs[0][0] < costs[1][0]):
            before.last = after.first = costs[0][1]

    def _doubt(self, letters: str, found: Match, joined_before: bool, joined_after: bool) -> str:
        label = self._text(found.first, found.last)
        if any(letter.isdigit() for letter in label):
            return NUMERAL
        operations = Levenshtein.editops(label, letters).as_list()
        if len(operations) > _TRUSTED * len(label):
            return DIFFERS
        # At each of the label's letters: whether it is wrong, and the letters gained or lost there.
        wrong, gained = np.zeros((2, len(label) + 1))
        for tag, position, _ in operations:
            wrong[position] += 1
            gained[position] += (tag == "insert") - (tag == "delete")
        if np.abs(np.convolve(gained, np.ones(_WINDOW))).max() >= _SKIPPED:
            return SKIP
        # A boundary that the neighbour confirms needs less proof from this piece's own letters.
        for edge, joined in ((slice(_EDGE), joined_before), (slice(-_EDGE, None), joined_after)):
            if wrong[edge].sum() > (5 if joined else 2) or abs(gained[edge].sum()) > (3 if joined else 1):
                return EDGE
        return ""
