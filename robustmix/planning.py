"""From the arguments of a sweep to its plan and its models."""

import dataclasses
import math
import os
from typing import Any

from robustmix.arguments import Conditions, as_list
from robustmix.audiobook.pieces import SHORTEST_S, for_a_test
from robustmix.corpus import Corpus, screening
from robustmix.corpus.splits import in_fair_order
from robustmix.errors import InputError
from robustmix.identity import spread
from robustmix.recognizers import Model
from robustmix.recognizers.enhancers import ADDED_BACK, Enhancer
from robustmix.sweeps.condition_files import ConditionFile
from robustmix.sweeps.curves import FAMILIES, SweepOptions, refuse_idle
from robustmix.sweeps.plan import Plan, untranscribed


def plan_for(corpus: Corpus, kind: Conditions, options: SweepOptions, use_transcripts: bool) -> Plan:
    """Each of the options that is a list may be given as one value."""
    sweeps = as_list(kind)
    lists = {key: getattr(options, key) for key in ("tir", "pairs", "noise", "snr", "effects")}
    listed: dict[str, Any] = {key: as_list(value) for key, value in lists.items() if value is not None}
    if empty := [key for key, values in {"kind": sweeps, **listed}.items() if not values]:
        raise InputError(f"{empty[0]} is an empty list: give at least one value")
    options = dataclasses.replace(options, **listed)
    named = [sweep for sweep in sweeps if isinstance(sweep, str | os.PathLike) and sweep not in FAMILIES]
    files = {name: ConditionFile(name, options) for name in named}
    sweeps = [each for s in sweeps for each in (files[s].curves if s in named else [s])]
    refuse_idle(sweeps, options, {key for file in files.values() for key in file.obeys})

    utterances, notes = corpus.test(), []
    if untranscribed(utterances):
        scraps = [u.id for u in utterances if u.duration_s < SHORTEST_S]
        notes += screening.left_out(scraps, "too short for words")
        if not (utterances := for_a_test(utterances)):
            raise InputError(f"{corpus.name} holds no sound of {SHORTEST_S} s or more")
    elif not use_transcripts:
        # They stay whole, so that the transcripts can score them later.
        utterances = [dataclasses.replace(u, text="", phones=(), phone_ends=()) for u in utterances]
    most = min((file.utterances for file in files.values() if file.utterances), default=math.inf)
    if most < len(utterances):
        notes.append(
            f"Of {len(utterances)} utterances, these conditions play {most}, from every speaker alike."
        )
        utterances = in_fair_order(utterances)[: int(most)]
    return Plan(dataclasses.replace(corpus, notes=[*corpus.notes, *notes]), sweeps, options, utterances)


def with_enhancer(
    enhancer: Any, added_back: Any, models: list[Model], plan: Plan, device: str | None
) -> list[Model]:
    """Each model, followed by itself behind the enhancer with each share of the input added back."""
    if enhancer is None:
        if added_back is not None:
            raise InputError("added_back is an option of an enhancer, and would do nothing here")
        return models
    front = Enhancer(enhancer, [plan.load(utterance) for utterance in spread(plan.utterances, 5)], device)
    shares = dict.fromkeys(map(float, ADDED_BACK if added_back is None else as_list(added_back)))
    return [each for model in models for each in (model, *(front.before(model, s) for s in shares))]
