"""A sweep from its start to its end. It resumes."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from robustmix import parallel
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.model import trained_on
from robustmix.results import store
from robustmix.results.parts import Chosen
from robustmix.results.report_files import refuse_foreign_report
from robustmix.sweeps import resuming
from robustmix.sweeps.examples import store_examples
from robustmix.sweeps.held_out import NOT_HELD_OUT, require_held_out
from robustmix.sweeps.judge import Judge, Rows
from robustmix.sweeps.own_references import hear_clean_audio
from robustmix.sweeps.pacing import playing_order
from robustmix.sweeps.plan import Plan
from robustmix.sweeps.player import Finished, Player
from robustmix.sweeps.quick import play_quickly, record
from robustmix.sweeps.rescoring import add_models
from robustmix.sweeps.staircase import SHARE
from robustmix.text import NormaliserLike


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
    quick: bool = False,
) -> None:
    """Store each model's result for each mixture in `folder`, which the caller has claimed.

    Unless `held_out` is false, a plan that plays a model what it was trained or chosen on is refused.
    With `renew`, results of format 1 that cannot be added to are moved to a subfolder in place of a refusal.
    `by` names the columns by which the folder's report breaks results down. A sweep that would go on past
    `deadline`, on the monotonic clock, stops there and records the fair sample that it has played. A `quick` one plays
    about a tenth of the mixtures.
    """
    corpus, about = plan.corpus, plan.description(command)
    scoring = plan.utterances, corpus.language, corpus.merge_silence, normaliser, plan.talkers
    judges = [] if plan.untranscribed else [Judge(model, *scoring) for model in models]
    clean: Rows = []
    about["notes"] += _admit(plan, models, folder, held_out)
    if plan.untranscribed:
        judges, clean = hear_clean_audio(plan, models, folder, about, normaliser, deadline, whole=quick)
    begin = partial(_begin, plan, judges, folder, about, clean, by)
    renewed = partial(resuming.renewing, folder, begin, (folder / store.FILE).unlink)
    finished = parallel.from_leader(renewed if renew else begin)
    player = Player(plan, judges, folder, finished, deadline, SHARE if quick else 1)
    with player.bar:
        sample, chosen = ([], play_quickly(player)) if quick else (_play_in_order(player, deadline), {})
    parallel.from_leader(lambda: _end(player, sample, chosen))


def _admit(plan: Plan, models: Sequence[Model], folder: Path, held_out: bool) -> list[str]:
    """Refuse models that must not hear the plan, and a folder that cannot take its report. Returns notes."""
    names = [model.name for model in models]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two models are named {repeated[0]}: give each a name with --names")
    notes = [NOT_HELD_OUT]
    if held_out:
        parallel.from_leader(lambda: require_held_out(plan, models))
        speakers = [utterance.speaker for utterance in plan.utterances]
        notes = [note for model in models for note in trained_on(model.name, model.details, speakers)]
    parallel.from_leader(lambda: refuse_foreign_report(folder, {c.facts.family for c in plan.conditions}))
    return notes


def _begin(
    plan: Plan, judges: Sequence[Judge], folder: Path, about: dict[str, Any], clean: Rows, by: Sequence[str]
) -> Finished:
    """Record the sweep, unless the folder holds another, and return what it has played already."""
    with store.opened(folder, write=True) as results:
        results.add_data(plan.utterances, plan.identity(), about)
        conditions, finished = resuming.add_curves(plan, results), results.finished()
        for model in (judge.model for judge in judges):
            done = [utterance for name, utterance in finished if name == model.name]
            resuming.require_same_model(plan, model, results, conditions, done)
        results.add_talkers(plan.talkers)
        add_models(results, judges, plan.utterances, plan.corpus.language)
        results.insert("results", clean)
        if by:
            results.put("report", "by", list(by))
        return results.finished() if clean else finished


def _play_in_order(player: Player, deadline: float) -> list[str]:
    """Returns the sample that was played, if time ran out."""
    order = playing_order(player.plan.utterances)
    # Processes that work side by side get similar loads if their utterances are alike in length.
    alike = parallel.size() > 1 and math.isinf(deadline)
    player.play(sorted(order, key=lambda utterance: -utterance.length) if alike else order)
    sample = list(takewhile(lambda u: not any(player.missing(m, u) for m in player.models), order))
    if not sample:
        raise InputError("time ran out before an utterance was played: run the same command again")
    return [utterance.id for utterance in sample] if len(sample) < len(order) else []


def _end(player: Player, sample: list[str], chosen: Chosen) -> None:
    with store.opened(player.folder, write=True) as results:
        results.put("report", "sample", sample)
        results.put("report", "out of time", player.stopped)
        record(player, results, chosen)
    if not (sample or chosen):
        store_examples(player.plan, player.folder)
