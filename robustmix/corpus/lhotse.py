"""Lhotse manifests: cuts, or supervisions beside their recordings.

Read as plain JSON, because Lhotse's own loader imports torch and runs `command` sources.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from robustmix.corpus.entries import Entry, locate, number
from robustmix.errors import InputError
from robustmix.files import json_items

Items = Sequence[tuple[str, dict[str, Any]]]


def read(path: Path, items: Items) -> Iterator[Entry]:
    try:
        yield from _entries(path, items)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole Lhotse manifest: {error} is missing or wrong") from None


def _entries(path: Path, items: Items) -> Iterator[Entry]:
    if "sources" in items[0][1]:
        raise InputError(f"{path} lists recordings and has no transcripts: give the supervisions or cuts")
    if "recording_id" in items[0][1]:
        recordings = {item["id"]: item for _, item in json_items(_recordings_beside(path))}
        for place, item in items:
            if item["recording_id"] not in recordings:
                raise InputError(f"{place}: no recording is named {item['recording_id']}")
            yield _entry(place, item, recordings[item["recording_id"]], 0, path.parent)
        return
    for place, cut in items:
        if "recording" not in cut:
            raise InputError(f"{place}: a {cut.get('type', 'cut')} without one recording cannot be read")
        for item in cut["supervisions"]:
            yield _entry(place, item, cut["recording"], cut["start"], path.parent)


def _recordings_beside(path: Path) -> Path:
    names = [path.name.replace("supervisions", "recordings"), "recordings.jsonl.gz", "audio.json"]
    for name in names:
        if name != path.name and path.with_name(name).exists():
            return path.with_name(name)
    raise InputError(f"{path} holds supervisions, but no recordings manifest lies beside it")


def _entry(place: str, item: dict[str, Any], recording: dict[str, Any], offset: float, folder: Path) -> Entry:
    if item.get("text") is None:
        raise InputError(f"{place}: supervision {item['id']} has no text")
    if recording.get("transforms"):
        raise InputError(f"{place}: recording {recording['id']} is transformed on loading; save its audio")
    channel = item.get("channel", 0)
    channels = channel if isinstance(channel, list) else [channel]
    source = next((s for s in recording["sources"] if channels[0] in s["channels"]), None)
    if source is None or source["type"] != "file":
        kind = f"a {source['type']}, which robustmix never runs or fetches" if source else "missing"
        raise InputError(f"{place}: the audio of recording {recording['id']} is {kind}; give a file")
    start = number(offset + item["start"], place, "start")
    return Entry(
        place,
        id=item["id"],
        path=locate(source["source"], folder, or_cwd=True),
        text=item["text"],
        speaker=str(item.get("speaker") or ""),
        sex=item.get("gender") or "",
        start=start,
        stop=start + number(item["duration"], place, "duration"),
        in_seconds=True,
        channel=source["channels"].index(channels[0]) if len(channels) == 1 else None,
    )
