"""Playing mixtures to models and storing their results. Under torchrun each process takes a share."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from robustmix import parallel
from robustmix.audio import SAMPLE_RATE
from robustmix.corpus import Utterance
from robustmix.recognizers.remote import announce
from robustmix.results import store
from robustmix.results.parts import Cell
from robustmix.sweeps.conditions import CLEAN
from robustmix.sweeps.judge import Judge, Rows
from robustmix.sweeps.pacing import OutOfTime, Pace, timed
from robustmix.sweeps.plan import Plan

_HELD_SAMPLES = 600 * SAMPLE_RATE
"""At most this much mixed audio exists at once."""

Finished = dict[tuple[str, str], set[Cell]]


class Player:
    """It will play about `share` of the plan, less what is `finished`, and stop at `deadline`."""

    def __init__(
        self,
        plan: Plan,
        judges: Sequence[Judge],
        folder: Path,
        finished: Finished,
        deadline: float,
        share: float = 1,
    ) -> None:
        self.plan, self.folder, self._judges, self._finished = plan, folder, judges, finished
        self.stopped = False
        self.models = [judge.model.name for judge in judges]
        self.void = set.intersection(*(judge.void for judge in judges))
        left_s = [sum(self._seconds(u, self.missing(m, u)) for u in plan.utterances) for m in self.models]
        for judge, seconds in zip(judges, left_s, strict=True) if parallel.is_leader() else ():
            announce(judge.model, seconds)
        whole_s = len(judges) * sum(self._seconds(u, plan.cells(u)) for u in plan.utterances)
        work_s = max(sum(left_s) - (1 - share) * whole_s, 0)
        self._pace = Pace(work_s, deadline)
        self.bar = tqdm(
            desc="sweep",
            total=share * whole_s + 1e-6,
            initial=max(share * whole_s - work_s, 0),
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            disable=None if parallel.is_leader() else True,
        )

    def missing(self, model: str, utterance: Utterance) -> set[Cell]:
        return self.plan.cells(utterance) - self._finished.get((model, utterance.id), set())

    def _seconds(self, utterance: Utterance, cells: Set[Cell]) -> float:
        sets = self.plan.options.sets
        return utterance.duration_s * sum(1 if name == CLEAN.name else sets for name, _ in cells)

    def play(self, utterances: Sequence[Utterance], only: Mapping[str, Set[Cell]] | None = None) -> bool:
        """In that order, all of each one's conditions or `only` some. False once time has run out."""
        self.stopped = self.stopped or not self._play(utterances, only)
        return not self.stopped

    def _play(self, utterances: Sequence[Utterance], only: Mapping[str, Set[Cell]] | None) -> bool:
        def wanted(utterance: Utterance) -> list[set[Cell]]:
            missing = [self.missing(model, utterance) for model in self.models]
            return missing if only is None else [cells & only[utterance.id] for cells in missing]

        pending = [utterance for utterance in utterances if any(wanted(utterance))]
        with _storing(self.folder) as keep:
            for start in range(0, len(pending), parallel.size()):
                turn = pending[start : start + parallel.size()]
                work_s = sum(self._seconds(u, cells) for u in turn for cells in wanted(u))
                if any(u.id in judge.unheard for u in turn for judge in self._judges):
                    return False
                if not self._pace.allows(work_s):
                    return False
                for utterance, rows in next(parallel.in_turns(turn, lambda u: self._results(u, wanted(u)))):
                    if rows is None:
                        return False
                    if parallel.is_leader():
                        keep(rows)
                    for model, cells in zip(self.models, wanted(utterance), strict=True):
                        self._finished.setdefault((model, utterance.id), set()).update(cells)
                # A quick sweep's length is known only roughly.
                self.bar.total = max(self.bar.total, self.bar.n + work_s)
                self.bar.update(work_s)
        return True

    def _results(self, utterance: Utterance, wanted: Sequence[Set[Cell]]) -> Rows | None:
        """An utterance's mixtures share its length, so they make batches without padding, alike in any process."""
        cases = [case for case in self.plan.cases(utterance) if any(case[0].cell in w for w in wanted)]
        size, rows = max(_HELD_SAMPLES // utterance.length, 1), []
        for start in range(0, len(cases), size):
            rendered = self.plan.render_all(utterance, cases[start : start + size])
            for judge, cells in zip(self._judges, wanted, strict=True):
                if played := [(clip, t) for clip, t in rendered if (t.condition, t.level) in cells]:
                    try:
                        outputs, each_s = timed(
                            judge.model, [c.samples for c, _ in played], self._pace.deadline
                        )
                    except OutOfTime:
                        return None
                    rows += [judge.row(t, out, each_s) for (_, t), out in zip(played, outputs, strict=True)]
        return rows


@contextmanager
def _storing(folder: Path) -> Iterator[Callable[[Rows], None]]:
    """A function that takes rows. They are committed once a second, as each commit waits for the disk."""
    held: Rows = []
    due = 0.0

    def commit() -> None:
        with store.opened(folder, write=True) as results:
            results.insert("results", held)
        held.clear()

    def keep(rows: Rows) -> None:
        nonlocal due
        held.extend(rows)
        if time.monotonic() > due:
            commit()
            due = time.monotonic() + 1

    try:
        yield keep
    finally:
        if held:
            commit()
