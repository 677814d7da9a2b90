"""The sentences that lead the report: what differs beyond chance, and what only seems to."""

from collections.abc import Sequence

from robustmix.report import wording
from robustmix.report.blocks import number
from robustmix.report.wording import counted
from robustmix.results.analysis import Analysis
from robustmix.results.contrasts import (
    Contrast,
    between_models,
    between_sexes,
    beyond_chance,
    paired,
    testable,
)

_NAMED = 3
"""How many findings of a kind are spelled out. The tables hold the rest."""

_SLIGHT_POINTS = 1


def leading(analysis: Analysis) -> list[str]:
    contrasts = between_models(analysis)
    winners, runaways = _winners(analysis, beyond_chance(contrasts)), _runaways(analysis, contrasts)
    sure = beyond_chance(_gaps(analysis))
    sexes = [
        f"For {model}, the {wording.measure(analysis, model)} of female targets differs from that of male ones, "
        f"beyond chance. {_listed(analysis, [gap for gap in sure if gap.model == model])}"
        for model in dict.fromkeys(gap.model for gap in sure)
    ][:_NAMED]
    if winners or not contrasts:
        return [*winners, *runaways, *sexes]
    return [*sexes, _no_winner(analysis, contrasts), *runaways]


def unproven_gaps(analysis: Analysis) -> list[str]:
    """The female-to-male gap with a second talker, for the models that `leading` does not name."""
    gaps = _gaps(analysis)
    named = {gap.model for gap in beyond_chance(gaps)}
    rest = [gap for gap in gaps if gap.condition != "clean" and gap.model not in named]
    if not 0 < len(rest) <= _NAMED:
        return []
    each = " and ".join(
        f"{wording.signed(gap.difference)} points for {gap.model}"
        + f" (in {wording.span(analysis, gap)})" * analysis.is_quick
        for gap in rest
    )
    verdict = (
        "That could be chance" if testable(rest) else "There are too few speakers to tell that from chance"
    )
    return [
        f"With a second talker, female minus male targets' {wording.rate_name(analysis)} is {each}. {verdict}."
    ]


def _gaps(analysis: Analysis) -> list[Contrast]:
    return [gap for model in analysis.models for gap in between_sexes(analysis, model)]


def _capped(analysis: Analysis, contrast: Contrast) -> Contrast:
    if contrast.baseline:
        return paired(analysis.capped, contrast.model, contrast.baseline, contrast.condition, contrast.levels)
    return next(
        gap for gap in between_sexes(analysis.capped, contrast.model) if gap.condition == contrast.condition
    )


def _rates(contrast: Contrast) -> str:
    return "{}% against {}%".format(*map(number, contrast.rates))


def _figures(analysis: Analysis, contrast: Contrast) -> str:
    rates = wording.beside(_rates(contrast), _rates(_capped(analysis, contrast)))
    return f"{wording.span(analysis, contrast)}: {rates}, or {wording.signed(contrast.difference)} points"


def _listed(analysis: Analysis, contrasts: Sequence[Contrast]) -> str:
    named = "; ".join(f"in {_figures(analysis, contrast)}" for contrast in contrasts[:_NAMED])
    rest = ", ".join(contrast.condition for contrast in contrasts[_NAMED:])
    return f"{named[0].upper()}{named[1:]}{f'; also in {rest}' if rest else ''}."


def _winners(analysis: Analysis, sure: Sequence[Contrast]) -> list[str]:
    groups: dict[tuple[str, str, bool], list[Contrast]] = {}
    for contrast in sure:
        groups.setdefault((contrast.model, contrast.baseline, contrast.difference.value < 0), []).append(
            contrast
        )
    found = [
        f"{model} has a {'lower' if lower else 'higher'} {wording.measure(analysis, model)} than {baseline}, "
        f"beyond chance. {_listed(analysis, contrasts)}"
        for (model, baseline, lower), contrasts in groups.items()
    ]
    more = sum(map(len, list(groups.values())[_NAMED:]))
    return found[:_NAMED] + [
        f"The comparison in the report has {counted(more, 'more difference')} beyond chance."
    ] * bool(more)


def _no_winner(analysis: Analysis, contrasts: Sequence[Contrast]) -> str:
    def example(contrast: Contrast) -> str:
        return f"{contrast.model} against {contrast.baseline} in {_figures(analysis, contrast)}."

    name = " or ".join(dict.fromkeys(str(wording.measure(analysis, c.model)) for c in contrasts))
    if not (tested := testable(contrasts)):
        largest = max(contrasts, key=lambda contrast: abs(contrast.difference.value))
        return (
            f"There are too few speakers to tell a difference in {name} from chance. "
            f"The largest is {example(largest)} {_for_these_voices(analysis)}".rstrip()
        )
    text = f"No difference in {name} between the models is beyond chance, in {counted(len(tested), 'comparison')}."
    if tested[0].clarity > 1:
        return (
            f"{text} The clearest, whose interval excludes zero if it is taken alone, is {example(tested[0])}"
        )
    # Curves that cross have like means.
    points = testable(
        [paired(analysis, c.model, c.baseline, c.condition, [x]) for c in tested for x in c.levels]
    )
    if clear := sum(point.clarity > 1 for point in points):
        return (
            f"{text} At {clear} of {len(points)} single levels the interval excludes zero, as one in twenty may by "
            f"chance. The clearest is {example(points[0])}"
        )
    return f"{text} The clearest is {example(tested[0])}" if tested[0].clarity else text


def _for_these_voices(analysis: Analysis) -> str:
    """A verdict that needs no speaker labels. It has no interval, which would be quoted without its limit."""
    contrasts = between_models(analysis.by_utterance())
    if not testable(contrasts):
        return ""
    groups: dict[str, list[str]] = {}
    for contrast in beyond_chance(contrasts):
        better, worse = (contrast.model, contrast.baseline)[:: 1 if contrast.difference.value < 0 else -1]
        groups.setdefault(f"{better} errs less than {worse}", []).append(contrast.condition)
    found = [f"{verdict} in {', '.join(conditions)}" for verdict, conditions in groups.items()]
    return "For these voices alone, and taking utterances as independent, " + (
        f"what is beyond chance is that {'; '.join(found)}." if found else "no difference is beyond chance."
    )


def _runaways(analysis: Analysis, contrasts: Sequence[Contrast]) -> list[str]:
    """The verdicts that capping each utterance at 100% reverses, or changes by more than half."""
    moved = []
    for contrast in contrasts:
        capped = _capped(analysis, contrast)
        before, after = contrast.difference.value, capped.difference.value
        # A small difference that was never told from chance is no verdict.
        matters = max(contrast.clarity, capped.clarity) > 1 or min(abs(before), abs(after)) > _SLIGHT_POINTS
        if matters and abs(before - after) > abs(before) / 2:
            moved.append((abs(before - after), contrast, capped))
    found = [_rests_on(analysis, *item[1:]) for item in sorted(moved, key=lambda item: -item[0])[:_NAMED]]
    more = len(moved) - _NAMED
    return found + [f"The same goes for {counted(more, 'more comparison')}."] * (more > 0)


def _rests_on(analysis: Analysis, contrast: Contrast, capped: Contrast) -> str:
    def total(column: str) -> int:
        models = contrast.model, contrast.baseline
        return sum(analysis.total(model, contrast.condition, contrast.levels, column) for model in models)

    if 2 * total("runaway_excess") > total("excess"):
        outputs = f"{counted(total('runaways'), 'runaway output')} of {total('mixtures'):,}"
    else:
        outputs = f"{counted(total('overruns'), 'output')} of {total('mixtures'):,} with over 100% error"
    where = f"{wording.span(analysis, contrast)}," if analysis.is_quick else contrast.condition
    turned = contrast.difference.value * capped.difference.value < 0
    return (
        f"The {'ranking of' if turned else 'gap between'} {contrast.model} and {contrast.baseline} in "
        f"{where} rests on {outputs}. With each utterance capped at 100%, {_rates(contrast)} becomes "
        f"{_rates(capped)}, or {wording.signed(capped.difference)} points."
    )
