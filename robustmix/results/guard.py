"""Is a new model worse than the old one, beyond chance or beyond a limit?"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from robustmix.errors import InputError, some
from robustmix.files import PathLike
from robustmix.results.analysis import CLEAN, Cell, error_counts, speakers_of
from robustmix.results.invented import speechless_rows
from robustmix.results.loading import Results, joined, load_results
from robustmix.results.store import BY_CHANGE
from robustmix.scoring.intervals import Floats, Resampler

BY_SPEAKER, BY_UTTERANCE = 0.035, 0.01
"""The chances of a false alarm in the two tests, each over all conditions together."""
LARGE = 0.25
"""The share of the old rate by which a rise that lies in a few speakers counts."""

_FLIPS = 10_000
_FEWEST = 12
"""With fewer speakers, or else utterances, even a model that is worse for every one of them could pass."""
_OVERALL = "the mean of all conditions", math.inf
_RUNAWAYS = "the share of outputs that run away", math.inf
_UNHEARD = "the share of clean utterances that get no words, or a runaway", math.inf


@dataclass(frozen=True)
class Verdict:
    """`failures` has a line for each condition that is worse, and for each limit that is broken."""

    failures: list[str]
    summary: list[str]

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join([*self.failures, *self.summary, "Passed." if self.passed else "Failed."])


def worse(by_speaker: Floats | None, by_utterance: Floats, old: Floats) -> np.ndarray:
    """For each condition, from each speaker's and each utterance's part in its rise above the `old` rate.

    Four speakers can all be worse by chance, however much worse they are. So a large rise is tested by utterance too.
    """
    if by_speaker is None:
        return _beyond_chance(by_utterance, BY_SPEAKER + BY_UTTERANCE)
    large = by_utterance.sum(0) > LARGE * old
    found = _beyond_chance(by_speaker, BY_SPEAKER)
    return found | (large & _beyond_chance(by_utterance, BY_UTTERANCE)) if (large & ~found).any() else found


def _beyond_chance(rises: Floats, chance: float) -> np.ndarray:
    """For each column of [speakers, conditions], whether its sum is above zero beyond chance.

    If the models are equally good, each speaker's rises could as well have been falls. Flipping whole speakers
    keeps what the conditions share, and the largest flipped figure sets one bar for all (Westfall and Young).
    """
    scaled = (rises / np.maximum(np.linalg.norm(rises, axis=0), 1e-12)).astype(np.float32)
    rng, size = np.random.default_rng(0), (_FLIPS // 50, len(rises))
    largest = [((rng.integers(2, size=size) * 2 - 1).astype(np.float32) @ scaled).max(1) for _ in range(50)]
    return scaled.sum(0) > np.quantile(largest, 1 - chance) + 1e-5


def check(
    folder: PathLike, against: PathLike | None, limits: Sequence[str], tolerance: float, models: Sequence[str]
) -> Verdict:
    if not (against or limits):
        raise InputError("give the old model's results as --against, or --limits")
    if not 0 <= tolerance < math.inf or (tolerance and not against):
        raise InputError("tolerance is a number of points, at least 0, above the model of --against")
    new, old = load_results(folder), load_results(against) if against else None
    if len(models) > 1 + bool(old):
        raise InputError("models names the new model, and then the old one of --against")
    for place, results in ((folder, new), (against, old)):
        if results and results.is_quick:
            raise InputError(
                f"{place} holds a quick sweep, which leaves most conditions unchecked: run it again without --quick"
            )
        if results and results.unfinished:
            raise InputError(
                f"the sweep in {place} has not finished {some(results.unfinished, 3)}: run it again"
            )
    pairs = _pairs(new, old, models)
    failures = [line for name, _ in pairs for line in _broken(new, name, limits)]
    summary = [f"Limits checked: {', '.join(limits)}."] * bool(limits)
    if any(results and results.is_sample for results in (new, old)):
        summary.append("A sweep ran out of time, so only a sample of the utterances is checked.")
    if against:
        same = Path(folder).samefile(against)
        both = joined([Path(against), Path(folder)][same:], apart=True)
        if same and any(ours == theirs for ours, theirs in pairs):
            raise InputError(
                f"{folder} would be checked against itself: give another folder, or two --models"
            )
        theirs, ours = both.sources[0][1], both.sources[-1][1]
        rises = [_Rises(both, ours[name], theirs[other], name, tolerance) for name, other in pairs]
        # One test for all the models, or each would have its own chance of a false alarm.
        speakers, utterances = (
            pd.concat([each.by(unit) for each in rises], axis=1).fillna(0).to_numpy()
            for unit in ("speaker", "utterance")
        )
        places = [(each, cell) for each in rises for cell in each.rates]
        before = np.array([each.rates[cell][1] for each, cell in places])
        found = worse(speakers if all(each.enough for each in rises) else None, utterances, before)
        failures += [each.failure(cell) for each, cell in compress(places, found)]
        summary += [each.summary(other) for each, (_, other) in zip(rises, pairs, strict=True)]
        if not all(each.enough for each in rises):
            summary.append(
                f"A condition has under {_FEWEST} speakers who say about as much as each other, so this holds for "
                "these voices alone."
            )
    if any(new.models[name].get(BY_CHANGE) for name, _ in pairs):
        summary.append(
            "There are no transcripts: this checks how much the output changes, and not its accuracy."
        )
    return Verdict(failures, summary)


def _pairs(new: Results, old: Results | None, named: Sequence[str]) -> list[tuple[str, str]]:
    """Each new model with its old one: as named, or the only ones, or those of the same name."""
    ours, theirs = list(new.models), list((old or new).models)
    if named:
        pairs = [(named[0], theirs[0] if len(named) == len(theirs) == 1 else named[-1])]
    elif len(ours) == len(theirs) == 1:
        pairs = [(ours[0], theirs[0])]
    else:
        pairs = [(name, name) for name in ours]
    if not pairs or any(name not in ours or other not in theirs for name, other in pairs):
        raise InputError(
            f"the new results hold {some(ours) or 'no sweep'}, and the old {some(theirs)}: "
            "name one of each with --models"
        )
    return pairs


def _measured(results: Results, model: str) -> pd.DataFrame:
    """`plain` and `capped`, summed and divided by the sum of `size`, are a condition's rates."""
    counts = results.counts[results.counts.model == model]
    found = error_counts(counts)
    minutes = speechless_rows(results).minutes.reindex(counts.index)
    mute = minutes.notna()
    return counts[["condition", "level_db", "utterance"]].assign(
        speaker=speakers_of(counts),
        plain=found.errors,
        capped=found.errors - found.excess * ~mute,
        size=minutes.where(mute, counts.length / 100),
        runaway=found.runaways,
    )


def _with_failures(rows: pd.DataFrame, by_change: bool) -> pd.DataFrame:
    """Two more conditions, for what capping hides, and for what has no reference to change from."""
    clean = rows[rows.condition == CLEAN[0]]
    more = {_RUNAWAYS: rows.assign(capped=rows.runaway), _UNHEARD: clean.assign(capped=clean["size"] == 0)}
    added = (
        part.assign(condition=cell[0], level_db=cell[1], capped=part.capped.astype(int), size=0.01)
        for cell, part in more.items()
        if by_change or cell == _RUNAWAYS
    )
    return pd.concat([rows, *added])


def _rates(rows: pd.DataFrame, column: str) -> pd.Series:
    totals = rows.groupby(["condition", "level_db"])[[column, "size"]].sum()
    return totals[column] / totals["size"]


def _named(results: Results, cell: Cell) -> str:
    facts = results.conditions.get(cell[0])
    if not facts or facts["fixed"] or math.isinf(cell[1]):
        return cell[0]
    return f"{cell[0]} at {cell[1]:g}{' dB' * facts['ratio']}"


def _rate(results: Results, cell: Cell, value: float) -> str:
    mute = results.conditions.get(cell[0], {}).get("speechless")
    return f"{value:.2f}{' words a minute' if mute else '%'}"


def _broken(results: Results, model: str, limits: Sequence[str]) -> Iterator[str]:
    rates = _rates(_measured(results, model), "plain")
    for limit in limits:
        parts = re.fullmatch(
            r"(?:(.+?)(?:@([-+]?[\d.]*\d)(?: ?dB)?)? ?= ?)?(\d*\.?\d+)%?", limit.strip(), re.I
        )
        if not parts:
            raise InputError(f"a limit is CONDITION=RATE, CONDITION@LEVEL=RATE or a rate alone, not {limit}")
        name, level, most = parts.groups()
        cells = [
            cell
            for cell in rates.index
            if (
                cell[0].casefold() == name.casefold()
                if name
                else not results.conditions[cell[0]]["speechless"]
            )
            and (level is None or math.isclose(cell[1], float(level), rel_tol=1e-5))
        ]
        if not cells:
            known = some((_named(results, cell) for cell in rates.index), 12)
            raise InputError(f"the limit {limit} names nothing that {model} was measured in: {known}")
        for cell in cells:
            if not rates[cell] <= float(most) + 1e-9:
                rate = _rate(results, cell, rates[cell])
                yield f"{model} is over its limit of {most} in {_named(results, cell)}: {rate}."


class _Rises:
    """A new model against an old one, in every condition that the old one was measured in."""

    def __init__(self, results: Results, ours: str, theirs: str, name: str, tolerance: float) -> None:
        if results.models[ours]["scoring"] != results.models[theirs]["scoring"]:
            raise InputError(f"{name} and the old model are scored in different ways, and cannot be compared")
        self._results, self._name, self._tolerance = results, name, tolerance
        by_change = bool(results.models[ours].get(BY_CHANGE))
        self._sides = [_with_failures(_measured(results, model), by_change) for model in (ours, theirs)]
        new, old = (_rates(side, "capped") for side in self._sides)
        if missing := [_named(results, cell) for cell in old.index.difference(new.index)]:
            raise InputError(
                f"{name} has no results in {some(missing)}, as the old model has: sweep it there"
            )
        self._played = [cell for cell in old.index if cell not in (_RUNAWAYS, _UNHEARD)]
        self._spoken = [cell for cell in self._played if not results.conditions[cell[0]]["speechless"]]
        self.rates = {cell: (new[cell], old[cell]) for cell in old.index}
        self.rates[_OVERALL] = new[self._spoken].mean(), old[self._spoken].mean()
        self._unchecked = len(new) - len(old)
        self.enough = self._fewest("speaker") >= _FEWEST
        if not self.enough and self._fewest("utterance") < _FEWEST:
            raise InputError(
                f"a check needs {_FEWEST} utterances of like length in each condition: play more"
            )

    def _table(self, side: pd.DataFrame, unit: str, column: str) -> pd.DataFrame:
        table = side.pivot_table(column, unit, ["condition", "level_db"], "sum", fill_value=0)
        return table[list(self.rates)[:-1]]

    def _fewest(self, unit: str) -> float:
        sizes = self._table(self._sides[1], unit, "size")
        return min(Resampler(1000 * sizes[cell]).speakers for cell in self._played) + 1e-6

    def by(self, unit: str) -> pd.DataFrame:
        """Each speaker's or utterance's part in the rise of each of `rates`."""
        sizes = [self._table(side, unit, "size") for side in self._sides]
        new, old = (
            self._table(s, unit, "capped") / size.sum() for s, size in zip(self._sides, sizes, strict=True)
        )
        rises = new - old - self._tolerance * sizes[1] / sizes[1].sum()
        return pd.DataFrame(np.c_[rises, rises[self._spoken].mean(axis=1)], rises.index)

    def failure(self, cell: Cell) -> str:
        new, old = (_rate(self._results, cell, rate) for rate in self.rates[cell])
        return f"{self._name} is worse beyond chance in {_named(self._results, cell)}: {new} against {old}."

    def summary(self, other: str) -> str:
        new, old = self.rates[_OVERALL]
        rest = f" Conditions that only the new one has, and that are not compared: {self._unchecked}."
        return (
            f"{self._name} against the old {other}, in {len(self._played)} conditions: a mean of {new:.2f}% against "
            f"{old:.2f}%, with each utterance capped at 100%.{rest * bool(self._unchecked)}"
        )
