"""A plain folder: each audio file has a text file of the same name. Subfolders are speakers."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from robustmix import audio
from robustmix.corpus.entries import Entry
from robustmix.corpus.screening import not_read
from robustmix.errors import InputError, some
from robustmix.files import read_text
from robustmix.sides import sides

_SUFFIXES = (".txt", ".TXT", ".lab")
_NO_TRANSCRIPTS = ("readme", "license", "licence", "copying", "attribution")


class Listing:
    """A folder's recordings, each with the text files beside it: `a.txt`, `a.lab` or `a.wav.txt`."""

    def __init__(self, folder: Path) -> None:
        self.folder, names = folder, set(audio.visible_files(folder))
        self.texts: dict[str, list[str]] = {}
        for name in names:
            if name.lower().endswith(audio.SUFFIXES):
                stem = name.rpartition(".")[0]
                self.texts[name] = [t for t in (*(stem + s for s in _SUFFIXES), f"{name}.txt") if t in names]
        self._rest = sorted(names.difference(self.texts, *self.texts.values()))

    def read(self, notes: list[str], untranscribed: bool = False) -> Iterator[Entry]:
        folder, texts = self.folder, {Path(name): found for name, found in self.texts.items()}
        rest = list(map(Path, self._rest))
        lone = {
            p.with_suffix(""): p for p in rest if p.suffix == ".txt" and p.stem.lower() not in _NO_TRANSCRIPTS
        }
        # A transcript vouches for the file of its name, whatever that one's suffix.
        for path in rest:
            if path.suffix != ".txt" and path.with_suffix("") in lone and _is_audio(path):
                texts[path] = [str(lone.pop(path.with_suffix("")))]
        if not texts:
            raise InputError(f"{folder} is not a corpus: it holds no manifest and no audio")
        bare = sorted(path.relative_to(folder) for path, found in texts.items() if not found)
        if bare and not untranscribed:
            raise InputError(f"{folder}: no .txt transcript lies beside {some(bare, 3)}")
        notes += not_read(
            [text.relative_to(folder) for text in lone.values()], "no recording lies beside them"
        )
        hidden = []
        for path in sorted(texts):
            if not texts[path]:
                yield from untranscribed_sides(path, path.relative_to(folder))
                continue
            words, *others = (read_text(Path(text)) for text in texts[path])
            if any(other.split() != words.split() for other in others):
                hidden += [Path(text).relative_to(folder) for text in texts[path][1:]]
            name = path.relative_to(folder).with_suffix("")
            yield Entry(
                str(path), name.as_posix(), str(path), words, name.parts[0] if len(name.parts) > 1 else ""
            )
        notes += not_read(hidden, "a .txt file of the same name is the transcript")


def untranscribed_sides(path: Path, name: Path) -> Iterator[Entry]:
    """With no transcript to say whose words count, each side of a call is a speaker's recording."""
    channels = sides(str(path))
    if not channels:
        yield Entry(str(path), name.as_posix(), str(path), "", name.parts[0] if len(name.parts) > 1 else "")
    for channel in channels:
        side = f"{name.as_posix()} side {channel}"
        yield Entry(str(path), side, str(path), "", side, channel=channel)


def _is_audio(path: Path) -> bool:
    with suppress(InputError):
        return bool(audio.probe(path))
    return False
