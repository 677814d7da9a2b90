"""Results broken down by a column of the manifest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from robustmix.corpus import Utterance
from robustmix.errors import InputError, some
from robustmix.results.analysis import CLEAN, UNLABELLED, Analysis, Cell, error_counts, shown, speakers_of
from robustmix.results.contrasts import Contrast
from robustmix.scoring.intervals import ALPHA, Estimate, Resampler
from robustmix.tables import header_name

SPEAKER, BLANK = "speaker", "(blank)"
MOST_GROUPS = 2000

_OWN = {
    **dict.fromkeys((SPEAKER, "spk_id", "speaker_id", "spk", "client_id"), SPEAKER),
    **dict.fromkeys(("sex", "gender"), "sex"),
    **dict.fromkeys(("duration", "duration_s"), "duration"),
}
_NUMBERS_APART = 12
_LARGEST_MEASURE = 1000


def _cell(utterance: Utterance, column: str) -> str | None:
    if column in utterance.columns:
        return utterance.columns[column]
    speaker = UNLABELLED if utterance.voice == utterance.id else utterance.voice
    own = {SPEAKER: speaker, "sex": utterance.sex, "duration": f"{utterance.duration_s:.1f}"}
    return own.get(_OWN.get(header_name(column), ""))


def _is_speaker(column: str) -> bool:
    return _OWN.get(header_name(column)) == SPEAKER


def groups(utterances: Sequence[Utterance], column: str) -> pd.Series:
    """Each utterance's group. Spellings that differ in case are one, and a measure with many values is cut in four."""
    cells = pd.Series({u.id: _cell(u, column) for u in utterances}, dtype=object)
    if cells.isna().all():
        known = dict.fromkeys([*(name for u in utterances for name in u.columns), *_OWN.values()])
        raise InputError(f"the data has no column {column}: choose from {some(known, 12)}")
    cells = cells.fillna("").map(lambda cell: " ".join(cell.split()))
    given = cells[cells != ""]
    numbers = pd.to_numeric(given.str.replace(",", "."), errors="coerce")
    # Numbers that name something, such as a room or a telephone, must stay apart.
    labels = given.str.match(r"[0+]\d").any() or header_name(column).endswith(("id", "number", "code"))
    measures = numbers.abs().lt(_LARGEST_MEASURE).all() and not (labels or _is_speaker(column))
    if measures and numbers.nunique() > _NUMBERS_APART:
        quarters = numbers.groupby(pd.qcut(numbers, 4, labels=False, duplicates="drop").fillna(0))
        given = quarters.transform("min").map("{:g} to ".format) + quarters.transform("max").map(
            "{:g}".format
        )
    elif not _is_speaker(column):
        given = given.groupby(given.str.casefold()).transform(lambda same: same.mode().iloc[0])
    if given.nunique() > MOST_GROUPS:
        raise InputError(f"{column} has {given.nunique():,} values, and a report takes {MOST_GROUPS:,}")
    return given.reindex(cells.index, fill_value=BLANK)


def require_columns(utterances: Sequence[Utterance], columns: Sequence[str]) -> None:
    for column in columns:
        groups(utterances, column)


@dataclass(frozen=True)
class Tally:
    """Errors and lengths, with a place for each speaker; or for each utterance, within one speaker."""

    errors: np.ndarray
    lengths: np.ndarray

    @property
    def rate(self) -> Estimate:
        resampler = Resampler(self.lengths)
        return resampler.rate(resampler.rates(self.errors))


def tallies(rows: pd.DataFrame, keys: list[str], errors: str, length: str) -> Iterator[tuple[tuple, Tally]]:
    """A tally for each value of `keys`, over the column "unit" of `rows`."""
    totals = rows.groupby([*keys, "unit"], observed=True)[[errors, length]].sum()
    wrong, said = totals[errors].to_numpy(), totals[length].to_numpy()
    for key, at in totals.groupby(level=keys).indices.items():
        yield key if isinstance(key, tuple) else (key,), Tally(wrong[at], said[at])


class Breakdown:
    """Intervals cover a group's speakers. Those of one speaker cover that speaker's utterances."""

    def __init__(self, analysis: Analysis, utterances: Sequence[Utterance], column: str) -> None:
        self.analysis, self.column, counts = analysis, column, analysis.counts
        rows = error_counts(counts).assign(**{key: counts[key] for key in ("model", "condition", "level_db")})
        rows["utterance"] = counts.utterance
        rows["speaker"] = speakers_of(counts)
        rows["value"] = (
            rows.speaker if _is_speaker(column) else rows.utterance.map(groups(utterances, column))
        )
        rows["unit"] = rows.utterance if _is_speaker(column) else rows.speaker
        self._rows = rows.assign(capped=rows.errors - rows.excess)

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """Each group's utterances and speakers. In a quick sweep, those of its clean speech."""
        names = self._rows[["utterance", "speaker"]]
        if self.analysis.is_quick:
            names = names.where(self._rows.condition == CLEAN[0])
        return names.groupby(self._rows.value).nunique()

    def table(self) -> pd.DataFrame:
        """What slices.csv holds."""
        found: dict[tuple[str, str, Cell, str], Tally] = {}
        for unit, prefix in (("word", ""), ("char", "char_")):
            keys = ["value", "model", "condition", "level_db"]
            for (value, model, *cell), tally in tallies(
                self._rows, keys, f"{prefix}errors", f"{prefix}length"
            ):
                found[value, model, (cell[0], cell[1]), unit] = tally
        analysis = self.analysis
        places = [
            (m, cell, unit)
            for m in analysis.models
            for cell in analysis.cells(m)
            for unit in analysis.units(m)
        ]
        rows = [
            (self.column, value, model, *shown(cell), analysis.label(model, unit), *_counted(tally))
            for value in self.sizes.index
            for model, cell, unit in places
            if (tally := found.get((value, model, cell, "char" if unit == "char" else "word")))  # type: ignore[assignment]
        ]
        columns = ["model", "condition", "level_db", "unit", "errors", "length", "rate", "low", "high"]
        return pd.DataFrame(rows, columns=["column", "value", *columns])

    def _of(self, model: str, clean: bool) -> pd.DataFrame:
        rows = self._rows[self._rows.condition == CLEAN[0]] if clean else self._damaged
        return rows[rows.model == model]

    @cached_property
    def _damaged(self) -> pd.DataFrame:
        """The conditions that all the models heard, as their rates will be read side by side."""
        rows = self._rows[self._rows.condition != CLEAN[0]]
        return rows[
            rows.groupby(["condition", "level_db"]).model.transform("nunique") == rows.model.nunique()
        ]

    def rates(self, model: str, clean: bool, capped: bool = False) -> dict[str, Tally]:
        """Each group's tally on clean speech, or pooled over the other conditions."""
        found = tallies(self._of(model, clean), ["value"], "capped" if capped else "errors", "length")
        return {key[0]: tally for key, tally in found}

    def by_curve(self, model: str, values: Sequence[str]) -> dict[tuple, Tally]:
        """For each of those groups and each curve, pooled over its levels."""
        rows = self._rows[(self._rows.model == model) & self._rows.value.isin(values)]
        return dict(tallies(rows, ["value", "condition"], "errors", "length"))

    def worst(self, model: str) -> tuple[str, Contrast, bool] | None:
        """The group with the highest capped rate, against all others, and whether that is beyond chance.

        One that has an interval goes first, or the smallest group would win by luck.
        """
        rows = self._of(model, clean=False)
        rates = {value: t.rate for value, t in self.rates(model, False, True).items() if t.lengths.any()}
        if len({rate.value for rate in rates.values()}) < 2:
            return None
        sure = [value for value, rate in rates.items() if not math.isnan(rate.low)]
        value = max(sure if len(sure) > 1 else rates, key=lambda value: rates[value].value)
        samples = []
        for side in (rows[rows.value == value], rows[rows.value != value]):
            totals = side.groupby("unit")[["capped", "length"]].sum()
            samples.append((resampler := Resampler(totals.length), resampler.rates(totals.capped)))
        gap = Contrast(model, "", self.column, [], (samples[0][1][0], samples[1][1][0]), samples)
        # It was chosen as the worst of so many.
        return value, gap, bool(gap.difference.value > gap.margin(ALPHA / len(rates)))


def _counted(tally: Tally) -> tuple[float, ...]:
    return int(tally.errors.sum()), int(tally.lengths.sum()), *tally.rate
