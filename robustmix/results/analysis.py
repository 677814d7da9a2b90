"""Statistics over stored counts, from each speaker's totals in each condition and at each level."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from robustmix.recognizers.model import BARE
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.parts import Cell
from robustmix.results.store import BY_CHANGE, COUNTS, EDITS, OWN, is_quick
from robustmix.scoring.intervals import Estimate, Floats, Resampler, crossing, crossing_interval

CLEAN = ("clean", math.inf)
SEXES = ("F", "M")
UNLABELLED = "(no label)"
"""The one speaker that stands for all utterances without one, since they may all be the same voice."""

HALF = 50
_LEAK_DEVIATIONS = 2.5


def clean_of(sex: str) -> Cell:
    """The clean speech of one sex, or of everyone."""
    return f"clean {sex}".strip(), math.inf


def _prefix(unit: str) -> str:
    return "char_" if unit == "char" else ""


def error_counts(counts: pd.DataFrame) -> pd.DataFrame:
    """`excess` counts an output's errors beyond its reference's length, and `overruns` the outputs with any."""
    table = counts[COUNTS].assign(
        runaways=counts.words > 2 * counts.length + 5, leaked_squared=counts.leaked**2, mixtures=np.int8(1)
    )
    for prefix in ("", "char_"):
        errors = sum(counts[prefix + name] for name in EDITS)
        table[f"{prefix}errors"] = errors
        table[f"{prefix}excess"] = (errors - counts[f"{prefix}length"]).clip(lower=0)
    table["overruns"], table["runaway_excess"] = table.excess > 0, table.excess * table.runaways
    return table


def speakers_of(counts: pd.DataFrame) -> pd.Series:
    """Each row's speaker as the statistics count them: all utterances without a label are one."""
    return counts.speaker.mask(counts.speaker == counts.utterance, UNLABELLED)


def _totals(counts: pd.DataFrame) -> pd.DataFrame:
    speakers = speakers_of(counts)
    return (
        error_counts(counts)
        .groupby([counts.model, counts.condition, counts.level_db, speakers, counts.sex])
        .sum()
    )


class Analysis:
    """A method that returns an array returns a statistic, which a `resampler` gives an interval.

    The unit "word" stands for a model's own tokens, be they words, phones or characters. Curves without
    speech have no error rate, and are left out.
    """

    def __init__(
        self, counts: pd.DataFrame, models: dict[str, dict[str, Any]], conditions: dict[str, dict[str, Any]]
    ) -> None:
        self.models, self._conditions = models, conditions
        self.facts = {name: CurveFacts.from_stored(name, stored) for name, stored in conditions.items()}
        if mute := [name for name, facts in self.facts.items() if facts.speechless]:
            counts = counts[~counts.condition.isin(mute)]
        self.counts, self._capped, self.is_quick = counts, False, is_quick(models)
        self._cells: dict[tuple[str, Cell], pd.DataFrame] = {}
        self._levels: dict[tuple[str, str], list[float]] = defaultdict(list)
        totals = _totals(counts)
        self.speakers = set(totals.index.unique(3))
        for (model, condition, level), rows in totals.groupby(level=[0, 1, 2]):
            parts = {(condition, level): rows}
            if condition == "clean":
                sexes = rows.index.get_level_values(4)
                parts |= {clean_of(sex): rows[sexes == sex] for sex in SEXES if sex in sexes}
            for cell, part in parts.items():
                self._cells[model, cell] = part.groupby(level=3).sum()
                self._levels[model, cell[0]].append(cell[1])
        self._align()
        self._resamplers = {
            (*place, prefix): Resampler(rows[f"{prefix}length"])
            for place, rows in self._cells.items()
            for prefix in ("", "char_")
        }

    def _align(self) -> None:
        """A quick sweep's levels differ in their speakers. Statistics can be combined only if each has a row in all."""
        mixed = {place: self.facts[place[1][0]].sex for place in self._cells if place[1][1] < math.inf}
        everyone = defaultdict[str, set[str]](set)
        for place, sex in mixed.items():
            everyone[sex].update(self._cells[place].index)
        for place, sex in mixed.items():
            if len(self._cells[place]) < len(everyone[sex]):
                self._cells[place] = self._cells[place].reindex(sorted(everyone[sex]), fill_value=0)

    @cached_property
    def capped(self) -> Self:
        """The same, but that no output counts more errors than its reference is long."""
        twin = copy(self)
        twin._capped = True
        return twin

    def by_utterance(self) -> Analysis:
        """With each utterance in a speaker's place. Its intervals hold for these voices, and for no others."""
        counts = self.counts.assign(speaker=pd.factorize(self.counts.utterance)[0])
        return Analysis(counts, self.models, self._conditions)

    def curves(self, family: str | None = None) -> list[str]:
        present = {condition for _, condition in self._levels} - {"clean"}
        return [n for n, facts in self.facts.items() if n in present and family in (None, facts.family)]

    def families(self) -> list[str]:
        return list(dict.fromkeys(self.facts[name].family for name in self.curves()))

    def ratio_curves(self) -> list[str]:
        return [name for name in self.curves() if self.facts[name].ratio]

    def talker_curves(self) -> list[str]:
        return [name for name in self.curves() if self.facts[name].talker]

    def noise_curves(self) -> list[str]:
        return [name for name in self.ratio_curves() if not self.facts[name].talker]

    def levels(self, model: str, condition: str) -> list[float]:
        """In rising order."""
        return self._levels.get((model, condition), [])

    def shared_levels(self, models: Sequence[str], condition: str) -> list[float]:
        return [
            x for x in self.levels(models[0], condition) if all(self.has(m, (condition, x)) for m in models)
        ]

    def measured(self, condition: str) -> list[str]:
        """The models that have results in a condition."""
        return [model for model in self.models if self.levels(model, condition)]

    def cells(self, model: str) -> Iterator[Cell]:
        for condition in ["clean", *(clean_of(sex)[0] for sex in SEXES), *self.curves()]:
            yield from ((condition, level) for level in self.levels(model, condition))

    def clean_for(self, condition: str) -> Cell:
        """The clean speech of a curve's own targets."""
        return clean_of(self.facts[condition].sex)

    def has(self, model: str, cell: Cell) -> bool:
        return (model, cell) in self._cells

    def units(self, model: str) -> list[str]:
        return ["word", "char"] if self.models[model]["unit"] == "word" else ["phone"]

    def label(self, model: str, unit: str) -> str:
        """A unit as the CSV files name it."""
        return f"{unit} change" if self.models[model].get(BY_CHANGE) else unit

    def by_speaker(self, model: str, cell: Cell) -> pd.DataFrame:
        return self._cells[model, cell]

    def total(self, model: str, condition: str, levels: Sequence[float], column: str) -> int:
        return sum(int(self.by_speaker(model, (condition, x))[column].sum()) for x in levels)

    def resampler(self, model: str, condition: str, levels: Sequence[float], unit: str = "word") -> Resampler:
        """For a statistic of these levels. Where their utterances differ, the one with the fewest speakers decides."""
        found = (self._resamplers[model, (condition, x), _prefix(unit)] for x in levels)
        return min(found, key=lambda resampler: resampler.speakers)

    def _errors(self, model: str, cell: Cell, unit: str) -> Floats:
        rows, prefix = self.by_speaker(model, cell), _prefix(unit)
        return rows[f"{prefix}errors"].to_numpy() - self._capped * rows[f"{prefix}excess"].to_numpy()

    def error(self, model: str, condition: str, levels: Sequence[float], unit: str = "word") -> Floats:
        """The error rate in percent, averaged over `levels`."""
        rates = [
            self.resampler(model, condition, [x], unit).rates(self._errors(model, (condition, x), unit))
            for x in levels
        ]
        return np.mean(rates, axis=0)

    def mean_rate(self, model: str, condition: str, levels: Sequence[float], unit: str = "word") -> Estimate:
        rate = self.resampler(model, condition, levels, unit).rate(self.error(model, condition, levels, unit))
        return rate._replace(high=100.0) if self._capped and rate.high > 100 else rate

    def rate(self, model: str, cell: Cell, unit: str = "word") -> Estimate:
        return self.mean_rate(model, cell[0], [cell[1]], unit)

    def baseline_for(self, model: str, condition: str) -> str | None:
        """The first model before `model` that is scored in the same way and shares a level with it.

        That of a model behind an enhancer is itself alone. Changes from a model's own output have no baseline.
        """
        if (bare := self.models[model].get(BARE)) or self.models[model].get(BY_CHANGE) == OWN:
            return bare if bare and self.shared_levels([model, bare], condition) else None
        for other, facts in self.models.items():
            if other == model:
                break
            if facts["scoring"] == self.models[model]["scoring"] and self.shared_levels(
                [model, other], condition
            ):
                return other
        return None

    def difference(
        self, model: str, baseline: str, condition: str, levels: Sequence[float], unit: str = "word"
    ) -> Estimate:
        """In points, on the same mixtures."""
        gap = self.error(model, condition, levels, unit) - self.error(baseline, condition, levels, unit)
        return self.resampler(model, condition, levels, unit).difference(gap)

    def half_error_level(self, model: str, condition: str) -> Estimate:
        """The level in dB at which the error rate reaches 50%."""
        levels = self.levels(model, condition)
        return crossing_interval(levels, [self.rate(model, (condition, x)) for x in levels], HALF)

    def advantage(self, model: str, baseline: str, condition: str) -> Estimate:
        """How many dB lower `model` can go before half is wrong.

        Both curves are read on the levels that they share, as a coarser grid alone would move the crossing.
        """
        levels = self.shared_levels([model, baseline], condition)
        ours, theirs = (
            crossing(levels, np.array([self.error(m, condition, [x]) for x in levels]), HALF)
            for m in (model, baseline)
        )
        with np.errstate(invalid="ignore"):
            gap = theirs - ours
        margin = self.resampler(model, condition, levels).margin(gap, percent=False)
        return Estimate.around(gap[0] if math.isfinite(gap[0]) else math.nan, margin)

    def leakage(self, model: str, cell: Cell) -> Estimate:
        """The share of output words that are the interferer's, above chance."""
        rows = self.by_speaker(model, cell)
        resampler = Resampler(rows.words)
        return resampler.difference(resampler.rates(rows.leaked))

    def takeover_level(self, model: str, pair: str) -> Estimate:
        """The TIR at which the output starts to hold more of the interferer's words than of the target's."""
        levels, leads = self.levels(model, pair), []
        for x in levels:
            rows, resampler = self.by_speaker(model, (pair, x)), self.resampler(model, pair, [x])
            lead = resampler.difference(resampler.rates(rows.leaked - rows.followed))
            # Output that follows neither talker is a tie by chance, not a takeover.
            if rows.leaked.sum() <= _LEAK_DEVIATIONS * math.sqrt(rows.leaked_squared.sum()):
                lead = lead._replace(value=min(lead.value, 0), low=min(lead.low, 0))
            leads.append(lead)
        return crossing_interval(levels, leads, 1e-9)

    def summary(self) -> pd.DataFrame:
        rows = []
        for model in self.models:
            for cell in self.cells(model):
                for unit in self.units(model):
                    errors = int(self._errors(model, cell, unit).sum())
                    length = self.total(model, cell[0], [cell[1]], f"{_prefix(unit)}length")
                    place = model, *shown(cell), self.label(model, unit)
                    rows.append((*place, errors, length, *self.rate(model, cell, unit)))
        columns = ["model", "condition", "level_db", "unit", "errors", "length", "rate", "low", "high"]
        return pd.DataFrame(rows, columns=columns)

    def differences(self) -> pd.DataFrame:
        """Each model's error minus its baseline's."""
        rows = []
        for model in self.models:
            for cell in self.cells(model):
                if (baseline := self.baseline_for(model, cell[0])) and self.has(baseline, cell):
                    for unit in self.units(model):
                        gap = self.difference(model, baseline, cell[0], [cell[1]], unit)
                        rows.append((model, baseline, *shown(cell), self.label(model, unit), *gap))
        columns = ["model", "baseline", "condition", "level_db", "unit", "difference", "low", "high"]
        return pd.DataFrame(rows, columns=columns)

    def thresholds(self) -> pd.DataFrame:
        """The level of 50% error. Outside the levels tested it is unknown, and bounded by the nearest."""
        rows = []
        for model in self.models:
            for condition in self.ratio_curves():
                if levels := self.levels(model, condition):
                    value, low, high = self.half_error_level(model, condition)
                    found = value, min(low, levels[-1]), max(high, levels[0])
                    baseline = self.baseline_for(model, condition)
                    advantage = self.advantage(model, baseline, condition).value if baseline else math.nan
                    rows.append(
                        (model, condition, *(math.nan if math.isinf(x) else x for x in found), advantage)
                    )
        return pd.DataFrame(rows, columns=["model", "condition", "level_db", "low", "high", "advantage_db"])


def shown(cell: Cell) -> Cell:
    """As a table holds it: clean speech has no level."""
    return cell[0], cell[1] if math.isfinite(cell[1]) else math.nan
