"""What a sweep will play: utterances, conditions and sets, checked before any model runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

import numpy as np

from robustmix import levels
from robustmix.audio import Samples
from robustmix.augment import Clip, Talkers
from robustmix.corpus import AudioCache, Corpus, Utterance, screening
from robustmix.errors import InputError, some
from robustmix.files import PathLike
from robustmix.identity import digest
from robustmix.seeding import generator
from robustmix.sweeps import curves
from robustmix.sweeps.curves import CLEAN, Condition

LONGEST_S = 300

_PATTERN = np.sin(np.arange(1 << 16, dtype=np.int64) ** 2 % 65521 * (2 * np.pi / 65521)).astype(np.float32)


@dataclass(frozen=True)
class SweepOptions:
    """None means the default: the studies' levels, every pair that the data allows, every effect."""

    tir: Sequence[float] | None = None
    pairs: Sequence[str] | None = None
    noise: Sequence[PathLike] | None = None
    snr: Sequence[float] | None = None
    effects: Sequence[str] | None = None
    rooms: PathLike | None = None
    sets: int = 1
    seed: int = 0
    level: str = "rms"


class Trial(NamedTuple):
    """One mixture as it was played. `heard` names the utterances that were mixed in."""

    utterance: str
    sweep: str
    condition: str
    level: float
    set: int
    heard: tuple[str, ...]
    signature: float
    talker: bool = False
    """One other talker was added, whose words in the output are counted."""


def signature(samples: Samples) -> float:
    """A number that tells two mixtures apart, yet survives rounding differences between machines."""
    start = max((len(samples) - len(_PATTERN)) // 2, 0)
    middle = samples[start : start + len(_PATTERN)]
    return float(middle.dot(_PATTERN[: len(middle)])) / (float(middle.dot(middle)) ** 0.5 + 1e-12)


def _versions() -> str:
    found = []
    for package in ("robustmix", "speechbrain", "torch", "numpy", "transformers"):
        try:
            found.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    return ", ".join(found)


class Plan:
    def __init__(
        self,
        corpus: Corpus,
        sweeps: Sequence[str],
        options: SweepOptions,
        utterances: Sequence[Utterance] | None = None,
        load: AudioCache | None = None,
    ) -> None:
        """`utterances` default to the corpus's test split."""
        if options.sets < 1:
            raise InputError("sets must be at least 1")
        levels.meter(options.level)
        self.corpus, self.options, self.load = corpus, options, load or AudioCache()
        utterances = sorted(corpus.test() if utterances is None else utterances, key=lambda u: u.id)
        screening.refuse_longer(utterances, LONGEST_S, "a sweep")
        # Once before the audio is decoded, so that a wrong option is named at once.
        self.conditions, self.notes = self._conditions(utterances, sweeps)
        self.utterances, silent, self._checksum = screening.sounding(utterances, self.load)
        if silent:
            self.conditions, self.notes = self._conditions(self.utterances, sweeps)
        self.notes += silent
        if blank := [u.id for u in self.utterances if not (u.text or u.phones)]:
            self.notes.append(
                f"Empty transcripts, against which every word is an insertion: {len(blank)} ({some(blank)})."
            )
        if not all(utterance.speaker for utterance in self.utterances):
            self.notes.append(
                "Utterances without a speaker label count as a speaker each, so intervals may be too narrow "
                "and babble may hold the target's own voice."
            )

    def _conditions(
        self, utterances: Sequence[Utterance], sweeps: Sequence[str]
    ) -> tuple[list[Condition], list[str]]:
        options, talkers = self.options, Talkers(utterances, self.load)
        found, notes = [CLEAN], []
        for sweep in dict.fromkeys(sweeps):
            if sweep == "talkers":
                if any(utterance.sex and not utterance.speaker for utterance in utterances):
                    raise curves.TalkersLacking(
                        "a talker sweep needs speaker labels, so that nobody is mixed with themselves"
                    )
                more, remarks = curves.talker_conditions(talkers, options.tir, options.pairs, options.level)
            elif sweep == "noise":
                more, remarks = curves.noise_conditions(talkers, options.noise, options.snr, options.level)
            elif sweep == "effects":
                more, remarks = curves.effect_conditions(options.effects, options.rooms), []
            else:
                raise InputError(f"unknown sweep {sweep}: choose from talkers, noise, effects")
            found += more
            notes += remarks
        return found, notes

    def cases(self, utterance: Utterance) -> Iterator[tuple[Condition, int]]:
        """Each condition that applies to the utterance, with each set."""
        for condition in self.conditions:
            if condition.sex in ("", utterance.sex):
                for index in range(1 if condition is CLEAN else self.options.sets):
                    yield condition, index

    def render(self, utterance: Utterance, condition: Condition, index: int = 0) -> tuple[Clip, Trial]:
        """The level stays out of the random key, so the same interferer comes at every level."""
        rng = generator(self.options.seed, index, utterance.id, condition.name)
        clip = condition.transform(Clip.of(utterance, self.load(utterance)), rng)
        heard = tuple(name for drawn in clip.draws for name in drawn.get("utterances", ()))
        place = utterance.id, condition.sweep, condition.name, condition.level, index
        return clip, Trial(*place, heard, signature(clip.samples), condition.sweep == "talkers")

    def identity(self) -> dict[str, Any]:
        """What must stay the same for results in one folder to belong together."""
        return {
            "data": digest(
                [(u.id, u.length, u.speaker, u.sex, u.text) for u in self.utterances], self._checksum
            ),
            "seed": self.options.seed,
            "sets": self.options.sets,
            "level": self.options.level,
        }

    def description(self, command: str) -> dict[str, Any]:
        return {
            "corpus": self.corpus.name,
            "synthetic": self.corpus.synthetic,
            "notes": self.notes,
            "command": command,
            "versions": _versions(),
        }
