"""Phone times from TIMIT .PHN, Praat TextGrid and CTM files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from praatio import textgrid
from praatio.utilities.errors import PraatioException

from robustmix import audio, phones
from robustmix.corpus.entries import number, phone_ends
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


def read_textgrid(path: Path) -> list[Span]:
    """The phone tier's spans in seconds."""
    try:
        grid = textgrid.openTextgrid(str(path), False, reportingMode="silence", duplicateNamesMode="rename")
    except (PraatioException, ValueError, IndexError, KeyError) as error:
        raise InputError(f"cannot read {path} as a TextGrid: {first_line(error)}") from None
    tiers = [name for name in grid.tierNames if "phone" in name.lower()]
    if len(tiers) != 1 or not isinstance(tier := grid.getTier(tiers[0]), textgrid.IntervalTier):
        raise InputError(f"{path} needs one interval tier named phones; it has {some(grid.tierNames)}")
    return [(start, stop, label) for start, stop, label in tier.entries]


def read_ctm(path: Path) -> dict[str, list[Span]]:
    """Spans in seconds, by utterance or recording."""
    spans = defaultdict(list)
    for place, line in numbered_lines(path):
        if line.startswith(";;"):
            continue
        if len(cells := line.split()) < 5:
            raise InputError(f"{place} is not 'id channel start duration phone'")
        start = number(cells[2], place, "start")
        spans[cells[0]].append((start, start + number(cells[3], place, "duration"), cells[4]))
    return dict(spans)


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
    filed: dict[str, list[list[Span] | Path]] = defaultdict(list)
    if source.is_dir():
        for path in source.rglob("*"):
            if path.suffix.lower() in (".textgrid", ".phn"):
                filed[path.stem].append(path)
    else:
        filed.update({name: [spans] for name, spans in read_ctm(source).items()})

    timed, spans_s = [], lru_cache(maxsize=64)(_spans_s)
    for utterance in utterances:
        name = utterance.id if utterance.id in filed else Path(utterance.path).stem
        if name not in filed:
            timed.append(replace(utterance, phone_ends=()))
            continue
        if len(filed[name]) > 1:
            raise InputError(f"{source} has several files for {name}: name each after its utterance's ID")
        found = filed[name][0]
        spans = spans_s(found, utterance.rate) if isinstance(found, Path) else found
        if name != utterance.id and (utterance.start or _shares_file(utterance)):
            offset = utterance.start / utterance.rate
            inside = [span for span in spans if 0 <= (span[0] + span[1]) / 2 - offset < utterance.duration_s]
            spans = [(a - offset, min(b - offset, utterance.duration_s), label) for a, b, label in inside]
        labels, ends_s = tile(spans)
        try:
            ends = phone_ends(ends_s, utterance.duration_s)
        except InputError as error:
            raise InputError(f"{source}, {name}: {error}") from None
        timed.append(replace(utterance, phones=tuple(map(phones.tidy, labels)), phone_ends=ends))
    return timed


def _shares_file(utterance: Utterance) -> bool:
    return utterance.stop < audio.probe(utterance.path)[0]


def _spans_s(path: Path, rate: int) -> list[Span]:
    if path.suffix.lower() == ".textgrid":
        return read_textgrid(path)
    return [(start / rate, stop / rate, label) for start, stop, label in read_phn(path)]
