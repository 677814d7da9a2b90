"""Adding to a folder's results only what belongs with them: the same mixtures, heard by the same models."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path

from tqdm import tqdm

from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.files import replacing
from robustmix.identity import require_same, spread
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.pairing import SIGNATURE_TOLERANCE, UNKNOWN, same_signatures, same_sources
from robustmix.results.parts import Cell
from robustmix.sweeps.conditions import CLEAN, Condition
from robustmix.sweeps.pacing import playing_order
from robustmix.sweeps.plan import Plan

logger = logging.getLogger(__name__)


SET_ASIDE = "earlier_results"
REPLAYED = 100
"""Utterances, from the whole test set, that a model hears again to show that it is the same."""
_RENDERED = 10
"""Utterances of each sex that are mixed again, where fingerprints already say that the mixtures are the same."""


def other_mixtures(folder: Path, curve: str) -> InputError:
    return InputError(
        f"{folder} holds other mixtures under the name {curve}, from other files, code or an earlier robustmix: "
        "use another output folder"
    )


def add_curve(results: store.Store, name: str, facts: CurveFacts, sources: Mapping[float, str]) -> None:
    """Record a curve, unless what is stored under its name was played to other targets or counted otherwise."""
    stored = results.curves().get(name, facts)
    if any(getattr(stored, key) != getattr(facts, key) for key in ("sex", "talker", "speechless")):
        raise other_mixtures(results.folder, name)
    results.add_curve(name, facts, sources)


def add_curves(plan: Plan, results: store.Store) -> dict[Cell, Condition]:
    """Record the plan's curves, and return their conditions that have results, at whatever level.

    Stored mixtures are made again and compared: a sample of those with a fingerprint, and all of the others.
    """
    stored, played, unknown = results.sources(), dict[Cell, Condition](), set[Cell]()
    add_curve(results, CLEAN.name, CLEAN.facts, {})
    for name, curve in plan.curves.items():
        known = stored.get(name, {})
        conditions = plan.at(name, dict.fromkeys([*curve.levels, *known]))
        sources = plan.sources(conditions)
        if not same_sources(sources, known):
            raise other_mixtures(results.folder, name)
        add_curve(results, name, curve.facts, sources)
        played |= {(name, c.level): c for c in conditions if c.level in known}
        unknown |= {(name, level) for level, source in known.items() if source == UNKNOWN}

    models, gaps = list(results.facts("model")), defaultdict(list)
    order = playing_order(plan.utterances)
    sample = {u.id for sex in ("", "F", "M") for u in _of_sex(order, sex)}
    utterances = [u for u in plan.utterances if played and (unknown or u.id in sample)]
    for utterance in tqdm(utterances, "checking stored mixtures", leave=False, disable=None, delay=1):
        signatures = {k: s for m in models for k, s in results.column("signature", m, utterance.id).items()}
        for (name, level, index), signature in signatures.items():
            cell = name, level
            if cell in unknown or (cell in played and utterance.id in sample and not index):
                gaps[cell].append(plan.render(utterance, played[cell], index)[1].signature - signature)
                if abs(gaps[cell][-1]) > SIGNATURE_TOLERANCE:
                    raise other_mixtures(results.folder, name)
    for (name, _), found in gaps.items():
        if not same_signatures(found):
            raise other_mixtures(results.folder, name)
    return {(CLEAN.name, CLEAN.level): CLEAN, **played}


def _of_sex(order: Sequence[Utterance], sex: str) -> list[Utterance]:
    """The first, the last and the longest are among them, since a stopped or quick sweep has done one of those."""
    utterances = [u for u in order if u.sex == sex]
    return [
        *utterances[:1],
        *utterances[-1:],
        *spread(sorted(utterances, key=lambda u: -u.length), _RENDERED - 2),
    ]


def needs_replay(results: store.Store, pin: str, key: str, model: Model) -> bool:
    """Refuse a model that its record shows to be another. True if only its outputs can show it."""
    if not (pinned := results.facts("pinned").get(pin)):
        return False
    # Format 1 knew some models by little more than their names.
    weak = not pinned.get("from contents")
    wanted = {"precision": model.precision} | ({} if weak else {key: model.fingerprint})
    require_same(results.folder, {name: pinned[name] for name in wanted}, wanted)
    return model.opaque or not model.fingerprint or pinned[key] != model.fingerprint


def other_outputs(folder: Path, model: Model) -> InputError:
    return InputError(
        f"{folder} holds other outputs of a model named {model.name}: use another name or folder"
    )


def require_same_model(
    plan: Plan, model: Model, results: store.Store, conditions: Mapping[Cell, Condition], done: Sequence[str]
) -> None:
    """`done` are the utterances that it has results for. A replay takes each clean and in one of `conditions`."""
    if not needs_replay(results, f"model {model.name}", f"model named {model.name}", model):
        return
    by_id = {utterance.id: utterance for utterance in plan.utterances}
    for turn, name in enumerate(spread(sorted(done), REPLAYED)):
        outputs = results.column("output", model.name, name)
        keys = [key for key in outputs if key[0] == CLEAN.name]
        if mixed := [key for key in outputs if key[:2] in conditions and key not in keys]:
            # A prime stride reaches every curve even in a small test set.
            keys.append(mixed[turn * 101 % len(mixed)])
        arrays = [plan.render(by_id[name], conditions[key[:2]], key[2])[0].samples for key in keys]
        if keys and model(arrays) != [outputs[key] for key in keys]:
            raise other_outputs(results.folder, model)


def renewing[T](folder: Path, begin: Callable[[], T], forget: Callable[[], None]) -> T:
    """Call `begin`. If it refuses results that format 1 left, keep a copy in a subfolder, `forget`, and retry."""
    try:
        return begin()
    except InputError:
        if not _holds_format_1(folder):
            raise
    names = (SET_ASIDE if number == 1 else f"{SET_ASIDE}_{number}" for number in count(1))
    aside = next(folder / name for name in names if not (folder / name).exists())
    with replacing(aside / store.FILE) as partial:
        shutil.copyfile(folder / store.FILE, partial)
    logger.warning("An earlier robustmix measured this otherwise. Its results are now in %s", aside)
    forget()
    return begin()


def _holds_format_1(folder: Path) -> bool:
    if not (folder / store.FILE).exists():
        return False
    with store.opened(folder) as results:
        sources = [
            s for name, found in results.sources().items() if name != CLEAN.name for s in found.values()
        ]
        pins = [pinned for pinned in results.facts("pinned").values() if "precision" in pinned]
    return UNKNOWN in sources or not all(pinned.get("from contents") for pinned in pins)
