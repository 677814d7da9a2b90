"""Which of another talker's words were played. There are no word times, so speech is taken to keep an even pace."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from robustmix.audio import Samples

Shares = tuple[float, float]
"""From and to, as shares of an utterance's speech."""

WHOLE = (0.0, 1.0)

_FRAME = 160
_PAUSE = 1e-3
"""A frame with less than this share of the loud frames' power is no speech."""
_SLACK = 0.04
"""By which the pace may stray."""


def shares_played(utterances: Sequence[Samples], offset: int, length: int) -> Iterator[Shares]:
    """For utterances that were laid end to end, and heard for `length` samples from `offset`."""
    for samples in utterances:
        if offset <= 0 and offset + length >= len(samples):
            yield WHOLE
        else:
            frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
            power = np.einsum("ij,ij->i", frames, frames)
            spoken = power > _PAUSE * np.sort(power)[len(power) * 19 // 20 :].min(initial=np.inf)
            first, last = (spoken[: max(at, 0) // _FRAME].sum() for at in (offset, offset + length))
            total = max(int(spoken.sum()), 1)
            yield round(int(first) / total, 3), round(int(last) / total, 3)
        offset -= len(samples)


def words_within(words: list[str], shares: Shares) -> list[str]:
    """Those that lie in that part of the speech, or near it."""
    if shares == WHOLE or not words:
        return words
    ends = list(accumulate(len(word) + 1 for word in words))
    first, last = (shares[0] - _SLACK) * ends[-1], (shares[1] + _SLACK) * ends[-1]
    return [w for w, end in zip(words, ends, strict=True) if end > first and end - len(w) - 1 < last]


def as_text(played: Sequence[Shares]) -> str:
    return " ".join(f"{first:g}..{last:g}" for first, last in played)


def from_text(text: str | None) -> tuple[Shares, ...]:
    return tuple((float(first), float(last)) for first, last in (p.split("..") for p in (text or "").split()))
