"""What a page is made of. All of it is plain text, which the template escapes."""

import math
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from robustmix.scoring.intervals import Estimate


@dataclass
class Table:
    """The first `labels` columns are names and the rest numbers. A `folded` table opens on a click.

    It is also a CSV file, called after its `name` or else its title, and a `main` one a LaTeX file too.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    folded: bool = False
    labels: int = 1
    name: str = ""
    main: bool = False


@dataclass
class Plot:
    name: str
    figure: Figure
    caption: str


@dataclass
class Take:
    """A playable mixture, with each model's words as (kind of edit, reference word, output word)."""

    label: str
    mp3: bytes
    transcripts: dict[str, list[tuple[str, str, str]]]
    raw: dict[str, str]
    """The outputs that normalising changed, as the models wrote them."""


@dataclass
class Playlist:
    title: str
    takes: list[Take]
    folded: bool = True


Block = str | Table | Plot | Playlist


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)


def number(value: float, signed: bool = False) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{round(value, 1) + 0.0:{'+' if signed else ''}.1f}".replace("-", "−")


def level(value: float) -> str:
    return f"{value:g}".replace("-", "−")


def interval(estimate: Estimate, signed: bool = False) -> str:
    """A value with its 95% interval, as in "12.3 [10.1, 14.9]"."""
    value, low, high = (number(part, signed) for part in estimate)
    return value if low == high == "–" else f"{value} [{low}, {high}]"


def crossed(estimate: Estimate, levels: list[float]) -> str:
    """A level in dB with its interval. What lies outside the levels tested is said to, and not estimated."""

    def shown(value: float) -> str:
        if math.isinf(value):
            return f"above {level(max(levels))}" if value > 0 else f"below {level(min(levels))}"
        return number(value)

    value, low, high = map(shown, estimate)
    return value if low == high and low in (value, "–") else f"{value} [{low}, {high}]"
