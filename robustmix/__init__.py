"""Measure, explain and train away a speech recogniser's errors under a second talker and noise."""

import importlib
from typing import Any

from robustmix.errors import InputError

# Imported on first use, so that the command line can answer before numpy and torch have loaded.
_HOMES = {
    "Curve": "robustmix.sweeps.conditions",
    "import_module": "robustmix.models.description",
    "load_recognizer": "robustmix.recognizers",
    "load_results": "robustmix.results.loading",
    "open_corpus": "robustmix.corpus",
    "read_audio": "robustmix.api",
    "sweep": "robustmix.api",
    "sweep_phones": "robustmix.api",
    "mix": "robustmix.api",
    "score": "robustmix.api",
    "rescore": "robustmix.api",
    "check": "robustmix.api",
    "export": "robustmix.api",
    "serve": "robustmix.api",
    "write_report": "robustmix.api",
    "prepare": "robustmix.api",
    "align": "robustmix.api",
    "transcribe": "robustmix.api",
    "build_corpus": "robustmix.api",
}
__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robustmix' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
