"""Knowing a recording again under another name, in another container, or at another volume."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from robustmix.audio import Samples

MARK = np.dtype([("length", "<i4"), ("sketch", "i1", 16)])
"""A length in samples, and a random projection of the waveform. No sound can be made from it."""

Marks = NDArray[np.void]

LENGTH_SLACK = 4
"""Samples by which resampling may change a length."""
_ALIKE = 0.98
"""Two unrelated sketches correlate this well less than once in 10¹¹ pairs; a copy with 14 dB of noise does."""
_SIGNS = np.where(np.arange(1 << 16, dtype=np.int64) ** 3 % 65521 % 2, 1, -1).astype(np.float32)


def marks(sounds: Iterable[Samples]) -> Marks:
    return np.array([_mark(samples) for samples in sounds], MARK)


def _mark(samples: Samples) -> tuple[int, NDArray[np.int8]]:
    folded = np.zeros_like(_SIGNS)
    for start in range(0, len(samples), len(folded)):
        part = samples[start : start + len(folded)]
        folded[: len(part)] += part
    sketch = (folded * _SIGNS).reshape(64, 64, 16).sum(0).sum(0)
    return len(samples), np.rint(sketch * (127 / (np.abs(sketch).max() or 1))).astype(np.int8)


def copies(wanted: Marks, among: Marks) -> NDArray[np.intp]:
    """For each of `wanted`, the index of the same recording in `among`, or −1."""
    order = np.argsort(among["length"], kind="stable")
    lengths, theirs = among["length"][order], _unit(among["sketch"][order])
    firsts = np.searchsorted(lengths, wanted["length"] - LENGTH_SLACK)
    lasts = np.searchsorted(lengths, wanted["length"] + LENGTH_SLACK, "right")
    found, ours = np.full(len(wanted), -1), _unit(wanted["sketch"])
    for index in np.flatnonzero(lasts > firsts):
        alike = theirs[firsts[index] : lasts[index]] @ ours[index]
        if alike.max() > _ALIKE:
            found[index] = order[firsts[index] + alike.argmax()]
    return found


def _unit(sketches: NDArray[np.int8]) -> NDArray[np.float32]:
    values = sketches.astype(np.float32)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1)
