"""Putting the report together and writing its files."""

import base64
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2
import matplotlib
import pandas as pd

from robustmix.files import file_stem, write_bytes, write_text
from robustmix.report import explanations, figures, provenance, summary, sweeps
from robustmix.report.blocks import Plot, Section
from robustmix.report.listening import listening_section
from robustmix.report.phone_pairs import RATE_COLUMNS, phone_section, rate_rows
from robustmix.results.analysis import Analysis
from robustmix.results.loading import Results
from robustmix.results.report_files import replace_report
from robustmix.tables import write_table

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
    files: dict[str, Callable[[Path], None]] = {}
    runs = Analysis(results.counts, results.models, results.conditions)
    analysis = _seeds_pooled(results) or runs
    if results.models:
        files["summary.csv"] = partial(_write_frame, frame=runs.summary())
    if not (differences := analysis.differences()).empty:
        files["differences.csv"] = partial(_write_frame, frame=differences)

    cautions, sentences = summary.cautions(results, analysis), summary.sentences(results, analysis)
    if private:
        cautions = [re.sub(r"(?<=\d) \(.*\)(?=\.$)", "", caution) for caution in cautions]
    with matplotlib.rc_context(figures.STYLE):
        sections = [
            *(sweeps.sweep_section(analysis, sweep) for sweep in analysis.families()),
            sweeps.clean_section(analysis),
            explanations.comparison_section(analysis, differences),
            Section(
                "Each run",
                [] if analysis is runs else [_POOLED, explanations.mean_error_table(runs, "Error (%)")],
            ),
            explanations.one_number_section(analysis),
            explanations.leakage_section(analysis),
            explanations.errors_section(analysis, private),
        ]
        for model, pairs in results.phone_pairs.items():
            suffix = f"-{file_stem(model)}" if len(results.phone_pairs) > 1 else ""
            files[f"phone_rates{suffix}.csv"] = partial(
                write_table, header=RATE_COLUMNS, rows=rate_rows(pairs)
            )
            sections.append(phone_section(model, pairs, suffix))
        sections += [] if private else [listening_section(results)]
        sections += [
            provenance.training_section(results),
            provenance.settings_section(results, analysis, private),
        ]
        plots = [block for section in sections for block in section.blocks if isinstance(block, Plot)]
        images = {plot.name: _save(plot, files) for plot in plots}

    page = _TEMPLATES.get_template("report.html").render(
        corpus=", ".join(dict.fromkeys(about["corpus"] for about in results.about)),
        cautions=cautions,
        sentences=sentences,
        sections=[section for section in sections if section.blocks],
        images=images,
    )
    replace_report(folder, files | {"report.html": partial(write_text, text=page)})
    shown = [
        summary.terminal_table(analysis),
        *sentences[len(sentences) - len(results.phone_pairs) :],
        *cautions,
    ]
    return Report(folder / "report.html", "\n".join(line for line in shown if line))


_POOLED = "Elsewhere, runs that differ only in their seed are pooled. Intervals cover speakers, not seeds."


def _seeds_pooled(results: Results) -> Analysis | None:
    groups = {name: facts.get("group", name) for name, facts in results.models.items()}
    recipes = Counter(group for group, _ in {(groups[n], f.get("recipe")) for n, f in results.models.items()})
    groups = {name: group if recipes[group] == 1 else name for name, group in groups.items()}
    if len(set(groups.values())) == len(groups):
        return None
    models = {groups[name]: facts for name, facts in results.models.items()}
    return Analysis(results.counts.assign(model=results.counts.model.map(groups)), models, results.conditions)


def _write_frame(path: Path, frame: pd.DataFrame) -> None:
    def cell(value: object) -> object:
        return (
            ("" if pd.isna(value) else f"{round(value, 4) + 0.0:.10g}") if isinstance(value, float) else value
        )

    write_table(path, list(frame), (map(cell, row) for row in frame.itertuples(index=False)))


def _save(plot: Plot, files: dict[str, Callable[[Path], None]]) -> bytes:
    """Write the figure as PDF and PNG, and return the PNG."""
    for kind in ("pdf", "png"):
        buffer = io.BytesIO()
        plot.figure.savefig(buffer, format=kind, dpi=200)
        files[f"figures/{plot.name}.{kind}"] = partial(write_bytes, data=buffer.getvalue())
        # The layout is the slow part, and once is enough.
        plot.figure.set_layout_engine("none")
    return buffer.getvalue()
