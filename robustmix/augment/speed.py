"""Speed perturbation."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from robustmix.audio import Samples
from robustmix.augment.clip import Clip, Range, bounds, draw

_REACH = 16
"""Input samples on each side of an output sample that the filter weighs."""
_SMALL_PRODUCT = 1 << 18
"""BLAS starts threads for larger products, and they would take cores from training."""


@dataclass(frozen=True)
class Speed:
    """Play faster or slower; tempo and pitch change together. A range is drawn in steps of 0.02."""

    factor: Range = (0.9, 1.1)

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        factor = draw(self.factor, rng)
        low, high = bounds(self.factor)
        factor = round(factor, 2) if low == high else round(factor * 50) / 50
        samples = clip.samples if factor == 1 else _resampled(clip.samples, factor)
        return clip.after("speed", samples, factor=factor)


def _resampled(samples: Samples, factor: float) -> Samples:
    """Polyphase filtering as two matrix products, which takes a third of the time of soxr."""
    weights = _polyphase(factor)
    taken, given = len(weights) - 2 * _REACH, weights.shape[1]
    length = max(round(len(samples) / factor), 1)
    rows = max(_SMALL_PRODUCT // (taken * given), 1)
    shape = (len(samples) // (rows * taken) + 1, rows, taken)
    padded = np.zeros((shape[0] * rows + 1) * taken, np.float32)
    padded[_REACH : _REACH + len(samples)] = samples
    output = padded[:-taken].reshape(shape) @ weights[:taken]
    output += padded[taken:].reshape(shape)[..., : 2 * _REACH] @ weights[taken:]
    return output.reshape(-1)[:length]


@lru_cache(maxsize=128)
def _polyphase(factor: float) -> Samples:
    """[inputs, outputs] for one period: a Kaiser-windowed sinc that cuts off below both Nyquist rates."""
    ratio = Fraction(factor).limit_denominator(100)
    periods = -(-2 * _REACH // ratio.numerator)
    inputs = np.arange(-_REACH, ratio.numerator * periods + _REACH)
    distance = inputs[:, None] - np.arange(ratio.denominator * periods) * float(ratio)
    cutoff = 0.92 * min(1, 1 / factor)
    window = np.i0(6 * np.sqrt(np.maximum(1 - (distance / _REACH) ** 2, 0))) / np.i0(6)
    return (cutoff * np.sinc(cutoff * distance) * window * (np.abs(distance) < _REACH)).astype(np.float32)
