"""Each model in a few sentences, the cautions, and the small table for the terminal."""

import math
from functools import partial

from robustmix.report import wording
from robustmix.report.blocks import Table, interval, level, number
from robustmix.report.phone_pairs import correlation
from robustmix.report.privacy import Privacy
from robustmix.report.wording import counted, percent, with_capped
from robustmix.results.analysis import CLEAN, UNLABELLED, Analysis, Cell
from robustmix.results.loading import Results
from robustmix.results.store import BY_CHANGE, OWN
from robustmix.scoring.intervals import Estimate

_DESCRIBED = 4
_FEW_SPEAKERS = 20
_OUTDATED = "count as a speaker each, so intervals may be too narrow and babble"
"""In a note that version 0.2.0 stored."""


def cautions(results: Results, analysis: Analysis, privacy: Privacy | None) -> list[str]:
    """What a reader must know before trusting a number."""
    found = []
    if any(about["synthetic"] for about in results.about):
        found.append(
            "The speech is synthetic. These figures show the method, and say nothing about real speech."
        )
    if changes := {facts[BY_CHANGE] for facts in analysis.models.values() if facts.get(BY_CHANGE)}:
        found.append(
            "There are no transcripts. Each figure is a change from the model's own output for the clean audio, and "
            "no error rate. A model that is steadily wrong changes little, so the models are not ranked."
            if OWN in changes
            else "There are no transcripts. Each figure is a change from the original model's output for the clean "
            "audio, and no error rate. So the original's clean figure is zero."
        )
    found += _on_speakers(analysis)
    scorings: dict[str, list[str]] = {}
    for model, facts in analysis.models.items():
        scorings.setdefault(facts["scoring"], []).append(model)
    if len(scorings) > 1:
        groups = (
            f"{', '.join(names)} ({wording.measure(analysis, names[0]).short})" for names in scorings.values()
        )
        found.append(
            f"These are scored in different ways, so their rates cannot be compared: {'; '.join(groups)}."
        )
    notes = [*results.notes, *(note for facts in results.models.values() for note in facts.get("notes", ()))]
    notes = [note.replace(_OUTDATED, "may share a voice, so babble") for note in notes]
    return list(dict.fromkeys([*found, *(map(privacy.note, notes) if privacy else notes)]))


def _on_speakers(analysis: Analysis) -> list[str]:
    cells = {cell[0]: (model, cell) for model in analysis.models for cell in analysis.cells(model)}
    without = [
        name
        for name, (model, _) in cells.items()
        if not analysis.resampler(model, name, analysis.levels(model, name)).gives_intervals
    ]
    speakers, found = len(analysis.speakers), []
    if UNLABELLED in analysis.speakers:
        found.append(
            "Utterances without a speaker label may all be one voice, and count as one speaker. Intervals need three: "
            "name the speakers in a spk_id column."
        )
    if speakers == 1:
        return found or ["There is one speaker only, so there are no intervals."]
    if without:
        where = "" if len(without) == len(cells) else f" for {', '.join(without)}"
        found.append(
            f"There are no intervals{where}: they need three speakers who say about as much as each other."
        )
    sizes = [
        len(analysis.by_speaker(*place))
        for name, place in cells.items()
        if name in analysis.facts and name not in without
    ]
    if sizes and min(sizes) < _FEW_SPEAKERS:
        fewest = f", as few as {min(sizes)} in one curve" if min(sizes) < speakers else ""
        found.append(
            f"There are {speakers} speakers{fewest}: too few for an interval to be narrow, so a real difference may "
            "not show."
        )
    return found


def phone_sentences(results: Results) -> list[str]:
    return [
        "When two phones collide, {} favours the one that it knows better alone in {} of {} pairs of the stratified "
        "set (r = {}).".format(name, *pairs.accuracy_oriented("stratified"), correlation(pairs, "stratified"))
        for name, pairs in results.phone_pairs.items()
    ]


def descriptions(analysis: Analysis) -> list[str]:
    models = analysis.measured("clean")
    return [_about(analysis, model) for model in models] if len(models) <= _DESCRIBED else []


def _comparable_levels(analysis: Analysis, model: str, condition: str) -> list[float]:
    """Figures that will be read side by side come from the same levels, if there are any."""
    own = analysis.levels(model, condition)
    return own and (analysis.shared_levels(analysis.measured(condition), condition) or own)


def _about(analysis: Analysis, model: str) -> str:
    def rate(cell: Cell) -> str:
        return with_capped(analysis, Analysis.rate, model, cell, write=percent)

    def harm(cell: Cell) -> float:
        return analysis.rate(model, cell).value

    clean = with_capped(analysis, Analysis.rate, model, CLEAN, write=_percent_interval)
    parts = [f"{model} has a {wording.measure(analysis, model)} of {clean} on clean speech."]
    for family in analysis.families():
        grids = {
            c: found for c in analysis.curves(family) if (found := _comparable_levels(analysis, model, c))
        }
        talkers = [
            (c, levels[0])
            for c, levels in grids.items()
            if analysis.facts[c].talker and analysis.facts[c].ratio and family == "talkers"
        ]
        for targets, lowest in dict.fromkeys((analysis.clean_for(c), x) for c, x in talkers):
            rates = [
                f"{rate((c, x))} in {c}"
                for c, x in talkers
                if (analysis.clean_for(c), x) == (targets, lowest)
            ]
            who = {"clean F": "female targets", "clean M": "male targets"}.get(targets[0], "it")
            parts.append(
                f"A second talker at {level(lowest)} dB takes {who} from {rate(targets)} "
                f"to {' and '.join(rates)}."
            )
        # Another family's talker may come with a room or a codec, which would not be the talker's doing.
        for noise in (c for c in analysis.ratio_curves() if c in grids and c not in dict(talkers)):
            spoken, lowest = f"{noise} noise" if noise in ("white", "pink") else noise, grids[noise][0]
            parts.append(
                f"In {spoken} it is {rate((noise, lowest))} at {level(lowest)} dB{_half(analysis, model, noise)}."
            )
        if others := [(c, x) for c, levels in grids.items() if not analysis.facts[c].ratio for x in levels]:
            worst = max(others, key=harm)
            rest = "the rest of " * any(analysis.facts[c].ratio for c in grids)
            parts.append(
                f"The worst of {rest}{family} is {wording.condition(analysis, worst)}, with {rate(worst)}."
            )
    conditions = ["clean", *analysis.curves()]
    runaways = sum(analysis.total(model, c, analysis.levels(model, c), "runaways") for c in conditions)
    return " ".join(parts + [f"It has {counted(runaways, 'runaway output')}."] * bool(runaways))


def _percent_interval(estimate: Estimate) -> str:
    value, bracket, bounds = interval(estimate).partition(" [")
    return f"{value}%{bracket}{bounds}"


def _half(analysis: Analysis, model: str, noise: str) -> str:
    if not any(math.isfinite(a.half_error_level(model, noise).value) for a in (analysis, analysis.capped)):
        return ""
    return f", and the level of 50% {wording.fault(analysis)} is {wording.half(analysis, model, noise)}"


def terminal_table(analysis: Analysis) -> str:
    """Clean error, and each curve at its lowest, middle and highest level, under the clean rate of its targets."""
    curves = analysis.curves()
    if len(analysis.models) > _DESCRIBED:
        curves = analysis.noise_curves() or curves
    rows = []
    for model in analysis.measured("clean"):
        name, targets = wording.measure(analysis, model).short, CLEAN
        rate = partial(with_capped, analysis, Analysis.rate, model)
        rows.append([model, "clean", f"{name} {rate(CLEAN)}", "", ""])
        for condition in curves:
            if levels := _comparable_levels(analysis, model, condition):
                if targets != (targets := analysis.clean_for(condition)):
                    rows.append(["", targets[0], f"{name} {rate(targets)}", "", ""])
                unit, fixed = " dB" * analysis.facts[condition].ratio, analysis.facts[condition].fixed
                cells = [
                    f"{x:>3g}{unit}: " * (not fixed)
                    + f"{rate((condition, x), write=lambda f: number(f.value)):>5}"
                    for x in dict.fromkeys([levels[0], levels[len(levels) // 2], levels[-1]])
                ]
                rows.append(["", condition, *cells, "", ""][:5])
    return _aligned(rows)


def as_text(table: Table) -> str:
    return f"{table.title}\n{_aligned([table.header, *table.rows])}"


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
