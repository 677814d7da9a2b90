"""One error rate set against another: a model's against its baseline's, and women's against men's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from robustmix.results.analysis import SEXES, Analysis, clean_of, shown
from robustmix.scoring.intervals import ALPHA, Estimate, Floats, Resampler


@dataclass(frozen=True)
class Contrast:
    """`rates` are means over `levels`. `baseline` is empty where the second rate is that of male targets."""

    model: str
    baseline: str
    condition: str
    levels: Sequence[float]
    rates: tuple[float, float]
    samples: Sequence[tuple[Resampler, Floats]]
    """Each independent group of speakers, with its part in the difference."""

    def margin(self, alpha: float = ALPHA) -> float:
        # Each group keeps its own degrees of freedom, so a small one cannot borrow from a large one.
        return math.hypot(*(resampler.margin(statistic, alpha) for resampler, statistic in self.samples))

    @property
    def difference(self) -> Estimate:
        return Estimate.around(self.rates[0] - self.rates[1], self.margin())

    @property
    def clarity(self) -> float:
        """Above 1 where the interval excludes zero; 0 where there is none."""
        margin = self.margin()
        return abs(self.rates[0] - self.rates[1]) / max(margin, 1e-9) if margin >= 0 else 0


def testable(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Those that have an interval, the clearest first."""
    return sorted((c for c in contrasts if c.margin() >= 0), key=lambda c: -c.clarity)


def beyond_chance(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Those that stand when all are tested at once, the clearest first.

    Of twenty 95% intervals, one excludes zero by chance. Holm's rule keeps the chance of any false finding at 5%.
    """
    left, found = testable(contrasts), list[Contrast]()
    while passed := [c for c in left if abs(c.rates[0] - c.rates[1]) > c.margin(ALPHA / len(left))]:
        found += passed
        left = [c for c in left if not any(c is other for other in passed)]
    return sorted(found, key=lambda c: -c.clarity)


def paired(
    analysis: Analysis, model: str, baseline: str, condition: str, levels: Sequence[float]
) -> Contrast:
    ours, theirs = (analysis.error(name, condition, levels) for name in (model, baseline))
    samples = [(analysis.resampler(model, condition, levels), ours - theirs)]
    return Contrast(model, baseline, condition, levels, (ours[0], theirs[0]), samples)


def between_models(analysis: Analysis) -> list[Contrast]:
    """Each model against its baseline, on clean speech and along each curve, over the levels that they share."""
    return [
        paired(analysis, model, baseline, condition, analysis.shared_levels([model, baseline], condition))
        for model in analysis.models
        for condition in ["clean", *analysis.curves()]
        if (baseline := analysis.baseline_for(model, condition))
    ]


def between_sexes(
    analysis: Analysis, model: str, unit: str = "word", by_level: bool = False
) -> Iterator[Contrast]:
    """Female minus male targets: on clean speech, and with a second talker over all levels and, if asked, at each."""

    def gap(condition: str, levels: list[float], sides: Sequence[Sequence[str]]) -> Contrast:
        samples = [
            (
                min(
                    (analysis.resampler(model, curve, levels, unit) for curve in curves),
                    key=lambda r: r.speakers,
                ),
                np.mean([analysis.error(model, curve, levels, unit) for curve in curves], axis=0),
            )
            for curves in sides
        ]
        return Contrast(model, "", condition, levels, (samples[0][1][0], samples[1][1][0]), samples)

    if all(analysis.has(model, clean_of(sex)) for sex in SEXES):
        yield gap("clean", [math.inf], [[clean_of(sex)[0]] for sex in SEXES])
    for family in analysis.families():
        sides = _mirrored(analysis, model, family)
        grids = [set(analysis.levels(model, curve)) for side in sides for curve in side]
        if grids and (levels := sorted(set.intersection(*grids))):
            yield gap(family, levels, sides)
            if by_level and len(levels) > 1:
                yield from (gap(family, [level], sides) for level in levels)


def _mirrored(analysis: Analysis, model: str, family: str) -> tuple[list[str], list[str]]:
    """The talker curves of female and of male targets that mirror each other: FF and MM, FM and MF."""
    curves = {}
    for name in analysis.curves(family):
        facts = analysis.facts[name]
        if facts.talker and analysis.levels(model, name):
            curves[facts.sex + facts.talker_sex] = name
    kept = [pair for pair in (("FF", "MM"), ("FM", "MF"), ("F", "M")) if set(pair) <= set(curves)]
    return [curves[female] for female, _ in kept], [curves[male] for _, male in kept]


def sex_gaps(analysis: Analysis) -> pd.DataFrame:
    """What sex_gap.csv holds. A mean over several levels has no level, so a quick sweep's is left out."""
    rows = []
    for model in analysis.models:
        for unit in analysis.units(model):
            for gap in between_sexes(analysis, model, unit, by_level=True):
                if analysis.is_quick and len(gap.levels) > 1:
                    continue
                cell = shown((gap.condition, gap.levels[0] if len(gap.levels) == 1 else math.nan))
                rows.append((model, *cell, analysis.label(model, unit), *gap.rates, *gap.difference))
    columns = ["model", "condition", "level_db", "unit", "female", "male", "difference", "low", "high"]
    return pd.DataFrame(rows, columns=columns)
