"""What rates and conditions are called, and how a rate is written beside its capped form."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from robustmix.report.blocks import crossed, interval, level, number
from robustmix.results.analysis import Analysis, Cell
from robustmix.results.contrasts import Contrast
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.store import BY_CHANGE, OWN
from robustmix.scoring.intervals import Estimate


class Measure(NamedTuple):
    short: str
    token: str
    change: bool = False

    def __str__(self) -> str:
        return self.short if self.change else f"{self.token} error rate ({self.short})"

    @property
    def fault(self) -> str:
        return "change" if self.change else "error"

    @property
    def explained(self) -> str:
        if self.change:
            return (
                f"There are no transcripts, so each figure is a {self.short}: the share of {self.token}s that differ "
                "from the output for the clean audio. It says how steady a model is, and not how accurate."
            )
        return (
            f"{self.short} is the {self.token} error rate: {self.token}s that are wrong, missing or added, for each "
            "100 that were said."
        )


_MEASURES = {
    "word": Measure("WER", "word"),
    "char": Measure("CER", "character"),
    "phone": Measure("PER", "phone"),
}


def measure(analysis: Analysis, model: str, unit: str = "word") -> Measure:
    facts = analysis.models[model]
    found = _MEASURES["char" if unit == "char" or facts.get("by_character") else facts["unit"]]
    return Measure(f"{found.token} change", found.token, True) if facts.get(BY_CHANGE) else found


def units(analysis: Analysis, model: str) -> list[str]:
    """The units that a page shows: "word" for the model's own tokens, and characters unless it counts those."""
    return ["word", "char"] if measure(analysis, model).token == "word" else ["word"]


def rate_name(analysis: Analysis, unit: str = "word") -> str:
    """WER, PER or CER, or several of them where the report's models differ."""
    return " or ".join(dict.fromkeys(measure(analysis, model, unit).short for model in analysis.models))


def tokens(analysis: Analysis) -> str:
    return " or ".join(dict.fromkeys(f"{measure(analysis, model).token}s" for model in analysis.models))


def fault(analysis: Analysis) -> str:
    """What a figure counts."""
    return "change" if any(facts.get(BY_CHANGE) for facts in analysis.models.values()) else "error"


def by_own_output(analysis: Analysis) -> bool:
    """Whether clean speech has no figure, as each model's output for it is the reference."""
    return any(facts.get(BY_CHANGE) == OWN for facts in analysis.models.values())


def pairs(analysis: Analysis, curves: Sequence[str]) -> str:
    """What names such as FM mean, if there are any among `curves`."""
    names = [name for name in curves if name == analysis.facts[name].sex + analysis.facts[name].talker_sex]
    if not (names := [name for name in names if len(name) == 2]):
        return ""
    example = max(names, key=lambda name: name[0] != name[1])
    target, other = ("female" if sex == "F" else "male" for sex in example)
    return f"{example} is a {target} target with a {other} second talker{', and so on' * (len(names) > 1)}."


def condition(analysis: Analysis, cell: tuple[str, *tuple[float, ...]]) -> str:
    """A curve at one or more levels, as in "babble at 0, 5 dB"."""
    name, *levels = cell
    facts = analysis.facts[name]
    if name == "clean" or facts.fixed:
        return "clean speech" if name == "clean" else name
    return f"{name} at {_levels(facts, levels, ', ')}"


def _levels(facts: CurveFacts, levels: Sequence[float], between: str) -> str:
    """With the unit from the brackets that end the axis's name. A share is given in percent."""
    if facts.axis.startswith("Share") and max(levels) <= 1:
        return between.join(level(100 * x) for x in levels) + "%"
    found = re.search(r"\((\S+)\)$", facts.axis)
    return between.join(map(level, levels)) + (" dB" if facts.ratio else f" {found[1]}" if found else "")


def over(analysis: Analysis, curve: str, levels: Sequence[float]) -> str:
    """As in "babble, mean of −10 to 40 dB". A quick sweep may lack some of a range, so it names each level."""
    if len(levels) == 1:
        return condition(analysis, (curve, levels[0]))
    named, between = (levels, ", ") if analysis.is_quick else ([levels[0], levels[-1]], " to ")
    return f"{curve}, mean of {_levels(analysis.facts[curve], named, between)}"


def span(analysis: Analysis, contrast: Contrast) -> str:
    """A contrast's condition with its levels. Between the sexes, that is a whole family's."""
    name = contrast.condition
    if contrast.baseline or name == "clean":
        return over(analysis, name, contrast.levels)
    curve = analysis.curves(name)[0]
    return f"the {name} sweep{over(analysis, curve, contrast.levels).removeprefix(curve)}"


def beside(plain: str, capped: str) -> str:
    """A figure, and what it becomes with each utterance capped at 100%, if that reads differently."""
    value = capped.partition(" [")[0]
    return plain if value == plain.partition(" [")[0] else f"{plain} (capped: {value})"


def with_capped(
    analysis: Analysis,
    find: Callable[..., Estimate],
    *arguments: object,
    write: Callable[[Estimate], str] = interval,
) -> str:
    """`beside`, for a method of `Analysis`."""
    return beside(write(find(analysis, *arguments)), write(find(analysis.capped, *arguments)))


def rate(analysis: Analysis, model: str, cell: Cell, unit: str = "word") -> str:
    """A table's cell."""
    return with_capped(analysis, Analysis.rate, model, cell, unit) if analysis.has(model, cell) else "–"


def half(analysis: Analysis, model: str, curve: str) -> str:
    """The level of 50% error, without its interval."""

    def decibels(estimate: Estimate) -> str:
        return f"{crossed(Estimate.around(estimate.value, math.nan), analysis.levels(model, curve))} dB"

    return with_capped(analysis, Analysis.half_error_level, model, curve, write=decibels)


def signed(estimate: Estimate) -> str:
    return interval(estimate, signed=True)


def percent(estimate: Estimate) -> str:
    return f"{number(estimate.value)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
