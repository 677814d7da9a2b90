"""Kaldi data folders: wav.scp and text, and whichever of the other lists are present."""

import re
from collections.abc import Iterator
from pathlib import Path

from robustmix import audio
from robustmix.corpus import pipes
from robustmix.corpus.entries import TOOLKIT_OVERRUN_S, Entry, columns, number
from robustmix.corpus.screening import left_out
from robustmix.corpus.spans import parse_channel
from robustmix.errors import InputError
from robustmix.files import numbered_lines

_NO_COLUMN = {"spk", "utt", "gender", "dur", "num_frames", "num_samples", "uniq"}
_SIDES = {"A": 0, "B": 1, "1": 0, "2": 1}


def read_pairs(path: Path) -> dict[str, tuple[str, str]]:
    """Each line's first word, mapped to the line's place and the rest of it."""
    pairs: dict[str, tuple[str, str]] = {}
    for place, line in numbered_lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in pairs:
            raise InputError(f"{place}: duplicate ID {key}")
        pairs[key] = place, "".join(rest)
    return pairs


def _values(path: Path) -> dict[str, str]:
    return {key: value for key, (_, value) in read_pairs(path).items()} if path.is_file() else {}


def read(folder: Path, notes: list[str]) -> Iterator[Entry]:
    recordings, texts = read_pairs(folder / "wav.scp"), read_pairs(folder / "text")
    segments = read_pairs(folder / "segments") if (folder / "segments").exists() else {}
    speakers, sexes, own_sexes, durations, sides = (
        _values(folder / name)
        for name in ("utt2spk", "spk2gender", "utt2gender", "utt2dur", "reco2file_and_channel")
    )
    # spk2age gives the column age, and utt2lang gives lang.
    lists = {
        path.name[4:]: (path.name.startswith("spk"), _values(path))
        for path in sorted([*folder.glob("spk2*"), *folder.glob("utt2*")])
        if path.name[4:] not in _NO_COLUMN and not path.suffix
    }
    notes += left_out(
        [name for name in segments or recordings if name not in texts], "having no line in text"
    )
    for name, (place, words) in texts.items():
        speaker = speakers.get(name, "")
        sex = own_sexes.get(name) or sexes.get(speaker, "")
        entry = Entry(place, name, "", words, speaker, sex, in_seconds=True, overrun_s=TOOLKIT_OVERRUN_S)
        if lists:
            cells = (values.get(speaker if by_speaker else name, "") for by_speaker, values in lists.values())
            entry.columns = columns(tuple(lists), tuple(cells))
        recording = name
        if segments:
            if name not in segments:
                raise InputError(f"{place}: segments has no 'recording start end' for {name}")
            entry.place, line = segments[name]
            recording = _segment(entry, line.split())
        elif name in durations:
            entry.duration_s = number(durations[name], f"{folder / 'utt2dur'}, {name}", "the duration")
        if recording not in recordings:
            raise InputError(f"{entry.place}: wav.scp has no {recording}")
        place, line = recordings[recording]
        (pipes.decoded(line, place) if line.endswith("|") else pipes.Source(line)).fill(entry, folder)
        if entry.channel is None and recording in sides:
            entry.channel = _side(entry, sides[recording], folder)
        yield entry


def _segment(entry: Entry, cells: list[str]) -> str:
    """Give `entry` its span and channel, and return the name of its recording."""
    if len(cells) not in (3, 4):
        raise InputError(f"{entry.place} is not 'utterance recording start end', with or without a channel")
    entry.start = number(cells[1], entry.place, "start")
    entry.stop = None if re.fullmatch(r"-1(\.0*)?", cells[2]) else number(cells[2], entry.place, "end")
    if len(cells) == 4:
        entry.channel = parse_channel(cells[3], entry.place)
    return cells[0]


def _side(entry: Entry, line: str, folder: Path) -> int | None:
    """The side that reco2file_and_channel names, unless wav.scp has a file of that side alone."""
    if not Path(entry.path).exists() or audio.probe(entry.path)[2] == 1:
        return None
    if (side := "".join(line.split()[-1:]).upper()) not in _SIDES:
        raise InputError(f"{folder / 'reco2file_and_channel'}: the channel of {entry.id} must be A or B")
    return _SIDES[side]
