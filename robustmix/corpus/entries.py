"""From what a reader found in a file to checked utterances. Every layout passes through here."""

import math
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, pairwise
from pathlib import Path

from robustmix import audio, phones
from robustmix.audio import SAMPLE_RATE
from robustmix.corpus.calls import one_side_each
from robustmix.corpus.model import NO_COLUMNS, Columns, Utterance
from robustmix.errors import InputError, some
from robustmix.text import language_code

_SEXES = {
    **dict.fromkeys(["f", "female", "female_feminine", "woman"], "F"),
    **dict.fromkeys(["m", "male", "male_masculine", "man"], "M"),
}
_NO_SPEAKER = {"N/A", "n/a", "#N/A", "None", "null", "nan", "NaN"}
_READER_AND_CHAPTER = re.compile(r"((?:lbi-)?\d+)-\d+")
_OVERRUN_S = 0.05
"""How far a rounded time may pass the end of its audio."""
TOOLKIT_OVERRUN_S = 0.5
"""The same in Kaldi and Lhotse."""
_DURATION_SLACK_S = 0.25
"""Decoders differ by a few frames on the length of compressed audio."""
_ROOTS = ("$data_root", "{data_root}", "$data_folder", "{data_folder}")

Probe = Callable[[str], tuple[int, int, int]]


@dataclass(slots=True)
class Entry:
    """One utterance as a file states it. Times are in the audio file's samples; the span may be `in_seconds`."""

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
    overrun_s: float = _OVERRUN_S
    duration_s: float = 0
    """What the manifest says that the utterance or its file lasts, if anything. The audio must agree."""
    ends_by_duration: bool = False
    rate: int = 0
    """The rate that the manifest resamples the file to, if any."""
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
    return _SEXES.get(label.strip(" \t.").lower(), "")


def number(text: object, place: str, what: str) -> float:
    try:
        value = float(str(text))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{place}: {what} must be a plain number of zero or more, not {text!r}")
    return value


def known_language(spelling: object) -> str | None:
    """The code of a language that a corpus states, or None if it states none that is known.

    A script that it states is kept, since a model may have an adapter for each.
    """
    script = re.match(r"(?i)[a-z]{2,3}[-_]([a-z]{4})(?![a-z])", str(spelling))
    with suppress(InputError):
        return (
            language_code(str(spelling)) + (f"-{script[1].title()}" if script else "") if spelling else None
        )
    return None


def locate(name: str, folder: Path, *, or_cwd: bool = False) -> str:
    """An audio path from a manifest in `folder`.

    With `or_cwd`, a file that is not beside the manifest is sought from the working directory, as Kaldi,
    NeMo, Lhotse and SpeechBrain do, and then from the folders above, one of which was that of its makers.
    """
    name = name.replace("\\", "/")
    if name.startswith(_ROOTS):
        name = name.partition("/")[2]
    # os.path, because pathlib would add seconds to a manifest of 300,000 rows.
    beside = os.path.join(folder, name)  # noqa: PTH118
    if not or_cwd or (beside == name and name.isascii()) or os.path.exists(beside):  # noqa: PTH110
        return beside
    # A bare name is too weak a sign that a file elsewhere is the one meant.
    roots = [folder, Path.cwd(), *(folder.parents if "/" in name else ())]
    # macOS writes ä as two characters, and a copy of its files elsewhere keeps them so.
    spellings = dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)])
    paths = (os.path.join(root, spelling) for spelling in spellings for root in roots)  # noqa: PTH118
    return next(filter(os.path.exists, paths), beside)


def check(
    entries: Iterable[Entry],
    notes: list[str],
    probe: Probe = audio.probe,
    unreadable: list[str] | None = None,
) -> list[Utterance]:
    """Read each file's header, and refuse duplicates, unreadable audio and impossible times.

    `notes` gains what is left out. Given a list for them, the IDs of unreadable files go there instead.
    """
    probe = lru_cache(maxsize=1024)(probe)
    seen: dict[str, str] = {}
    sexes: dict[str, str] = {}
    missing: list[Entry] = []
    utterances, unnamed = [], {}
    for entry in entries:
        if not entry.path or not entry.id:
            raise InputError(f"{entry.place} has no {'ID' if entry.path else 'audio file'}")
        if entry.id in seen:
            raise InputError(f"{entry.place}: duplicate ID {entry.id}, first at {seen[entry.id]}")
        seen[entry.id] = entry.place
        header = None
        try:
            header = probe(entry.path)
            utterance = _utterance(entry, *header)
        except InputError as error:
            if not os.path.exists(entry.path):  # noqa: PTH110
                missing.append(entry)
            elif unreadable is not None and header is None:
                unreadable.append(entry.id)
            else:
                raise InputError(f"{entry.place}: {error}") from None
            continue
        if utterance.sex and sexes.setdefault(utterance.voice, utterance.sex) != utterance.sex:
            raise InputError(f"{entry.place}: speaker {utterance.speaker} is labelled both F and M")
        if header[2] > 1 and entry.channel is None:
            unnamed[entry.id] = entry.place
        utterances.append(utterance)
    if missing:
        paths = some(dict.fromkeys(entry.path for entry in missing), 3)
        raise InputError(f"{missing[0].place}: audio is missing: {paths}")
    return tidied(one_side_each(utterances, unnamed, notes))


def tidied(utterances: list[Utterance]) -> list[Utterance]:
    """Spell phones one way. Which set they are of is told from all of them together."""
    labels = set(chain.from_iterable(utterance.phones for utterance in utterances))
    tidy = partial(phones.tidy, arpabet=phones.is_arpabet(labels))
    spelling = {label: tidy(label) for label in labels}
    if all(label == tidy_label for label, tidy_label in spelling.items()):
        return utterances
    return [replace(u, phones=tuple(map(spelling.__getitem__, u.phones))) for u in utterances]


def _utterance(entry: Entry, frames: int, rate: int, channels: int) -> Utterance:
    start, stop = _span(entry, frames, rate)
    if entry.channel is not None and entry.channel >= channels:
        raise InputError(f"{entry.path} has no channel {entry.channel}; channels count from 0")
    ends: tuple[int, ...] = ()
    if entry.phone_ends:
        if len(entry.phone_ends) != len(entry.phones):
            raise InputError(
                f"{len(entry.phones)} phones have {len(entry.phone_ends)} end times; give one each"
            )
        ends = phone_ends([end / rate for end in entry.phone_ends], (stop - start) / rate)
    lowered_from = 0
    if 0 < entry.rate < min(rate, SAMPLE_RATE):
        # Rounded so that the span stays within the file, and a manifest written from it gives it back.
        start, stop = (
            -(-start * entry.rate // rate),
            min(-(-stop * entry.rate // rate), frames * entry.rate // rate),
        )
        rate, lowered_from = entry.rate, rate
    return Utterance(
        entry.id,
        entry.path,
        start,
        stop,
        rate,
        " ".join(entry.text.split()),
        sys.intern(_person(entry)),
        parse_sex(entry.sex),
        entry.channel if channels > 1 else None,
        tuple(map(sys.intern, entry.phones)),
        ends,
        entry.columns,
        lowered_from,
    )


def _person(entry: Entry) -> str:
    """Kaldi's and SpeechBrain's LibriSpeech recipes make a speaker of each chapter that one person reads."""
    if "-" in entry.speaker and (found := _READER_AND_CHAPTER.fullmatch(entry.speaker)):
        chapter = entry.speaker.removeprefix("lbi-")
        if re.search(rf"(?<!\d){chapter}-\d{{4}}\.\w+$", entry.path):
            return found[1]
    return "" if entry.speaker in _NO_SPEAKER else entry.speaker


def _span(entry: Entry, frames: int, rate: int) -> tuple[int, int]:
    start, stop = 0, frames
    if entry.start or entry.stop is not None or entry.ends_by_duration:
        start, stop = _stated_span(entry, frames, rate)
    if entry.duration_s and not any(
        _agrees(entry.duration_s, length, rate)
        for length in (stop - start, *[frames] * (entry.stop is not None))
    ):
        fix = "is the file cut off? Replace it, or correct the duration"
        if stop - start < frames:
            fix = "start and stop count samples; for seconds, name the columns start_s and stop_s"
        elif entry.duration_s < frames / rate:
            fix = "give the span as start and stop, or correct the duration"
        raise InputError(
            f"{entry.path} gives {(stop - start) / rate:.2f} s where the duration is {entry.duration_s:g}: {fix}"
        )
    return start, stop


def _agrees(duration: float, length: int, rate: int) -> bool:
    """A duration may be rounded to whole seconds, or count milliseconds or samples."""
    seconds = length / rate
    if abs(duration - seconds) <= _DURATION_SLACK_S or abs(duration / 1000 - seconds) <= _OVERRUN_S * 2:
        return True
    return not duration % 1 and (abs(duration - seconds) < 1 or abs(duration - length) <= 1)


def _stated_span(entry: Entry, frames: int, rate: int) -> tuple[int, int]:
    scale = rate if entry.in_seconds else 1
    if not entry.in_seconds and (entry.start % 1 or (entry.stop or 0) % 1):
        raise InputError(
            "start and stop count whole samples; for seconds, name the columns start_s and stop_s"
        )
    start = round(entry.start * scale)
    stop = frames if entry.stop is None else round(entry.stop * scale)
    if entry.ends_by_duration:
        stop = start + round(entry.duration_s * rate)
    if entry.rough_stop and -rate / 2 < stop - frames < (rate / 2 if (entry.stop or 0) % 1 else rate):
        stop = frames
    if start >= min(stop, frames) or stop > frames + entry.overrun_s * rate:
        if entry.in_seconds and abs(stop - start - frames) <= rate / 50 < start:
            return 0, frames  # The file is that very span, cut from a longer recording.
        if entry.in_seconds:
            raise InputError(
                f"{start / rate:.2f} to {stop / rate:.2f} s do not lie within the {frames / rate:.2f} s "
                f"of {entry.path}"
            )
        raise InputError(f"samples {start} to {stop} do not lie within the {frames} of {entry.path}")
    if entry.stop is not None and stop - start < rate / 100:
        fix = "" if entry.in_seconds else ": for seconds, name the columns start_s and stop_s"
        raise InputError(f"samples {start} to {stop} last under 10 ms{fix}")
    return start, min(stop, frames)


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
