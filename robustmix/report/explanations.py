"""The sections that compare models and say why they fail."""

import math
from functools import partial

from robustmix.report import figures, wording
from robustmix.report.blocks import Block, Plot, Section, Table, crossed, level, number
from robustmix.report.figures import Line, Panel
from robustmix.report.wording import rate_name, with_capped
from robustmix.results.analysis import CLEAN, Analysis
from robustmix.results.contrasts import between_models, beyond_chance
from robustmix.results.store import EDITS, PARTLY_HEARD

_NOISY_DB = (20.0, 10.0, 5.0, 0.0)
"""The SNRs over which the robustness study's gain is averaged."""


def half_error_table(analysis: Analysis) -> Table:
    def cell(model: str, condition: str) -> str:
        levels = analysis.levels(model, condition)
        write = partial(crossed, levels=levels)
        return (
            with_capped(analysis, Analysis.half_error_level, model, condition, write=write) if levels else "–"
        )

    conditions = analysis.ratio_curves()
    rows = [[model, *(cell(model, condition) for condition in conditions)] for model in analysis.models]
    return Table(f"Level of 50% {wording.fault(analysis)} (dB)", ["Model", *conditions], rows, main=True)


def one_number_section(analysis: Analysis) -> Section:
    if not (conditions := analysis.ratio_curves()):
        return Section("One number")
    text = (
        f"The level at which {rate_name(analysis)} reaches 50%; lower is more robust. It is read from a straight "
        "line between the two nearest levels, and never extrapolated."
    )
    if uneven := [
        c for c in conditions if len({(*analysis.levels(m, c),) for m in analysis.measured(c)}) > 1
    ]:
        text += (
            f" The models were swept at different levels of {', '.join(uneven)}, which moves this number: compare "
            "them by their advantage, which is read on the levels that they share."
        )
    return Section("One number", [text, half_error_table(analysis)])


def mean_error_table(analysis: Analysis, title: str) -> Table:
    """Clean error beside the mean in each noise, in the finest unit: the measure of the robustness study."""
    finest = {model: wording.units(analysis, model)[-1] for model in analysis.models}
    name = " or ".join(dict.fromkeys(wording.measure(analysis, *item).short for item in finest.items()))
    spans = {}
    for noise in analysis.noise_curves():
        if levels := analysis.shared_levels(analysis.measured(noise), noise):
            spans[noise] = list(_NOISY_DB) if set(_NOISY_DB) <= set(levels) else levels
    rows = [
        [model, wording.rate(analysis, model, CLEAN)]
        + [
            with_capped(analysis, Analysis.mean_rate, model, noise, levels, unit)
            if analysis.levels(model, noise)
            else "–"
            for noise, levels in spans.items()
        ]
        for model, unit in finest.items()
    ]
    header = [f"{name}, {noise}, mean of {', '.join(map(level, span))} dB" for noise, span in spans.items()]
    return Table(title, ["Model", f"Clean {rate_name(analysis)}", *header], rows, main=True)


def comparison_section(analysis: Analysis) -> Section:
    contrasts = between_models(analysis)
    if not contrasts:
        return Section("Comparison")
    sure = {(found.model, found.condition) for found in beyond_chance(contrasts)}
    rows = []
    for contrast in contrasts:
        place = contrast.model, contrast.baseline, contrast.condition
        rows.append(
            [
                *place[:2],
                wording.span(analysis, contrast),
                with_capped(analysis, Analysis.difference, *place, contrast.levels, write=wording.signed),
                "yes" if (contrast.model, contrast.condition) in sure else "",
                with_capped(analysis, Analysis.advantage, *place, write=wording.signed)
                if contrast.condition in analysis.ratio_curves()
                else "",
            ]
        )
    text = (
        "Differences are paired: the models heard the same mixtures, and only the levels that both heard count. A "
        "negative difference and a positive advantage favour the model over its baseline. Each interval is for its "
        "own row; “beyond chance” allows for the number of rows. differences.csv has every level."
    )
    header = [
        "Model",
        "Baseline",
        "Condition",
        f"{rate_name(analysis)} difference",
        "Beyond chance",
        "Advantage (dB)",
    ]
    paired = Table("Paired differences", header, rows, len(rows) > 16, labels=3, main=True)
    return Section(
        "Comparison", [mean_error_table(analysis, f"Mean {wording.fault(analysis)} (%)"), text, paired]
    )


def _takeover(analysis: Analysis, model: str, pair: str) -> str:
    levels = analysis.levels(model, pair)
    return crossed(analysis.takeover_level(model, pair), levels) if levels else "–"


def leakage_section(analysis: Analysis) -> Section:
    pairs = analysis.talker_curves()
    if not pairs:
        return Section("Leakage")
    if any(facts.get(PARTLY_HEARD) for facts in analysis.models.values()):
        return Section(
            "Leakage", ["It needs the other talkers' words, and time ran out before all were heard."]
        )
    alone = len(analysis.models) == 1 and len({analysis.facts[pair].axis for pair in pairs}) == 1

    def line(model: str, pair: str) -> Line:
        levels = analysis.levels(model, pair)
        shares = [analysis.leakage(model, (pair, x)) for x in levels]
        return Line(pair if alone else model, levels, shares)

    panels = [
        Panel(
            "" if alone else group[0],
            analysis.facts[group[0]].axis or "One level",
            "Leakage (% of output)",
            [line(m, p) for p in group for m in analysis.measured(p)],
        )
        for group in ([pairs] if alone else [[pair] for pair in pairs])
    ]
    caption = (
        f"The share of the output that is the interferer's {wording.tokens(analysis)}, above the share that matches "
        f"speech which was not played. {figures.BANDS}"
    )
    blocks: list[Block] = [Plot("leakage", figures.curves(panels, from_zero=False), caption)]
    # A quick sweep has not looked for the takeover.
    if ratios := [pair for pair in pairs if analysis.facts[pair].ratio and not analysis.is_quick]:
        rows = [[model, *(_takeover(analysis, model, pair) for pair in ratios)] for model in analysis.models]
        title = "TIR (dB) at which the output follows the interferer more than the target"
        blocks.append(Table(title, ["Model", *ratios], rows, name="takeover"))
    return Section("Leakage", blocks)


def errors_section(analysis: Analysis, speakers: list[Table]) -> Section:
    blocks: list[Block] = [
        "Rates are percentages of the reference's length. A runaway is an output more than twice as long as its "
        "reference, plus five. A speaker's intervals cover that speaker's utterances."
    ]
    fault = wording.fault(analysis)
    for model in analysis.models:
        rows = []
        for cell in analysis.cells(model):
            totals = analysis.by_speaker(model, cell).sum()
            shares = [number(100 * totals[kind] / (totals["length"] or math.nan)) for kind in EDITS]
            shown = "" if cell[1] == CLEAN[1] or analysis.facts[cell[0]].fixed else level(cell[1])
            rows.append([cell[0], shown, *shares, f"{totals['runaways']} of {totals['mixtures']}"])
        header = ["Condition", "Level", "Substitutions", "Deletions", "Insertions", "Runaways"]
        blocks.append(Table(f"Kinds of {fault}: {model}", header, rows, folded=True))
    return Section(
        f"{fault.capitalize()}s by kind and by speaker", [*blocks, *speakers] if analysis.models else []
    )
