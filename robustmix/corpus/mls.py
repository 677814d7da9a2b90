"""Multilingual LibriSpeech: a language's folder, in FLAC or Opus, or one split of it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustmix.corpus.entries import Entry, check, known_language
from robustmix.corpus.librispeech import read_sexes
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.errors import InputError
from robustmix.files import numbered_lines

_SPLITS = {"train": "train", "valid": "dev", "test": "test"}


def find(folder: Path) -> Corpus | None:
    parts = {split: folder / name for split, name in _SPLITS.items() if _is_split(folder / name)}
    if not (parts or _is_split(folder)):
        return None
    name = (folder if parts else folder.parent).name
    language = known_language(name.split("_")[1]) if name.startswith("mls_") else None
    notes: list[str] = []
    readers = {split: partial(_read, part, notes) for split, part in (parts or {WHOLE: folder}).items()}
    return Corpus(folder.name, readers, language, notes=notes)


def _is_split(folder: Path) -> bool:
    return (folder / "transcripts.txt").is_file() and any(folder.glob("audio/*/*/*_*_*"))


def _read(part: Path, notes: list[str]) -> list[Utterance]:
    return check(_entries(part), notes)


def _entries(part: Path) -> Iterator[Entry]:
    sexes = read_sexes(part.parent / "metainfo.txt")
    suffix = next(part.glob("audio/*/*/[!.]*_*_*")).suffix
    for place, line in numbered_lines(part / "transcripts.txt"):
        name, *words = line.split(maxsplit=1)
        if name.count("_") != 2:
            raise InputError(f"{place} does not start with speaker_book_number")
        speaker, book, _ = name.split("_")
        path = f"{part}/audio/{speaker}/{book}/{name}{suffix}"
        yield Entry(place, name, path, "".join(words), speaker, sexes.get(speaker, ""))
