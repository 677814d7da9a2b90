"""LibriSpeech: the corpus's root, or one subset's folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustmix.corpus.entries import Entry, check
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.files import numbered_lines

_CHAPTERS = "*/*/*.trans.txt"


def find(folder: Path) -> Corpus | None:
    if any(folder.glob(_CHAPTERS)):
        return Corpus(folder.name, {WHOLE: partial(_read, [folder])}, "en")
    subsets = [s for s in sorted(folder.iterdir()) if s.is_dir() and any(s.glob(_CHAPTERS))]
    readers = {}
    for split, prefix in (("train", "train"), ("valid", "dev"), ("test", "test")):
        if found := [subset for subset in subsets if subset.name.startswith(prefix)]:
            # "clean" and "other" are reported apart in the field, so they are never pooled here.
            readers[split] = partial(_read, found if split == "train" else found[:1])
    return Corpus(folder.name, readers, "en") if readers else None


def _read(subsets: list[Path]) -> list[Utterance]:
    return check(entry for subset in subsets for entry in _entries(subset))


def _entries(subset: Path) -> Iterator[Entry]:
    sexes = {}
    if (speakers := subset.parent / "SPEAKERS.TXT").exists():
        rows = (line.split("|") for _, line in numbered_lines(speakers) if not line.startswith(";"))
        sexes = {row[0].strip(): row[1] for row in rows if len(row) > 1}
    for chapter in sorted(subset.glob(_CHAPTERS)):
        speaker = chapter.parent.parent.name
        for place, line in numbered_lines(chapter):
            name, _, words = line.partition(" ")
            yield Entry(place, name, f"{chapter.parent}/{name}.flac", words, speaker, sexes.get(speaker, ""))
