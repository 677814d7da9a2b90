"""Clips, transforms, and the ways to combine transforms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.random import Generator

from robustmix.audio import Samples
from robustmix.corpus import Utterance
from robustmix.levels import mean_power

Range = float | Sequence[float]
"""One value, or (low, high) to draw from uniformly."""

PEAK = 0.999


@dataclass(frozen=True, slots=True)
class Clip:
    """Mono float32 audio at 16 kHz, what is known about it, and a record of each transform's draws."""

    samples: Samples
    speaker: str = ""
    phones: tuple[str, ...] = ()
    phone_ends: tuple[int, ...] = ()
    draws: tuple[dict[str, Any], ...] = ()

    @classmethod
    def of(cls, utterance: Utterance, samples: Samples | None = None) -> Self:
        samples = utterance.load() if samples is None else samples
        return cls(samples, utterance.voice, utterance.phones, utterance.phone_ends)

    def after(self, transform: str, samples: Samples, **drawn: Any) -> "Clip":
        """The clip with new samples and one more record. Phone times follow a change of length."""
        ends = self.phone_ends
        if ends and len(samples) != len(self.samples):
            ends = tuple(round(end * len(samples) / len(self.samples)) for end in ends)
        return Clip(
            samples, self.speaker, self.phones, ends, (*self.draws, {"transform": transform, **drawn})
        )


class Transform(Protocol):
    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        """Return a new clip. Draw only from `rng`, and leave the input's samples as they are."""


def draw(value: Range, rng: Generator) -> float:
    """Always uses one random number, so that pinning a level leaves all later draws as they were."""
    position = rng.random()
    if isinstance(value, int | float):
        return float(value)
    return value[0] + position * (value[1] - value[0])


def pick(count: int, rng: Generator) -> int:
    """A uniform index; several times faster than `rng.integers`."""
    return int(rng.random() * count)


def fit_peak(samples: Samples) -> float:
    """Scale `samples` down in place if they would clip, and return the gain."""
    peak = max(float(samples.max()), -float(samples.min()))
    if peak <= PEAK:
        return 1.0
    samples *= PEAK / peak
    return PEAK / peak


def at_level_of(original: Samples, changed: Samples) -> Samples:
    """`changed` at the RMS of `original`, or just below clipping."""
    power = mean_power(changed)
    scaled = changed * np.float32(math.sqrt(mean_power(original) / power) if power else 1)
    fit_peak(scaled)
    return scaled


@dataclass(frozen=True)
class Chain:
    """Each transform in turn."""

    transforms: Sequence[Transform]

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        for transform in self.transforms:
            clip = transform(clip, rng)
        return clip


@dataclass(frozen=True)
class OneOf:
    """One of the transforms, each as likely as the others."""

    transforms: Sequence[Transform]

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        return self.transforms[pick(len(self.transforms), rng)](clip, rng)


@dataclass(frozen=True)
class Maybe:
    """The transform, for that share of clips."""

    transform: Transform
    probability: float = 0.5

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        return self.transform(clip, rng) if rng.random() < self.probability else clip
