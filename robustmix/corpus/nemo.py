"""NeMo manifests: one JSON object a line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from robustmix.corpus.entries import Entry, locate, number
from robustmix.errors import InputError


def read(path: Path, items: Sequence[tuple[str, dict[str, Any]]]) -> Iterator[Entry]:
    files = {str(item.get("audio_filepath")) for _, item in items}
    stems = Counter(Path(name).stem for name in files)
    for place, item in items:
        for key in ("audio_filepath", "text"):
            if not isinstance(item.get(key), str):
                raise InputError(f"{place} has no {key}")
        name = item["audio_filepath"]
        entry = Entry(
            place,
            id=Path(name).stem if stems[Path(name).stem] == 1 else name,
            path=locate(name, path.parent, or_cwd=True),
            text=item["text"],
            speaker=next((str(item[k]) for k in ("speaker", "speaker_id") if item.get(k) is not None), ""),
            sex=str(item.get("gender") or item.get("sex") or ""),
            in_seconds=True,
        )
        if item.get("offset") is not None:
            entry.start = number(item["offset"], place, "offset")
            entry.id += f"@{entry.start:.3f}"
        if item.get("duration"):
            entry.stop = entry.start + number(item["duration"], place, "duration")
            entry.rough_stop = item.get("offset") is None
        yield entry
