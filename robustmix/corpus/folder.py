"""A plain folder: each audio file has a text file of the same name. Subfolders are speakers."""

from collections.abc import Iterator
from pathlib import Path

from robustmix import audio
from robustmix.corpus.entries import Entry
from robustmix.errors import InputError, some
from robustmix.files import read_text

_SUFFIXES = (".txt", ".TXT", ".lab")


def read(folder: Path) -> Iterator[Entry]:
    files = audio.files_in(folder)
    if not files:
        raise InputError(f"{folder} is not a corpus: it holds no manifest and no audio")
    texts = {f: next((t for s in _SUFFIXES if (t := f.with_suffix(s)).exists()), None) for f in files}
    if bare := [path.relative_to(folder) for path, text in texts.items() if text is None]:
        raise InputError(f"{folder}: no .txt transcript lies beside {some(bare, 3)}")
    for path, text in texts.items():
        name = path.relative_to(folder).with_suffix("")
        speaker = name.parts[0] if len(name.parts) > 1 else ""
        yield Entry(str(path), name.as_posix(), str(path), read_text(text) if text else "", speaker)
