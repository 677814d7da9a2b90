"""CMU AN4, as github.com/cmusphinx/an4 holds it, in WAV or FLAC."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustmix.corpus.entries import Entry, check
from robustmix.corpus.lexicon import pronounce, read_lexicon
from robustmix.corpus.model import Corpus, Utterance
from robustmix.errors import InputError
from robustmix.files import numbered_lines

# The dictionary lists the article before the letter, and "hwun" before "wun". AN4 says the latter.
_AS_SPOKEN = {"a": ("ey",), "one": ("w", "ah", "n")}


def find(folder: Path) -> Corpus | None:
    if not (folder / "etc" / "an4_train.fileids").exists():
        return None
    notes: list[str] = []
    readers = {split: partial(_read, folder, split, notes) for split in ("train", "test")}
    return Corpus(folder.name, readers, "en", notes=notes)


def _read(folder: Path, split: str, notes: list[str]) -> list[Utterance]:
    utterances = check(_entries(folder, split), notes)
    dictionary = folder / "etc" / "an4.dic"
    if not dictionary.exists():
        return utterances
    return pronounce(utterances, read_lexicon(dictionary) | _AS_SPOKEN)


def _entries(folder: Path, split: str) -> Iterator[Entry]:
    texts = {}
    for place, line in numbered_lines(folder / "etc" / f"an4_{split}.transcription"):
        if not (found := re.fullmatch(r"(.*)\((\S+)\)", line)):
            raise InputError(f"{place} does not end in (utterance-id)")
        texts[found[2]] = re.sub(r"</?s>", "", found[1])
    for place, name in numbered_lines(folder / "etc" / f"an4_{split}.fileids"):
        path = folder / "wav" / f"{name}.flac"
        if path.stem not in texts:
            raise InputError(f"{place}: {path.stem} has no transcription")
        path = path if path.exists() else path.with_suffix(".wav")
        speaker = path.parent.name
        yield Entry(place, path.stem, str(path), texts[path.stem], speaker, sex=speaker[0])
