"""The sections on error against level, and on clean speech."""

import math

from robustmix.report import figures, wording
from robustmix.report.blocks import Block, Plot, Section, Table, level, number
from robustmix.report.figures import Line, Panel
from robustmix.report.wording import rate_name
from robustmix.results.analysis import SEXES, Analysis, clean_of
from robustmix.results.contrasts import between_sexes
from robustmix.results.report_files import figure_name


def _measured(analysis: Analysis, condition: str, unit: str) -> list[str]:
    return [model for model in analysis.measured(condition) if unit in wording.units(analysis, model)]


def family_section(analysis: Analysis, family: str) -> Section:
    conditions = analysis.curves(family)
    facts = [analysis.facts[condition] for condition in conditions]
    units = [unit for unit in ("word", "char") if any(_measured(analysis, c, unit) for c in conditions)]
    together = len(analysis.models) == 1 and len({curve.axis for curve in facts}) == 1

    def line(model: str, condition: str, unit: str) -> Line:
        levels, clean = analysis.levels(model, condition), analysis.clean_for(condition)
        return Line(
            condition if together else model,
            levels,
            [analysis.rate(model, (condition, x), unit) for x in levels],
            [analysis.capped.rate(model, (condition, x), unit).value for x in levels],
            analysis.rate(model, clean, unit).value if analysis.has(model, clean) else math.nan,
            clean[0] if together else "clean",
        )

    panels = []
    for group in [conditions] if together else [[condition] for condition in conditions]:
        for unit in units if set(conditions) <= set(analysis.noise_curves()) else units[:1]:
            if lines := [line(model, c, unit) for c in group for model in _measured(analysis, c, unit)]:
                title, y_label = "" if together else group[0], f"{rate_name(analysis, unit)} (%)"
                panels.append(Panel(title, analysis.facts[group[0]].axis, y_label, lines))
    caption = (
        "Dashed lines are the clean rate of a curve's own targets; bands, where shown, are 95% intervals."
    )
    if any(curve.sex and curve.talker_sex for curve in facts):
        caption = f"FM is a female target with a male interferer. {caption}"
    columns = 2 if facts[0].ratio or len(panels) in (2, 4) else 3
    blocks: list[Block] = [Plot(figure_name(family), figures.curves(panels, columns), caption)]
    for unit in units:
        title = f"{rate_name(analysis, unit)} (%)"
        if together:
            curves = {condition: (next(iter(analysis.models)), condition) for condition in conditions}
            blocks.append(_table(analysis, title, curves, unit, unit == "char"))
            continue
        for condition in conditions:
            if curves := {model: (model, condition) for model in _measured(analysis, condition, unit)}:
                blocks.append(_table(analysis, f"{title}, {condition}", curves, unit, True))
    return Section(facts[0].title, blocks)


def _table(
    analysis: Analysis, title: str, curves: dict[str, tuple[str, str]], unit: str, folded: bool
) -> Table:
    levels = sorted({x for curve in curves.values() for x in analysis.levels(*curve)})
    rows = [
        [level(x), *(wording.rate(analysis, m, (c, x), unit) for m, c in curves.values())] for x in levels
    ]
    rows.append(
        ["clean", *(wording.rate(analysis, m, analysis.clean_for(c), unit) for m, c in curves.values())]
    )
    return Table(title, [analysis.facts[next(iter(curves.values()))[1]].axis, *curves], rows, folded)


def clean_section(analysis: Analysis) -> Section:
    models = analysis.measured("clean")
    if not models:
        return Section("Clean speech")
    units = [unit for unit in ("word", "char") if _measured(analysis, "clean", unit)]
    groups = dict(zip(("all", "female", "male"), map(clean_of, ("", *SEXES)), strict=True))
    by_sex, rows = {}, []
    for model in models:
        cells = {name: cell for name, cell in groups.items() if analysis.has(model, cell)}
        by_sex[model] = {name: analysis.rate(model, cell) for name, cell in cells.items()}
        for name, cell in cells.items():
            own = wording.units(analysis, model)
            rates = [wording.rate(analysis, model, cell, unit) if unit in own else "–" for unit in units]
            rows.append([model, name, str(len(analysis.by_speaker(model, cell))), *rates])
    names = [f"{rate_name(analysis, unit)} (%)" for unit in units]
    plot = Plot(
        "clean_by_sex", figures.dots(by_sex, names[0]), "Error on clean speech; bars are 95% intervals."
    )
    table = Table("Clean error", ["Model", "Speakers", "Count", *names], rows, len(models) > 3, labels=2)
    return Section("Clean speech", [plot, table])


def gap_section(analysis: Analysis) -> Section:
    rows = []
    for model in analysis.models:
        for gap, capped in zip(
            between_sexes(analysis, model), between_sexes(analysis.capped, model), strict=True
        ):
            difference = wording.beside(wording.signed(gap.difference), wording.signed(capped.difference))
            rows.append([model, wording.span(analysis, gap), *map(number, gap.rates), difference])
    text = (
        "With a second talker, FF is set against MM and FM against MF, on the levels that they share. The two "
        "groups are different speakers who may say different things. sex_gap.csv has every level."
    )
    header = ["Model", "Condition", "Female", "Male", "Female minus male"]
    table = Table(f"{rate_name(analysis)} (%) by the target's sex", header, rows, len(rows) > 16, labels=2)
    return Section("Female and male targets", [text, table] if rows else [])
