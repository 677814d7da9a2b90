"""Lhotse manifests: cuts, or supervisions beside their recordings.

Read as plain JSON, because Lhotse's own loader imports torch and runs `command` sources.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from robustmix.audio import EVERY_CHANNEL
from robustmix.corpus import pipes
from robustmix.corpus.entries import TOOLKIT_OVERRUN_S, Entry, columns, number
from robustmix.errors import InputError
from robustmix.files import json_items

Item = dict[str, Any]
Items = Sequence[tuple[str, Item]]

_ROUNDING_S = 0.001


def read(path: Path, items: Items) -> Iterator[Entry]:
    """An utterance is a supervision: its own span of its recording, whatever a cut adds or takes away."""
    try:
        # Cuts that were trimmed from overlapping speech each list their neighbours' supervisions too.
        first: dict[str, Entry] = {}
        for entry in _entries(path, items):
            if (other := first.setdefault(entry.id, entry)) is entry or not _same(entry, other):
                yield entry
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f"{path} is not a whole Lhotse manifest: {error} is missing or wrong") from None


def _same(entry: Entry, other: Entry) -> bool:
    apart_s = max(abs(entry.start - other.start), abs((entry.stop or 0) - (other.stop or 0)))
    return (
        apart_s < _ROUNDING_S
        and replace(entry, place=other.place, start=other.start, stop=other.stop) == other
    )


def _entries(path: Path, items: Items) -> Iterator[Entry]:
    if "sources" in items[0][1]:
        raise InputError(f"{path} lists recordings and has no transcripts: give the supervisions or cuts")
    if "recording_id" in items[0][1]:
        recordings = {item["id"]: item for _, item in json_items(_recordings_beside(path))}
        for place, item in items:
            if item["recording_id"] not in recordings:
                raise InputError(f"{place}: no recording is named {item['recording_id']}")
            yield _entry(
                place, item, {"recording": recordings[item["recording_id"]], "start": 0}, path.parent
            )
        return
    for place, whole in items:
        for cut in _unmixed(place, whole):
            yield from (_entry(place, item, cut, path.parent) for item in cut["supervisions"])


def _unmixed(place: str, cut: Item) -> Iterator[Item]:
    """The cuts of recordings within a cut that pads or appends them. One that mixes them is refused."""
    if "recording" in cut:
        yield cut
    elif "tracks" in cut:
        tracks = [
            track for track in cut["tracks"] if track.get("type") != "PaddingCut" and not track.get("mute")
        ]
        times = sorted((track.get("offset", 0), _duration_s(track["cut"])) for track in tracks)
        overlap = any(
            start + length > following + _ROUNDING_S for (start, length), (following, _) in pairwise(times)
        )
        if overlap or cut.get("transforms") or any(track.get("snr") is not None for track in tracks):
            raise InputError(f"{place}: cut {cut['id']} is mixed on loading; save its audio with save_audios")
        for track in tracks:
            yield from _unmixed(place, track["cut"])
    elif cut.get("type") != "PaddingCut":
        raise InputError(f"{place}: a {cut.get('type', 'cut')} without one recording cannot be read")


def _duration_s(cut: Item) -> float:
    if "tracks" in cut:
        return max(track.get("offset", 0) + _duration_s(track["cut"]) for track in cut["tracks"])
    return cut["duration"]


def _recordings_beside(path: Path) -> Path:
    names = [path.name.replace("supervisions", "recordings"), "recordings.jsonl.gz", "audio.json"]
    for name in names:
        if name != path.name and path.with_name(name).exists():
            return path.with_name(name)
    raise InputError(f"{path} holds supervisions, but no recordings manifest lies beside it")


def _entry(place: str, item: Item, cut: Item, folder: Path) -> Entry:
    recording = cut["recording"]
    if item.get("text") is None:
        raise InputError(f"{place}: supervision {item['id']} has no text")
    transforms = recording.get("transforms") or []
    if others := [transform["name"] for transform in transforms if transform["name"] != "Resample"]:
        raise InputError(
            f"{place}: recording {recording['id']} is transformed on loading ({others[0]}); save its audio"
        )
    # A cut of one channel is heard on that channel, whichever its supervisions name.
    channel = cut["channel"] if isinstance(cut.get("channel"), int) else item.get("channel", 0)
    channels = channel if isinstance(channel, list) else [channel]
    source = next((s for s in recording["sources"] if channels[0] in s["channels"]), None)
    if source is None or source["type"] not in ("file", "command"):
        kind = f"a {source['type']}, which robustmix never runs or fetches" if source else "missing"
        raise InputError(f"{place}: the audio of recording {recording['id']} is {kind}; give a file")
    if len(channels) > 1 and sorted(channels) != sorted(source["channels"]):
        raise InputError(f"{place}: {item['id']} must name one channel, or all those of one file")
    start = cut["start"] + item["start"]
    start = number(0 if -_ROUNDING_S < start < 0 else start, place, "start")
    stated = {"language": item.get("language"), **(item.get("custom") or {})}
    stated = {name: str(value) for name, value in stated.items() if isinstance(value, str | int | float)}
    entry = Entry(
        place,
        id=item["id"],
        path="",
        text=item["text"],
        speaker=str(item.get("speaker") or ""),
        sex=item.get("gender") or "",
        start=start,
        stop=start + number(item["duration"], place, "duration"),
        in_seconds=True,
        overrun_s=TOOLKIT_OVERRUN_S,
        rate=pipes.lowest(*(transform["kwargs"]["target_sampling_rate"] for transform in transforms)),
        channel=source["channels"].index(channels[0]) if len(channels) == 1 else EVERY_CHANNEL,
        columns=columns(tuple(stated), tuple(stated.values())),
    )
    name = source["source"]
    (pipes.decoded(name, place) if source["type"] == "command" else pipes.Source(name)).fill(entry, folder)
    return entry
