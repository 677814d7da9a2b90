"""Manifests with a row or an object for each utterance: SpeechBrain's, Hugging Face's, or a spreadsheet's."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, starmap
from operator import itemgetter
from pathlib import Path, PurePath
from typing import Any

from robustmix.audio import EVERY_CHANNEL, SAMPLE_RATE
from robustmix.corpus import spans
from robustmix.corpus.entries import Entry, columns, locate, number
from robustmix.corpus.model import Utterance
from robustmix.errors import InputError
from robustmix.tables import Table, header_name, positions, write_table

_ENDS = "ground_truth_phn_ends"
_COLUMNS = {
    "ID": ["id", "utt_id", "utterance_id", "uttid"],
    "wav": [
        *(
            "wav",
            "path",
            "audio",
            "audio_path",
            "audio_filepath",
            "file",
            "filename",
            "file_name",
            "file_path",
        ),
        *(
            "filepath",
            "audio_file",
            "audio_filename",
            "audio_file_name",
            "wav_path",
            "wav_file",
            "wav_filename",
        ),
    ],
    "wrd": [
        *("wrd", "words", "text", "transcript", "transcription", "sentence", "txt", "normalized_text"),
        "reference",
    ],
    "spk_id": ["spk_id", "speaker", "speaker_id", "spk", "client_id"],
    "sex": ["sex", "gender"],
    **{name: [name] for name in ("phn", _ENDS, "resample")},
}
_ROWS_THAT_SHOW_THE_UNIT = 1000

Items = Sequence[tuple[str, Mapping[str, Any]]]


class _Layout:
    """What each of a manifest's columns means. `first_rows` show the unit of a span that names none."""

    def __init__(
        self, path: Path, header: Sequence[str], first_rows: Sequence[Sequence[str]], untranscribed: bool
    ) -> None:
        names = [header_name(name) for name in header]
        self._folder, found = path.parent, positions(names, _COLUMNS)
        if not (untranscribed or "wrd" in found or "phn" in found):
            raise InputError(f"{path} has no transcripts: add a wrd column")
        self._span = spans.Columns(path, names, first_rows)
        self._span.check_pace(path, first_rows, found.get("wrd", -1))
        # A column that is absent reads the empty cell that `entry` adds at the end.
        self._cells = itemgetter(*(found.get(name, -1) for name in _COLUMNS))
        taken = {*found.values(), *self._span.taken}
        # Old SpeechBrain manifests give each column two more, about how to read it.
        about = {f"{name}_{suffix}" for name in names for suffix in ("format", "opts")}
        others = {
            header[at]: at for at, name in enumerate(names) if name and at not in taken and name not in about
        }
        self._names, self._others = tuple(others), tuple(others.values())

    def entry(self, place: str, cells: list[str]) -> Entry:
        cells.append("")
        key, wav, words, speaker, sex, phones, ends, rate = self._cells(cells)
        entry = Entry(place, key, wav and locate(wav, self._folder, or_cwd=True), words, speaker, sex)
        if phones or ends:
            entry.phones = phones.split()
            entry.phone_ends = [number(end, place, _ENDS) for end in ends.split()]
        if rate:
            entry.rate = round(number(rate, place, "resample"))
        if self._others:
            entry.columns = columns(self._names, tuple([cells[at] for at in self._others]))
        self._span.apply(entry, cells)
        return entry


def table(path: Path) -> Table:
    return Table(path, _COLUMNS, ["wav", "wrd"], ["wav", "phn"], ["wav"])


def is_about_speech(path: Path) -> bool:
    """Whether a spreadsheet has a column of audio files or of transcripts."""
    with suppress(InputError):
        return bool(Table(path, _COLUMNS, ["wav"], ["wrd"]).found)
    return False


def read_csv(path: Path, untranscribed: bool = False) -> Iterable[Entry]:
    rows = table(path)
    first_rows = [cells for _, cells in islice(rows, _ROWS_THAT_SHOW_THE_UNIT)]
    layout = _Layout(path, rows.header, first_rows, untranscribed)
    entries = (layout.entry(place, cells) for place, cells in rows)
    return entries if "ID" in rows.found else _named(list(entries), path.parent)


def holds_a_row(item: Mapping[str, Any]) -> bool:
    """Whether a JSON object is one utterance, and not SpeechBrain's mapping from IDs to utterances."""
    return any(header_name(key) in _COLUMNS["wav"] and isinstance(value, str) for key, value in item.items())


def read_json(path: Path, items: Mapping[str, Any], untranscribed: bool = False) -> Iterator[Entry]:
    """SpeechBrain's mapping from IDs to utterances."""
    placed = [(f"{path}, entry {key}", item) for key, item in items.items()]
    for place, item in placed:
        if not isinstance(item, dict):
            raise InputError(f"{place} is not an object with a wav and a transcript")
    for key, entry in zip(items, objects(path, placed, untranscribed), strict=True):
        entry.id = key
        yield entry


def read_objects(path: Path, items: Items, untranscribed: bool = False) -> list[Entry]:
    entries = list(objects(path, items, untranscribed))
    return entries if any(entry.id for entry in entries) else _named(entries, path.parent)


def objects(path: Path, items: Items, untranscribed: bool = False) -> Iterator[Entry]:
    """JSON objects as the rows of one table, in which a key that an object lacks is an empty cell."""
    rows = [_flat(place, item) for place, item in items]
    header = list(dict.fromkeys(chain.from_iterable(rows)))

    def cells(row: Mapping[str, str]) -> list[str]:
        return [row.get(name, "") for name in header]

    layout = _Layout(path, header, [cells(row) for row in rows[:_ROWS_THAT_SHOW_THE_UNIT]], untranscribed)
    return (layout.entry(place, cells(row)) for (place, _), row in zip(items, rows, strict=True))


@lru_cache(maxsize=256)
def _is(key: str, column: str) -> bool:
    return header_name(key) in _COLUMNS[column]


def _flat(place: str, item: Mapping[str, Any]) -> dict[str, str]:
    row = {}
    for key, value in item.items():
        if isinstance(value, str):
            row[key] = value
        elif isinstance(value, int | float):
            row[key] = str(value)
        elif isinstance(value, dict) and _is(key, "wav"):
            row |= _flat(
                place, {key if name in ("file", "path") else name: cell for name, cell in value.items()}
            )
        elif value is not None:
            if _is(key, "wav"):
                raise InputError(f"{place} lists several audio files: give one")
            spoken = (_is(key, "wrd") or _is(key, "phn") or key == _ENDS) and isinstance(value, list)
            if spoken and not any(isinstance(part, dict | list) for part in value):
                row[key] = " ".join(map(str, value))
            elif not spoken:
                row[key] = json.dumps(value, ensure_ascii=False)
    return row


def _named(entries: list[Entry], folder: Path) -> list[Entry]:
    """Give IDs: the file's name, with its folders, channel and start as far as they tell rows apart."""
    stems = {path: PurePath(path).stem for path in {entry.path for entry in entries}}
    files, rows = Counter(stems.values()), Counter(entry.path for entry in entries)
    for entry in entries:
        entry.id = stems[entry.path]
        if files[entry.id] > 1:
            entry.id = entry.path.removeprefix(f"{folder}{os.sep}")
        if rows[entry.path] > 1:
            entry.id += "" if entry.channel in (None, EVERY_CHANNEL) else f"-{entry.channel}"
            if entry.start or entry.stop:
                entry.id += f"@{entry.start:.3f}" if entry.in_seconds else f"@{entry.start:.0f}"
    return entries


def write_manifest(
    path: Path, utterances: Sequence[Utterance], extra: Sequence[Mapping[str, object]] = ()
) -> None:
    """Write the CSV manifest; `extra` adds columns, one mapping an utterance.

    Audio inside the manifest's folder gets a relative path, so that the folder can be moved.
    """
    inside = f"{path.parent.absolute()}{os.sep}"

    def row(utterance: Utterance) -> dict[str, object]:
        start, stop, rate = utterance.in_file()
        ends = (round(end * rate / SAMPLE_RATE) for end in utterance.phone_ends)
        return {
            "ID": utterance.id,
            "duration": round(utterance.duration_s, 4),
            "wav": utterance.path.removeprefix(inside),
            "spk_id": utterance.speaker,
            "sex": utterance.sex,
            "wrd": utterance.text,
            "start": start,
            "stop": stop,
            "channel": "both" if utterance.channel == EVERY_CHANNEL else utterance.channel,
            "resample": utterance.rate if rate != utterance.rate else "",
            "phn": " ".join(utterance.phones),
            _ENDS: " ".join(map(str, ends)),
        }

    header = ["ID", "duration", "wav", "spk_id", "sex", "wrd", "start", "stop"]
    header += ["channel"] * any(u.channel is not None for u in utterances)
    header += ["resample"] * any(u.in_file()[2] != u.rate for u in utterances)
    header += ["phn"] * any(u.phones for u in utterances) + [_ENDS] * any(u.phone_ends for u in utterances)
    header += list(extra[0]) if extra else []
    taken = {*map(header_name, header), "phn", _ENDS, "resample"}
    others = list(dict.fromkeys(name for utterance in utterances for name in utterance.columns))
    others = [name for name in others if header_name(name) not in taken]
    # A corpus's own note of a channel or a time must not be read back as selecting audio.
    renamed = [f"source_{name}" if spans.selects(header_name(name)) else name for name in others]

    def cells(index: int, utterance: Utterance) -> list[object]:
        own = row(utterance) | dict(extra[index] if extra else {})
        return [*(own[name] for name in header), *(utterance.columns.get(name, "") for name in others)]

    write_table(path, header + renamed, starmap(cells, enumerate(utterances)))
