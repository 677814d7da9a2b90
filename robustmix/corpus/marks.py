"""Knowing a recording again under another name, in another container, or at another volume."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples

MARK = np.dtype([("length", "<i4"), ("sketch", "i1", 16)])
"""A length in samples, and a random projection of the waveform. No sound can be made from it."""

Marks = NDArray[np.void]

LENGTH_SLACK = 4
"""Samples by which resampling may change a length."""
_UNLIKE = 0.02
"""Two unrelated sketches correlate this close to 1 less than once in 10¹¹ pairs; a copy with 14 dB of noise does."""
OPENING_S = 60
_DIRECT_SOUND = 64
"""A room's response may have nearly all of its power in this many samples, which tell no room from another."""
_SIGNS = np.where(np.arange(1 << 16, dtype=np.int64) ** 3 % 65521 % 2, 1, -1).astype(np.float32)


def marks(sounds: Iterable[Samples]) -> Marks:
    return np.array([_mark(samples) for samples in sounds], MARK)


def recording_marks(paths: Iterable[Path]) -> Marks:
    """The marks of files of noise or rooms: of the first minute of each one's first channel."""
    return marks(map(_opening, paths))


def marked_recordings(paths: Sequence[Path], among: Marks) -> Iterator[Path]:
    """Those of the files whose `recording_marks` are in `among`. One of another length is not decoded."""
    lengths = np.unique(among["length"])
    suspects = []
    for path in paths:
        frames, rate, _ = audio.probe(path)
        length = min(frames / rate, OPENING_S) * SAMPLE_RATE
        if np.ptp(lengths.searchsorted([length - LENGTH_SLACK - 1, length + LENGTH_SLACK + 1])):
            suspects.append(path)
    for path, index in zip(suspects, copies(recording_marks(suspects), among), strict=True):
        if index >= 0:
            power = np.sort(np.square(samples := _opening(path), dtype=np.float64))
            rest = power[:-_DIRECT_SOUND].sum() / power.sum()
            if copies(marks([samples]), among[[index]], _UNLIKE * rest + 1e-6)[0] >= 0:
                yield path


def _opening(path: Path) -> Samples:
    frames, rate, _ = audio.probe(path)
    return audio.read(path, 0, min(frames, OPENING_S * rate), channel=0)


def _mark(samples: Samples) -> tuple[int, NDArray[np.int8]]:
    folded = np.zeros_like(_SIGNS)
    for start in range(0, len(samples), len(folded)):
        part = samples[start : start + len(folded)]
        folded[: len(part)] += part
    sketch = (folded * _SIGNS).reshape(64, 64, 16).sum(0).sum(0)
    return len(samples), np.rint(sketch * (127 / (np.abs(sketch).max() or 1))).astype(np.int8)


def copies(wanted: Marks, among: Marks, unlike: float = _UNLIKE) -> NDArray[np.intp]:
    """For each of `wanted`, the index of the same recording in `among`, or −1."""
    order = np.argsort(among["length"], kind="stable")
    lengths, theirs = among["length"][order], _unit(among["sketch"][order])
    firsts = np.searchsorted(lengths, wanted["length"] - LENGTH_SLACK)
    lasts = np.searchsorted(lengths, wanted["length"] + LENGTH_SLACK, "right")
    found, ours = np.full(len(wanted), -1), _unit(wanted["sketch"])
    for index in np.flatnonzero(lasts > firsts):
        alike = theirs[firsts[index] : lasts[index]] @ ours[index]
        if alike.max() > 1 - unlike:
            found[index] = order[firsts[index] + alike.argmax()]
    return found


def _unit(sketches: NDArray[np.int8]) -> NDArray[np.float32]:
    values = sketches.astype(np.float32)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1)
