"""Playing a plan's mixtures to models. It resumes, and under torchrun each process takes a share."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from robustmix import parallel
from robustmix.audio import SAMPLE_RATE
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.sweeps.examples import store_examples
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.plan import Plan

_HELD_SAMPLES = 600 * SAMPLE_RATE
"""At most this much mixed audio exists at once."""

Rows = list[tuple[object, ...]]
Finished = dict[tuple[str, str], set[tuple[str, float]]]


def run_sweep(plan: Plan, models: Sequence[Model], folder: Path, command: str = "") -> None:
    """Store each model's result for each mixture in `folder`, which the caller has claimed."""
    names = [model.name for model in models]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two models are named {repeated[0]}: give each a name with --names")
    judges = [
        Judge(model, plan.utterances, plan.corpus.language, plan.corpus.merge_silence) for model in models
    ]

    def begin() -> Finished:
        with store.opened(folder, write=True) as results:
            results.add_data(plan.utterances, plan.identity(), plan.description(command))
            results.add_conditions(plan.conditions)
            for judge in judges:
                results.add_model(judge)
                if judge.model.opaque:
                    _require_same_outputs(plan, judge.model, results)
            return results.finished()

    finished = parallel.from_leader(begin)
    pending = [u for u in plan.utterances if any(_missing(plan, u, name, finished) for name in names)]
    # Longest first: memory peaks at once, and processes that work side by side get similar loads.
    pending.sort(key=lambda utterance: -utterance.length)
    total, quiet = sum(u.duration_s for u in plan.utterances), None if parallel.is_leader() else True
    shown = "{l_bar}{bar}| {elapsed}<{remaining}"
    initial = total - sum(utterance.duration_s for utterance in pending)
    bar = tqdm(desc="sweep", total=total + 1e-6, initial=max(initial, 0), bar_format=shown, disable=quiet)
    with bar, _storing(folder) as keep:
        for turn in parallel.in_turns(pending, lambda utterance: _results(plan, utterance, judges, finished)):
            if parallel.is_leader():
                keep([row for _, rows in turn for row in rows])
            bar.update(sum(utterance.duration_s for utterance, _ in turn))
    parallel.from_leader(lambda: store_examples(plan, folder))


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


def _require_same_outputs(plan: Plan, model: Model, results: store.Store) -> None:
    """Before a sweep resumes, play a few stored mixtures again, to learn whether the model is the same."""
    stored = ((u, found) for u in plan.utterances if (found := results.outputs(model.name, u.id)))
    for utterance, found in islice(stored, 2):
        cases = [(c, i) for c, i in plan.cases(utterance) if not i and (c.name, c.level, i) in found][:32]
        heard = model([plan.render(utterance, *case)[0].samples for case in cases])
        if heard != [found[condition.name, condition.level, index] for condition, index in cases]:
            raise InputError(
                f"{results.folder} holds other outputs of a model named {model.name}: use another name or folder"
            )


def _missing(plan: Plan, utterance: Utterance, model: str, finished: Finished) -> set[tuple[str, float]]:
    cells = {(c.name, c.level) for c in plan.conditions if c.sex in ("", utterance.sex)}
    return cells - finished.get((model, utterance.id), set())


def _results(plan: Plan, utterance: Utterance, judges: Sequence[Judge], finished: Finished) -> Rows:
    """An utterance's mixtures share its length, so they make batches without padding, alike in any process."""
    missing = [_missing(plan, utterance, judge.model.name, finished) for judge in judges]
    cases = [
        case for case in plan.cases(utterance) if any((case[0].name, case[0].level) in m for m in missing)
    ]
    size, rows = max(_HELD_SAMPLES // utterance.length, 1), []
    for start in range(0, len(cases), size):
        rendered = [plan.render(utterance, *case) for case in cases[start : start + size]]
        for judge, cells in zip(judges, missing, strict=True):
            if played := [
                (clip, trial) for clip, trial in rendered if (trial.condition, trial.level) in cells
            ]:
                outputs = judge.model([clip.samples for clip, _ in played])
                rows += [judge.row(trial, output) for (_, trial), output in zip(played, outputs, strict=True)]
    return rows
