"""Which words are taken for which, dropped and invented."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import pandas as pd
from rapidfuzz.distance import Levenshtein

from robustmix.results import store
from robustmix.results.analysis import CLEAN, shown
from robustmix.results.loading import Results

MOST = 1000
"""Of one model in one condition."""

Pair = tuple[str, str]
"""What was said and what was written. One of them is empty where a word was dropped or invented."""

_ERRORS = """SELECT model, condition, level_db, results.rowid, reference, hypothesis
             FROM results JOIN "references" USING (model, utterance)
             WHERE substitutions + deletions + insertions > 0 ORDER BY model, condition, level_db"""


@lru_cache(1 << 12)
def _pairs(reference: str, hypothesis: str) -> list[Pair]:
    said, written = reference.split(), hypothesis.split()
    return [
        ("" if tag == "insert" else said[at], "" if tag == "delete" else written[other])
        for tag, at, other in Levenshtein.editops(said, written).as_list()
    ]


def _cells(results: Results) -> Iterator[tuple[tuple[str, str, float], Iterator[list[Pair]]]]:
    """Each model's condition, with the errors of each of its outputs."""
    for (folder, names), kept in zip(results.sources, results.rows, strict=True):
        with store.opened(folder) as stored:
            wanted, curves = set(kept.tolist()), stored.curves()
            for (model, curve, level), rows in groupby(
                stored.connection.execute(_ERRORS), itemgetter(0, 1, 2)
            ):
                mute = curves[curve].speechless
                outputs = (_pairs("" if mute else row[4], row[5]) for row in rows if row[3] in wanted)
                yield (names[model], curve, level), outputs


def confusions(results: Results) -> tuple[pd.DataFrame, dict[tuple[str, str], Counter[Pair]]]:
    """What confusions.csv holds; and for each model and kind of audio, the outputs that each error is found in.

    The kinds are "clean", "damaged" and "no speech". Counting outputs keeps a runaway from filling a list.
    """
    rows, outputs = [], defaultdict[tuple[str, str], Counter[Pair]](Counter)
    for (model, curve, level), found in _cells(results):
        mute = results.conditions.get(curve, {}).get("speechless")
        kind, counts = "no speech" if mute else curve if curve == CLEAN[0] else "damaged", Counter[Pair]()
        for pairs in found:
            counts.update(pairs)
            outputs[model, kind].update(set(pairs))
        rows += [(model, *shown((curve, level)), *pair, count) for pair, count in commonest(counts, MOST)]
    return pd.DataFrame(
        rows, columns=["model", "condition", "level_db", "reference", "hypothesis", "count"]
    ), outputs


def commonest(counts: Counter[Pair], most: int) -> list[tuple[Pair, int]]:
    """Ties go by the alphabet, so that the order of playing changes nothing."""
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:most]
