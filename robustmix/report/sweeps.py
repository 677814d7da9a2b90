"""The sections on error against level, and on clean speech."""

import math

from robustmix.report import figures, wording
from robustmix.report.blocks import Block, Plot, Section, Table, level, number
from robustmix.report.figures import Line, Panel
from robustmix.report.wording import rate_name
from robustmix.results.analysis import SEXES, Analysis, Cell, clean_of
from robustmix.results.contrasts import between_sexes
from robustmix.results.report_files import figure_name


def _measured(analysis: Analysis, condition: str, unit: str) -> list[str]:
    return [model for model in analysis.measured(condition) if unit in wording.units(analysis, model)]


def family_section(analysis: Analysis, family: str) -> Section:
    conditions = analysis.curves(family)
    facts = [analysis.facts[condition] for condition in conditions]
    units = [unit for unit in ("word", "char") if any(_measured(analysis, c, unit) for c in conditions)]
    together = len(analysis.models) == 1 and len({curve.axis for curve in facts}) == 1 and not facts[0].fixed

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
    drawn = [condition for condition in conditions if not analysis.facts[condition].fixed]
    for group in [drawn] if together else [[condition] for condition in drawn]:
        for unit in units if set(conditions) <= set(analysis.noise_curves()) else units[:1]:
            if lines := [line(model, c, unit) for c in group for model in _measured(analysis, c, unit)]:
                title, y_label = "" if together else group[0], f"{rate_name(analysis, unit)} (%)"
                panels.append(Panel(title, analysis.facts[group[0]].axis, y_label, lines))
    dashes = "Dashed lines are the clean rate of a curve's own targets."
    caption = (
        f"{wording.pairs(analysis, conditions)} {dashes} {figures.BANDS} The table has them all.".lstrip()
    )
    columns = 2 if all(curve.ratio for curve in facts) or len(panels) in (2, 4) else 3
    blocks: list[Block] = (
        [Plot(figure_name(family), figures.curves(panels, columns), caption)] if panels else []
    )
    for unit in units:
        title = f"{rate_name(analysis, unit)} (%)"
        header, rows = (_by_level if together else _by_model)(analysis, conditions, unit)
        folded, name = unit == "char" or len(rows) > 24, f"{family} {rate_name(analysis, unit)}"
        blocks.append(Table(title, header, rows, folded, 2 - together, name, main=unit == "word"))
    return Section(facts[0].title, blocks)


def _by_level(analysis: Analysis, curves: list[str], unit: str) -> tuple[list[str], list[list[str]]]:
    """One model's curves side by side."""
    model = next(iter(analysis.models))
    levels = sorted({x for curve in curves for x in analysis.levels(model, curve)})
    rows = [[level(x), *(wording.rate(analysis, model, (c, x), unit) for c in curves)] for x in levels]
    rows.append(["clean", *(wording.rate(analysis, model, analysis.clean_for(c), unit) for c in curves)])
    return [analysis.facts[curves[0]].axis, *curves], rows


def _by_model(analysis: Analysis, curves: list[str], unit: str) -> tuple[list[str], list[list[str]]]:
    """Each curve's levels, under the clean rate of its targets."""
    models = list(dict.fromkeys(model for curve in curves for model in _measured(analysis, curve, unit)))
    cells: dict[Cell, list[str]] = {}
    for curve in curves:
        cells.setdefault(clean := analysis.clean_for(curve), [clean[0], ""])
        facts = analysis.facts[curve]
        for x in sorted({x for model in models for x in analysis.levels(model, curve)}):
            cells[curve, x] = [curve, ""] if facts.fixed else [f"{curve}, {facts.axis}", level(x)]
    rows = [
        [*names, *(wording.rate(analysis, m, cell, unit) for m in models)] for cell, names in cells.items()
    ]
    return ["Condition", "Level", *models], rows


def clean_section(analysis: Analysis) -> Section:
    models = analysis.measured("clean")
    if not models or wording.by_own_output(analysis):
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
        "clean_by_sex", figures.dots(by_sex, names[0]), f"{names[0]} on clean speech; bars are 95% intervals."
    )
    table = Table("Clean error", ["Model", "Speakers", "Count", *names], rows, len(models) > 3, 2, main=True)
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
    table = Table(f"{rate_name(analysis)} (%) by the target's sex", header, rows, len(rows) > 16, 2, "by sex")
    return Section("Female and male targets", [text, table] if rows else [])
