"""Decoding with a word n-gram model."""

import math
import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from torch import Tensor

from robustmix.decoding.backoff import Backoff
from robustmix.decoding.tokenizer import WORD_START, Hypotheses
from robustmix.decoding.word_search import best_words

_UNKNOWN = -10.0
"""Added to the log10-probability of a word that the model lacks, as SpeechBrain's searcher does."""


class NgramSearch:
    """`weight` scales the language model's log-probability, and `bonus` is added for each word."""

    def __init__(
        self,
        arpa: str,
        pieces: Sequence[str],
        weight: float = 0.5,
        bonus: float = 1.0,
        *,
        source: str = "the language model",
    ) -> None:
        self.arpa, self._pieces = arpa, list(pieces)
        self._model = Backoff(arpa, source)
        self.start, self.words = self._model.start, self._model.words
        self._sorted = sorted(self.words)
        self._alone = np.array([self.words[word] for word in self._sorted])
        self._unknown = self.words["<unk>"] + _UNKNOWN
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

    def of_word(self, state: int, word: str) -> tuple[float, int]:
        score, after = self._model.after(state, word)
        return self._scale * (
            score + _UNKNOWN * (word == "<unk>" or word not in self.words)
        ) + self.bonus, after

    def of_end(self, state: int) -> float:
        return self._scale * self._model.after(state, "</s>")[0]

    def _of_beginning(self, letters: str) -> float:
        """The score of the commonest word that begins so."""
        if not letters:
            return 0.0
        first, stop = (bisect_left(self._sorted, bound) for bound in (letters, letters + chr(sys.maxunicode)))
        return self._scale * float(self._alone[first:stop].max(initial=self._unknown)) + self.bonus
