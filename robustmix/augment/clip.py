"""Clips, transforms, and the ways to combine transforms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol, Self

import numpy as np
from cachetools import LRUCache
from numpy.random import Generator

from robustmix.audio import Samples
from robustmix.augment.bands import FULL_BAND_HZ, recorded_band_hz
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.levels import mean_power

Range = float | Sequence[float]
"""One value, or (low, high) to draw from uniformly."""

PEAK = 0.999

_PATTERN = np.sin(np.arange(1 << 16, dtype=np.int64) ** 2 % 65521 * (2 * np.pi / 65521)).astype(np.float32)

_bands: LRUCache[tuple[object, ...], float] = LRUCache(1 << 14)


@dataclass(frozen=True, slots=True)
class Clip:
    """Mono float32 audio at 16 kHz, what is known about it, and a record of each transform's draws.

    `band_hz` is the top of its recording's band. Nothing is added above it.
    """

    samples: Samples
    speaker: str = ""
    phones: tuple[str, ...] = ()
    phone_ends: tuple[int, ...] = ()
    draws: tuple[dict[str, Any], ...] = ()
    band_hz: float = FULL_BAND_HZ

    @classmethod
    def of(cls, utterance: Utterance, samples: Samples | None = None) -> Self:
        samples = utterance.load() if samples is None else samples
        key = utterance.id, utterance.rate, len(samples), samples[:: len(samples) // 16 + 1].tobytes()
        if (band_hz := _bands.get(key)) is None:
            band_hz = _bands[key] = recorded_band_hz(samples, utterance.rate)
        return cls(samples, utterance.voice, utterance.phones, utterance.phone_ends, band_hz=band_hz)

    def after(self, transform: str, samples: Samples, **drawn: Any) -> Clip:
        """The clip with new samples and one more record. Phone times follow a change of length."""
        ends = self.phone_ends
        if ends and len(samples) != len(self.samples):
            ends = tuple(round(end * len(samples) / len(self.samples)) for end in ends)
        draws = *self.draws, {"transform": transform, **drawn}
        return Clip(samples, self.speaker, self.phones, ends, draws, self.band_hz)


class Transform(Protocol):
    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        """Return a new clip. Draw only from `rng`, and leave the input's samples as they are."""


def bounds(value: Range) -> tuple[float, float]:
    """A range's two ends, which are the same for one number."""
    try:
        low, high = (value, value) if isinstance(value, float | int | Real) else value
        if not isinstance(value, str) and math.isfinite(low + high):
            return float(low), float(high)
    except TypeError, ValueError:
        pass
    raise InputError(f"a transform takes one number or (low, high), not {value!r}")


def draw(value: Range, rng: Generator) -> float:
    """Always uses one random number, so that pinning a level leaves all later draws as they were."""
    low, high = bounds(value)
    return low + rng.random() * (high - low)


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


def once_a_clip[T](analyse: Callable[[Samples], T]) -> Callable[[Samples], T]:
    """Remember the last result, as a sweep takes one clip to many levels. Audio that can change is not remembered."""
    last: list[tuple[Samples, T]] = []

    def remembered(samples: Samples) -> T:
        found = next((pair for pair in last[:] if pair[0] is samples), None) or (samples, analyse(samples))
        last[:] = [] if samples.flags.writeable else [found]
        return found[1]

    return remembered


def signature(samples: Samples) -> float:
    """A number that tells two mixtures apart, yet survives rounding differences between machines."""
    start = max((len(samples) - len(_PATTERN)) // 2, 0)
    middle = samples[start : start + len(_PATTERN)]
    return float(middle.dot(_PATTERN[: len(middle)])) / (float(middle.dot(middle)) ** 0.5 + 1e-12)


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
