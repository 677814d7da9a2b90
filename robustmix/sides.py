"""Telling a call, whose channels hold different talkers, from ordinary stereo, whose channels hold the same.

Two talkers rarely fill the same cell of a spectrogram, even when they talk at once. So most of a side's
power lies in cells where every other channel is far weaker, which is not so for one scene on two microphones.
"""

import numpy as np
from numpy.typing import NDArray

from robustmix import audio
from robustmix.audio import Samples
from robustmix.files import PathLike

_FRAME_S = 0.064
_APART = 10 ** (12 / 10)
"""A cell is a channel's own if it is this many times stronger there than in all others together."""
_OWN_SHARE = 0.4
"""Of its power, a side has about 0.8 in its own cells, and a microphone in a reverberant room about 0.1."""
_AUDIBLE = 10 ** (-30 / 10)
"""What is weaker than this, against the strongest channel or moment, is a line's hiss and no talker."""
_LOWEST_HZ = 100
_EXCERPTS, _EXCERPT_S = 12, 10
_HOLDS_THE_FLOOR = 3


def sides(path: PathLike) -> list[int]:
    """The channels that each hold a talker of their own, or none if fewer than two do."""
    length, rate, channels = audio.probe(path)
    if channels == 1:
        return []
    size = _EXCERPT_S * rate
    starts = np.linspace(0, max(length - size, 0), min(-(-length // size), _EXCERPTS)).astype(int).tolist()
    powers = [_powers(*audio.read_channels(path, start, min(start + size, length))) for start in starts]
    moments = np.concatenate(powers, axis=1)
    own, total = moments.sum(1)
    quiet, loud = np.percentile(moments[0], 10, axis=0), moments[0].max(0)
    # A talker pauses. A hum or a line's noise does not.
    found = np.flatnonzero(
        (own > _OWN_SHARE * total) & (own > _AUDIBLE * total.max()) & (quiet * _APART < loud)
    ).tolist()
    return found if len(found) > 1 else []


def talking(path: PathLike, start: int, stop: int, among: list[int]) -> int | None:
    """The side that is heard far longer in a span than the others together, if one is."""
    own = _powers(*audio.read_channels(path, start, stop))[0][:, among]
    heard = (own > _AUDIBLE * own.max()).sum(0)
    return among[heard.argmax()] if heard.max() >= _HOLDS_THE_FLOOR * (heard.sum() - heard.max()) else None


def _powers(frames: Samples, rate: int) -> NDArray[np.float32]:
    """[2, moments, channels]: the power in each channel's own cells, and in all of its cells."""
    size = 1 << round(np.log2(_FRAME_S * rate))
    padded = np.pad(frames, ((0, max(size - len(frames), 0)), (0, 0)))[: max(len(frames) // size, 1) * size].T
    windowed = padded.reshape(len(padded), -1, size) * np.hanning(size).astype(np.float32)
    band = slice(_LOWEST_HZ * size // rate + 1, audio.SAMPLE_RATE // 4 * size // rate)
    cells = np.abs(np.fft.rfft(windowed)[..., band]) ** 2
    own = cells * (cells > _APART * (cells.sum(0) - cells))
    return np.stack([own.sum(2).T, cells.sum(2).T])
