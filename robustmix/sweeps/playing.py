"""Playing a plan's mixtures to models. It resumes, and under torchrun each process takes a share."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tqdm import tqdm

from robustmix import parallel
from robustmix.audio import SAMPLE_RATE
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.model import trained_on
from robustmix.results import store
from robustmix.results.report_files import refuse_foreign_report
from robustmix.sweeps import resuming
from robustmix.sweeps.examples import store_examples
from robustmix.sweeps.held_out import NOT_HELD_OUT, require_held_out
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.plan import Plan
from robustmix.sweeps.rescoring import add_models
from robustmix.text import NormaliserLike

_HELD_SAMPLES = 600 * SAMPLE_RATE
"""At most this much mixed audio exists at once."""

Rows = list[tuple[object, ...]]
Finished = dict[tuple[str, str], set[tuple[str, float]]]


def run_sweep(
    plan: Plan,
    models: Sequence[Model],
    folder: Path,
    command: str = "",
    *,
    normaliser: NormaliserLike = None,
    held_out: bool = True,
    renew: bool = False,
) -> None:
    """Store each model's result for each mixture in `folder`, which the caller has claimed.

    Unless `held_out` is false, a plan that plays a model what it was trained or chosen on is refused.
    With `renew`, results of format 1 that cannot be added to are moved to a subfolder in place of a refusal.
    """
    names = [model.name for model in models]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two models are named {repeated[0]}: give each a name with --names")
    corpus, about = plan.corpus, plan.description(command)
    judges = [Judge(m, plan.utterances, corpus.language, corpus.merge_silence, normaliser) for m in models]
    if held_out:
        parallel.from_leader(lambda: require_held_out(plan, models))
        for model in models:
            about["notes"] += trained_on(model.name, model.details, (u.speaker for u in plan.utterances))
    else:
        about["notes"].append(NOT_HELD_OUT)
    parallel.from_leader(lambda: refuse_foreign_report(folder, {c.facts.family for c in plan.conditions}))

    def begin() -> Finished:
        with store.opened(folder, write=True) as results:
            results.add_data(plan.utterances, plan.identity(), about)
            conditions, finished = resuming.add_curves(plan, results), results.finished()
            for model in models:
                done = [utterance for name, utterance in finished if name == model.name]
                resuming.require_same_model(plan, model, results, conditions, done)
            add_models(results, judges, plan.utterances, corpus.language)
            return finished

    renewed = partial(resuming.renewing, folder, begin, (folder / store.FILE).unlink)
    finished = parallel.from_leader(renewed if renew else begin)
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


def _missing(plan: Plan, utterance: Utterance, model: str, finished: Finished) -> set[tuple[str, float]]:
    cells = {(c.name, c.level) for c in plan.conditions if c.applies_to(utterance.sex)}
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
