"""Kaldi data folders: wav.scp and text, with segments, utt2spk and spk2gender if present."""

from collections.abc import Iterator
from pathlib import Path

from robustmix.corpus.entries import Entry, locate, number
from robustmix.errors import InputError
from robustmix.files import numbered_lines


def read_pairs(path: Path) -> dict[str, tuple[str, str]]:
    """Each line's first word, mapped to the line's place and the rest of it."""
    pairs: dict[str, tuple[str, str]] = {}
    for place, line in numbered_lines(path):
        key, *rest = line.split(maxsplit=1)
        if key in pairs:
            raise InputError(f"{place}: duplicate ID {key}")
        pairs[key] = place, "".join(rest)
    return pairs


def read(folder: Path) -> Iterator[Entry]:
    recordings, texts = read_pairs(folder / "wav.scp"), read_pairs(folder / "text")
    segments, speakers, sexes = (
        read_pairs(folder / name) if (folder / name).exists() else {}
        for name in ("segments", "utt2spk", "spk2gender")
    )
    for name, (place, words) in texts.items():
        speaker = speakers.get(name, ("", ""))[1]
        entry = Entry(place, name, "", words, speaker, sexes.get(speaker, ("", ""))[1], in_seconds=True)
        recording = name
        if segments:
            if name not in segments or len(cells := segments[name][1].split()) < 3:
                raise InputError(f"{place}: segments has no 'recording start end' for {name}")
            entry.place, recording = segments[name][0], cells[0]
            entry.start = number(cells[1], entry.place, "start")
            entry.stop = None if cells[2] == "-1" else number(cells[2], entry.place, "end")
        if recording not in recordings:
            raise InputError(f"{entry.place}: wav.scp has no {recording}")
        place, source = recordings[recording]
        if source.endswith("|"):
            raise InputError(f"{place} is a command, and robustmix never runs one: give an audio file's path")
        entry.path = locate(source, folder, or_cwd=True)
        yield entry
