"""Line and dot figures, sized for a paper's page and readable in grey and with colour blindness."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from robustmix.scoring.intervals import Estimate

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333", "#8C6D31"]
_GREY = "#555555"
_MARKERS = "o^sDvPX*<>p"
_BANDS_UP_TO = 4
BANDS = (
    f"Bands are 95% intervals. So that the lines stay readable, a panel of over {_BANDS_UP_TO} lines has none, and a "
    "band that would fill half of its panel is left out."
)
_HIGHEST_PERCENT = 150
"""Beyond this a rate comes from runaway outputs, and would flatten every other line."""


@dataclass
class Line:
    """`capped` is drawn dotted where it departs from `y`, and `clean` dashed across the panel."""

    label: str
    x: Sequence[float]
    y: Sequence[Estimate]
    capped: Sequence[float] = ()
    clean: float = math.nan
    clean_label: str = "clean"


@dataclass
class Panel:
    title: str
    x_label: str
    y_label: str
    lines: list[Line]


def look(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4,
    }


def grid(count: int, columns: int, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    size = (5.2, 3.5) if count == 1 else (7.2, height * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    columns = max(min(len(handles), int(figure.get_figwidth() * 13 / (max(map(len, handles)) + 8))), 1)
    figure.set_figheight(figure.get_figheight() + 0.2 * (-(-len(handles) // columns) - 1))
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=columns)


def _limits(estimates: Sequence[Estimate], stretch: float = 0.5) -> tuple[float, float]:
    """An axis that holds zero and the values, and as much of their intervals as leaves them readable."""
    values, low, high = np.nan_to_num(np.array(estimates).T)
    least, most = min(values.min(), 0), min(max(values.max(), 1), _HIGHEST_PERCENT)
    room = max(most - least, 5)
    bottom = max(min(low.min(), least), least - stretch * room)
    top = min(max(high.max(), most), most + stretch * room)
    return bottom - 0.03 * room, min(top + 0.05 * room, _HIGHEST_PERCENT)


def curves(panels: Sequence[Panel], columns: int = 2, from_zero: bool = True) -> Figure:
    """Panels with the same y label share their scale. Bands are 95% intervals."""
    figure, axes = grid(len(panels), columns, 2.7 if columns < 3 else 2.1)
    labels = list(dict.fromkeys(line.label for panel in panels for line in panel.lines))
    handles: dict[str, Any] = {}
    keys: dict[str, Any] = {}
    for panel, ax in zip(panels, axes, strict=True):
        alike = [line for other in panels if other.y_label == panel.y_label for line in other.lines]
        cleans = [Estimate.around(line.clean, 0) for line in alike]
        bottom, top = _limits([*cleans, *(point for line in alike for point in line.y)])
        ax.set(
            title=panel.title,
            xlabel=panel.x_label,
            ylabel=panel.y_label,
            ylim=(0 if from_zero else bottom, top),
        )
        for row, line in enumerate(panel.lines):
            style, (values, low, high) = look(labels.index(line.label)), np.array(line.y).T
            handles[line.label] = ax.plot(line.x, values, linewidth=1.3, **style)[0]
            # A band that fills the panel says only that there are few speakers, and hides the other lines.
            if len(panel.lines) <= _BANDS_UP_TO and np.median(high - low) < top / 2:
                ax.fill_between(line.x, low, high, color=style["color"], alpha=0.1, linewidth=0)
            for x, value in zip(line.x, values, strict=True):
                if value > top:
                    place: dict[str, Any] = {
                        "xytext": (0, -13 * (row + 1)),
                        "textcoords": "offset points",
                        "ha": "center",
                    }
                    ax.annotate(
                        f"↑{value:.0f}",
                        (x, top),
                        color=style["color"],
                        size=7,
                        backgroundcolor="white",
                        **place,
                    )
            if line.capped and (values - line.capped > top / 100).any():
                ax.plot(line.x, line.capped, color=style["color"], linestyle=":", linewidth=1.3)
                keys["capped at 100%"] = Line2D([], [], color=_GREY, linestyle=":")
        keys |= _clean_lines(ax, panel, labels)
        ticks = sorted({x for line in panel.lines for x in line.x})
        if len(ticks) <= 11 and columns < 3 and np.diff(ticks).min(initial=math.inf) > np.ptp(ticks) / 15:
            ax.set_xticks(ticks)
    # A model may be named "clean" too.
    legend(
        figure, handles | {f"{name} speech" if name in handles else name: key for name, key in keys.items()}
    )
    return figure


def _clean_lines(ax: Axes, panel: Panel, labels: list[str]) -> dict[str, Line2D]:
    """Draw them, and return their keys. One that serves a single line has its colour; shared ones are grey."""
    lines = [line for line in panel.lines if math.isfinite(line.clean)]
    names = list(dict.fromkeys(line.clean_label for line in lines))
    dashes: dict[str, Any] = {name: ("--", "-.", (0, (8, 3)))[index % 3] for index, name in enumerate(names)}
    for line in lines:
        shared = len({other.clean for other in lines if other.clean_label == line.clean_label}) == 1
        colour = _GREY if shared else look(labels.index(line.label))["color"]
        ax.axhline(line.clean, color=colour, linestyle=dashes[line.clean_label], linewidth=0.9)
    return {name: Line2D([], [], color=_GREY, linestyle=dash, linewidth=0.9) for name, dash in dashes.items()}


def dots(rows: dict[str, dict[str, Estimate]], x_label: str) -> Figure:
    """A row for each key, with a dot and its interval for each of its groups."""
    groups = list(dict.fromkeys(group for row in rows.values() for group in row))
    figure = Figure(figsize=(5.2, 1.2 + 0.36 * len(rows)), layout="constrained")
    ax, handles = figure.add_subplot(), {}
    _, right = _limits([estimate for row in rows.values() for estimate in row.values()], stretch=4)
    for position, row in enumerate(rows.values()):
        for group, estimate in row.items():
            index = groups.index(group)
            y = position + 0.25 * (index - (len(groups) - 1) / 2)
            ax.hlines(y, estimate.low, estimate.high, color=look(index)["color"])
            handles[group] = ax.plot(
                min(estimate.value, right), y, linestyle="", clip_on=False, **look(index)
            )[0]
            if estimate.value > right:
                ax.annotate(f"  {estimate.value:.0f} →", (right, y), va="center", size=7)
    ax.set_yticks(range(len(rows)), list(rows))
    ax.set(xlabel=x_label, xlim=(0, right), ylim=(len(rows) - 0.5, -0.5))
    ax.grid(False, axis="y")
    legend(figure, handles)
    return figure


def heat(rows: dict[str, list[float]], columns: Sequence[str]) -> Figure:
    """A table of percentages in shades, narrow enough for a phone. Many or long names go to a key below."""
    keyed = len(columns) > 3 or max(map(len, columns)) > 30
    names = [
        f"{n}" if keyed else textwrap.fill(name, 36 // len(columns)) for n, name in enumerate(columns, 1)
    ]
    key = [textwrap.fill(f"{n}: {name}", 64) for n, name in enumerate(columns, 1)] * keyed
    lines = len(rows) + sum(text.count("\n") + 1 for text in (max(names, key=len), *key)) * 0.7
    figure = Figure(figsize=(4.6, 0.25 + 0.24 * lines), layout="constrained")
    ax, values = figure.add_subplot(), np.array(list(rows.values()), float)
    ax.imshow(np.sqrt(values), cmap="Oranges", vmin=0, vmax=10, aspect="auto", interpolation="none")
    for (row, column), value in np.ndenumerate(values):
        text = "–" if math.isnan(value) else f"{value:.{1 if len(columns) < 8 and value < 99.95 else 0}f}"
        ax.text(column, row, text, ha="center", va="center", color="white" if value > 45 else "black")
    ax.set_xticks(range(len(columns)), names)
    ax.set_yticks(range(len(rows)), [textwrap.shorten(name, 38, placeholder="…") for name in rows])
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    if key:
        figure.supxlabel("\n".join(key), x=0.02, ha="left", size=9)
    return figure


def training_curves(histories: dict[str, list[dict[str, Any]]]) -> Figure:
    """Validation error by epoch; a marker shows where each stage of the curriculum begins."""
    figure, (ax,) = grid(1, 1)
    handles = {}
    for index, (name, history) in enumerate(histories.items()):
        firsts = [next(rows)["epoch"] - 1 for _, rows in groupby(history, key=lambda row: row["stage"])]
        epochs, errors = [row["epoch"] for row in history], [row["valid_error"] for row in history]
        handles[name] = ax.plot(epochs, errors, linewidth=1.1, markevery=firsts, **look(index))[0]
    ax.set(xlabel="Epoch", ylabel="Validation error (%)", ylim=(0, 105))
    legend(figure, handles)
    return figure
