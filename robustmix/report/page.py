"""Putting the report together and writing its files."""

import base64
import io
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2
import matplotlib
import pandas as pd

from robustmix.files import file_stem, write_bytes, write_text
from robustmix.report import (
    breakdowns,
    deployment,
    explanations,
    figures,
    findings,
    opening,
    provenance,
    summary,
    sweeps,
    wording,
)
from robustmix.report.blocks import Plot, Section, Table
from robustmix.report.exports import table_files
from robustmix.report.listening import listening_section
from robustmix.report.phone_pairs import RATE_COLUMNS, phone_section, rate_rows
from robustmix.report.privacy import Privacy
from robustmix.results.analysis import Analysis
from robustmix.results.confusions import confusions
from robustmix.results.contrasts import sex_gaps
from robustmix.results.groups import SPEAKER, Breakdown
from robustmix.results.invented import invented
from robustmix.results.loading import Results
from robustmix.results.report_files import figure_files, replace_report
from robustmix.results.seeds import seeds_pooled
from robustmix.tables import write_table

Files = dict[str, Callable[[Path], None]]
"""Each file's name, with what writes it."""

_POOLED = "Elsewhere, runs that differ only in their seed are pooled. Intervals cover speakers, not seeds."

# It logs dozens of lines for each PDF, which a recipe that logs at INFO would print.
logging.getLogger("fontTools.subset").setLevel(logging.WARNING)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda data: base64.b64encode(data).decode()


@dataclass(frozen=True)
class Report:
    """Where the page is, and the few lines of it that a terminal shows."""

    path: Path
    text: str


def write_report(results: Results, folder: Path, private: bool = False) -> Report:
    """`private` leaves audio, transcripts, utterance and speaker names, and paths out of the page."""
    runs = Analysis(results.counts, results.models, results.conditions)
    analysis = seeds_pooled(results, runs)
    privacy = Privacy(results) if private else None
    frames = _tables(runs, analysis, "") | _tables(runs.capped, analysis.capped, "capped/")
    cautions = summary.cautions(results, analysis, privacy)
    verdicts, phones = findings.leading(analysis), summary.phone_sentences(results)
    columns = results.by if analysis.models else []
    groups = [Breakdown(analysis, results.utterances, column) for column in columns]
    slices = (
        [Breakdown(runs, results.utterances, column) for column in columns]
        if analysis is not runs
        else groups
    )
    made_up, enhanced = invented(results), deployment.enhancements(analysis)
    confused, words = (pd.DataFrame(), {}) if private else confusions(results)
    frames |= {"invented": made_up, "confusions": confused}
    if slices:
        frames["slices"] = pd.concat([breakdowns.slices(breakdown, private) for breakdown in slices])
    files: Files = {
        f"{name}.csv": partial(_write_frame, frame=results.marked(frame))
        for name, frame in frames.items()
        if len(frame)
    }
    further = [
        *list(deployment.enhancer_verdicts(analysis, enhanced).values())[:1],
        *(line for group in groups for line in breakdowns.worst_groups(group, private)[:1]),
        deployment.most_invented(analysis, made_up),
        *phones,
    ]
    scorecards = deployment.scorecards(results, analysis, made_up)
    with matplotlib.rc_context(figures.STYLE):
        sections = [
            deployment.scorecard_section(scorecards),
            Section(
                "Findings", [*verdicts, *summary.descriptions(analysis), *findings.unproven_gaps(analysis)]
            ),
            deployment.enhancer_section(analysis, enhanced),
            *(breakdowns.group_section(group, private) for group in groups),
            *(sweeps.family_section(analysis, family) for family in analysis.families()),
            deployment.invented_section(analysis, made_up),
            sweeps.clean_section(analysis),
            sweeps.gap_section(analysis),
            explanations.comparison_section(analysis),
            Section(
                "Each run",
                [] if analysis is runs else [_POOLED, explanations.mean_error_table(runs, "Each run (%)")],
            ),
            deployment.speed_section(results, analysis),
            explanations.one_number_section(analysis),
            explanations.leakage_section(analysis),
            breakdowns.words_section(words, list(runs.models)),
            explanations.errors_section(
                analysis, breakdowns.speaker_tables(Breakdown(analysis, [], SPEAKER), private)
            ),
        ]
        for model, pairs in results.phone_pairs.items():
            suffix = f"-{file_stem(model)}" if len(results.phone_pairs) > 1 else ""
            files[f"phone_rates{suffix}.csv"] = partial(
                write_table, header=RATE_COLUMNS, rows=rate_rows(pairs)
            )
            sections.append(phone_section(model, pairs, suffix))
        sections += [] if private else [listening_section(results, wording.tokens(analysis))]
        sections += [
            provenance.training_section(results),
            provenance.settings_section(results, analysis, privacy),
        ]
        blocks = [picture := opening.picture(analysis), *(b for section in sections for b in section.blocks)]
        images = {block.name: _save(block, files) for block in blocks if isinstance(block, Plot)}
    files |= table_files([block for block in blocks if isinstance(block, Table)])

    page = _TEMPLATES.get_template("report.html").render(
        corpus=", ".join(dict.fromkeys(about["corpus"] for about in results.about)),
        cautions=cautions,
        lines=opening.lines(results, analysis, further),
        picture=picture,
        fault=wording.fault(analysis),
        sections=[section for section in sections if section.blocks],
        images=images,
    )
    replace_report(folder, files | {"report.html": partial(write_text, text=page)})
    shown = [*map(summary.as_text, scorecards)] or [summary.terminal_table(analysis)]
    if analysis.is_quick and analysis.ratio_curves():
        shown.append(summary.as_text(explanations.half_error_table(analysis)))
    shown += [*verdicts, *further, *cautions]
    return Report(folder / "report.html", "\n".join(line for line in shown if line))


def _tables(runs: Analysis, pooled: Analysis, prefix: str) -> dict[str, pd.DataFrame]:
    frames = {
        "summary": runs.summary(),
        "differences": pooled.differences(),
        "thresholds": pooled.thresholds(),
        "sex_gap": sex_gaps(pooled),
    }
    return {prefix + name: frame for name, frame in frames.items()}


def _write_frame(path: Path, frame: pd.DataFrame) -> None:
    def cell(value: object) -> object:
        return (
            ("" if pd.isna(value) else f"{round(value, 4) + 0.0:.10g}") if isinstance(value, float) else value
        )

    write_table(path, list(frame), (map(cell, row) for row in frame.itertuples(index=False)))


def _save(plot: Plot, files: Files) -> bytes:
    """Add the figure to `files` as PDF and PNG, and return the PNG."""
    for name in figure_files(plot.name):
        buffer = io.BytesIO()
        plot.figure.savefig(buffer, format=Path(name).suffix[1:], dpi=200)
        files[name] = partial(write_bytes, data=buffer.getvalue())
        # The layout is the slow part, and once is enough.
        plot.figure.set_layout_engine("none")
    return buffer.getvalue()
