"""Without transcripts the clean audio comes first, as it gives the references and the other talkers' words."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from robustmix import parallel, text
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.model import BARE
from robustmix.recognizers.remote import announce
from robustmix.results import store
from robustmix.sweeps import resuming
from robustmix.sweeps.conditions import CLEAN
from robustmix.sweeps.judge import Judge, Rows, judges_of_change
from robustmix.sweeps.pacing import OutOfTime, playing_order, timed
from robustmix.sweeps.plan import Plan
from robustmix.text import NormaliserLike

_LEAD = 1.5
"""The clean audio gets so many times its share of a limited time, so that the mixtures do not catch up with it."""


def hear_clean_audio(
    plan: Plan,
    models: Sequence[Model],
    folder: Path,
    about: dict[str, Any],
    normaliser: NormaliserLike,
    deadline: float,
    whole: bool,
) -> tuple[list[Judge], Rows]:
    """The models' judges, and the new rows of clean audio. Unless it is wanted `whole`, it leaves time for the rest."""
    bare = [model for model in models if BARE not in model.details]

    def stored() -> dict[str, dict[str, str]]:
        with store.opened(folder, write=True) as results:
            # Whatever would be refused after the long work is refused now.
            results.add_data(plan.utterances, plan.identity(), about)
            resuming.add_curves(plan, results)
            for model in models:
                resuming.needs_replay(results, f"model {model.name}", f"model named {model.name}", model)
            return {model.name: results.clean_outputs(model.name) for model in bare}

    def hear(utterance: Utterance) -> dict[str, tuple[list[str], float]] | None:
        try:
            due = (model for model in bare if utterance.id not in outputs[model.name])
            return {model.name: timed(model, [plan.load(utterance)], deadline) for model in due}
        except OutOfTime:
            return None

    text.load_normaliser(normaliser, plan.corpus.language)
    outputs, heard = parallel.from_leader(stored), []
    missing = [
        u for u in playing_order(plan.utterances) if any(u.id not in said for said in outputs.values())
    ]
    for model in bare if parallel.is_leader() else ():
        announce(model, sum(u.duration_s for u in missing if u.id not in outputs[model.name]))
    now = time.monotonic()
    mixtures = fmean(len(list(plan.cases(u))) for u in plan.utterances) * len(models) / len(bare)
    until = now + (deadline - now) * (1 if whole else _LEAD / (_LEAD + mixtures - 1))
    quiet, total = None if parallel.is_leader() else True, -(-len(missing) // parallel.size())
    for turn in tqdm(parallel.in_turns(missing, hear), "clean audio", total, leave=False, disable=quiet):
        heard += [(u, name, *found) for u, answers in turn for name, found in (answers or {}).items()]
        if parallel.everyones(time.monotonic() > until)[0]:
            break
    for utterance, name, (output,), _ in heard:
        outputs[name][utterance.id] = output
    if not all(outputs.values()):
        raise InputError("time ran out before a model had answered: run the same command again")
    judges = judges_of_change(
        models, outputs, plan.utterances, plan.corpus.language, normaliser, plan.talkers
    )
    named = {judge.model.name: judge for judge in judges}
    return judges, [named[m].row(plan.render(u, CLEAN)[1], out, seconds) for u, m, (out,), seconds in heard]
