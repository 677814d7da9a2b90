"""Mozilla Common Voice: a language's folder, or one of its TSV files."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from robustmix import audio
from robustmix.corpus.entries import Entry, check, columns, known_language, parse_sex
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.corpus.screening import left_out
from robustmix.errors import InputError
from robustmix.tables import Table

_COLUMNS = {name: [name] for name in ("client_id", "path", "sentence", "gender", "locale")}
_SPLITS = {"train": "train.tsv", "valid": "dev.tsv", "test": "test.tsv"}
_ONE_IN = 50
"""One encoder made a release's clips, so if this share of them state their lengths rightly, all do."""


def find(path: Path) -> Corpus | None:
    folder = path if path.is_dir() else path.parent
    if not (folder / "clips").is_dir():
        return None
    if path.is_dir():
        tables = {split: folder / name for split, name in _SPLITS.items() if (folder / name).exists()}
        tables = tables or {WHOLE: folder / "validated.tsv"}
    else:
        tables = {WHOLE: path}
    last = list(tables.values())[-1]
    if last.suffix.lower() != ".tsv" or not last.exists():
        return None
    rows = _table(last)
    locale = next((cells[rows.found["locale"]] for _, cells in rows), "") if "locale" in rows.found else ""
    notes: list[str] = []
    readers = {split: partial(_read, table, notes) for split, table in tables.items()}
    return Corpus(folder.name, readers, known_language(locale), notes=notes)


def _table(path: Path) -> Table:
    # Releases differ on quoting, and a sentence may open a quote that it never closes.
    return Table(path, _COLUMNS, ["client_id", "path", "sentence"], quoted=False)


def _read(path: Path, notes: list[str]) -> list[Utterance]:
    table, clips = _table(path), str(path.parent / "clips")
    used = [table.found.get(name, -1) for name in ("client_id", "path", "sentence", "gender")]
    others = {name: at for at, name in enumerate(table.header) if name and at not in used}
    entries, stated, names = [], defaultdict(set), tuple(others)
    for place, cells in table:
        cells.append("")  # For a column that is absent.
        speaker, file, sentence, sex = (cells[at] for at in used)
        stated[speaker].add(parse_sex(sex))
        # The first releases leave out the suffix.
        stem, suffix = os.path.splitext(file)  # noqa: PTH122
        clip = os.path.join(clips, stem + (suffix or ".mp3"))  # noqa: PTH118
        entry = Entry(place, stem.rpartition("/")[2], clip, sentence, speaker, sex)
        entry.columns = columns(names, tuple([cells[at] for at in others.values()]))
        entries.append(entry)
    for entry in entries:
        # Contributors can change their profile; one who has stated both is left unknown.
        if {"F", "M"} <= stated[entry.speaker]:
            entry.sex = ""
    trusting = not any(_misstates_its_length(entry.path) for entry in entries[::_ONE_IN])
    unreadable: list[str] = []
    utterances = check(entries, notes, partial(audio.probe, trusting=trusting), unreadable)
    notes += left_out(unreadable, "empty or unreadable")
    return utterances


def _misstates_its_length(path: str) -> bool:
    with suppress(InputError):
        return audio.probe(path) != audio.probe(path, trusting=True)
    return False
