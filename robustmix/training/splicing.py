"""New sentences from a speaker's own words.

On an hour of speech, a network learns its training sentences by heart, and hears a rare word in one context
only. Runs of words, cut where the network itself finds their boundaries and joined anew, prevent both.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from speechbrain.utils import checkpoints

from robustmix import parallel
from robustmix.alignment.word_times import word_edges, words_of
from robustmix.audio import Samples
from robustmix.augment.clip import at_level_of, pick
from robustmix.corpus import AudioCache, Utterance
from robustmix.levels import mean_power
from robustmix.recognizers.transcriber import Transcriber

MOST_HOURS = 2
"""A larger corpus has variety of its own, and would not stay in memory for the many reads."""

_CUT_AFTER = (0.15, 0.4)
"""Shares of the run after which words are cut: once the network can, and again when it knows the rare ones."""
_LONGEST_RUN = 3
_TRIES = 30
_OVERRUN = 1.03


@checkpoints.register_checkpoint_hooks
class Splicer:
    """Stands in for a `share` of the utterances, once `cut` has found words. Data workers see each new cut."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        targets: Sequence[list[int]],
        pieces: Sequence[str],
        load: AudioCache,
        share: float,
        most_cost: float = 1.5,
    ) -> None:
        """An utterance counts as learnt if its best path costs at most `most_cost` nats a token."""
        self._utterances, self._load, self._share, self.most_cost = utterances, load, share, most_cost
        self._words = [words_of(tokens, pieces) for tokens in targets]
        self._levels = [mean_power(load(utterance)) ** 0.5 for utterance in utterances]
        self._firsts = [0, *accumulate(len(words) + 1 for words in self._words)]
        # From `_firsts` on, the samples at which an utterance's words begin and its last ends; zeros until cut.
        self._edges = torch.zeros(self._firsts[-1], dtype=torch.int32).share_memory_()
        counts = Counter(word for words in self._words for word in words)
        self._spoken: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for index, (utterance, words) in enumerate(zip(utterances, self._words, strict=True)):
            self._spoken[utterance.voice] += [(index, position) for position in range(len(words))]
        # A word that is said a quarter as often is drawn half as often.
        self._odds = {
            voice: np.cumsum([counts[self._words[index][position]] ** -0.5 for index, position in places])
            for voice, places in self._spoken.items()
        }

    @staticmethod
    def is_due(epoch: int, number_of_epochs: int) -> bool:
        return any(epoch - 1 == int(share * number_of_epochs) for share in _CUT_AFTER)

    def cut(self, transcriber: Transcriber) -> None:
        """Find the words of the utterances that the network has learnt. The others are not spliced from."""
        self._edges.copy_(parallel.from_leader(lambda: self._found_edges(transcriber)))

    def _found_edges(self, transcriber: Transcriber) -> torch.Tensor:
        edges = torch.zeros_like(self._edges)
        for index, found in enumerate(
            word_edges(transcriber, self._utterances, self._words, self._load, self.most_cost)
        ):
            if found:
                edges[self._firsts[index] : self._firsts[index + 1]] = torch.tensor(found)
        return edges

    def __call__(self, utterance: Utterance, rng: Generator) -> tuple[Samples, list[int]] | None:
        """Audio with the utterance's speaker, level and about its length, with its tokens; or None to keep it."""
        places, odds = self._spoken[utterance.voice], self._odds[utterance.voice]
        if rng.random() >= self._share or not places:
            return None
        edges, room = self._edges.numpy(), utterance.length * _OVERRUN
        parts, tokens, misses = [], [], 0
        while misses < _TRIES:
            index, position = places[np.searchsorted(odds, rng.random() * odds[-1])]
            words, run = self._words[index], 1 + pick(_LONGEST_RUN, rng)
            first = max(position - pick(run, rng), 0)
            last = min(first + run, len(words))
            start, stop = edges[self._firsts[index] + first], edges[self._firsts[index] + last]
            if not 0 < stop - start <= room:
                misses += 1
                continue
            parts.append(self._load(self._utterances[index])[start:stop] / self._levels[index])
            tokens += [token for word in words[first:last] for token in word]
            room -= stop - start
        return (at_level_of(self._load(utterance), np.concatenate(parts)), tokens) if parts else None

    @checkpoints.mark_as_saver
    def save(self, path: Path) -> None:
        torch.save(self._edges, path)

    @checkpoints.mark_as_loader
    def load(self, path: Path, end_of_epoch: bool) -> None:
        self._edges.copy_(torch.load(path))
