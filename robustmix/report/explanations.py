"""The sections that compare models and say why they fail."""

import pandas as pd

from robustmix.report import figures
from robustmix.report.blocks import RATE_NAMES, Block, Plot, Section, Table, crossed, interval, level, number
from robustmix.report.figures import Line, Panel
from robustmix.report.sweeps import measured, rate_name
from robustmix.results.analysis import CLEAN, NOISY_DB, Analysis
from robustmix.results.store import EDITS

_SPEAKERS_SHOWN = 50


def half_error(analysis: Analysis, model: str, condition: str) -> str:
    if not (levels := analysis.levels(model, condition)):
        return "–"
    return crossed(analysis.estimate(analysis.half_error_level(model, condition), condition), levels)


def noisy_levels(analysis: Analysis, model: str, condition: str) -> list[float]:
    """20, 10, 5 and 0 dB where a noise was swept at them; else all its levels."""
    levels = analysis.levels(model, condition)
    is_noise = condition in analysis.noise_curves()
    return list(NOISY_DB) if is_noise and set(NOISY_DB) <= set(levels) else levels


def one_number_section(analysis: Analysis) -> Section:
    conditions = analysis.ratio_curves()
    if not conditions:
        return Section("One number")
    rows = [[model, *(half_error(analysis, model, c) for c in conditions)] for model in analysis.models]
    text = (
        "The level at which error reaches 50%; lower is more robust. It is read from a straight line between "
        "the two nearest levels, and never extrapolated."
    )
    return Section("One number", [text, Table("Level of 50% error (dB)", ["Model", *conditions], rows)])


def mean_error_table(analysis: Analysis, title: str) -> Table:
    """Clean error beside the mean in each noise: the measure of the robustness study."""
    spans = {n: noisy_levels(analysis, measured(analysis, n)[0], n) for n in analysis.noise_curves()}
    unit = "char" if measured(analysis, "clean", "char") else "phone"
    rows = []
    for model in measured(analysis, "clean"):
        row = [model, interval(analysis.rate(model, CLEAN))]
        for noise, levels in spans.items():
            fits = unit in analysis.units(model) and set(levels) <= set(analysis.levels(model, noise))
            row.append(
                interval(analysis.estimate(analysis.mean_error(model, noise, levels, unit), noise))
                if fits
                else "–"
            )
        rows.append(row)
    header = [
        f"{RATE_NAMES[unit]}, {n}, mean of {', '.join(map(level, span))} dB" for n, span in spans.items()
    ]
    return Table(title, ["Model", f"Clean {rate_name(analysis)}", *header], rows)


def comparison_section(analysis: Analysis, differences: pd.DataFrame) -> Section:
    if differences.empty:
        return Section("Comparison")
    gains = []
    for model in analysis.models:
        if not (baseline := analysis.baseline_for(model)):
            continue
        for condition in ["clean", *analysis.ratio_curves()]:
            if levels := sorted(
                set(analysis.levels(model, condition)) & set(analysis.levels(baseline, condition))
            ):
                gap = analysis.mean_error(model, condition, levels) - analysis.mean_error(
                    baseline, condition, levels
                )
                decibels = (
                    ""
                    if condition == "clean"
                    else interval(analysis.advantage(model, baseline, condition), True)
                )
                gains.append(
                    [model, baseline, condition, interval(analysis.estimate(gap, condition), True), decibels]
                )
    text = (
        "Differences are paired: the models heard the same mixtures, and each resample of the speakers is used "
        "for both. A negative difference and a positive advantage favour the model over its baseline. "
        "differences.csv has every level."
    )
    header = [
        "Model",
        "Baseline",
        "Condition",
        f"{rate_name(analysis)} difference, mean of levels",
        "Advantage (dB)",
    ]
    paired = Table("Paired differences", header, gains, len(gains) > 16, labels=3)
    return Section("Comparison", [mean_error_table(analysis, "Error (%)"), text, paired])


def takeover(analysis: Analysis, model: str, pair: str) -> str:
    if not (levels := analysis.levels(model, pair)):
        return "–"
    return crossed(analysis.estimate(analysis.takeover_level(model, pair), pair), levels)


def leakage_section(analysis: Analysis) -> Section:
    pairs = analysis.talker_curves()
    if not pairs:
        return Section("Leakage")
    alone = len(analysis.models) == 1

    def line(model: str, pair: str) -> Line:
        levels = analysis.levels(model, pair)
        shares = [analysis.estimate(analysis.leakage(model, (pair, x)), pair) for x in levels]
        return Line(pair if alone else model, levels, shares)

    panels = [
        Panel(
            "" if alone else group[0],
            "TIR (dB)",
            "Leakage (% of output)",
            [line(m, p) for p in group for m in measured(analysis, p)],
        )
        for group in ([pairs] if alone else [[pair] for pair in pairs])
    ]
    caption = (
        "The share of the output that is the interferer's words, above the share that matches speech which was "
        "not played."
    )
    rows = [[model, *(takeover(analysis, model, pair) for pair in pairs)] for model in analysis.models]
    table = Table(
        "TIR (dB) at which the output follows the interferer more than the target", ["Model", *pairs], rows
    )
    return Section("Leakage", [Plot("leakage", figures.curves(panels, from_zero=False), caption), table])


def errors_section(analysis: Analysis, private: bool) -> Section:
    blocks: list[Block] = [
        "Rates are percentages of the reference's length. A runaway is an output more than twice as long as its "
        "reference, plus five."
    ]
    for model in analysis.models:
        rows = []
        for cell in analysis.cells(model):
            totals = analysis.by_speaker(model, cell).sum()
            shares = [number(100 * totals[kind] / max(totals["length"], 1)) for kind in EDITS]
            shown = "" if cell == CLEAN else level(cell[1])
            rows.append([cell[0], shown, *shares, f"{totals['runaways']} of {totals['mixtures']}"])
        header = ["Condition", "Level", "Substitutions", "Deletions", "Insertions", "Runaways"]
        blocks.append(Table(f"Kinds of error: {model}", header, rows, folded=True))
        if analysis.has(model, CLEAN):
            blocks.append(_speakers(analysis, model, private))
    return Section("Errors by kind and by speaker", blocks if analysis.models else [])


def _speakers(analysis: Analysis, model: str, private: bool) -> Table:
    cells = list(analysis.cells(model))
    groups = {"Clean": [CLEAN]} | {
        f"All of {sweep}": found
        for sweep in analysis.families()
        if (found := [cell for cell in cells if cell[0] in analysis.curves(sweep)])
    }
    rates = {}
    for name, found in groups.items():
        totals = pd.concat(analysis.by_speaker(model, cell) for cell in found).groupby(level=0).sum()
        rates[name] = 100 * totals.errors / totals.length
    table = pd.DataFrame(rates).sort_values("Clean", ascending=False).head(_SPEAKERS_SHOWN)
    rows = [
        [f"speaker {rank}" if private else str(speaker)[:24], *map(number, values)]
        for rank, (speaker, *values) in enumerate(table.itertuples(), 1)
    ]
    which = f"the worst {_SPEAKERS_SHOWN} speakers" if analysis.speakers > _SPEAKERS_SHOWN else "speaker"
    return Table(f"{rate_name(analysis)} (%) by {which}: {model}", ["Speaker", *groups], rows, folded=True)
