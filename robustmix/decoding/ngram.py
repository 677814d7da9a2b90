"""Decoding with a word n-gram model, which kenlm reads."""

import math
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from robustmix.decoding.tokenizer import WORD_START, Hypotheses
from robustmix.decoding.word_search import best_words
from robustmix.errors import InputError, first_line
from robustmix.files import read_text

_NEWEST_PYTHON = (3, 12)
"""That kenlm 0.3.0 compiles on."""
_UNKNOWN = -10.0
"""Added to the log10-probability of a word that the model lacks, as SpeechBrain's searcher does."""


def read_arpa(path: Path, phones: Collection[str] = ()) -> str:
    """An ARPA model as kenlm needs it: with no prose above `\\data\\`, and in the lower case that models output.

    Words that differ only in case stay apart, so every probability is the one that kenlm reads in the file.
    A model's `phones` keep their capitals.
    """
    _, marker, body = read_text(path).partition("\\data\\\n")
    if not marker:
        raise InputError(f"{path} is not an ARPA language model: it has no \\data\\ line")
    header, first, grams = body.partition("\\1-grams:")
    counts = "".join(f"ngram {''.join(line.split()[1:])}\n" for line in header.splitlines() if line.strip())
    try:
        lowered = _lowered({word: float(score) for score, word, *_ in _unigrams(body)}, phones)
    except ValueError:
        raise InputError(f"{path} has a 1-gram that is not a log-probability and a word") from None
    lines, order = [], 1
    for line in grams.split("\n"):
        cells = _cells(line)
        if len(cells) > order:
            words = cells[1 : order + 1]
            line = "\t".join([cells[0], " ".join(map(lowered.get, words, words)), *cells[order + 1 :]])
        elif (line := line.strip().lower()).endswith("-grams:"):
            order += 1
        lines.append(line)
    return marker + counts + "\n" + first + "\n".join(lines).rstrip("\n") + "\n"


def _cells(line: str) -> list[str]:
    """As kenlm splits a line: any other kind of space is a part of its word."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _unigrams(arpa: str) -> Iterator[list[str]]:
    start = arpa.find("\\1-grams:")
    return filter(None, map(_cells, arpa[start : arpa.find("\n\\", start)].split("\n")[1:]))


def _lowered(scores: dict[str, float], kept: Collection[str]) -> dict[str, str]:
    """Where the vocabulary lacks a word in lower case, its likeliest spelling takes that place."""
    likeliest = {word.lower(): word for word in sorted(scores, key=scores.__getitem__)}
    return {word: lower for lower, word in likeliest.items() if lower not in scores and word not in kept}


def _kenlm(arpa: str) -> tuple[Any, Any]:
    """The model, and the class of its states."""
    try:
        import kenlm
    except ImportError:
        where = (
            " on Python 3.11 or 3.12, where kenlm compiles" if sys.version_info[:2] > _NEWEST_PYTHON else ""
        )
        raise InputError(f"a language model needs the lm extra{where}: pip install '.[lm]'") from None
    quiet = kenlm.Config()
    quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "lm")
            path.write_text(arpa, encoding="utf-8")
            return kenlm.Model(str(path), quiet), kenlm.State
    except OSError as error:
        raise InputError(f"kenlm cannot read the language model: {first_line(error)}") from None


class NgramSearch:
    """`weight` scales the language model's log-probability, and `bonus` is added for each word."""

    def __init__(self, arpa: str, pieces: Sequence[str], weight: float = 0.5, bonus: float = 1.0) -> None:
        self.arpa, self._pieces = arpa, list(pieces)
        self._model, self._state = _kenlm(arpa)
        self.start = self._state()
        self._model.BeginSentenceWrite(self.start)
        self.words = {word: float(score) for score, word, *_ in _unigrams(arpa)}
        self._sorted = sorted(self.words)
        self._alone = np.array([self.words[word] for word in self._sorted])
        self._unknown = self._model.score("<unk>", bos=False, eos=False) + _UNKNOWN
        self.set_weights(weight, bonus)

    def set_weights(self, weight: float, bonus: float) -> None:
        self.weight, self.bonus, self._scale = weight, bonus, weight * math.log(10)
        self.of_beginning: Callable[[str], float] = lru_cache(1 << 18)(self._of_beginning)

    def __call__(self, alternatives: Tensor | Hypotheses) -> str:
        """The best transcript among one utterance's `Network.alternatives`."""
        if isinstance(alternatives, Tensor):
            best = best_words(alternatives.numpy(), self._pieces, self)
        else:
            spelled = (
                ("".join(self._pieces[token] for token in tokens).replace(WORD_START, " ").split(), score)
                for tokens, score in alternatives
            )
            best, _ = max(spelled, key=lambda found: found[1] + self.of_sentence(found[0]))
        return " ".join(" ".join(best).replace("<unk>", "").split())

    def of_sentence(self, words: Sequence[str]) -> float:
        total, state = 0.0, self.start
        for word in words:
            score, state = self.of_word(state, word)
            total += score
        return total + self.of_end(state)

    def of_word(self, state: Any, word: str) -> tuple[float, Any]:
        score = self._model.BaseScore(state, word, after := self._state())
        return self._scale * (score + _UNKNOWN * (word not in self._model)) + self.bonus, after

    def of_end(self, state: Any) -> float:
        return self._scale * self._model.BaseScore(state, "</s>", self._state())

    def _of_beginning(self, letters: str) -> float:
        """The score of the commonest word that begins so."""
        if not letters:
            return 0.0
        first, stop = (bisect_left(self._sorted, bound) for bound in (letters, letters + chr(sys.maxunicode)))
        return self._scale * float(self._alone[first:stop].max(initial=self._unknown)) + self.bonus
