"""Line and dot figures, sized for a paper's page and readable in grey and with colour blindness."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robustmix.scoring import Estimate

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
_MARKERS = "o^sDvPX*<>p"
_BANDS_UP_TO = 4


@dataclass
class Line:
    """`clean` is drawn dashed across the panel."""

    label: str
    x: Sequence[float]
    y: Sequence[Estimate]
    clean: float = math.nan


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


def curves(panels: Sequence[Panel], columns: int = 2, from_zero: bool = True) -> Figure:
    """Panels with the same y label share their scale. Bands are 95% intervals."""
    figure, axes = grid(len(panels), columns, 2.7 if columns < 3 else 2.1)
    labels = list(dict.fromkeys(line.label for panel in panels for line in panel.lines))
    handles: dict[str, Any] = {}
    dashed = None
    for panel, ax in zip(panels, axes, strict=True):
        one_clean = len({line.clean for line in panel.lines}) == 1
        for line in panel.lines:
            style, (values, low, high) = look(labels.index(line.label)), np.array(line.y).T
            handles[line.label] = ax.plot(line.x, values, linewidth=1.3, **style)[0]
            if len(panel.lines) <= _BANDS_UP_TO:
                ax.fill_between(line.x, low, high, color=style["color"], alpha=0.1, linewidth=0)
            if math.isfinite(line.clean):
                colour = "#555555" if one_clean else style["color"]
                dashed = ax.axhline(line.clean, color=colour, linestyle="--", linewidth=0.9)
        ax.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
        ticks = sorted({x for line in panel.lines for x in line.x})
        if len(ticks) <= 11 and columns < 3:
            ax.set_xticks(ticks)
    for y_label in {panel.y_label for panel in panels}:
        alike = [ax for panel, ax in zip(panels, axes, strict=True) if panel.y_label == y_label]
        bottom, top = min(ax.get_ylim()[0] for ax in alike), max(ax.get_ylim()[1] for ax in alike)
        for ax in alike:
            ax.set_ylim(0 if from_zero else bottom, top)
    legend(figure, handles | ({"clean speech": dashed} if dashed else {}))
    return figure


def dots(rows: dict[str, dict[str, Estimate]], x_label: str) -> Figure:
    """A row for each key, with a dot and its interval for each of its groups."""
    groups = list(dict.fromkeys(group for row in rows.values() for group in row))
    figure = Figure(figsize=(5.2, 1.2 + 0.36 * len(rows)), layout="constrained")
    ax, handles = figure.add_subplot(), {}
    for position, row in enumerate(rows.values()):
        for group, estimate in row.items():
            index = groups.index(group)
            y = position + 0.25 * (index - (len(groups) - 1) / 2)
            ax.hlines(y, estimate.low, estimate.high, color=look(index)["color"])
            handles[group] = ax.plot(estimate.value, y, linestyle="", clip_on=False, **look(index))[0]
    ax.set_yticks(range(len(rows)), list(rows))
    ax.set(xlabel=x_label, xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    ax.grid(False, axis="y")
    legend(figure, handles)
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
