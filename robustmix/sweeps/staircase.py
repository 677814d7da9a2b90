"""Where a quick sweep plays: a few utterances at every level, then more and more around each model's 50% error."""

import math
from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np

from robustmix.corpus import Utterance
from robustmix.results.analysis import HALF
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.parts import Chosen
from robustmix.scoring.intervals import Floats, crossing

SHARE = 0.1
"""Of a full sweep's mixtures."""

_PILOT = 4
_FEWEST = 16
"""Utterances at a level that is reported."""
_SLIGHT = 1 / 12
"""A level with a smaller share of its curve's mixtures is not reported: its wide band would blur the crossing's."""
_GROWTH = 1.3
_NEAR_DB = 4
"""The levels that enclose so much on either side of a crossing are reported, so that its interval has both ends."""

Tallies = Mapping[tuple[str, float, str], tuple[int, int]]
"""One model's errors and length, by curve, level and utterance."""


class Staircase:
    """How many of a curve's targets are played at each of its levels. `order` is a fair one, from either end.

    Neighbouring levels take their utterances from opposite ends. The crossing lies between two, and is known
    best when no utterance is played at both. A curve without a crossing to find gets a tenth at every level.
    Utterances that are `void` count for no model, and are passed over.
    """

    def __init__(
        self,
        name: str,
        facts: CurveFacts,
        levels: Sequence[float],
        order: Sequence[Utterance],
        void: Container[str] = (),
    ) -> None:
        self._name, self._levels = name, np.sort(levels)
        targets = [utterance.id for utterance in order if facts.sex in ("", utterance.sex)]
        self._targets = [name for name in targets if facts.speechless or name not in void] or targets
        self._searches = facts.ratio and not facts.speechless and len(levels) > 2
        self._budget = SHARE * len(levels) * len(self._targets)
        self._sizes = np.full(len(levels), min(_PILOT if self._searches else _FEWEST, len(self._targets)))

    @property
    def cells(self) -> Chosen:
        return {
            (self._name, float(level)): self._targets[:: (-1) ** step][:size]
            for step, (level, size) in enumerate(zip(self._levels, self._sizes, strict=True))
        }

    @property
    def reported(self) -> Chosen:
        """A level that only helped to find the way has no utterances here."""
        return {cell: names * (len(names) >= self._least(0)) for cell, names in self.cells.items()}

    def _least(self, more: float) -> int:
        slight = _SLIGHT * min(self._sizes.sum() + more, self._budget) * self._searches
        return min(max(math.ceil(slight), _FEWEST), len(self._targets))

    def grow(self, models: Sequence[Tallies]) -> bool:
        """Choose the next round from the results of `cells`. False if there is none."""
        spent = self._sizes.sum()
        more = max(min((_GROWTH - 1) * spent, self._budget - spent), 0)
        sizes, shares = self._sizes, np.full(len(self._levels), 1 / len(self._levels))
        if self._searches:
            # One runaway can carry a level past half, so the capped rate's crossing is sought too.
            found = [self._crossing(rates) for tallies in models for rates in self._rates(tallies)]
            shares = np.mean([self._weights(level) for level in found], axis=0)
            near = sum(self._weights(level + side) for level in found for side in (-_NEAR_DB, 0, _NEAR_DB))
            sizes = np.where(near, np.maximum(sizes, self._least(more)), sizes)
        rest = max(more - (sizes.sum() - spent), 0)
        self._sizes = np.minimum(sizes + np.rint(rest * shares).astype(int), len(self._targets))
        return bool(self._sizes.sum() > spent)

    def cut(self, models: Sequence[Tallies]) -> None:
        """Keep what comes before the first gap, where time ran out within a round."""
        for step, (cell, names) in enumerate(self.cells.items()):
            gaps = (
                at for at, name in enumerate(names) if any((*cell, name) not in model for model in models)
            )
            self._sizes[step] = next(gaps, len(names))

    def _rates(self, tallies: Tallies) -> Floats:
        """[2, levels]: as they are, and with each utterance capped at 100%."""
        counted = [np.array([tallies[*cell, name] for name in names]) for cell, names in self.cells.items()]
        *errors, lengths = np.transpose([[at[:, 0].sum(), at.min(1).sum(), at[:, 1].sum()] for at in counted])
        return 100 * np.array(errors) / np.maximum(lengths, 1)

    def _crossing(self, rates: Floats) -> float:
        """As the report would read it. If it lies beyond the levels that count, the next one is tried."""
        steps, sure = np.arange(len(rates)), self._sizes >= self._least(0)
        if not sure.any():
            # A count, which one runaway in the pilot moves by one step only.
            return float(np.interp((rates >= HALF).sum() - 0.5, steps, self._levels))
        ends = np.interp(steps[sure][[0, -1]] + [-0.5, 0.5], steps, self._levels)
        return float(np.clip(crossing(list(self._levels[sure]), rates[sure, None], HALF)[0], *ends))

    def _weights(self, level: float) -> Floats:
        """What each of the levels weighs in the straight line through `level`."""
        return np.array([np.interp(level, self._levels, unit) for unit in np.eye(len(self._levels))])


def climb(
    stairs: Sequence[Staircase],
    play: Callable[[Chosen], bool],
    tallies: Callable[[], Sequence[Tallies]],
) -> Chosen:
    """Play in rounds, until none is left or `play` says that it could not finish one. Returns what to report.

    Results beyond a round's own are never looked at, so a sweep that resumes makes the same choices.
    """
    while True:
        whole = play({cell: names for stair in stairs for cell, names in stair.cells.items()})
        models = tallies()
        if not whole:
            for stair in stairs:
                stair.cut(models)
        if not (whole and sum(stair.grow(models) for stair in stairs)):
            return {cell: names for stair in stairs for cell, names in stair.reported.items()}
