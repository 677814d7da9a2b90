"""The report in a few sentences, and its small table for the terminal."""

import math

from robustmix.report.blocks import RATE_NAMES, interval, level, number
from robustmix.report.explanations import noisy_levels
from robustmix.report.sweeps import measured
from robustmix.results.analysis import CLEAN, Analysis
from robustmix.results.loading import Results
from robustmix.scoring.intervals import FEW_SPEAKERS

_DESCRIBED = 4


def cautions(results: Results, analysis: Analysis) -> list[str]:
    """What a reader must know before trusting a number."""
    found = []
    if any(about["synthetic"] for about in results.about):
        found.append(
            "The speech is synthetic. These figures show the method, and say nothing about real speech."
        )
    counts = [analysis.speakers_in(condition) for condition in analysis.curves()] or [analysis.speakers]
    if analysis.speakers == 1:
        found.append("There is one speaker only, so there are no intervals.")
    elif 0 < min(counts) < FEW_SPEAKERS:
        fewest = f", as few as {min(counts)} in one curve" if min(counts) < analysis.speakers else ""
        found.append(f"There are {analysis.speakers} speakers{fewest}: too few for an interval to mean much.")
    trained = (note for facts in results.models.values() for note in facts.get("notes", ()))
    return list(dict.fromkeys([*found, *results.notes, *trained]))


def sentences(results: Results, analysis: Analysis) -> list[str]:
    models = measured(analysis, "clean")
    found = [_about(analysis, model) for model in models] if len(models) <= _DESCRIBED else []
    for noise in analysis.noise_curves() if len(models) > 1 else ():
        rivals = measured(analysis, noise, "char") or measured(analysis, noise)
        levels = [
            x
            for x in noisy_levels(analysis, rivals[0], noise)
            if all(analysis.has(m, (noise, x)) for m in rivals)
        ]
        if len(rivals) > 1 and levels:
            unit = analysis.units(rivals[0])[-1]
            means = {model: analysis.mean_error(model, noise, levels, unit) for model in rivals}
            best, second = sorted(rivals, key=lambda model: means[model][0])[:2]
            gap = analysis.estimate(means[second] - means[best], noise)
            found.append(
                f"In {_spoken(noise)}, {best} has the lowest mean {RATE_NAMES[unit]}, {number(means[best][0])}%. It is "
                f"{interval(gap)} points ahead of {second}{'' if gap.low > 0 else ', which could be chance'}."
            )
    for name, pairs in results.phone_pairs.items():
        agree, total = pairs.accuracy_oriented("stratified")
        found.append(
            f"When two phones collide, {name} favours the one that it knows better alone in {agree} of {total} "
            f"pairs of the stratified set (r = {pairs.correlation('stratified'):.2f})."
        )
    return found


def _spoken(noise: str) -> str:
    return f"{noise} noise" if noise in ("white", "pink") else noise


def _about(analysis: Analysis, model: str) -> str:
    name = RATE_NAMES[analysis.models[model]["unit"]]
    text = f"{model} has a {name} of {interval(analysis.rate(model, CLEAN))}% on clean speech."
    cells = list(analysis.cells(model))
    if talkers := [cell for cell in cells if cell[0] in analysis.talker_curves()]:
        lowest = min(x for _, x in talkers)
        rates = sorted((analysis.rate(model, cell).value, cell[0]) for cell in talkers if cell[1] == lowest)
        span = " to ".join(f"{number(rate)}% ({pair})" for rate, pair in dict.fromkeys([rates[0], rates[-1]]))
        text += f" With a second talker at {level(lowest)} dB it is {span}."
    for noise in analysis.noise_curves():
        if levels := analysis.levels(model, noise):
            half = analysis.half_error_level(model, noise)[0]
            if math.isfinite(half):
                text += f" In {_spoken(noise)} it reaches 50% at {number(half)} dB."
            else:
                side, edge = ("over", levels[-1]) if half > 0 else ("under", levels[0])
                text += f" In {_spoken(noise)} it is {side} 50% even at {level(edge)} dB."
    if effects := [cell for cell in cells if cell != CLEAN and not analysis.facts[cell[0]].ratio]:
        rate, (effect, strength) = max((analysis.rate(model, cell).value, cell) for cell in effects)
        text += f" The most harmful effect is {effect} at {level(strength)}, with {number(rate)}%."
    runaways = sum(int(analysis.by_speaker(model, cell).runaways.sum()) for cell in cells)
    return text + (f" Runaway outputs: {runaways}." if runaways else "")


def terminal_table(analysis: Analysis) -> str:
    """Clean error, and each curve at its hardest, middle and easiest level."""
    rows = []
    for model in measured(analysis, "clean"):
        name = RATE_NAMES[analysis.models[model]["unit"]]
        rows.append([model, "clean", f"{name} {interval(analysis.rate(model, CLEAN))}", "", ""])
        for condition in analysis.curves() if len(analysis.models) <= _DESCRIBED else analysis.noise_curves():
            if levels := analysis.levels(model, condition):
                unit = " dB" * analysis.facts[condition].ratio
                shown = dict.fromkeys([levels[0], levels[len(levels) // 2], levels[-1]])
                cells = [f"{x:>3g}{unit}: {analysis.rate(model, (condition, x)).value:5.1f}" for x in shown]
                rows.append(["", condition, *cells, "", ""][:5])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
