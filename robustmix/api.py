"""The Python API. Each command of the command line is one function here."""

from robustmix.corpora import align, build_corpus, prepare
from robustmix.measuring import check, mix, rescore, score, sweep, sweep_phones, write_report
from robustmix.running import export, read_audio, serve, transcribe

__all__ = [
    "align",
    "build_corpus",
    "check",
    "export",
    "mix",
    "prepare",
    "read_audio",
    "rescore",
    "score",
    "serve",
    "sweep",
    "sweep_phones",
    "transcribe",
    "write_report",
]
