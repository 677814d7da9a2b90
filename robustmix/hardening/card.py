"""The model card of a hardened model."""

import json
import math
from pathlib import Path

from robustmix.errors import InputError
from robustmix.files import write_text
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
        "The test had no transcripts: a change is a difference from the original model's output for the clean audio."
        * bool(facts.get(BY_CHANGE)),
        "FM is a female talker with a male one behind her." * ("FM" in analysis.curves()),
        "The speech is synthetic." * any(found["synthetic"] for found in results.about),
    ]
    lines = [
        *("---", *head, "---", "", f"# {after}", ""),
        f"Trained by robustmix to bear a second talker and noise, on {facts['training hours']:g} hours of speech. "
        "The original model's licence applies.",
        *("", " ".join(filter(None, about)), ""),
        *("| Condition | Level | Original | Hardened |", "|---|---|---|---|"),
        *(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in rows),
    ]
    with rewriting(folder, [_CARD]):
        write_text(folder / _CARD, "\n".join(lines) + "\n")
