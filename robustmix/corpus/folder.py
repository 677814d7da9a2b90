"""A plain folder: each audio file has a text file of the same name. Subfolders are speakers."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from robustmix import audio
from robustmix.corpus.entries import Entry
from robustmix.corpus.screening import not_read
from robustmix.errors import InputError, some
from robustmix.files import read_text

_SUFFIXES = (".txt", ".TXT", ".lab")
_NO_TRANSCRIPTS = ("readme", "license", "licence", "copying", "attribution")


def transcripts_of(path: Path) -> list[Path]:
    """The text files beside a recording, as `a.txt` or as `a.wav.txt`."""
    names = [*map(path.with_suffix, _SUFFIXES), path.with_name(f"{path.name}.txt")]
    return [name for name in names if name.exists()]


def read(folder: Path, notes: list[str]) -> Iterator[Entry]:
    texts = {path: transcripts_of(path) for path in audio.files_in(folder)}
    used = {*texts, *(text for found in texts.values() for text in found)}
    rest = [
        p
        for p in sorted(folder.rglob("[!.]*"))
        if p not in used and "/." not in f"/{p.relative_to(folder).as_posix()}"
    ]
    lone = {
        p.with_suffix(""): p for p in rest if p.suffix == ".txt" and p.stem.lower() not in _NO_TRANSCRIPTS
    }
    # A transcript vouches for the file of its name, whatever that one's suffix.
    for path in rest:
        if path.suffix != ".txt" and path.with_suffix("") in lone and _is_audio(path):
            texts[path] = [lone.pop(path.with_suffix(""))]
    if not texts:
        raise InputError(f"{folder} is not a corpus: it holds no manifest and no audio")
    if bare := [path.relative_to(folder) for path, found in texts.items() if not found]:
        raise InputError(f"{folder}: no .txt transcript lies beside {some(bare, 3)}")
    notes += not_read([text.relative_to(folder) for text in lone.values()], "no recording lies beside them")
    for path, (text, *others) in sorted(texts.items()):
        words = read_text(text)
        if differing := [other for other in others if read_text(other).split() != words.split()]:
            notes += not_read(
                [other.relative_to(folder) for other in differing], f"{text.name} is the transcript"
            )
        name = path.relative_to(folder).with_suffix("")
        yield Entry(
            str(path), name.as_posix(), str(path), words, name.parts[0] if len(name.parts) > 1 else ""
        )


def _is_audio(path: Path) -> bool:
    with suppress(InputError):
        return bool(audio.probe(path))
    return False
