"""Transcribing a recording of any length, piece by piece."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.audiobook import pauses
from robustmix.audiobook.pauses import Span
from robustmix.recognizers import Model
from robustmix.sides import sides

_AT_ONCE = 16
_LONG_PAUSE_S, _TURN_PAUSE_S = 3, 1
_ECHO = 0.25
"""A side with less than this share of the power of both sides' average is 12 dB under the other."""


class Passage(NamedTuple):
    file: str
    start_s: float
    stop_s: float
    text: str
    channel: int | None = None
    """The side of a call that says it; None in any other recording."""


def transcripts(
    model: Model, path: Path, spans: Sequence[Span], channel: int | None = None
) -> Iterator[list[str]]:
    """The spans' transcripts, a batch at a time."""
    arrays = pauses.pieces(path, spans, channel)
    while batch := list(islice(arrays, _AT_ONCE)):
        yield model(batch)


def spans_of(samples: Samples) -> list[Span]:
    """Those in which `passages` would hear the same audio."""
    if len(samples) <= pauses.LONGEST_S * SAMPLE_RATE:
        return [(0, len(samples))]
    return pauses.with_faint_speech(*pauses.loudness_of(samples), _LONG_PAUSE_S)


def passages(model: Model, path: Path) -> Iterator[Passage]:
    """A short file is heard whole. A silent long one gives one passage without words.

    Each side of a call is heard by itself, turn by turn, and the turns come in order of time.
    """
    if found := sides(path):
        yield from merge(*(_passages(model, path, side) for side in found), key=lambda turn: turn.start_s)
    else:
        yield from _passages(model, path, None)


def _passages(model: Model, path: Path, channel: int | None) -> Iterator[Passage]:
    power, total = pauses.loudness(path, channel)
    spans = [(0, total)]
    if channel is not None:
        # While the other side talks there is only its echo, which is no turn.
        floor = np.percentile(power, 3)
        power = np.where(power > _ECHO * pauses.loudness(path)[0], power, floor).astype(np.float32)
        spans = pauses.cut(power, total, _TURN_PAUSE_S, pauses.LONGEST_S)
    elif total > pauses.LONGEST_S * SAMPLE_RATE:
        spans = pauses.with_faint_speech(power, total, _LONG_PAUSE_S)
    if not spans:
        yield Passage(str(path), 0, total / SAMPLE_RATE, "", channel)
    texts = (text for batch in transcripts(model, path, spans, channel) for text in batch)
    for (start, stop), text in zip(spans, texts, strict=True):
        yield Passage(str(path), round(start / SAMPLE_RATE, 3), round(stop / SAMPLE_RATE, 3), text, channel)
