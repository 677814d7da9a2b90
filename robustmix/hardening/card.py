"""The model card of a hardened model."""

import json
import math
import re
from pathlib import Path
from typing import Any

from robustmix.errors import InputError
from robustmix.files import write_text
from robustmix.hardening.recordings import SAME_VOICES
from robustmix.identity import refuse_foreign, rewriting
from robustmix.report import wording
from robustmix.report.blocks import level
from robustmix.results.analysis import Analysis
from robustmix.results.loading import Results
from robustmix.results.store import BY_CHANGE

_CARD = "model/README.md"


def write_card(folder: Path, source: str, results: Results) -> None:
    """With the test's figures, and no path, speaker or transcript. A card that the user has edited stays."""
    try:
        refuse_foreign(folder, [_CARD])
    except InputError:
        return
    analysis = Analysis(results.counts, results.models, results.conditions)
    before, after = list(results.models)[:2]
    facts, rows = results.models[after], []
    for cell in analysis.cells(after):
        unit = " dB" * analysis.facts[cell[0]].ratio if math.isfinite(cell[1]) else None
        place = "" if unit is None else level(cell[1]) + unit
        rows.append([cell[0], place, *(wording.rate(analysis, model, cell) for model in (before, after))])
    head = ["pipeline_tag: automatic-speech-recognition"]
    if source.startswith("hf:"):
        head.append("library_name: transformers")
        head += [] if Path(source[3:]).exists() else [f"base_model: {json.dumps(source[3:])}"]
    measure = str(wording.measure(analysis, after))
    about = [
        f"{measure[0].upper()}{measure[1:]} in percent, with any 95% interval over speakers.",
        "There were no transcripts: a change from the original model's output for the clean audio is no error rate."
        * bool(facts.get(BY_CHANGE)),
        "FM is a female talker with a male one behind her." * ("FM" in analysis.curves()),
        "The speech is synthetic." * any(found["synthetic"] for found in results.about),
        SAME_VOICES * (SAME_VOICES in results.notes),
        *(f"{key.capitalize()}: {facts[key]}." for key in ("decoding", "language") if facts.get(key)),
    ]
    if "multilingual" in facts["model"]:
        about.append(_whispers_settings(facts))
    lines = [
        *("---", *head, "---", "", f"# {after}", ""),
        f"Trained by robustmix to bear a second talker and noise, in {facts['steps']:,} steps on speech drawn from "
        f"{facts['training hours']:g} hours. The original model's licence applies.",
        *("", " ".join(filter(None, about)), ""),
        *("| Condition | Level | Original | Hardened |", "|---|---|---|---|"),
        *(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in rows),
    ]
    with rewriting(folder, [_CARD]):
        write_text(folder / _CARD, "\n".join(lines) + "\n")


def _whispers_settings(facts: dict[str, Any]) -> str:
    """transformers' pipeline would detect the language, and search with five beams."""
    beams = re.match(r"beam search of (\d+)", facts["decoding"])
    settings: dict[str, Any] = {"num_beams": int(beams[1]) if beams else 1}
    if facts["model"]["multilingual"] and facts["language"] != "detected":
        settings["language"] = facts["language"]
    return f"A pipeline of transformers needs `generate_kwargs={json.dumps(settings)}` to give these figures."
