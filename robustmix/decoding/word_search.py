"""CTC prefix beam search (Hannun et al., arXiv 1408.2873) that scores words as they are spelled."""

import math
from collections.abc import Callable, Hashable
from heapq import nlargest
from typing import Any, Protocol

import numpy as np

from robustmix.decoding.tokenizer import BLANK, WORD_START

_BEAMS = 100
_WIDTH = 12.0
"""A hypothesis this many nats behind the best is dropped."""
_RAREST = -9.0
"""A token with a lower log-probability is not tried in that frame."""

Key = tuple[Hashable, str, int]
"""The language model's state, the letters of the word in hand, and the last frame's token."""


class WordScores(Protocol):
    """Weighted log-probabilities."""

    start: Any
    of_beginning: Callable[[str], float]
    """What to expect of a word that begins so, whatever came before it."""

    def of_word(self, state: Any, word: str) -> tuple[float, Hashable]:
        """With the state that follows."""

    def of_end(self, state: Any) -> float: ...


def best_words(log_probs: np.ndarray, pieces: list[str], scores: WordScores) -> list[str]:
    """The likeliest words for [frames, vocab]. Of hypotheses with the same future, the likeliest is kept."""
    letters = [piece.removeprefix(WORD_START) for piece in pieces]
    begins_word = [piece.startswith(WORD_START) for piece in pieces]
    expected = scores.of_beginning
    ended: dict[tuple[Hashable, str], tuple[float, Hashable]] = {}

    def end_word(state: Hashable, word: str) -> tuple[float, Hashable]:
        if (state, word) not in ended:
            ended[state, word] = scores.of_word(state, word) if word else (0.0, state)
        return ended[state, word]

    # A hypothesis has a rank, which counts what is expected of the word in hand, and its finished words.
    beam: list[tuple[Key, tuple[float, tuple[str, ...]]]] = [((scores.start, "", BLANK), (expected(""), ()))]
    for frame in _likely(log_probs):
        found: dict[Key, tuple[float, tuple[str, ...]]] = {}
        floor = -math.inf
        for (state, word, last), (rank, words) in beam:
            for token, log_prob in frame:
                if (new := rank + log_prob) < floor:
                    break
                if token in (BLANK, last):
                    key, past = (state, word, token), words
                elif begins_word[token]:
                    score, after = end_word(state, word)
                    key, past = (after, letters[token], token), (*words, word) if word else words
                    new += score + expected(key[1]) - expected(word)
                else:
                    key, past = (state, word + letters[token], token), words
                    new += expected(key[1]) - expected(word)
                if new < floor:
                    continue
                if other := found.get(key):
                    if past == other[1]:
                        new = max(new, other[0]) + math.log1p(math.exp(-abs(new - other[0])))
                    elif new < other[0]:
                        continue
                found[key] = new, past
                floor = max(floor, new - _WIDTH)
        beam = nlargest(_BEAMS, (it for it in found.items() if it[1][0] >= floor), key=lambda it: it[1][0])

    totals: dict[tuple[str, ...], float] = {}
    for (state, word, _), (rank, words) in beam:
        score, after = end_word(state, word)
        said = (*words, word) if word else words
        total = rank - expected(word) + score + scores.of_end(after)
        totals[said] = np.logaddexp(totals.get(said, -math.inf), total)
    return list(max(totals, key=totals.__getitem__))


def _likely(log_probs: np.ndarray) -> list[list[tuple[int, float]]]:
    """Each frame's tokens worth trying, the likeliest first."""
    order = np.argsort(-log_probs, 1)
    ranked = np.take_along_axis(log_probs, order, 1)
    counts = (ranked >= _RAREST).sum(1).clip(1)
    return [
        list(zip(tokens[:count].tolist(), values[:count].tolist(), strict=True))
        for tokens, values, count in zip(order, ranked, counts, strict=True)
    ]
