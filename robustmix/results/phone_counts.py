"""The statistics of the phone-pair experiment (He and Radfar, section IV)."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from robustmix.errors import InputError
from robustmix.scoring.intervals import ALPHA, Estimate

SETS = ("complete", "stratified")

_FALSE_ALARMS = 25.0


@dataclass(frozen=True)
class SegmentCounts:
    """One phone's segments, heard alone. `false_alarms` counts other phones' segments heard as it."""

    segments: int
    recognised: int
    false_alarms: int = 0


@dataclass(frozen=True)
class PairCounts:
    """`held` counts the predictions that hold each phone. `distinct` counts each side's segments."""

    mixtures: int
    neither: int
    total_length: float
    held: Mapping[str, int]
    predictions: Mapping[str, int] = field(default_factory=dict)
    distinct: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, first: str, second: str, predictions: Mapping[str, int], distinct: tuple[int, int]) -> Self:
        """From how often each prediction, its distinct phones joined by spaces, was made."""
        held: Counter[str] = Counter()
        for prediction, count in predictions.items():
            held.update(dict.fromkeys(prediction.split(), count))
        neither = sum(count for p, count in predictions.items() if not {first, second} & set(p.split()))
        return cls(sum(predictions.values()), neither, held.total(), held, predictions, distinct)


@dataclass(frozen=True)
class PhonePairs:
    """`pairs` is keyed by (set, first, second). At 0 dB each pair is mixed once and serves both orders.

    Rates are percentages.
    """

    segments: Mapping[str, SegmentCounts]
    phones: list[str]
    pairs: Mapping[tuple[str, str, str], PairCounts]
    tir_db: float = 0.0

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        segments = {phone: SegmentCounts(*counts) for phone, counts in stored["segments"].items()}
        pairs = {
            (name, first, second): PairCounts.of(first, second, predictions, tuple(distinct))
            for name, first, second, predictions, distinct in stored["pairs"]
        }
        return cls(segments, stored["phones"], pairs, stored["tir_db"])

    def accuracy(self, phone: str) -> float:
        """Stratification accuracy: the share of its segments that are recognised alone."""
        return 100 * self.segments[phone].recognised / max(self.segments[phone].segments, 1)

    def false_alarm_rate(self, phone: str) -> float:
        others = sum(counts.segments for other, counts in self.segments.items() if other != phone)
        return 100 * self.segments[phone].false_alarms / max(others, 1)

    @property
    def flagged(self) -> list[str]:
        """Phones that the model emits whatever it hears, whose accuracy therefore means little."""
        return [phone for phone in self.segments if self.false_alarm_rate(phone) >= _FALSE_ALARMS]

    def counts(self, name: str, phone: str, mixed_with: str) -> PairCounts:
        found = self.pairs.get((name, phone, mixed_with)) or self.pairs.get((name, mixed_with, phone))
        if found is None:
            raise InputError(f"{phone} and {mixed_with} were not mixed in a {name} set")
        return found

    def rate(self, name: str, phone: str, mixed_with: str) -> float:
        counts = self.counts(name, phone, mixed_with)
        return 100 * counts.held.get(phone, 0) / counts.mixtures

    def matrix(self, name: str) -> pd.DataFrame:
        """The prediction rate of the row's phone when mixed with the column's."""
        rates = [[self.rate(name, row, column) for column in self.phones] for row in self.phones]
        return pd.DataFrame(rates, self.phones, self.phones)

    def error_rate(self, name: str) -> float:
        """The share of predictions that hold neither phone."""
        return 100 * self._mean(name, "neither")

    def mean_length(self, name: str) -> float:
        return self._mean(name, "total_length")

    def _mean(self, name: str, total: str) -> float:
        cells = [counts for key, counts in self.pairs.items() if key[0] == name]
        return sum(getattr(counts, total) for counts in cells) / sum(counts.mixtures for counts in cells)

    def accuracy_oriented(self, name: str) -> tuple[int, int]:
        """In how many pairs of different phones the more accurate has the higher rate, and of how many."""
        agreements = [
            (self.accuracy(a) - self.accuracy(b)) * (self.rate(name, a, b) - self.rate(name, b, a)) > 0
            for a, b in combinations(self.phones, 2)
        ]
        return sum(agreements), len(agreements)

    def correlation(self, name: str) -> float:
        """Pearson's r between a phone's accuracy and its mean prediction rate."""
        accuracies, rates = [self.accuracy(phone) for phone in self.phones], self.matrix(name).mean(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(np.corrcoef(accuracies, rates)[0, 1])

    def correlation_interval(self, name: str) -> Estimate:
        """Fisher's, which covers the choice of phones. It needs four."""
        r, freedom = self.correlation(name), len(self.phones) - 3
        if freedom < 1:
            return Estimate(r, np.nan, np.nan)
        with np.errstate(divide="ignore"):
            bounds = np.arctanh(r) + np.array([-1, 1]) * ndtri(1 - ALPHA / 2) / freedom**0.5
        return Estimate(r, *np.tanh(bounds).tolist())

    def most_probable(
        self, phone: str, mixed_with: str, name: str = "stratified", count: int = 3
    ) -> list[tuple[str, float]]:
        """The commonest predictions for a pair, with their shares. An empty one held no phone."""
        counts = self.counts(name, phone, mixed_with)
        ranked = sorted(counts.predictions.items(), key=lambda item: (-item[1], item[0]))
        return [(prediction, 100 * times / counts.mixtures) for prediction, times in ranked[:count]]
