"""95% intervals from leaving out one speaker at a time, since a speaker's errors are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincinv, ndtri, stdtrit

ALPHA = 0.05

_FEWEST_SPEAKERS = 2.5
"""Three who say about as much as each other. With fewer, no interval both holds and says anything."""

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """A bound that is not a number is unknown; an infinite one lies beyond what was measured."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, margin: float) -> Estimate:
        return cls(float(value), float(value - margin), float(value + margin))


class Resampler:
    """The jackknife over speakers whose references have these `lengths`.

    A statistic is an array: its value on all speakers, then without each in turn. Arithmetic on statistics
    gives a statistic, so differences are paired.
    """

    def __init__(self, lengths: ArrayLike) -> None:
        self._lengths = np.asarray(lengths, float)
        self._total = float(self._lengths.sum())
        # Kish's count, in which a few talkative speakers outweigh many quiet ones.
        self.speakers = self._total**2 / max(float(self._lengths @ self._lengths), 1)

    @property
    def gives_intervals(self) -> bool:
        return self.speakers >= _FEWEST_SPEAKERS

    def rates(self, errors: ArrayLike) -> Floats:
        """The statistic "pooled percentage", from each speaker's total."""
        errors = np.asarray(errors, float)
        parts, wholes = errors.sum() - np.r_[0, errors], self._total - np.r_[0, self._lengths]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(wholes > 0, 100 * parts / wholes, np.nan)

    def margin(self, statistic: Floats, alpha: float = ALPHA, percent: bool = True) -> float:
        """Half of Student's interval. Not a number if there are too few speakers."""
        if not self.gives_intervals or not np.isfinite(statistic).all():
            return math.nan
        variance = np.sum((statistic[1:] - statistic[0]) ** 2) * (1 - 1 / len(self._lengths))
        if percent:
            # A few speakers may agree by luck. Words still vary, and one more could always have been wrong.
            share = min(abs(statistic[0]), 100)
            by_word = share * (100 - share) / self._total
            variance = max(variance, by_word) + 100 * (100 - share) / self._total**2
        return float(stdtrit(self.speakers - 1, 1 - alpha / 2) * math.sqrt(variance))

    def difference(self, statistic: Floats) -> Estimate:
        """For percentages of either sign."""
        return Estimate.around(statistic[0], self.margin(statistic))

    def rate(self, statistic: Floats) -> Estimate:
        """For an error rate, whose interval is skewed away from 0 and from 100."""
        wrong = self._poisson(statistic)
        if not 50 < wrong.value <= 100 or not self.gives_intervals:
            return wrong
        # Here it is the words heard rightly that are rare, unless the spread comes from insertions.
        right = self._poisson(100 - statistic)
        low = max(100 - right.high, wrong.value - 2 * self.margin(100 - statistic), 0)
        return wrong._replace(low=min(wrong.low, low))

    def _poisson(self, statistic: Floats) -> Estimate:
        """The exact interval of a count that has the same relative margin."""
        value, deviation = float(statistic[0]), self.margin(statistic) / -ndtri(ALPHA / 2)
        if not deviation > 0:
            return Estimate.around(value, deviation)
        # What one independent error is worth, in points.
        step = deviation**2 / max(value, 100 / self._total)
        low = step * gammaincinv(value / step, ALPHA / 2) if value else 0
        return Estimate(value, float(low), float(step * gammaincinv(value / step + 1, 1 - ALPHA / 2)))


def crossing(levels: Sequence[float], curve: Floats, threshold: float) -> Floats:
    """The statistic "level at which the curve first reaches `threshold` as the level falls".

    `curve` is [levels, samples]. Between two levels the line is straight. Nothing is extrapolated: the
    result is −∞ where the curve never gets there, and +∞ where it is above from the start.
    """
    order = np.argsort(levels)[::-1]
    falling, curve = np.asarray(levels, float)[order], curve[order]
    reached = curve >= threshold
    after, samples = reached.argmax(0), np.arange(curve.shape[1])
    before = np.maximum(after - 1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (curve[after, samples] - threshold) / (curve[after, samples] - curve[before, samples])
        level = falling[after] + share * (falling[before] - falling[after])
    level = np.where(after == 0, np.where(curve[0] == threshold, falling[0], np.inf), level)
    return np.where(reached.any(0), level, np.where(np.isnan(curve).all(0), np.nan, -np.inf))


def crossing_interval(levels: Sequence[float], curve: Sequence[Estimate], threshold: float) -> Estimate:
    """Where a curve reaches `threshold`, between the levels at which the two edges of its band do."""
    return Estimate(*map(float, crossing(levels, np.array(curve), threshold)))
