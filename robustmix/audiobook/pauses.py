"""Cutting a recording of any length in its pauses, holding only its loudness in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from robustmix import audio
from robustmix.audio import Samples

FRAME = 160
LONGEST_S = 20

_MARGIN = 20
"""Frames of the pause that a piece keeps at each end."""
_SHORTEST_PAUSE = 12
_STRETCH = 3000
"""The threshold between speech and pause is set anew for about this many frames."""
_FAINT, _FAINT_FRAMES = 10, 80
"""A pause holds speech if more frames than a breath takes have this many times the power of its floor."""

Span = tuple[int, int]


def loudness(path: Path, channel: int | None = None) -> tuple[NDArray[np.float32], int]:
    """Power in each 10 ms, and the number of samples."""
    powers, rest, total = [], np.zeros(0, np.float32), 0
    for block in audio.stream(path, channel=channel):
        total += len(block)
        block = np.concatenate([rest, block])
        frames = block[: len(block) // FRAME * FRAME].reshape(-1, FRAME)
        powers.append(frames.var(1))
        rest = block[frames.size :]
    return np.concatenate([*powers, rest.var(keepdims=True) if len(rest) else rest]), total


def loudness_of(samples: Samples) -> tuple[NDArray[np.float32], int]:
    """The same of audio in memory, without its last scrap of a frame."""
    total = len(samples) // FRAME * FRAME
    return samples[:total].reshape(-1, FRAME).var(1), total


def cut(power: NDArray[np.float32], total: int, always_s: float, wanted_s: float) -> list[Span]:
    """Spans of samples that hold the speech, none over 20 s.

    Pauses of `always_s` are always cut. A span over `wanted_s` is cut at its longest pause, and one over
    20 s that has no pause, at its quietest moment.
    """
    level_db = 10 * np.log10(np.maximum(uniform_filter1d(power, 3), 1e-10))
    loud = np.concatenate(
        [_speech(part) for part in np.array_split(level_db, max(len(power) // _STRETCH, 1))]
    )
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    if not len(starts):
        return []
    real = starts[1:] - stops[:-1] >= _SHORTEST_PAUSE
    starts, stops = starts[np.append(True, real)], stops[np.append(real, True)]
    pauses = starts[1:] - stops[:-1]

    longest, found = LONGEST_S * 100 - 2 * _MARGIN, []
    breaks = (np.flatnonzero(pauses >= always_s * 100) + 1).tolist()
    todo = list(zip([0, *breaks], [*breaks, len(starts)], strict=True))
    while todo:
        first, last = todo.pop()
        start, stop = int(starts[first]), int(stops[last - 1])
        if last - first > 1 and stop - start > min(wanted_s * 100, longest):
            # Of pauses about equally long, the one nearest the middle leaves the fewest scraps.
            off_centre = np.abs((stops[first : last - 1] - start) / (stop - start) - 0.5)
            split = first + 1 + int(np.argmax(pauses[first : last - 1] * (1 - 3 * off_centre**2)))
            todo += [(first, split), (split, last)]
            continue
        while stop - start > longest:
            quietest = start + longest // 2 + int(level_db[start + longest // 2 : start + longest].argmin())
            found.append((start, quietest))
            start = quietest
        found.append((start, stop))

    spans = np.array(sorted(found))
    middles = (spans[1:, 0] + spans[:-1, 1]) // 2
    starts = np.maximum(spans[:, 0] - _MARGIN, np.append(0, middles)) * FRAME
    stops = np.minimum(np.minimum(spans[:, 1] + _MARGIN, np.append(middles, len(power))) * FRAME, total)
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def with_faint_speech(power: NDArray[np.float32], total: int, always_s: float) -> list[Span]:
    """`cut`, and then the same within each pause that holds a talker who is far quieter than the rest."""
    spans = cut(power, total, always_s, LONGEST_S)
    edges = [0, *(edge // FRAME for span in spans for edge in span), len(power)]
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        gap = power[first:last]
        if (
            len(gap) > _FAINT_FRAMES
            and (gap > max(_FAINT * float(np.percentile(gap, 3)), 1e-9)).sum() > _FAINT_FRAMES
        ):
            found = cut(gap, min(last * FRAME, total) - first * FRAME, always_s, LONGEST_S)
            spans += [(first * FRAME + start, first * FRAME + stop) for start, stop in found]
    return sorted(spans)


def _speech(level_db: NDArray[np.float32]) -> NDArray[np.bool_]:
    """A third of the way from the floor to the peaks, and always within 35 dB of the peaks."""
    floor, peak = np.percentile(level_db, [3, 97])
    return (level_db > max(floor + (peak - floor) / 3, peak - 35)) | ((peak - floor < 6) & (level_db > -70))


def pieces(path: Path, spans: Iterable[Span], channel: int | None = None) -> Iterator[Samples]:
    """The samples of spans in rising order, from one pass through the file."""
    blocks, held, offset = audio.stream(path, channel=channel), np.zeros(0, np.float32), 0
    for start, stop in spans:
        while offset + len(held) < stop:
            spent = min(max(start - offset, 0), len(held))
            held, offset = np.concatenate([held[spent:], next(blocks)]), offset + spent
        yield held[start - offset : stop - offset].copy()
