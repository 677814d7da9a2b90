"""How near --quick comes to a full sweep's levels of 50% error, replayed from that sweep's stored results.

Each seed draws another fair order of the utterances. No model runs.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

import robustmix
from robustmix.results.analysis import Analysis
from robustmix.results.loading import Results
from robustmix.results.store import EDITS
from robustmix.sweeps.pacing import playing_order
from robustmix.sweeps.staircase import Staircase, climb

PLACE = ["condition", "level_db", "utterance"]


def replays(results: Results, models: list[str], seeds: int) -> Iterator[pd.DataFrame]:
    """For each seed, the quick sweep's thresholds beside the full one's."""
    counts = results.counts[results.counts.model.isin(models)]
    facts = {model: results.models[model] for model in models}
    full = Analysis(counts, facts, results.conditions)
    truth = {(m, c): full.half_error_level(m, c).value for m in models for c in full.ratio_curves()}
    totals = (
        counts.assign(errors=counts[EDITS].sum(axis=1)).groupby(["model", *PLACE])[["errors", "length"]].sum()
    )
    tallies = [dict(zip(totals.loc[m].index, totals.loc[m].to_numpy(), strict=True)) for m in models]
    places = pd.MultiIndex.from_frame(counts[PLACE])
    seconds = counts.utterance.map({u.id: u.duration_s for u in results.utterances})
    for seed in range(seeds):
        renamed = {f"{seed} {u.id}": u for u in results.utterances}
        drawn = playing_order(
            [replace(u, id=name, speaker=f"{seed} {u.voice}") for name, u in renamed.items()]
        )
        order = [renamed[utterance.id] for utterance in drawn]
        stairs = [
            Staircase(c, full.facts[c], full.levels(models[0], c), order) for c in ["clean", *full.curves()]
        ]
        chosen = climb(stairs, lambda _: True, lambda: tallies)
        played, shown = (
            places.isin([(*cell, name) for part in parts for cell, names in part.items() for name in names])
            for parts in ([stair.cells for stair in stairs], [chosen])
        )
        quick = Analysis(counts[shown], facts, results.conditions)
        rows = [(seed, *key, level, *quick.half_error_level(*key)) for key, level in truth.items()]
        table = pd.DataFrame(rows, columns=["seed", "model", "curve", "full", "quick", "low", "high"])
        yield table.assign(audio=seconds[played].sum() / seconds.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the results of a full sweep")
    parser.add_argument("--models", nargs="+", help="those that are swept together (default: all)")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--characters", action="store_true", help="find the level of 50%% character error")
    options = parser.parse_args()
    results = robustmix.load_results(options.folder)
    if options.characters:
        results.counts = results.counts.assign(**{c: results.counts[f"char_{c}"] for c in [*EDITS, "length"]})
    table = pd.concat(replays(results, options.models or list(results.models), options.seeds))
    # A curve that never crosses is right if it lies beyond the same end.
    table["off"] = (table.quick - table.full).abs().mask(table.quick == table.full, 0)
    table["near"], table["held"] = table.off <= 1, table.full.between(table.low, table.high)
    columns = {
        "full_db": ("full", "first"),
        "median_off_db": ("off", "median"),
        "most_off_db": ("off", "max"),
    }
    counted = {"within_1_db": ("near", "sum"), "in_interval": ("held", "sum")}
    print(table.groupby(["model", "curve"], sort=False).agg(**columns, **counted).round(2).to_string())
    print(f"Every level within 1 dB: {table.groupby('seed').near.all().sum()} of {options.seeds} seeds.")
    print(
        f"Audio played: {table.audio.min():.1%} to {table.audio.max():.1%}, {table.audio.mean():.1%} on average."
    )


if __name__ == "__main__":
    main()
