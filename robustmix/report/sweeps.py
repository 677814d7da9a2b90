"""The sections on error against level."""

from robustmix.report import figures
from robustmix.report.blocks import RATE_NAMES, Block, Plot, Section, Table, interval, level
from robustmix.report.figures import Line, Panel
from robustmix.results.analysis import CLEAN, Analysis
from robustmix.results.report_files import figure_name


def rate_name(analysis: Analysis, unit: str = "word") -> str:
    """WER, PER or CER. Where word and phone models share a report, "word" stands for both."""
    if unit == "char":
        return "CER"
    return " or ".join(dict.fromkeys(RATE_NAMES[facts["unit"]] for facts in analysis.models.values()))


def measured(analysis: Analysis, condition: str, unit: str = "word") -> list[str]:
    """The models that have results in a condition."""
    return [
        m
        for m in analysis.models
        if analysis.levels(m, condition) and (unit != "char" or unit in analysis.units(m))
    ]


def sweep_section(analysis: Analysis, sweep: str) -> Section:
    conditions = analysis.curves(sweep)
    facts = analysis.facts[conditions[0]]
    units = ["word"] + ["char"] * any(measured(analysis, condition, "char") for condition in conditions)
    alone = len(analysis.models) == 1 and len({analysis.facts[c].axis for c in conditions}) == 1

    def line(model: str, condition: str, unit: str) -> Line:
        levels = analysis.levels(model, condition)
        rates = [analysis.rate(model, (condition, x), unit) for x in levels]
        clean = analysis.rate(model, CLEAN, unit).value if analysis.has(model, CLEAN) else float("nan")
        return Line(condition if alone else model, levels, rates, clean)

    panels = []
    for group in [conditions] if alone else [[condition] for condition in conditions]:
        for unit in units if facts.ratio and not facts.talker else units[:1]:
            lines = [line(model, c, unit) for c in group for model in measured(analysis, c, unit)]
            title, y_label = "" if alone else group[0], f"{rate_name(analysis, unit)} (%)"
            panels.append(Panel(title, analysis.facts[group[0]].axis, y_label, lines))
    caption = "Error against level. Dashed lines are the clean rate; bands, where shown, are 95% intervals."
    blocks: list[Block] = [Plot(figure_name(sweep), figures.curves(panels, 2 if facts.ratio else 3), caption)]
    for unit in units:
        if alone:
            columns = {condition: (next(iter(analysis.models)), condition) for condition in conditions}
            blocks.append(_table(analysis, f"{rate_name(analysis, unit)} (%)", columns, unit, unit == "char"))
            continue
        for condition in conditions:
            if columns := {model: (model, condition) for model in measured(analysis, condition, unit)}:
                blocks.append(
                    _table(analysis, f"{rate_name(analysis, unit)} (%), {condition}", columns, unit, True)
                )
    return Section(facts.title, blocks)


def _table(
    analysis: Analysis, title: str, columns: dict[str, tuple[str, str]], unit: str, folded: bool
) -> Table:
    levels = sorted({x for curve in columns.values() for x in analysis.levels(*curve)})
    rows = [
        [level(x)]
        + [
            interval(analysis.rate(m, (c, x), unit)) if analysis.has(m, (c, x)) else "–"
            for m, c in columns.values()
        ]
        for x in levels
    ]
    return Table(title, [analysis.facts[next(iter(columns.values()))[1]].axis, *columns], rows, folded)


def clean_section(analysis: Analysis) -> Section:
    by_sex, rows = {}, []
    for model in measured(analysis, "clean"):
        groups = {"all": None, "female": "F", "male": "M", "sex unknown": ""}
        sizes = {name: len(analysis.by_speaker(model, CLEAN, sex)) for name, sex in groups.items()}
        groups = {
            n: sex
            for n, sex in groups.items()
            if n == "all" or 0 < sizes[n] < sizes["all"] or (sex and sizes[n])
        }
        by_sex[model] = {name: analysis.rate(model, CLEAN, sex=sex) for name, sex in groups.items()}
        for name, sex in groups.items():
            chars = (
                interval(analysis.rate(model, CLEAN, "char", sex)) if "char" in analysis.units(model) else "–"
            )
            rows.append([model, name, str(sizes[name]), interval(by_sex[model][name]), chars])
    if not rows:
        return Section("Clean speech")
    name = f"{rate_name(analysis)} (%)"
    plot = Plot(
        "clean_by_sex", figures.dots(by_sex, name), "Error on clean speech by sex, with 95% intervals."
    )
    table = Table(
        "Clean error", ["Model", "Speakers", "Count", name, "CER (%)"], rows, len(by_sex) > 3, labels=2
    )
    return Section("Clean speech", [plot, table])
