"""Other people's speech, to mix into a target."""

import logging
import os
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from robustmix import phones
from robustmix.audio import Samples
from robustmix.augment.clip import pick
from robustmix.augment.excerpts import Excerpts
from robustmix.corpus import AudioCache, Utterance, open_corpus
from robustmix.corpus.model import WHOLE, in_arpabet
from robustmix.corpus.splits import by_voice, training_splits
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.identity import digest, recordings_digest

logger = logging.getLogger(__name__)

Segment = tuple[Utterance, int, int]


class Talkers:
    """A pool of utterances by speaker and sex.

    Given a path, it takes those that training would and no others, or for the `split` "test" those that a sweep would.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance] | PathLike,
        cache: AudioCache | None = None,
        split: str = "train",
    ) -> None:
        if isinstance(utterances, str | os.PathLike):
            tested = split == "test"
            utterances = (
                open_corpus(utterances, untranscribed=True).test() if tested else _trained_on(utterances)
            )
        self.load = cache or AudioCache()
        self._excerpt = Excerpts()
        self.silent: set[str] = set()
        # Sorted, so that the order of a manifest's rows does not change the mixtures.
        self._spoken = by_voice(sorted(utterances, key=lambda utterance: utterance.id))
        sexes = {voice: max(u.sex for u in spoken) for voice, spoken in sorted(self._spoken.items())}
        self._voices = {sex: [v for v in sexes if sex in (None, sexes[v])] for sex in (None, "F", "M")}

    @property
    def utterances(self) -> list[Utterance]:
        return [utterance for spoken in self._spoken.values() for utterance in spoken]

    @cached_property
    def _contents(self) -> str:
        everyone = self.utterances
        rows = [(u.id, u.speaker, u.sex, u.start, u.stop, u.channel, u.phone_ends) for u in everyone]
        return digest(rows, recordings_digest(list(dict.fromkeys(u.path for u in everyone))))

    def identity(self) -> dict[str, Any]:
        return {"talkers' speech": self._contents}

    def count(self, sex: str | None = None) -> int:
        return len(self._voices[sex])

    def other(self, speaker: str, rng: Generator, sex: str | None = None) -> str:
        """A random speaker who is not `speaker`."""
        voices = self._voices[sex]
        own = bisect_left(voices, speaker)
        present = own < len(voices) and voices[own] == speaker
        if len(voices) == present:
            raise InputError(f"no {sex + ' ' if sex else ''}speaker other than {speaker} is there to mix in")
        index = pick(len(voices) - present, rng)
        return voices[index + (present and index >= own)]

    def others(self, speaker: str, count: int, rng: Generator) -> list[str]:
        """`count` other speakers; one comes twice only when all have been taken."""
        available = max(self.count() - (speaker in self._spoken), 1)
        chosen: list[str] = []
        while len(chosen) < count:
            voice = self.other(speaker, rng)
            if chosen.count(voice) <= len(chosen) // available:
                chosen.append(voice)
        return chosen

    def speech(
        self, length: int, not_by: str, rng: Generator, sex: str | None = None, by: str | None = None
    ) -> tuple[Samples, list[str], int]:
        """`length` samples of one other speaker, the IDs of their utterances, and the offset in the first.

        An utterance that ends too soon is followed by the speaker's next, so the talker covers the target.
        """
        for attempt in range(100):
            spoken = self._spoken[by if by and not attempt else self.other(not_by, rng, sex)]
            index = pick(len(spoken), rng)
            samples, names, offset = self.load(spoken[index]), [spoken[index].id], 0
            if len(samples) >= length:
                samples, offset = self._excerpt(names[0], samples, length, rng)
            else:
                parts, missing = [samples], length - len(samples)
                while missing > 0:
                    index = (index + 1) % len(spoken)
                    parts.append(self.load(spoken[index])[:missing])
                    names.append(spoken[index].id)
                    missing -= len(parts[-1])
                samples = np.concatenate(parts)
            if samples[length // 2] or samples.any():
                return samples, names, offset
            if names[0] not in self.silent:
                self.silent.add(names[0])
                logger.warning("%s is silent and is not mixed in (%d so far)", names[0], len(self.silent))
        raise InputError("the speech to mix in is silent")

    @cached_property
    def arpabet(self) -> bool:
        return in_arpabet(self.utterances)

    @cached_property
    def _segments(self) -> dict[str, list[Segment]]:
        return {
            v: [s for u in spoken for _, s in phone_segments(u, self.arpabet)]
            for v, spoken in self._spoken.items()
        }

    def phone(self, not_by: str, rng: Generator) -> tuple[Samples, str]:
        """A random phone of another speaker, and the ID of its utterance."""
        for _ in range(100):
            if segments := self._segments[self.other(not_by, rng)]:
                utterance, start, stop = segments[pick(len(segments), rng)]
                if (samples := self.load(utterance)[start:stop]).any():
                    return samples, utterance.id
        raise InputError("the other speakers have no phone times: make them with robustmix align")


def _trained_on(data: PathLike) -> list[Utterance]:
    """A training split, or what is left of a corpus when its test and validation speakers are held out."""
    corpus = open_corpus(data)
    whole = WHOLE in corpus.readers
    if whole and "train" in re.findall("[a-z]+", Path(data).name.lower()):
        return corpus.split(WHOLE)
    if (
        not {"test", "valid"} <= corpus.readers.keys()
        and len(by_voice(corpus.split(WHOLE if whole else "train"))) > 3
    ):
        return training_splits(corpus).train
    return corpus.split(WHOLE if whole else "train")


def phone_segments(utterance: Utterance, arpabet: bool) -> list[tuple[str, Segment]]:
    """Each timed phone that is not silence, folded to the scored set."""
    folded = (phones.fold_one(phone, arpabet) for phone in utterance.phones)
    spans = zip(folded, pairwise((0, *utterance.phone_ends)), strict=False)
    return [(p, (utterance, a, b)) for p, (a, b) in spans if p and p != phones.SILENCE and b > a]
