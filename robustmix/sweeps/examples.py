"""Choosing the mixtures that a report lets its reader hear, and storing their audio."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat, starmap
from pathlib import Path

from robustmix import audio
from robustmix.audio import Samples
from robustmix.corpus import Utterance
from robustmix.results import store
from robustmix.sweeps.conditions import CLEAN, Condition
from robustmix.sweeps.plan import Plan

_IDEAL_S, _LONGEST_S = 3.0, 20.0
_WORST = 4

_ADDED_ERRORS = """
SELECT r.substitutions + r.deletions + r.insertions - c.substitutions - c.deletions - c.insertions AS added,
       r.utterance
FROM results r JOIN utterances u USING (utterance)
JOIN results c ON (c.model, c.utterance, c.condition) = (r.model, r.utterance, 'clean')
WHERE (r.model, r.condition, r.level_db, r."set") = (?, ?, ?, 0) AND added > 0 AND u.duration_s <= ?
ORDER BY added DESC, r.utterance LIMIT 1
"""


def store_examples(plan: Plan, folder: Path) -> None:
    with store.opened(folder, write=True) as results:
        add_examples(results, plan.utterances, plan.conditions, lambda u, c: plan.render(u, c)[0].samples)


def add_examples(
    results: store.Store,
    utterances: Sequence[Utterance],
    conditions: Sequence[Condition],
    render: Callable[[Utterance, Condition], Samples],
) -> None:
    """One utterance at every level of each curve, chosen by length alone, and each model's worst cases.

    A worst case is the utterance that gains the most errors at a curve's middle level.
    """
    curves = defaultdict(list)
    for condition in conditions:
        if condition.name != CLEAN.name:
            curves[condition.name].append(condition)
    by_id = {utterance.id: utterance for utterance in utterances}
    chosen = []
    for curve in curves.values():
        fitting = [u for u in utterances if curve[0].applies_to(u.sex) and u.duration_s <= _LONGEST_S]
        if fitting:
            example = min(fitting, key=lambda u: (abs(u.duration_s - _IDEAL_S), u.id))
            chosen += [(example, condition, "example") for condition in (CLEAN, *curve)]
    middles = [sorted(curve, key=lambda c: c.level)[len(curve) // 2] for curve in curves.values()]
    for model in results.facts("model"):
        worst = []
        for condition in middles:
            found = results.connection.execute(
                _ADDED_ERRORS, [model, condition.name, condition.level, _LONGEST_S]
            )
            worst += [(added, by_id[name], condition) for added, name in found]
        worst.sort(key=lambda case: -case[0])
        chosen += [(utterance, condition, f"worst for {model}") for _, utterance, condition in worst[:_WORST]]

    stored = set(results.connection.execute("SELECT utterance, condition, level_db, role FROM clips"))
    new = {key: (u, c) for u, c, role in chosen if (key := (u.id, c.name, c.level, role)) not in stored}
    # Encoding MP3 is slower than recognising with a small model, and releases the interpreter.
    with ThreadPoolExecutor() as pool:
        encoded = pool.map(audio.encode, starmap(render, new.values()), repeat("MP3"))
        results.insert("clips", [(*key, mp3) for key, mp3 in zip(new, encoded, strict=True)])
