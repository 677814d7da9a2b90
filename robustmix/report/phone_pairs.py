"""The section on phone pairs."""

from collections.abc import Iterator
from itertools import combinations_with_replacement, product

import numpy as np
from matplotlib.figure import Figure

from robustmix.report import figures
from robustmix.report.blocks import Block, Plot, Section, Table, level, number
from robustmix.results.phone_counts import SETS, PhonePairs

RATE_COLUMNS = ["set", "phone", "mixed_with", "mixtures", "rate"]


def correlation(pairs: PhonePairs, name: str) -> str:
    r, low, high = pairs.correlation_interval(name)
    return f"{r:.2f}" + f" [{low:.2f}, {high:.2f}]" * bool(np.isfinite(low)) if np.isfinite(r) else "–"


def rate_rows(pairs: PhonePairs) -> Iterator[list[object]]:
    for name, phone, other in product(SETS, pairs.phones, pairs.phones):
        yield [
            name,
            phone,
            other,
            pairs.counts(name, phone, other).mixtures,
            round(pairs.rate(name, phone, other), 3),
        ]


def phone_section(model: str, pairs: PhonePairs, suffix: str) -> Section:
    blocks: list[Block] = [
        f"Segments of two phones, from different speakers, were mixed at {level(pairs.tir_db)} dB with their starts "
        "aligned. The complete set holds every segment; the stratified set, those that the model recognises alone."
    ]
    blocks += [
        f"The model emits {phone} whatever it hears: for {number(pairs.false_alarm_rate(phone))}% of other phones' "
        "segments. Its accuracy means little, and it is mixed only if asked for."
        for phone in pairs.flagged
    ]
    overall = [
        [
            name,
            number(pairs.error_rate(name)),
            f"{pairs.mean_length(name):.2f}",
            "{} of {}".format(*pairs.accuracy_oriented(name)),
            correlation(pairs, name),
        ]
        for name in SETS
    ]
    alone = [
        [
            phone + " (mixed)" * (phone in pairs.phones) + " (flagged)" * (phone in pairs.flagged),
            str(pairs.segments[phone].segments),
            str(pairs.segments[phone].recognised),
            number(pairs.accuracy(phone)),
            number(pairs.false_alarm_rate(phone)),
        ]
        for phone in sorted(pairs.segments, key=lambda phone: -pairs.accuracy(phone))
    ]
    heat = "How often the row's phone is predicted when mixed with the column's (%). Phones are in order of accuracy."
    blocks += [
        Plot(f"phone_rates{suffix}", _heat_maps(pairs), heat),
        Table(
            "Overall",
            ["Set", "Neither phone (%)", "Mean length", "Accuracy-oriented pairs", "Correlation"],
            overall,
        ),
        Plot(
            f"phone_accuracy{suffix}",
            _scatter(pairs),
            "Each phone's mean prediction rate against its accuracy alone.",
        ),
        Table(
            "Phones heard alone",
            ["Phone", "Segments", "Recognised", "Accuracy (%)", "False alarms (%)"],
            alone,
            True,
        ),
        *(_predictions(pairs, name) for name in SETS),
    ]
    return Section(f"Phone pairs: {model}", blocks)


def _predictions(pairs: PhonePairs, name: str) -> Table:
    mixed = (
        product(pairs.phones, repeat=2) if pairs.tir_db else combinations_with_replacement(pairs.phones, 2)
    )
    rows = []
    for first, second in mixed:
        counts = pairs.counts(name, first, second)
        likeliest = (
            f"{p or 'nothing'} ({number(share)}%)" for p, share in pairs.most_probable(first, second, name)
        )
        rows.append(
            [
                f"{first} + {second}",
                ", ".join(likeliest),
                str(counts.mixtures),
                "{} and {}".format(*counts.distinct),
            ]
        )
    header = ["Pair", "Most probable predictions", "Mixtures", "Distinct segments"]
    return Table(f"Predictions for each pair, {name} set", header, rows, folded=True, labels=2)


def _heat_maps(pairs: PhonePairs) -> Figure:
    figure, axes = figures.grid(2, 2, height=3.2)
    size = len(pairs.phones)
    for name, ax in zip(SETS, axes, strict=True):
        rates = pairs.matrix(name).to_numpy()
        ax.imshow(rates, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        ax.set_xticks(range(size), pairs.phones)
        ax.set_yticks(range(size), pairs.phones)
        ax.set(title=f"{name} set", xlabel="Mixed with", ylabel="Phone")
        ax.grid(False)
        for (row, column), rate in np.ndenumerate(rates) if size <= 15 else ():
            ax.text(
                column,
                row,
                f"{rate:.0f}",
                ha="center",
                va="center",
                size=7,
                color="white" if rate > 60 else "black",
            )
    return figure


def _scatter(pairs: PhonePairs) -> Figure:
    figure, axes = figures.grid(2, 2)
    accuracies = [pairs.accuracy(phone) for phone in pairs.phones]
    for name, ax in zip(SETS, axes, strict=True):
        rates = pairs.matrix(name).mean(axis=1)
        ax.plot(accuracies, rates, linestyle="", **figures.look(0))
        for phone, x, y in zip(pairs.phones, accuracies, rates, strict=True):
            ax.annotate(phone, (x, y), xytext=(4, 2), textcoords="offset points")
        title = f"{name} set, r = {correlation(pairs, name)}"
        ax.set(title=title, xlabel="Stratification accuracy (%)", ylabel="Mean prediction rate (%)")
        ax.margins(0.12)
    return figure
