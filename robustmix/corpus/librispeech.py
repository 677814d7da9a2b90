"""LibriSpeech: the corpus's root, or one subset's folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustmix.corpus.entries import Entry, check
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.corpus.screening import not_read
from robustmix.files import numbered_lines

_CHAPTERS = "*/*/*.trans.txt"


def find(folder: Path) -> Corpus | None:
    notes: list[str] = []
    if any(folder.glob(_CHAPTERS)):
        return Corpus(folder.name, {WHOLE: partial(_read, [folder], [], notes)}, "en", notes=notes)
    subsets = [s for s in sorted(folder.iterdir()) if s.is_dir() and any(s.glob(_CHAPTERS))]
    readers = {}
    for split, prefix in (("train", "train"), ("valid", "dev"), ("test", "test")):
        if found := [subset for subset in subsets if subset.name.startswith(prefix)]:
            # "clean" and "other" are reported apart in the field, so they are never pooled here.
            count = len(found) if split == "train" else 1
            readers[split] = partial(_read, found[:count], found[count:], notes)
    return Corpus(folder.name, readers, "en", notes=notes) if readers else None


def _read(subsets: list[Path], others: list[Path], notes: list[str]) -> list[Utterance]:
    notes += not_read([other.name for other in others], f"{subsets[0].name} is read in their place")
    return check((entry for subset in subsets for entry in _entries(subset)), notes)


def read_sexes(speakers: Path) -> dict[str, str]:
    """Each speaker's sex, from lines of `speaker | sex | …`, if the file exists."""
    lines = numbered_lines(speakers) if speakers.exists() else ()
    rows = (line.split("|") for _, line in lines if not line.startswith(";"))
    return {row[0].strip(): row[1] for row in rows if len(row) > 1}


def _entries(subset: Path) -> Iterator[Entry]:
    sexes = read_sexes(subset.parent / "SPEAKERS.TXT")
    for chapter in sorted(subset.glob(_CHAPTERS)):
        speaker = chapter.parent.parent.name
        for place, line in numbered_lines(chapter):
            name, _, words = line.partition(" ")
            yield Entry(place, name, f"{chapter.parent}/{name}.flac", words, speaker, sexes.get(speaker, ""))
