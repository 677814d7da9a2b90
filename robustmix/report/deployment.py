"""The sections on a scorecard, on sound without speech, on an enhancer and on speed."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from robustmix.identity import digest
from robustmix.recognizers.model import BARE
from robustmix.report import wording
from robustmix.report.blocks import Block, Section, Table, interval, level, number
from robustmix.results.analysis import CLEAN, Analysis, Cell
from robustmix.results.contrasts import Contrast, beyond_chance, paired, testable
from robustmix.results.loading import Results
from robustmix.results.store import BY_CHANGE
from robustmix.scoring.intervals import Estimate


def _a_minute(invented: pd.DataFrame, cell: Cell, models: Sequence[str]) -> list[str]:
    rows = invented[(invented.condition == cell[0]) & (invented.level_db == cell[1])].set_index("model")
    return [
        interval(Estimate(*rows.loc[m, ["rate", "low", "high"]])) if m in rows.index else "–" for m in models
    ]


def scorecards(results: Results, analysis: Analysis, invented: pd.DataFrame) -> list[Table]:
    """A column for each model that has all of a scorecard's conditions. A quick sweep's would compare with none."""
    if analysis.is_quick:
        return []
    tables = []
    for name in dict.fromkeys(filter(None, (facts.scorecard for facts in analysis.facts.values()))):
        curves = [curve for curve, facts in analysis.facts.items() if facts.scorecard == name]
        cells = [(curve, x) for curve in curves for x in sorted(results.levels[curve], reverse=True)]
        spoken = [cell for cell in cells if not analysis.facts[cell[0]].speechless]
        if not (
            spoken and (models := [m for m in analysis.models if all(analysis.has(m, c) for c in spoken)])
        ):
            continue
        rows = [
            [
                wording.condition(analysis, cell),
                *(interval(analysis.capped.rate(model, cell)) for model in models),
            ]
            for cell in (CLEAN, *spoken)
        ]
        rows.append(
            ["Mean, without clean", *(interval(_mean(analysis.capped, model, spoken)) for model in models)]
        )
        rows += [
            [f"{wording.condition(analysis, cell)}, words a minute", *_a_minute(invented, cell, models)]
            for cell in cells
            if cell not in spoken
        ]
        if any(model in results.speeds for model in models):
            rows.append(["Times real time", *(_speed(results, model) for model in models)])
        played: tuple[object, ...] = (
            [results.about[0][key] for key in ("data", "seed", "sets")],
            sorted(cells),
        )
        # The standard's version vouches for its steps, in whichever release plays them.
        played += () if name.startswith("standard") else (sorted(results.levels[c][x] for c, x in cells),)
        played += (analysis.counts.utterance.nunique(),) * results.is_sample
        code = digest(name, played, sorted({analysis.models[model]["scoring"] for model in models}))[:8]
        title = f"{name}, test {code}: {wording.rate_name(analysis)} (%), each utterance capped at 100%"
        tables.append(Table(title, ["Condition", *models], rows, name="scorecard", main=True))
    return tables


def _mean(analysis: Analysis, model: str, cells: Sequence[Cell]) -> Estimate:
    statistic = np.mean([analysis.error(model, curve, [x]) for curve, x in cells], axis=0)
    return analysis.resampler(model, cells[0][0], [cells[0][1]]).rate(statistic)


def scorecard_section(tables: list[Table]) -> Section:
    text = "Scorecards with the same code compare: it stands for the conditions, data, seed and scoring."
    return Section("Scorecard", [*tables, text] if tables else [])


def invented_section(analysis: Analysis, invented: pd.DataFrame) -> Section:
    rows = [
        [
            wording.condition(analysis, (row.condition, row.level_db)),
            row.model,
            interval(Estimate(row.rate, row.low, row.high)),
            *map(str, (row.clips_with_words, row.clips)),
        ]
        for row in invented.itertuples()
    ]
    header = [
        "Condition",
        "Model",
        f"{wording.tokens(analysis).capitalize()} a minute",
        "Clips with any",
        "Clips",
    ]
    table = Table(
        "Invented where nobody speaks", header, rows, len(rows) > 16, 2, name="no speech", main=True
    )
    text = (
        "One runaway can make most of a rate, so see also how many clips have any. Intervals cover the clips."
    )
    return Section("Without speech", [table, text] if rows else [])


def most_invented(analysis: Analysis, invented: pd.DataFrame) -> str:
    if invented.empty:
        return ""
    row = invented.loc[invented.rate.idxmax()]
    if not row.words:
        return "Where nobody speaks, nothing is invented."
    place = wording.condition(analysis, (row.condition, row.level_db))
    rate = f"{number(row.rate)} {wording.tokens(analysis)} a minute"
    return f"Where nobody speaks, {row.model} invents up to {rate} ({place})."


def enhancements(analysis: Analysis) -> list[Contrast]:
    """Each model behind an enhancer against itself alone, at each level, with each utterance capped."""
    return [
        paired(analysis.capped, model, facts[BARE], cell[0], [cell[1]])
        for model, facts in analysis.models.items()
        if facts.get(BARE) in analysis.models
        for cell in analysis.cells(model)
        if cell[0] in analysis.facts and analysis.has(facts[BARE], cell)
    ]


def enhancer_verdicts(analysis: Analysis, contrasts: Sequence[Contrast]) -> dict[str, str]:
    """For each model behind an enhancer, the one with the lowest mean first."""
    # Without transcripts the bare model's clean output is right by definition, and a change of it may be no harm.
    judged = [c for c in contrasts if c.condition != CLEAN[0] or not analysis.models[c.model].get(BY_CHANGE)]
    sure, verdicts = beyond_chance(judged), {}
    for model, group in groupby(contrasts, lambda contrast: contrast.model):
        own, parts = list(group), []
        for verb, sign in (("helps", -1), ("harms", 1)):
            found = [c for c in own if sign * c.difference.value > 0 and any(c is other for other in sure)]
            places = [
                wording.condition(analysis, (curve, *(contrast.levels[0] for contrast in at)))
                for curve, at in groupby(found, lambda contrast: contrast.condition)
            ]
            parts += [f"{verb} in {'; '.join(places)}"] * bool(places)
        unknown = (
            "neither helps nor harms beyond chance" if testable(own) else "has too few speakers for a verdict"
        )
        damaged = [contrast.difference.value for contrast in own if contrast.condition != CLEAN[0]]
        mean, verdict = float(np.mean(damaged or [0])), f"{model} {', and '.join(parts) or unknown}."
        if analysis.models[model].get(BY_CHANGE) and own[0].condition == CLEAN[0]:
            verdict += f" On the clean audio it changes {number(own[0].difference.value)}% of the output."
        if damaged and not analysis.is_quick:
            verdict += f" Its mean over all the damaged conditions is {number(mean, True)} points."
        verdicts[model] = mean, verdict
    return {model: verdict for model, (_, verdict) in sorted(verdicts.items(), key=lambda item: item[1])}


def enhancer_section(analysis: Analysis, contrasts: Sequence[Contrast]) -> Section:
    blocks: list[Block] = list(enhancer_verdicts(analysis, contrasts).values())
    for bare in dict.fromkeys(contrast.baseline for contrast in contrasts):
        found = {(c.model, (c.condition, c.levels[0])): c.difference for c in contrasts if c.baseline == bare}
        models, cells = (list(dict.fromkeys(side)) for side in zip(*found, strict=True))
        rows = [
            [wording.condition(analysis, cell), interval(analysis.capped.rate(bare, cell))]
            + [wording.signed(found[model, cell]) if (model, cell) in found else "–" for model in models]
            for cell in cells
        ]
        header = ["Condition", "Alone", *(model.replace(f"{bare} +", "With", 1) for model in models)]
        title = f"{wording.measure(analysis, bare).short} (%) of {bare}, and what the enhancer adds to it"
        blocks.append(Table(title, header, rows, name=f"enhancer {bare}", main=True))
    text = (
        "“Back” is the share of the unprocessed input that is added to the enhancer's output. A negative difference "
        "is a gain. Each utterance is capped at 100%, and “helps” and “harms” allow for the number of comparisons."
    )
    return Section("Enhancer", [*blocks, text] if blocks else [])


def _speed(results: Results, model: str) -> str:
    speed = results.speeds.get(model, math.nan)
    return number(speed) if speed < 100 else level(round(speed)) if speed < 1e6 else "–"


def speed_section(results: Results, analysis: Analysis) -> Section:
    """The damaged rate is over the conditions that all the models heard."""
    models = analysis.measured(CLEAN[0])
    if not any(model in results.speeds for model in models):
        return Section("Speed")
    shared = [(curve, x) for curve in analysis.curves() for x in analysis.shared_levels(models, curve)]

    def damaged(model: str) -> str:
        sides = analysis, analysis.capped
        means = (np.mean([side.error(model, c, [x])[0] for c, x in shared] or [math.nan]) for side in sides)
        return wording.beside(*(number(float(mean)) for mean in means))

    name = wording.rate_name(analysis)
    rows = [[m, _speed(results, m), wording.rate(analysis, m, CLEAN), damaged(m)] for m in models]
    header = ["Model", "Times real time", f"Clean {name} (%)", f"Mean {name} in the other conditions (%)"]
    if analysis.is_quick:
        header, rows = header[:-1], [row[:-1] for row in rows]
    machines = "; ".join(dict.fromkeys(about["machine"] for about in results.about if "machine" in about))
    text = (
        f"Seconds of audio for each second in the model, as the sweep ran ({machines}). Other work on the machine "
        "slows it, and sweeps that were run apart may not compare."
    )
    return Section("Speed", [Table(f"Speed beside {name}", header, rows, name="speed", main=True), text])
