"""From what a reader found in a file to checked utterances. Every layout passes through here."""

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from robustmix import audio, phones
from robustmix.audio import SAMPLE_RATE
from robustmix.corpus.model import NO_COLUMNS, Columns, Utterance
from robustmix.errors import InputError, some

_SEXES = {
    **dict.fromkeys(["f", "female", "female_feminine", "woman"], "F"),
    **dict.fromkeys(["m", "male", "male_masculine", "man"], "M"),
}
_OVERRUN_S = 0.05
"""How far a rounded time may pass the end of its audio."""
_ROOTS = ("$data_root", "{data_root}", "$data_folder", "{data_folder}")
_tidy = lru_cache(maxsize=4096)(phones.tidy)


@dataclass(slots=True)
class Entry:
    """One utterance as a file states it. Times are in the audio file's samples unless `in_seconds`."""

    place: str
    id: str
    path: str
    text: str = ""
    speaker: str = ""
    sex: str = ""
    start: float = 0
    stop: float | None = None
    in_seconds: bool = False
    rough_stop: bool = False
    """`stop` is a rounded duration: within half a second of the file's end, it means the end."""
    channel: int | None = None
    phones: Sequence[str] = ()
    phone_ends: Sequence[float] = ()
    columns: Mapping[str, str] = NO_COLUMNS


@lru_cache(maxsize=4096)
def columns(names: tuple[str, ...], cells: tuple[str, ...]) -> Columns:
    """Rows that agree, as a speaker's do in age and accent, share one object."""
    return Columns(names, tuple(map(sys.intern, cells))) if names else NO_COLUMNS


def parse_sex(label: str) -> str:
    """ "F", "M", or empty for anything else: sex is never guessed."""
    return _SEXES.get(label.strip().lower(), "")


def number(text: object, place: str, what: str) -> float:
    try:
        value = float(str(text))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{place}: {what} must be a plain number of zero or more, not {text!r}")
    return value


def locate(name: str, folder: Path, *, or_cwd: bool = False) -> str:
    """An audio path from a manifest in `folder`.

    With `or_cwd`, a file that is not beside the manifest is sought from the working directory, as
    Kaldi, NeMo, Lhotse and SpeechBrain do.
    """
    name = name.replace("\\", "/")
    if name.startswith(_ROOTS):
        name = name.partition("/")[2]
    # os.path, because pathlib would add seconds to a manifest of 300,000 rows.
    beside = os.path.join(folder, name)  # noqa: PTH118
    if or_cwd and not os.path.exists(beside) and os.path.exists(name):  # noqa: PTH110
        return str(Path(name).absolute())
    return beside


def check(entries: Iterable[Entry]) -> list[Utterance]:
    """Read each file's header, and refuse duplicates, unreadable audio and impossible times."""
    probe = lru_cache(maxsize=1024)(audio.probe)
    seen: dict[str, str] = {}
    sexes: dict[str, str] = {}
    missing: list[Entry] = []
    utterances = []
    for entry in entries:
        if not entry.id or not entry.path:
            raise InputError(f"{entry.place} has no {'audio file' if entry.id else 'ID'}")
        if entry.id in seen:
            raise InputError(f"{entry.place}: duplicate ID {entry.id}, first at {seen[entry.id]}")
        seen[entry.id] = entry.place
        try:
            utterance = _utterance(entry, *probe(entry.path))
        except InputError as error:
            if Path(entry.path).exists():
                raise InputError(f"{entry.place}: {error}") from None
            missing.append(entry)
            continue
        if utterance.sex and sexes.setdefault(utterance.voice, utterance.sex) != utterance.sex:
            raise InputError(f"{entry.place}: speaker {utterance.speaker} is labelled both F and M")
        utterances.append(utterance)
    if missing:
        paths = some(dict.fromkeys(entry.path for entry in missing), 3)
        raise InputError(f"{missing[0].place}: audio is missing: {paths}")
    return utterances


def _utterance(entry: Entry, frames: int, rate: int, channels: int) -> Utterance:
    scale = rate if entry.in_seconds else 1
    if not entry.in_seconds and (entry.start % 1 or (entry.stop or 0) % 1):
        raise InputError("start and stop count whole samples, not seconds")
    start = round(entry.start * scale)
    stop = frames if entry.stop is None else round(entry.stop * scale)
    if entry.rough_stop and stop > frames - rate / 2:
        stop = frames
    if start >= min(stop, frames) or stop > frames + _OVERRUN_S * rate:
        raise InputError(f"samples {start} to {stop} do not lie within the {frames} of {entry.path}")
    if entry.stop is not None and stop - start < rate / 100:
        raise InputError(
            f"samples {start} to {stop} last under 10 ms: start and stop count samples, not seconds"
        )
    stop = min(stop, frames)
    if entry.channel is not None and entry.channel >= channels:
        raise InputError(f"{entry.path} has no channel {entry.channel}; channels count from 0")
    ends_s = [end * scale / rate for end in entry.phone_ends]
    if ends_s and len(ends_s) != len(entry.phones):
        raise InputError(f"{len(entry.phones)} phones have {len(ends_s)} end times; give one each")
    return Utterance(
        id=entry.id,
        path=entry.path,
        start=start,
        stop=stop,
        rate=rate,
        text=" ".join(entry.text.split()),
        speaker=sys.intern(entry.speaker),
        sex=parse_sex(entry.sex),
        channel=entry.channel if channels > 1 else None,
        phones=tuple(map(_tidy, entry.phones)),
        phone_ends=phone_ends(ends_s, (stop - start) / rate),
        columns=entry.columns,
    )


def phone_ends(ends_s: Sequence[float], duration_s: float) -> tuple[int, ...]:
    """Phone ends in samples at 16 kHz, checked against the audio's duration."""
    if any(later < earlier for earlier, later in pairwise(ends_s)):
        raise InputError("phone times run backwards; sort them")
    if ends_s and ends_s[-1] > duration_s + _OVERRUN_S:
        raise InputError(
            f"phone times reach {ends_s[-1]:.2f} s, beyond the {duration_s:.2f} s of audio; "
            "check their unit, or make new ones with robustmix align"
        )
    return tuple(round(min(end, duration_s) * SAMPLE_RATE) for end in ends_s)
