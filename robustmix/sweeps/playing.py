"""Playing a plan's mixtures to models. It resumes, and under torchrun each process takes a share."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from robustmix import parallel, text
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.model import BARE, trained_on
from robustmix.recognizers.remote import announce
from robustmix.results import store
from robustmix.results.report_files import refuse_foreign_report
from robustmix.sweeps import resuming
from robustmix.sweeps.conditions import CLEAN
from robustmix.sweeps.examples import store_examples
from robustmix.sweeps.held_out import NOT_HELD_OUT, require_held_out
from robustmix.sweeps.judge import Judge, judges_of_change
from robustmix.sweeps.pacing import Pace, playing_order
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
    by: Sequence[str] = (),
    deadline: float = math.inf,
) -> None:
    """Store each model's result for each mixture in `folder`, which the caller has claimed.

    Unless `held_out` is false, a plan that plays a model what it was trained or chosen on is refused.
    With `renew`, results of format 1 that cannot be added to are moved to a subfolder in place of a refusal.
    `by` names the columns by which the folder's report breaks results down. A sweep that would go on past
    `deadline`, on the monotonic clock, stops there and records the fair sample that it has played.
    """
    names = [model.name for model in models]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two models are named {repeated[0]}: give each a name with --names")
    corpus, about = plan.corpus, plan.description(command)
    scoring = plan.utterances, corpus.language, corpus.merge_silence, normaliser, plan.talkers
    judges = [] if plan.untranscribed else [Judge(model, *scoring) for model in models]
    if held_out:
        parallel.from_leader(lambda: require_held_out(plan, models))
        for model in models:
            about["notes"] += trained_on(model.name, model.details, (u.speaker for u in plan.utterances))
    else:
        about["notes"].append(NOT_HELD_OUT)
    parallel.from_leader(lambda: refuse_foreign_report(folder, {c.facts.family for c in plan.conditions}))
    clean: Rows = []
    if plan.untranscribed:
        if deadline < math.inf:
            raise InputError(
                "minutes needs transcripts, as otherwise all the clean audio must be heard first"
            )
        judges, clean = _on_clean_audio(plan, models, folder, about, normaliser)

    def begin() -> Finished:
        with store.opened(folder, write=True) as results:
            results.add_data(plan.utterances, plan.identity(), about)
            conditions, finished = resuming.add_curves(plan, results), results.finished()
            for model in models:
                done = [utterance for name, utterance in finished if name == model.name]
                resuming.require_same_model(plan, model, results, conditions, done)
            add_models(results, judges, plan.utterances, corpus.language)
            results.add_talkers(plan.talkers)
            results.insert("results", clean)
            if by:
                results.put("report", "by", list(by))
            return results.finished() if clean else finished

    renewed = partial(resuming.renewing, folder, begin, (folder / store.FILE).unlink)
    finished = parallel.from_leader(renewed if renew else begin)
    order = playing_order(plan.utterances)
    pending = [u for u in order if any(_missing(plan, u, name, finished) for name in names)]
    if parallel.size() > 1 and math.isinf(deadline):
        # Processes that work side by side then get similar loads.
        pending.sort(key=lambda utterance: -utterance.length)
    work_s = [[_unplayed_s(plan, utterance, name, finished) for utterance in pending] for name in names]
    for model, seconds in zip(models, work_s, strict=True) if parallel.is_leader() else ():
        announce(model, sum(seconds))
    pace, left = Pace(list(map(sum, zip(*work_s, strict=True))), deadline), {u.id for u in pending}
    total, quiet = sum(u.duration_s for u in plan.utterances), None if parallel.is_leader() else True
    shown = "{l_bar}{bar}| {elapsed}<{remaining}"
    initial = total - sum(utterance.duration_s for utterance in pending)
    bar = tqdm(desc="sweep", total=total + 1e-6, initial=max(initial, 0), bar_format=shown, disable=quiet)
    with bar, _storing(folder) as keep:
        for turn in parallel.in_turns(pending, lambda utterance: _results(plan, utterance, judges, finished)):
            if parallel.is_leader():
                keep([row for _, rows in turn for row in rows])
            bar.update(sum(utterance.duration_s for utterance, _ in turn))
            left -= {utterance.id for utterance, _ in turn}
            if not pace.goes_on(len(turn)):
                break
    sample = list(takewhile(lambda name: name not in left, (u.id for u in order))) if left else []
    parallel.from_leader(lambda: _end(plan, folder, sample))


def _end(plan: Plan, folder: Path, sample: list[str]) -> None:
    with store.opened(folder, write=True) as results:
        results.put("report", "sample", sample)
    if not sample:
        store_examples(plan, folder)


def _on_clean_audio(
    plan: Plan, models: Sequence[Model], folder: Path, about: dict[str, Any], normaliser: NormaliserLike
) -> tuple[list[Judge], Rows]:
    """Without transcripts the clean audio comes first, as any of it may be another's second talker."""
    bare = [model for model in models if BARE not in model.details]

    def stored() -> dict[str, dict[str, str]]:
        with store.opened(folder, write=True) as results:
            # Whatever would be refused after the long work is refused now.
            results.add_data(plan.utterances, plan.identity(), about)
            resuming.add_curves(plan, results)
            for model in models:
                resuming.needs_replay(results, f"model {model.name}", f"model named {model.name}", model)
            return {model.name: results.clean_outputs(model.name) for model in bare}

    text.load_normaliser(normaliser, plan.corpus.language)
    outputs, times = parallel.from_leader(stored), dict[tuple[str, str], float]()
    missing = [(model, u) for model in bare for u in plan.utterances if u.id not in outputs[model.name]]
    for model in bare if parallel.is_leader() else ():
        announce(model, sum(utterance.duration_s for other, utterance in missing if other is model))
    turns = parallel.in_turns(missing, lambda case: _timed(case[0], [plan.load(case[1])]))
    quiet, total = None if parallel.is_leader() else True, -(-len(missing) // parallel.size())
    for turn in tqdm(turns, "clean audio", total, leave=False, disable=quiet):
        for (model, utterance), ((output,), seconds) in turn:
            outputs[model.name][utterance.id], times[model.name, utterance.id] = output, seconds
    judges = judges_of_change(
        models, outputs, plan.utterances, plan.corpus.language, normaliser, plan.talkers
    )
    named = {judge.model.name: judge for judge in judges}
    return judges, [
        named[m.name].row(plan.render(u, CLEAN)[1], outputs[m.name][u.id], times[m.name, u.id])
        for m, u in missing
    ]


def _timed(model: Model, arrays: list[Samples]) -> tuple[list[str], float]:
    """The outputs, and the seconds that each took."""
    began, outputs = time.perf_counter(), model(arrays)
    return outputs, (time.perf_counter() - began + getattr(model.recognizer, "spared_s", 0)) / len(arrays)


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


def _unplayed_s(plan: Plan, utterance: Utterance, model: str, finished: Finished) -> float:
    cells = _missing(plan, utterance, model, finished)
    return utterance.duration_s * sum(1 if name == CLEAN.name else plan.options.sets for name, _ in cells)


def _results(plan: Plan, utterance: Utterance, judges: Sequence[Judge], finished: Finished) -> Rows:
    """An utterance's mixtures share its length, so they make batches without padding, alike in any process."""
    missing = [_missing(plan, utterance, judge.model.name, finished) for judge in judges]
    cases = [
        case for case in plan.cases(utterance) if any((case[0].name, case[0].level) in m for m in missing)
    ]
    size, rows = max(_HELD_SAMPLES // utterance.length, 1), []
    for start in range(0, len(cases), size):
        rendered = plan.render_all(utterance, cases[start : start + size])
        for judge, cells in zip(judges, missing, strict=True):
            if played := [
                (clip, trial) for clip, trial in rendered if (trial.condition, trial.level) in cells
            ]:
                outputs, each_s = _timed(judge.model, [clip.samples for clip, _ in played])
                rows += [
                    judge.row(trial, out, each_s) for (_, trial), out in zip(played, outputs, strict=True)
                ]
    return rows
