"""Transcribing a recording of any length, piece by piece."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from robustmix.audio import SAMPLE_RATE
from robustmix.audiobook import pauses
from robustmix.audiobook.pauses import Span
from robustmix.recognizers import Model

_AT_ONCE = 16
_LONG_PAUSE_S = 3


class Passage(NamedTuple):
    file: str
    start_s: float
    stop_s: float
    text: str


def transcripts(model: Model, path: Path, spans: Sequence[Span]) -> Iterator[list[str]]:
    """The spans' transcripts, a batch at a time."""
    arrays = pauses.pieces(path, spans)
    while batch := list(islice(arrays, _AT_ONCE)):
        yield model(batch)


def passages(model: Model, path: Path) -> Iterator[Passage]:
    """A short file is heard whole. A silent long one gives one passage without words."""
    power, total = pauses.loudness(path)
    spans = [(0, total)]
    if total > pauses.LONGEST_S * SAMPLE_RATE:
        spans = pauses.cut(power, total, _LONG_PAUSE_S, pauses.LONGEST_S)
    if not spans:
        yield Passage(str(path), 0, total / SAMPLE_RATE, "")
    texts = (text for batch in transcripts(model, path, spans) for text in batch)
    for (start, stop), text in zip(spans, texts, strict=True):
        yield Passage(str(path), round(start / SAMPLE_RATE, 3), round(stop / SAMPLE_RATE, 3), text)
