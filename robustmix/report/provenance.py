"""The sections on how the models were trained and how to repeat the measurement."""

import json
from itertools import groupby
from typing import Any

from robustmix.recognizers.model import BARE
from robustmix.report import figures
from robustmix.report.blocks import Block, Plot, Section, Table, level
from robustmix.report.privacy import Privacy
from robustmix.results.analysis import Analysis
from robustmix.results.loading import Results

_NOT_SHOWN = (
    "history",
    "notes",
    "training speakers",
    "group",
    "recipe",
    "unit",
    "by_character",
    "by_change",
    BARE,
)


def training_section(results: Results) -> Section:
    histories = {name: facts["history"] for name, facts in results.models.items() if facts.get("history")}
    if not histories:
        return Section("Training")
    rows = []
    for name, history in histories.items():
        stages = [
            (stage, [row["epoch"] for row in run])
            for stage, run in groupby(history, key=lambda row: row["stage"])
        ]
        rows.append(
            [
                name,
                "; ".join(f"{stage}: {epochs[0]}–{epochs[-1]}" for stage, epochs in stages),
                ", ".join(map(str, results.models[name]["chosen epochs"])),
                str(sum(row["too_short"] for row in history)),
                f"{sum(row['seconds'] for row in history) / 60:.1f}",
            ]
        )
    header = ["Model", "Stage: epochs", "Epochs averaged", "Times too short after augmentation", "Minutes"]
    caption = (
        "Error on held-out training speakers, augmented as in each run's last stage. A marker shows where a "
        "stage begins."
    )
    plot = Plot("training", figures.training_curves(histories), caption)
    return Section("Training", [plot, Table("Stages", header, rows, len(rows) > 4, labels=3)])


def settings_section(results: Results, analysis: Analysis, privacy: Privacy | None) -> Section:
    def column(facts: list[dict[str, Any]], key: str) -> str:
        return "; ".join(
            dict.fromkeys(_plain(found[key]) for found in facts if found.get(key) not in (None, ""))
        )

    names = {
        "corpus": "Corpus",
        "data": "Data fingerprint",
        "seed": "Seed",
        "sets": "Sets",
        "level": "Level meter",
    }
    names |= {"versions": "Versions", "machine": "Machine"} | ({} if privacy else {"command": "Command"})
    rows = [[name, column(results.about, key)] for key, name in names.items()]
    for condition in (name for name in analysis.curves() if not analysis.facts[name].fixed):
        levels = sorted({x for model in analysis.models for x in analysis.levels(model, condition)})
        rows.append([f"Levels, {condition}", ", ".join(map(level, levels))])
    rows.append(["Intervals", "95%, from the jackknife over speakers, with Student's t"])
    rows.append(["Text normaliser", column(list(results.models.values()), "scoring")])
    blocks: list[Block] = [
        Table("The measurement", ["Setting", "Value"], [r for r in rows if r[1]], labels=2)
    ]
    for model, facts in results.models.items():
        rows = [
            [key, _plain(value)]
            for key, value in facts.items()
            if key not in _NOT_SHOWN and value is not None and not (privacy and privacy.hides(key, value))
        ]
        blocks.append(Table(f"The model: {model}", ["Setting", "Value"], rows, folded=True, labels=2))
    return Section("Settings", blocks)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
