"""What a reader must know: five lines and one picture."""

import math
from collections.abc import Sequence

from robustmix.recognizers.model import BARE
from robustmix.report import figures, wording
from robustmix.report.blocks import Plot
from robustmix.report.wording import counted
from robustmix.results.analysis import CLEAN, UNLABELLED, Analysis, Cell
from robustmix.results.contrasts import between_models, beyond_chance, testable
from robustmix.results.loading import Results

_LINES, _NAMED = 5, 3
_SIDES = {"better": -1, "worse": 1}


def lines(results: Results, analysis: Analysis, others: Sequence[str]) -> list[str]:
    """`others` are further findings, the most wanted first, which get the room that is left."""
    models = [model for model in analysis.measured(CLEAN[0]) if BARE not in analysis.models[model]]
    if not models:
        return list(filter(None, others))[:_LINES]
    levels = _halves if analysis.is_quick and analysis.ratio_curves() else _hardest
    found = [_what(results, analysis, models), _clean(analysis, models), levels(analysis, models)]
    found, rest = list(filter(None, [*found, _better(analysis)])), list(filter(None, others))
    room = _LINES - len(found)
    return [*found, *rest[: room - 1], *filter(None, [" ".join(rest[room - 1 : room + 1])])]


def _what(results: Results, analysis: Analysis, models: Sequence[str]) -> str:
    played = set(analysis.counts.utterance.unique())
    minutes = sum(u.duration_s for u in results.utterances if u.id in played) / 60
    speech = "synthetic speech" if any(about["synthetic"] for about in results.about) else "speech"
    who = "" if UNLABELLED in analysis.speakers else f" by {counted(len(analysis.speakers), 'speaker')}"
    measures = " ".join(dict.fromkeys(wording.measure(analysis, model).explained for model in models))
    heard = f"{counted(len(played), 'utterance')}{who}, {minutes:,.{minutes < 10:d}f} minutes of {speech}"
    heard += ", each in a few of the conditions" * analysis.is_quick
    pairs = wording.pairs(analysis, analysis.curves())
    return f"{counted(len(models), 'model')} heard {heard}. {measures} {pairs}".rstrip()


def _each(analysis: Analysis, models: Sequence[str], cell: Cell) -> str:
    rates = {model: analysis.rate(model, cell).value for model in models if analysis.has(model, cell)}

    def rate(model: str) -> str:
        shown = wording.with_capped(analysis, Analysis.rate, model, cell, write=wording.percent)
        return shown + f" for {model}" * (len(models) > 1)

    if len(rates) > 1 and len({rate(model).removesuffix(model) for model in rates}) == 1:
        return f"{rate(next(iter(rates))).partition(' for ')[0]} for each model"
    if len(rates) <= _NAMED:
        return " and ".join(map(rate, rates))
    return f"from {rate(min(rates, key=rates.__getitem__))} to {rate(max(rates, key=rates.__getitem__))}"


def _clean(analysis: Analysis, models: Sequence[str]) -> str:
    if wording.by_own_output(analysis):
        return ""
    return f"On the recordings as they are, the {wording.rate_name(analysis)} is {_each(analysis, models, CLEAN)}."


def _hardest(analysis: Analysis, models: Sequence[str]) -> str:
    cells = [(curve, x) for curve in analysis.curves() for x in analysis.shared_levels(models, curve)]
    cells = cells or [cell for cell in analysis.cells(models[0]) if math.isfinite(cell[1])]
    if not cells:
        return ""
    cell = max(
        cells, key=lambda c: sum(analysis.capped.rate(m, c).value for m in models if analysis.has(m, c))
    )
    name, rates = wording.rate_name(analysis), _each(analysis, models, cell)
    everything = {(c, x) for model in models for c in analysis.curves() for x in analysis.levels(model, c)}
    among = counted(len(cells), "condition") + " that can be compared" * (len(cells) < len(everything))
    if not any(analysis.rate(model, cell).value for model in models if analysis.has(model, cell)):
        return f"In {among}, the {name} is 0%."
    which = f"The hardest of {among} is" if len(everything) > 1 else "The one condition is"
    return f"{which} {wording.condition(analysis, cell)}, where the {name} is {rates}."


def _halves(analysis: Analysis, models: Sequence[str]) -> str:
    """What a quick sweep has looked for. It has not played the hardest levels."""
    found = [
        f"{wording.half(analysis, models[0], c)} in {c}"
        for c in analysis.ratio_curves()
        if analysis.levels(models[0], c)
    ]
    whose = f" for {models[0]}" * (len(models) > 1)
    return f"The level of 50% {wording.fault(analysis)}{whose} is {', '.join(found)}." * bool(found)


def _better(analysis: Analysis) -> str:
    contrasts = between_models(analysis)
    sure = [c for c in beyond_chance(contrasts) if BARE not in analysis.models[c.model]]
    if not (contrasts := [c for c in contrasts if BARE not in analysis.models[c.model]]):
        return ""
    if not testable(contrasts):
        return "There are too few labelled speakers to tell the models apart."
    if not sure:
        return "No difference between the models is beyond chance."
    verdicts = []
    for pair in list(dict.fromkeys((c.model, c.baseline) for c in sure)):
        own = [c for c in sure if (c.model, c.baseline) == pair]
        sides = {
            word: [c.condition for c in own if sign * c.difference.value > 0] for word, sign in _SIDES.items()
        }
        said = (f"{word} in {_few(names)}" for word, names in sides.items() if names)
        verdicts.append(f"Against {pair[1]}, {pair[0]} is {', and '.join(said)}, beyond chance.")
    more = len(verdicts) - 1
    return verdicts[0] + f" The findings below cover {counted(more, 'more model')}." * bool(more)


def _few(names: Sequence[str]) -> str:
    names = ["clean speech" if name == CLEAN[0] else name for name in names]
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def picture(analysis: Analysis) -> Plot | None:
    """Every curve at a glance: at each level where they are few, and otherwise as the mean of its levels."""
    models = list(analysis.models)
    grids = {curve: analysis.shared_levels(analysis.measured(curve), curve) for curve in analysis.curves()}
    if not grids:
        return None
    spans = [(CLEAN[0], [CLEAN[1]])] * (not wording.by_own_output(analysis))
    apart = sum(map(len, grids.values())) <= 16
    for curve, levels in grids.items():
        each = apart or (analysis.is_quick and analysis.facts[curve].ratio)
        spans += [(curve, [x]) for x in reversed(levels)] if each else [(curve, levels)] * bool(levels)
    rows = {
        wording.over(analysis, curve, levels): [
            analysis.capped.error(model, curve, levels)[0] if analysis.levels(model, curve) else math.nan
            for model in models
        ]
        for curve, levels in spans
    }
    caption = (
        f"{wording.rate_name(analysis)} in percent, with each utterance capped at 100%. Darker is worse. "
        + wording.pairs(analysis, list(grids))
    ).rstrip()
    return Plot("overview", figures.heat(rows, models), caption) if rows else None
