"""Which stored results count, where a sweep was quick or ran out of time."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from robustmix.errors import InputError
from robustmix.results import store

Cell = tuple[str, float]
Chosen = dict[Cell, list[str]]
"""The utterances of each curve and level."""


def chosen(stored: store.Store) -> dict[str, Chosen]:
    """For each model, what a quick sweep chose in the conditions that the model has not heard in full."""
    return {
        model: {(curve, math.inf if level is None else level): names for curve, level, names in cells}
        for model, cells in stored.facts(store.QUICK).items()
    }


def put_chosen(stored: store.Store, model: str, cells: Chosen) -> None:
    rows = [(curve, None if math.isinf(level) else level, names) for (curve, level), names in cells.items()]
    if rows or model in stored.facts(store.QUICK):
        stored.put(store.QUICK, model, rows)


class Part:
    """What all the folders' models were given, so that they stay paired."""

    def __init__(self, folders: Sequence[Path]) -> None:
        samples, tests, self._choices = [], set(), list[Chosen]()
        self._stopped = False
        for folder in folders:
            with store.opened(folder) as stored:
                samples.append(set(stored.facts("report").get("sample", ())))
                tests.add(frozenset(stored.connection.execute("SELECT utterance FROM utterances")))
                self._stopped |= stored.facts("report").get("out of time", False)
                self._choices += filter(None, chosen(stored).values())
        if self._choices and len(tests) > 1:
            raise InputError(f"{' and '.join(map(str, folders))} cannot be paired: their utterances differ")
        self.sample: set[str] = min(filter(None, samples), key=len, default=set())
        """The utterances that every sweep has played which ran out of time. Empty if none did."""

    @property
    def is_quick(self) -> bool:
        return bool(self._choices)

    def of(self, cell: Cell, targets: set[str]) -> set[str]:
        """Those of a curve's targets that count at one level."""
        limits = [self.sample, *(choice.get(cell, []) for choice in self._choices)]
        return targets.intersection(*filter(None, limits))

    def notes(self, utterances: int) -> Iterator[str]:
        if self.sample:
            yield (
                f"A sweep ran out of time, so all figures are for {len(self.sample):,} of {utterances:,} utterances, "
                "a sample in which each speaker has their share. The same command goes on with it."
            )
        if self.is_quick:
            yield (
                "This is a quick sweep. A curve in dB has only the levels at which about half is wrong. Each "
                "condition is for a sample of the utterances, the same for all models, and intervals allow for that. "
                "A mean is over the levels that it names, and is not a full sweep's. The same command without --quick "
                "plays the rest."
            )
        if self._stopped and not self.sample:
            yield "The quick sweep ran out of time, and may lack levels or curves. The same command goes on with it."
        if any(
            a[cell] != b[cell] for a in self._choices for b in self._choices for cell in a.keys() & b.keys()
        ):
            yield (
                "The models were swept apart, and count only on the utterances that they share. One quick sweep of "
                "them all would give narrower intervals."
            )
