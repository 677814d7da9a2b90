"""What rates and conditions are called, and how a rate is written beside its capped form."""

from collections.abc import Callable
from typing import NamedTuple

from robustmix.report.blocks import interval, level, number
from robustmix.results.analysis import Analysis, Cell
from robustmix.results.contrasts import Contrast
from robustmix.results.store import BY_CHANGE
from robustmix.scoring.intervals import Estimate


class Measure(NamedTuple):
    short: str
    token: str
    change: bool = False

    def __str__(self) -> str:
        return self.short if self.change else f"{self.token} error rate ({self.short})"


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


def span(analysis: Analysis, contrast: Contrast) -> str:
    """A contrast's condition with its levels, as in "babble, mean of −10 to 40 dB"."""
    name, levels = contrast.condition, contrast.levels
    if name == "clean":
        return "clean speech"
    facts = analysis.facts[name if contrast.baseline else analysis.curves(name)[0]]
    name = name if contrast.baseline else f"the {name} sweep"
    if len(levels) == 1:
        return f"{name} at {level(levels[0])}{' dB' * facts.ratio}"
    return f"{name}, mean of {level(levels[0])} to {level(levels[-1])}{' dB' * facts.ratio}"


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


def signed(estimate: Estimate) -> str:
    return interval(estimate, signed=True)


def percent(estimate: Estimate) -> str:
    return f"{number(estimate.value)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
