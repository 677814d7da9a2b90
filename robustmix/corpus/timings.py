"""Phone times from TIMIT .PHN, Praat TextGrid and CTM files."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from praatio import textgrid
from praatio.utilities.errors import PraatioException

from robustmix import audio, phones
from robustmix.corpus.entries import number, phone_ends, tidied
from robustmix.corpus.model import Utterance
from robustmix.errors import InputError, first_line, some
from robustmix.files import numbered_lines

Span = tuple[float, float, str]

_GAP = 0.002
"""A shorter gap between phones is rounding, not a pause."""


def read_phn(path: Path) -> list[Span]:
    """Spans in the audio file's samples."""
    spans = []
    for place, line in numbered_lines(path):
        if len(cells := line.split()) != 3:
            raise InputError(f"{place} is not 'start stop phone'")
        spans.append((number(cells[0], place, "start"), number(cells[1], place, "stop"), cells[2]))
    return spans


def read_textgrid(path: Path, speaker: str = "") -> list[Span]:
    """The phone tier's spans in seconds. Of one tier for each speaker, `speaker`'s."""
    try:
        grid = textgrid.openTextgrid(str(path), False, reportingMode="silence", duplicateNamesMode="rename")
    except (PraatioException, ValueError, IndexError, KeyError) as error:
        raise InputError(f"cannot read {path} as a TextGrid: {first_line(error)}") from None
    tiers = [
        t for t in grid.tiers if isinstance(t, textgrid.IntervalTier) and re.search("(?i)phone|^mau$", t.name)
    ]
    if len(tiers) > 1:
        tiers = [tier for tier in tiers if tier.name.rpartition(" - ")[0] == speaker != ""]
    if len(tiers) != 1:
        raise InputError(f"{path} needs one interval tier named phones; it has {some(grid.tierNames)}")
    return [(start, stop, label) for start, stop, label in tiers[0].entries]


def read_ctm(path: Path) -> dict[str, dict[str, list[Span]]]:
    """Spans in seconds, by utterance or recording, and then by channel as written."""
    spans: dict[str, dict[str, list[Span]]] = defaultdict(partial(defaultdict, list))
    for place, line in numbered_lines(path):
        if line.startswith(";;"):
            continue
        if len(cells := line.split()) < 5:
            raise InputError(f"{place} is not 'id channel start duration phone'")
        start = number(cells[2], place, "start")
        spans[cells[0]][cells[1].upper()].append(
            (start, start + number(cells[3], place, "duration"), cells[4])
        )
    return {
        name: {side: sorted(s, key=_middle) for side, s in sides.items()} for name, sides in spans.items()
    }


def _middle(span: Span) -> float:
    return (span[0] + span[1]) / 2


def tile(spans: Sequence[Span]) -> tuple[list[str], list[float]]:
    """Labels and their ends, with silence put in the gaps."""
    labels, ends = [], [0.0]
    for start, stop, label in sorted(spans):
        if start > ends[-1] + _GAP:
            labels.append(phones.SILENCE)
            ends.append(start)
        labels.append(label)
        ends.append(stop)
    return labels, ends[1:]


def with_timings(utterances: Sequence[Utterance], source: Path) -> list[Utterance]:
    """Attach times from a CTM file, or from a folder of TextGrid or PHN files.

    Times filed under an utterance's ID count from its start; under its audio file's name, from the
    start of that file. Utterances that `source` does not mention, as after a failed alignment, get none.
    """
    filed: dict[str, list[Path]] = defaultdict(list)
    for path in source.rglob("*") if source.is_dir() else ():
        if path.suffix.lower() in (".textgrid", ".phn"):
            filed[path.stem].append(path)
    ctm = {} if source.is_dir() else read_ctm(source)
    # NIST counts channels from 1, and Lhotse from 0.
    first_channel = 0 if any("0" in sides for sides in ctm.values()) else 1
    channels = defaultdict(set)
    for utterance in utterances:
        channels[utterance.path].add(utterance.channel)

    timed, spans_s = [], lru_cache(maxsize=64)(_spans_s)
    for utterance in utterances:
        name = utterance.id if utterance.id in (ctm or filed) else Path(utterance.path).stem
        spans = None
        if name in ctm:
            alone = name == utterance.id or len(channels[utterance.path]) == 1
            spans = _side(ctm[name], utterance.channel, first_channel, alone, f"{source}, {name}")
        elif name in filed:
            if len(filed[name]) > 1:
                raise InputError(f"{source} has several files for {name}: name each after its utterance's ID")
            spans = spans_s(filed[name][0], utterance.in_file()[2], utterance.speaker)
        if spans is None:
            timed.append(replace(utterance, phone_ends=()))
            continue
        if name != utterance.id and (utterance.start or _shares_file(utterance)):
            offset = utterance.start / utterance.rate
            first, last = (
                bisect_left(spans, at, key=_middle) for at in (offset, offset + utterance.duration_s)
            )
            inside = spans[first:last]
            spans = [(a - offset, min(b - offset, utterance.duration_s), label) for a, b, label in inside]
        labels, ends_s = tile(spans)
        try:
            ends = phone_ends(ends_s, utterance.duration_s)
        except InputError as error:
            raise InputError(f"{source}, {name}: {error}") from None
        timed.append(replace(utterance, phones=tuple(labels), phone_ends=ends))
    return tidied(timed)


def _side(
    sides: dict[str, list[Span]], channel: int | None, first_channel: int, alone: bool, place: str
) -> list[Span] | None:
    """The spans of one channel. Kaldi writes 1 whatever the channel, so a lone number serves a lone channel."""
    if channel is None or channel == audio.EVERY_CHANNEL:
        if len(sides) > 1:
            raise InputError(f"{place} has channels {some(sides)}: give each utterance its channel")
        return next(iter(sides.values()))
    if alone and len(sides) == 1 and (only := next(iter(sides))).isdigit():
        return sides[only]
    return sides.get(chr(ord("A") + channel)) or sides.get(str(channel + first_channel))


def _shares_file(utterance: Utterance) -> bool:
    return utterance.in_file()[1] < audio.probe(utterance.path)[0]


def _spans_s(path: Path, rate: int, speaker: str) -> list[Span]:
    if path.suffix.lower() == ".textgrid":
        return read_textgrid(path, speaker)
    return sorted(((a / rate, b / rate, label) for a, b, label in read_phn(path)), key=_middle)
