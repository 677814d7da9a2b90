"""The sections on whose speech goes wrong, and on which words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import pandas as pd

from robustmix.report import wording
from robustmix.report.blocks import Block, Section, Table, interval, number
from robustmix.results.analysis import CLEAN, UNLABELLED
from robustmix.results.confusions import Pair, commonest
from robustmix.results.groups import Breakdown

_SHOWN = 50
_WORDS_SHOWN = 10


def _aliases(breakdown: Breakdown, private: bool) -> dict[str, str]:
    """A group's value may be a person's name, or a file's."""
    return {value: f"group {n}" if private else value for n, value in enumerate(breakdown.sizes.index, 1)}


def slices(breakdown: Breakdown, private: bool) -> pd.DataFrame:
    table = breakdown.table()
    return table.assign(value=table.value.map(_aliases(breakdown, private)))


def worst_groups(breakdown: Breakdown, private: bool) -> list[str]:
    """A sentence for each model, the clearest gap first. A quick sweep gives groups different levels, and has none."""
    if breakdown.analysis.is_quick:
        return []
    found = filter(None, map(breakdown.worst, breakdown.analysis.models))
    sentences = []
    for value, gap, sure in sorted(found, key=lambda worst: -worst[1].clarity):
        unsure = "which could be chance" if gap.margin() >= 0 else "from too few speakers to tell"
        sentences.append(
            f"The worst {breakdown.column} for {gap.model} is {_aliases(breakdown, private)[value]}: "
            f"{number(gap.rates[0])}% on damaged speech against {number(gap.rates[1])}% for the rest, "
            f"{'beyond chance' if sure else unsure}."
        )
    return sentences


def group_section(breakdown: Breakdown, private: bool) -> Section:
    analysis, aliases = breakdown.analysis, _aliases(breakdown, private)
    models = [model for model in analysis.models if analysis.has(model, CLEAN)]
    columns, order = {}, list(aliases)
    for model in reversed(models):
        for clean in (True,) if analysis.is_quick else (False, True):
            plain, capped = (breakdown.rates(model, clean, capped) for capped in (False, True))
            columns[f"{model}, {'clean' if clean else 'damaged'}"] = {
                value: wording.beside(interval(tally.rate), interval(capped[value].rate))
                for value, tally in plain.items()
            }
            if not clean or analysis.is_quick:
                order.sort(key=lambda value: -capped[value].rate.value if value in capped else 0)
    names = list(columns)[::-1]
    rows = [
        [
            aliases[value],
            *map(str, breakdown.sizes.loc[value]),
            *(columns[name].get(value, "–") for name in names),
        ]
        for value in order[:_SHOWN]
    ]
    which = f"the worst {_SHOWN} values of " * (len(order) > _SHOWN) + breakdown.column
    header = [breakdown.column, "Utterances", "Speakers", *names]
    text = (
        "“Damaged” pools the conditions that all the models heard, but the clean one. "
        "The worst group is chosen with each utterance capped at "
        "100%, among those with three speakers if there are two such. Groups differ in who speaks and what is said "
        "too, so a gap need not be the column's doing. slices.csv has every condition."
    )
    if analysis.is_quick:
        text = "A quick sweep gives groups different levels, so none is named the worst. slices.csv has each level."
    table = Table(
        f"{wording.rate_name(analysis)} (%) by {which}",
        header,
        rows,
        name=f"by {breakdown.column}",
        main=True,
    )
    return Section(f"By {breakdown.column}", [*worst_groups(breakdown, private), table, text])


def speaker_tables(speakers: Breakdown, private: bool) -> list[Table]:
    """A column for each curve, so that the speakers in a column all heard the same levels."""
    analysis, tables = speakers.analysis, []
    for model in analysis.measured(CLEAN[0]):
        clean = speakers.rates(model, clean=True)
        worst = sorted(clean, key=lambda name: -clean[name].errors.sum() / max(clean[name].lengths.sum(), 1))
        found = speakers.by_curve(model, worst[:_SHOWN])
        curves = [
            CLEAN[0],
            *(c for c in analysis.curves() if analysis.levels(model, c) and not analysis.is_quick),
        ]
        rows = [
            [
                f"speaker {rank}" if private and name != UNLABELLED else name[:24],
                *map(str, (len(clean[name].lengths), clean[name].lengths.sum(), clean[name].errors.sum())),
                *(interval(found[name, curve].rate) if (name, curve) in found else "–" for curve in curves),
            ]
            for rank, name in enumerate(worst[:_SHOWN], 1)
        ]
        measure = wording.measure(analysis, model)
        which = f"the worst {_SHOWN} speakers" if len(worst) > _SHOWN else "speaker"
        means = ", mean of each curve's levels" * (not analysis.is_quick)
        title = f"{measure.short} (%) by {which}{means}: {model}"
        header = [
            "Speaker",
            "Utterances",
            f"{measure.token.capitalize()}s",
            f"Clean {measure.fault}s",
            *curves,
        ]
        tables.append(Table(title, header, rows, folded=True, name=f"speakers {model}"))
    return tables


def words_section(outputs: Mapping[tuple[str, str], Counter[Pair]], models: Sequence[str]) -> Section:
    blocks: list[Block] = []
    for model in models:
        rows = []
        for kind in ("clean", "damaged", "no speech"):
            lists: list[Counter[Pair]] = [Counter(), Counter(), Counter()]
            for pair, count in outputs.get((model, kind), {}).items():
                lists[0 if all(pair) else 1 if pair[0] else 2][pair] = count
            tops = (
                [(" → ".join(filter(None, p))[:60], str(n)) for p, n in commonest(c, _WORDS_SHOWN)]
                for c in lists
            )
            rows += [
                [kind, *(cell for item in row for cell in item)]
                for row in zip_longest(*tops, fillvalue=("", ""))
            ]
        header = ["Audio", "Said → written", "Outputs", "Dropped", "Outputs", "Invented", "Outputs"]
        title = f"The commonest: {model}"
        blocks += [Table(title, header, rows, bool(blocks), len(header), name=f"words {model}")] * bool(rows)
    text = (
        "Each count is of the outputs in which it happens at least once. confusions.csv has every condition."
    )
    return Section("Confused, dropped and invented", [text, *blocks] if blocks else [])
