"""Quick sweeps of simulated recognisers, whose true curves are known. Run this file for the table of coverage."""

import math
from collections import defaultdict
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from robustmix.corpus import Utterance
from robustmix.results.analysis import Analysis
from robustmix.results.contrasts import between_sexes
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.store import COUNTS, QUICK
from robustmix.scoring.intervals import crossing
from robustmix.sweeps.pacing import playing_order
from robustmix.sweeps.staircase import Staircase, climb

LEVELS = np.arange(0.0, 31, 3)
CURVES = {sex * 2: CurveFacts("talkers", "", "", True, sex, True, sex) for sex in "FM"}
MODELS = {name: {"unit": "word", "scoring": "", QUICK: True} for name in ("old", "new")}
SPREADS_DB = {"speaker": 2, "utterance": 4, "speaker and model": 0.5, "utterance and model": 1}


def chance(above_db, clean):
    return clean + (1 - clean) / (1 + np.exp(above_db / 3))


def true_rates(centre_db, clean):
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    spread = math.hypot(*SPREADS_DB.values())
    return 100 * chance(LEVELS[:, None] - centre_db - spread * points, clean) @ weights / weights.sum()


def half(rates):
    return crossing(LEVELS, rates[:, None], 50)[0]


def swept(rng, centres_db, speakers=40, each=12, clean=0.05):
    """A quick sweep's analysis, the full sweep's rates, and the share of its mixtures that was played."""
    voices = np.repeat(np.arange(speakers), each)
    words = rng.lognormal(2.8, 0.6, len(voices)).astype(int) + 1
    order = [Utterance(f"u{n}", "", 0, 1, 1, speaker=f"s{v}", sex="FM"[v % 2]) for n, v in enumerate(voices)]

    def spread(kind=""):
        by_speaker = rng.normal(0, SPREADS_DB[f"speaker{kind}"], speakers)[voices]
        return by_speaker + rng.normal(0, SPREADS_DB[f"utterance{kind}"], len(voices))

    shared, tallies, full = spread(), {}, {}
    for model, centre in zip(MODELS, centres_db, strict=False):
        errors = rng.binomial(words, chance(LEVELS[:, None] - centre - shared - spread(" and model"), clean))
        tallies[model] = {
            (u.sex * 2, level, u.id): found
            for level, row in zip(LEVELS.tolist(), errors.tolist(), strict=True)
            for u, *found in zip(order, row, words.tolist(), strict=True)
        }
        for side, curve in enumerate(CURVES):
            full[model, curve] = 100 * errors[:, voices % 2 == side].sum(1) / words[voices % 2 == side].sum()
    stairs = [Staircase(name, facts, LEVELS, playing_order(order)) for name, facts in CURVES.items()]
    chosen, speaker = climb(stairs, lambda _: True, tallies.values), {u.id: u.speaker for u in order}
    rows = [
        (model, *cell, name, speaker[name], cell[0][0], *found[*cell, name])
        for model, found in tallies.items()
        for cell, names in chosen.items()
        for name in names
    ]
    columns = ["model", "condition", "level_db", "utterance", "speaker", "sex", "substitutions", "length"]
    counts = pd.DataFrame(rows, columns=columns).reindex(columns=columns[:6] + COUNTS, fill_value=0)
    analysis = Analysis(counts, {m: MODELS[m] for m in tallies}, {n: asdict(f) for n, f in CURVES.items()})
    played = sum(len(names) for stair in stairs for names in stair.cells.values())
    return analysis, full, played / len(LEVELS) / len(order)


def coverage(runs, clean=0.05, **size):
    """For each figure, the percentage of the intervals shown that hold the truth, and how many were shown."""
    rng, held = np.random.default_rng(0), defaultdict(list)
    for _ in range(runs):
        centres = rng.uniform(8, 16) - np.array([0, 2])
        truth = {model: true_rates(centre, clean) for model, centre in zip(MODELS, centres, strict=True)}
        analysis, _, _ = swept(rng, centres, clean=clean, **size)
        found = [("gap", gap.difference, 0) for gap in between_sexes(analysis, "old")]
        for curve in CURVES:
            levels = analysis.levels("old", curve)
            old, new = (truth[model][np.isin(LEVELS, levels)] for model in MODELS)
            found += [
                *(("rate", analysis.rate("old", (curve, x)), r) for x, r in zip(levels, old, strict=True)),
                ("difference", analysis.difference("new", "old", curve, levels), np.mean(new - old)),
                ("threshold", analysis.half_error_level("old", curve), half(truth["old"])),
                (
                    "advantage",
                    analysis.advantage("new", "old", curve),
                    half(truth["old"]) - half(truth["new"]),
                ),
            ]
        for figure, estimate, value in found:
            held[figure] += [estimate.low <= value <= estimate.high] * (not math.isnan(estimate.low))
    return {figure: (100 * np.mean(found), len(found)) for figure, found in held.items()}


def test_a_tenth_of_the_mixtures_finds_the_full_sweeps_crossing():
    rng, gaps, shares = np.random.default_rng(0), [], []
    for centre in np.linspace(2, 28, 20):
        analysis, full, share = swept(rng, [centre])
        gaps += [analysis.half_error_level(*key).value - half(rates) for key, rates in full.items()]
        shares.append(share)
    assert np.mean(np.abs(gaps) <= 1) >= 0.95 and max(shares) < 0.115


@pytest.mark.parametrize(("centre", "level", "found"), [(-20, 0, -math.inf), (50, 30, math.inf)])
def test_a_curve_that_never_crosses_is_played_at_its_nearest_end(centre, level, found):
    analysis, _, share = swept(np.random.default_rng(0), [centre])
    levels = analysis.levels("old", "FF")
    assert max(levels, key=lambda x: analysis.total("old", "FF", [x], "mixtures")) == level and share < 0.11
    assert analysis.half_error_level("old", "FF") == (found,) * 3


def test_models_that_are_far_apart_both_get_their_crossing():
    analysis, full, _ = swept(np.random.default_rng(0), [25, 4])
    for key, rates in full.items():
        assert analysis.half_error_level(*key).value == pytest.approx(half(rates), abs=1.5)
    assert analysis.advantage("new", "old", "FF").value == pytest.approx(21, abs=1.5)


def test_runaways_that_hold_a_level_above_half_do_not_hide_the_capped_crossing():
    order = [Utterance(f"u{n}", "", 0, 1, 1, speaker=f"s{n % 10}", sex="F") for n in range(400)]
    tallies = {
        ("FF", level, u.id): (300 if n % 10 == 0 else 9 if level < 8 else 1, 10)
        for level in LEVELS.tolist()
        for n, u in enumerate(order)
    }
    stair = Staircase("FF", CURVES["FF"], LEVELS, playing_order(order))
    chosen = climb([stair], lambda _: True, lambda: [tallies])
    assert all(chosen["FF", level] for level in (6, 9, 30))


def test_utterances_that_count_for_no_model_do_not_fill_a_levels_quota():
    order = [Utterance(f"u{n}", "", 0, 1, 1, sex="F") for n in range(200)]
    void = {u.id for n, u in enumerate(order) if n % 4}
    tallies = {
        ("FF", x, u.id): (0, 0) if u.id in void else (30 - x, 30) for x in LEVELS.tolist() for u in order
    }
    chosen = climb([Staircase("FF", CURVES["FF"], LEVELS, order, void)], lambda _: True, lambda: [tallies])
    sizes = [len(set(names) - void) for names in chosen.values() if names]
    assert len(sizes) > 1 and min(sizes) >= 16


def test_intervals_hold_although_the_results_chose_the_levels():
    for figure, (share, shown) in coverage(30).items():
        # 93%, less 2.5 standard errors of this short simulation.
        assert shown >= 25 and share > 93 - 250 * math.sqrt(0.07 * 0.93 / shown), figure


if __name__ == "__main__":
    for options in ({"speakers": 10}, {}, {"each": 65}, {"clean": 0.3}):
        found = coverage(500, **options)
        print(
            options, *(f"{name} {share:.1f} of {shown}" for name, (share, shown) in found.items()), flush=True
        )
