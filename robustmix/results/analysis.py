"""Statistics over stored counts. Every interval comes from the same resamples of the speakers."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from robustmix.results.curve_facts import CurveFacts
from robustmix.results.store import COUNTS, EDITS
from robustmix.scoring.intervals import Estimate, Floats, Resampler, crossing
from robustmix.seeding import stable_hash

CLEAN = ("clean", math.inf)
NOISY_DB = (20.0, 10.0, 5.0, 0.0)
"""The SNRs over which the robustness study's gain is averaged."""

_MOST_CLUSTERS = 5000

Cell = tuple[str, float]

_resampler = cache(Resampler)


class Analysis:
    """A method that returns an array returns a statistic; `estimate` turns one into a value and an interval."""

    def __init__(
        self, counts: pd.DataFrame, models: dict[str, dict[str, Any]], conditions: dict[str, dict[str, Any]]
    ) -> None:
        self.models = models
        self.facts = {name: CurveFacts.from_stored(name, stored) for name, stored in conditions.items()}
        speakers = counts.speaker
        self.speakers = speakers.nunique()
        if self.speakers > _MOST_CLUSTERS:
            speakers = speakers.map({name: stable_hash(name) % _MOST_CLUSTERS for name in speakers.unique()})
        table = counts[COUNTS].assign(
            errors=counts[EDITS].sum(axis=1),
            char_errors=counts[[f"char_{name}" for name in EDITS]].sum(axis=1),
            runaways=counts.words > 2 * counts.length + 5,
            mixtures=1,
        )
        totals = table.groupby([counts.model, counts.condition, counts.level_db, speakers, counts.sex]).sum()
        self._by_sex = {key: rows.droplevel([0, 1, 2]) for key, rows in totals.groupby(level=[0, 1, 2])}
        self._cells = {key: rows.groupby(level=0).sum() for key, rows in self._by_sex.items()}

    def curves(self, family: str | None = None) -> list[str]:
        present = {condition for _, condition, _ in self._cells} - {"clean"}
        return [
            name for name, facts in self.facts.items() if name in present and family in (None, facts.family)
        ]

    def families(self) -> list[str]:
        return list(dict.fromkeys(self.facts[name].family for name in self.curves()))

    def ratio_curves(self) -> list[str]:
        return [name for name in self.curves() if self.facts[name].ratio]

    def talker_curves(self) -> list[str]:
        return [name for name in self.curves() if self.facts[name].talker]

    def noise_curves(self) -> list[str]:
        return [name for name in self.ratio_curves() if not self.facts[name].talker]

    def levels(self, model: str, condition: str) -> list[float]:
        return sorted(level for m, c, level in self._cells if (m, c) == (model, condition))

    def cells(self, model: str) -> Iterator[Cell]:
        for condition in ["clean", *self.curves()]:
            yield from ((condition, level) for level in self.levels(model, condition))

    def has(self, model: str, cell: Cell) -> bool:
        return (model, *cell) in self._cells

    def units(self, model: str) -> list[str]:
        return ["word", "char"] if self.models[model]["unit"] == "word" else ["phone"]

    def by_speaker(self, model: str, cell: Cell, sex: str | None = None) -> pd.DataFrame:
        if sex is None:
            return self._cells[(model, *cell)]
        rows = self._by_sex[(model, *cell)]
        return rows[rows.index.get_level_values(1) == sex].droplevel(1)

    def speakers_in(self, condition: str) -> int:
        return next(len(rows) for (_, name, _), rows in self._cells.items() if name == condition)

    def estimate(self, statistic: Floats, condition: str) -> Estimate:
        return _resampler(self.speakers_in(condition)).estimate(statistic)

    def share(self, model: str, cell: Cell, part: str, whole: str) -> Floats:
        rows = self.by_speaker(model, cell)
        return _resampler(len(rows)).rates(rows[part], rows[whole])

    def error(self, model: str, cell: Cell, unit: str = "word") -> Floats:
        prefix = "char_" if unit == "char" else ""
        return self.share(model, cell, f"{prefix}errors", f"{prefix}length")

    def rate(self, model: str, cell: Cell, unit: str = "word", sex: str | None = None) -> Estimate:
        rows, prefix = self.by_speaker(model, cell, sex), "char_" if unit == "char" else ""
        errors, lengths = rows[f"{prefix}errors"], rows[f"{prefix}length"]
        resampler = _resampler(len(rows))
        estimate = resampler.estimate(resampler.rates(errors, lengths))
        if estimate.high == 0:
            # Resampling cannot show what was never seen; the rule of three bounds it.
            return estimate._replace(high=min(300 / lengths.sum(), 100))
        return estimate

    def mean_error(self, model: str, condition: str, levels: Sequence[float], unit: str = "word") -> Floats:
        return np.mean([self.error(model, (condition, level), unit) for level in levels], axis=0)

    def half_error_level(self, model: str, condition: str) -> Floats:
        """The level in dB at which word or phone error reaches 50%."""
        levels = self.levels(model, condition)
        return crossing(levels, np.array([self.error(model, (condition, level)) for level in levels]), 50)

    def advantage(self, model: str, baseline: str, condition: str) -> Estimate:
        """How many dB lower `model` can go before half is wrong. A resample out of range counts against it."""
        with np.errstate(invalid="ignore"):
            gap = self.half_error_level(baseline, condition) - self.half_error_level(model, condition)
        known = np.isfinite(gap)
        low, high = (self.estimate(np.where(known, gap, edge), condition) for edge in (-np.inf, np.inf))
        return Estimate(float(gap[0]), low.low, high.high) if known[0] else Estimate(*[math.nan] * 3)

    def leakage(self, model: str, cell: Cell) -> Floats:
        """The share of output words that are the interferer's, above chance."""
        return self.share(model, cell, "leaked", "words")

    def takeover_level(self, model: str, pair: str) -> Floats:
        """The TIR at which the output starts to hold more of the interferer's words than of the target's."""
        cells = [(pair, level) for level in self.levels(model, pair)]
        lead = np.array(
            [
                self.share(model, c, "leaked", "length") - self.share(model, c, "followed", "length")
                for c in cells
            ]
        )
        # Output that follows neither talker is a tie by chance, not a takeover.
        if not any(self.estimate(self.leakage(model, cell), pair).low > 0 for cell in cells):
            lead = np.full_like(lead, -1)
        return crossing([level for _, level in cells], lead, 1e-9)

    def summary(self) -> pd.DataFrame:
        rows = []
        for model in self.models:
            for cell in self.cells(model):
                totals = self.by_speaker(model, cell).sum()
                for unit in self.units(model):
                    prefix = "char_" if unit == "char" else ""
                    counts = int(totals[f"{prefix}errors"]), int(totals[f"{prefix}length"])
                    rows.append((model, *_shown(cell), unit, *counts, *self.rate(model, cell, unit)))
        columns = ["model", "condition", "level_db", "unit", "errors", "length", "rate", "low", "high"]
        return pd.DataFrame(rows, columns=columns)

    def baseline_for(self, model: str) -> str | None:
        """The first model that is scored in the same way, unless that is `model` itself."""
        first = next(m for m in self.models if self.models[m]["scoring"] == self.models[model]["scoring"])
        return None if first == model else first

    def differences(self) -> pd.DataFrame:
        """Each model's error minus its baseline's, in points, on the same mixtures and resamples."""
        rows = []
        for model in self.models:
            if baseline := self.baseline_for(model):
                for cell in (cell for cell in self.cells(model) if self.has(baseline, cell)):
                    for unit in self.units(model):
                        gap = self.error(model, cell, unit) - self.error(baseline, cell, unit)
                        rows.append((model, baseline, *_shown(cell), unit, *self.estimate(gap, cell[0])))
        columns = ["model", "baseline", "condition", "level_db", "unit", "difference", "low", "high"]
        return pd.DataFrame(rows, columns=columns)


def _shown(cell: Cell) -> Cell:
    return cell[0], cell[1] if math.isfinite(cell[1]) else math.nan
