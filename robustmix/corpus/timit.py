"""TIMIT in LDC's layout (TRAIN/DR1/FCJF0/SA1.WAV, either letter case) and in NLTK's sample (dr1-fvmh0/)."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustmix.corpus.entries import Entry, check
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.corpus.timings import read_phn, tile
from robustmix.errors import InputError
from robustmix.files import read_text

CORE_TEST = frozenset(
    "mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 "  # noqa: SIM905
    "mbpm0 mklt0 fnlp0 mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0".split()
)
_SPEAKER = re.compile(r"(?:dr\d-)?([fm][a-z]{3}\d)", re.IGNORECASE)


def find(folder: Path, protocol: str) -> Corpus | None:
    """`protocol` is "full" (every test speaker, SA sentences, silences unmerged) or "core"."""
    parts = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    speakers: dict[str, list[Path]]
    speakers = {split: _speakers(parts[split]) for split in ("train", "test") if split in parts}
    if not any(speakers.values()):
        speakers = {WHOLE: _speakers(folder)}
    if not any(speakers.values()):
        return None
    core = protocol == "core"
    if core and "test" in speakers:
        speakers["test"] = [path for path in speakers["test"] if path.name.lower() in CORE_TEST]
    notes: list[str] = []
    readers = {split: partial(_read, paths, core, notes) for split, paths in speakers.items()}
    return Corpus(folder.name, readers, "en", merge_silence=core, notes=notes)


def _speakers(folder: Path) -> list[Path]:
    candidates = [*folder.glob("[dD][rR][1-8]-*"), *folder.glob("[dD][rR][1-8]/*")]
    return sorted((p for p in candidates if _SPEAKER.fullmatch(p.name)), key=lambda p: p.name.lower())


def _read(speakers: list[Path], without_sa: bool, notes: list[str]) -> list[Utterance]:
    entries = (entry for speaker in speakers for entry in _entries(speaker))
    return check((entry for entry in entries if not (without_sa and "_sa" in entry.id)), notes)


def _entries(folder: Path) -> Iterator[Entry]:
    speaker = folder.name.lower()[-5:]
    files = {path.name.lower(): path for path in folder.iterdir()}
    for name in sorted({name[:-4] for name in files if re.fullmatch(r"\w+\.(phn|wav)", name)}):
        for suffix in ("wav", "phn", "txt"):
            if f"{name}.{suffix}" not in files:
                raise InputError(f"{folder} lacks {name}.{suffix}")
        place = str(files[f"{name}.phn"])
        labels, ends = tile(read_phn(files[f"{name}.phn"]))
        words = " ".join(read_text(files[f"{name}.txt"]).split()[2:])
        path = str(files[f"{name}.wav"])
        yield Entry(
            place, f"{speaker}_{name}", path, words, speaker, speaker[0], phones=labels, phone_ends=ends
        )
