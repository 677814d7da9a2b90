"""SpeechBrain's manifests: the CSV that robustmix also writes, and the JSON."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from robustmix.audio import SAMPLE_RATE
from robustmix.corpus.entries import Entry, columns, locate, number
from robustmix.corpus.model import Utterance
from robustmix.errors import InputError
from robustmix.tables import Table, header_name, write_table

_ENDS = "ground_truth_phn_ends"
_COLUMNS = {
    "ID": ["id", "utt_id", "utterance_id"],
    "wav": ["wav", "path", "audio", "audio_path", "audio_filepath", "file", "filename", "file_name"],
    "wrd": ["wrd", "words", "text", "transcript", "transcription", "sentence"],
    "spk_id": ["spk_id", "speaker", "speaker_id", "spk"],
    "sex": ["sex", "gender"],
    "stop": ["stop", "end"],
    **{name: [name] for name in ("start", "channel", "phn", _ENDS, "wav_opts")},
}


def read_csv(path: Path) -> Iterator[Entry]:
    table = Table(path, _COLUMNS, ["ID", "wav"])
    others = {
        n: at for at, n in enumerate(table.header) if at not in table.found.values() and n != "duration"
    }
    names = tuple(others)
    for place, cells in table:
        row = {name: cells[at] for name, at in table.found.items()}
        # Older SpeechBrain manifests give the span as "start:0 stop:16000".
        row |= dict(option.partition(":")[::2] for option in row.get("wav_opts", "").split())
        entry = _entry(place, row, path)
        entry.columns = columns(names, tuple(cells[at] for at in others.values()))
        yield entry


def read_json(path: Path, items: Mapping[str, Any]) -> Iterator[Entry]:
    for key, item in items.items():
        place = f"{path}, entry {key}"
        if not isinstance(item, dict):
            raise InputError(f"{place} is not an object with a wav and a transcript")
        item = {name.lower(): value for name, value in item.items() if value is not None}
        row = {name: item[a] for name, aliases in _COLUMNS.items() for a in reversed(aliases) if a in item}
        if isinstance(span := row.get("wav"), dict):
            row |= {**span, "wav": span.get("file", "")}
        yield _entry(place, {name: str(value) for name, value in row.items()} | {"ID": key}, path)


def _entry(place: str, row: Mapping[str, str], manifest: Path) -> Entry:
    if "wrd" not in row and "phn" not in row:
        raise InputError(f"{manifest} has no transcripts: add a wrd column")
    for key in ("start", "stop"):
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", row.get(key, "")):
            raise InputError(f"{place}: {key} is {row[key]}: write whole samples, without a point")
    channel = row.get("channel", "")
    return Entry(
        place=place,
        id=row["ID"],
        path=row.get("wav", "") and locate(row["wav"], manifest.parent, or_cwd=True),
        text=row.get("wrd", ""),
        speaker=row.get("spk_id", ""),
        sex=row.get("sex", ""),
        start=number(row["start"], place, "start") if row.get("start") else 0,
        stop=number(row["stop"], place, "stop") if row.get("stop") else None,
        channel=int(number({"A": 0, "B": 1}.get(channel, channel), place, "channel")) if channel else None,
        phones=row.get("phn", "").split(),
        phone_ends=[number(end, place, _ENDS) for end in row.get(_ENDS, "").split()],
    )


def write_manifest(
    path: Path, utterances: Sequence[Utterance], extra: Sequence[Mapping[str, object]] = ()
) -> None:
    """Write the CSV manifest; `extra` adds columns, one mapping an utterance.

    Audio inside the manifest's folder gets a relative path, so that the folder can be moved.
    """
    inside = f"{path.parent.absolute()}{os.sep}"

    def row(utterance: Utterance) -> dict[str, object]:
        ends = (round(end * utterance.rate / SAMPLE_RATE) for end in utterance.phone_ends)
        return {
            "ID": utterance.id,
            "duration": round(utterance.duration_s, 4),
            "wav": utterance.path.removeprefix(inside),
            "spk_id": utterance.speaker,
            "sex": utterance.sex,
            "wrd": utterance.text,
            "start": utterance.start,
            "stop": utterance.stop,
            "channel": utterance.channel,
            "phn": " ".join(utterance.phones),
            _ENDS: " ".join(map(str, ends)),
        }

    header = ["ID", "duration", "wav", "spk_id", "sex", "wrd", "start", "stop"]
    header += ["channel"] * any(u.channel is not None for u in utterances)
    header += ["phn"] * any(u.phones for u in utterances) + [_ENDS] * any(u.phone_ends for u in utterances)
    header += list(extra[0]) if extra else []
    taken = set(map(header_name, header))
    others = dict.fromkeys(name for utterance in utterances for name in utterance.columns)
    header += [name for name in others if header_name(name) not in taken]
    rows = ({**u.columns, **row(u), **(extra[index] if extra else {})} for index, u in enumerate(utterances))
    write_table(path, header, ([cells.get(name, "") for name in header] for cells in rows))
