"""NeMo manifests: one JSON object a line."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from robustmix.corpus import manifest
from robustmix.corpus.entries import Entry, number
from robustmix.errors import InputError


def read(path: Path, items: manifest.Items) -> Iterator[Entry]:
    """NeMo reads `duration` seconds from `offset`, so here a duration selects audio even without an offset."""
    for place, item in items:
        for key in ("audio_filepath", "text"):
            if not isinstance(item.get(key), str):
                raise InputError(f"{place} has no {key}")
        number(item.get("duration") or 0, place, "duration")
    stems = {name: Path(name).stem for name in {item["audio_filepath"] for _, item in items}}
    files = Counter(stems.values())
    # Other keys that could name the audio or the words are only columns here.
    named = [(place, {**item, "wav": item["audio_filepath"], "wrd": item["text"]}) for place, item in items]
    for _, item in named:
        del item["audio_filepath"], item["text"]
    entries = list(manifest.objects(path, named))
    sides = Counter((entry.path, entry.start) for entry in entries if entry.channel is not None)
    for (_, item), entry in zip(items, entries, strict=True):
        name = item["audio_filepath"]
        entry.id = stems[name] if files[stems[name]] == 1 else name
        if sides[entry.path, entry.start] > 1:
            entry.id += f"-{entry.channel}"
        if item.get("offset") is not None or entry.start:
            entry.id += f"@{entry.start:.3f}"
        elif entry.duration_s and entry.stop is None:
            entry.stop, entry.duration_s = entry.duration_s, 0
            entry.in_seconds = entry.rough_stop = True
        yield entry
