"""95% intervals from resampling speakers, since one speaker's errors are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

FEW_SPEAKERS = 20
"""Below this, reports warn that intervals are rough."""

_DRAWS = 2000

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """A bound that is not a number is unknown; an infinite one lies beyond what was measured."""

    value: float
    low: float
    high: float


class Resampler:
    """One fixed set of resamples of `speakers`, shared by every statistic, so that differences are paired.

    A statistic is an array: its value on the real sample, then on each resample.
    """

    def __init__(self, speakers: int, seed: int = 0) -> None:
        self.speakers = speakers
        rng = np.random.default_rng(seed)
        self._weights = np.ones((_DRAWS + 1, speakers), np.float32)
        for row in self._weights[1:]:
            row[:] = np.bincount(rng.integers(speakers, size=speakers), minlength=speakers)

    def rates(self, errors: ArrayLike, lengths: ArrayLike) -> Floats:
        """The statistic "pooled percentage", from each speaker's totals."""
        totals = (self._weights @ np.stack([errors, lengths], 1, dtype=np.float32)).astype(float)
        totals[0] = np.sum(errors), np.sum(lengths)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(totals[:, 1] > 0, 100 * totals[:, 0] / totals[:, 1], np.nan)

    def estimate(self, statistic: Floats) -> Estimate:
        """Hesterberg's expanded percentile interval; plain percentiles are too narrow with few speakers."""
        resampled = statistic[1:][~np.isnan(statistic[1:])]
        if self.speakers < 2 or not len(resampled):
            return Estimate(float(statistic[0]), math.nan, math.nan)
        tail = ndtr(math.sqrt(self.speakers / (self.speakers - 1)) * stdtrit(self.speakers - 1, 0.025))
        low, high = np.quantile(resampled, [tail, 1 - tail], method="nearest")
        return Estimate(float(statistic[0]), float(low), float(high))


def crossing(levels: Sequence[float], curve: Floats, threshold: float) -> Floats:
    """The statistic "level at which the curve first reaches `threshold` as the level falls".

    `curve` is [levels, draws]. Between two levels the line is straight. Nothing is extrapolated: the
    result is −∞ where the curve never gets there, and +∞ where it is above from the start.
    """
    order = np.argsort(levels)[::-1]
    falling, curve = np.asarray(levels, float)[order], curve[order]
    reached = curve >= threshold
    after, draws = reached.argmax(0), np.arange(curve.shape[1])
    before = np.maximum(after - 1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (curve[after, draws] - threshold) / (curve[after, draws] - curve[before, draws])
        level = falling[after] + share * (falling[before] - falling[after])
    level = np.where(after == 0, np.where(curve[0] == threshold, falling[0], np.inf), level)
    return np.where(reached.any(0), level, np.where(np.isnan(curve).all(0), np.nan, -np.inf))
