"""Reverberation, from measured impulse responses or simulated rooms."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.random import Generator

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.clip import Clip, Range, at_level_of, draw, pick
from robustmix.augment.filtering import Filter
from robustmix.augment.noise import names_a_response, part_of
from robustmix.errors import InputError, some
from robustmix.files import PathLike
from robustmix.identity import recordings_digest

logger = logging.getLogger(__name__)

_ONSET = 32
"""Samples kept before the direct sound, which hold its band-limited rise."""
_TAIL = 1e-6
"""A response ends where this share of its energy (−60 dB) remains."""
_LONGEST_S = 30


class Reverb:
    """Convolve with a response from `rooms`, or with a simulated room of `rt60_s` if there is no folder.

    The direct sound stays where it was, so phone times hold, and so do length and level. `wet` below 1
    blends the dry signal back in. Files that are not impulse responses are named in `left_out`.
    """

    def __init__(
        self,
        rooms: PathLike | None = None,
        rt60_s: Range = (0.2, 0.8),
        wet: Range = 1.0,
        split: str = "train",
    ) -> None:
        found = {path: _is_response(path) for path in audio.gather([part_of(rooms, split)])} if rooms else {}
        self.files = [path for path in found if found[path]]
        self.left_out = [path.name for path in found if not found[path]]
        if self.left_out and not self.files:
            raise InputError(
                f"{rooms} holds no room's impulse response, only other sound: {some(self.left_out, 3)}"
            )
        if self.left_out:
            logger.warning(
                "Left out as not impulse responses (%d): %s", len(self.left_out), some(self.left_out)
            )
        self.rt60_s, self.wet = rt60_s, wet
        self._filters: LRUCache[Path, Filter] = LRUCache(128 << 20, getsizeof=_size)

    @cached_property
    def _contents(self) -> str:
        return recordings_digest(self.files)

    def identity(self) -> dict[str, Any]:
        room = {"room responses": self._contents} if self.files else {"rt60_s": self.rt60_s}
        return {**room, "wet": self.wet}

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        wet = draw(self.wet, rng)
        drawn: dict[str, object]
        if self.files:
            path = self.files[pick(len(self.files), rng)]
            if path not in self._filters:
                self._filters[path] = _measured(path)
            room, drawn = self._filters[path], {"room": path.name}
        else:
            rt60_s, distance = draw(self.rt60_s, rng), rng.uniform(0.5, 2)
            room = Filter(simulated_room(rt60_s, distance, rng))
            drawn = {"rt60_s": rt60_s, "distance": distance}
        samples = at_level_of(clip.samples, room(clip.samples))
        if wet != 1:
            samples = at_level_of(
                clip.samples, np.float32(wet) * samples + np.float32(1 - wet) * clip.samples
            )
        return clip.after("reverb", samples, wet=wet, **drawn)


def _size(room: Filter) -> int:
    return room.nbytes


def _read(path: Path) -> tuple[Samples, int]:
    """The first microphone's response, as averaging several would comb it, and its direct sound's place."""
    frames, rate, _ = audio.probe(path)
    response = audio.read(path, 0, min(frames, _LONGEST_S * rate), channel=0)
    # The first strong arrival, since a reflection can be stronger than the direct sound.
    return response, int(np.argmax(np.abs(response) >= np.abs(response).max() / 2))


def _is_response(path: Path) -> bool:
    """A response begins at once and dies away. A lone bang does too, and only its name can tell."""
    if "noise" in path.stem.lower() and not names_a_response(path):
        return False
    response, direct = _read(path)
    energy = np.square(response, dtype=np.float64)
    total = energy.sum()
    if energy[: max(direct - SAMPLE_RATE // 20, 0)].sum() >= total / 100:
        return False
    tail = energy[direct : np.flatnonzero(energy > 1e-9 * energy.max())[-1] + 1]
    tenths = np.add.reduceat(tail, np.arange(0, len(tail), SAMPLE_RATE // 10))
    rebound = (tenths - np.minimum.accumulate(tenths)).max() / tenths.max()
    # A made-up response may be a few bare echoes, which have no tail to judge by.
    return bool(np.count_nonzero(energy) < 100 or max(rebound, tail[len(tail) // 2 :].sum() / total) < 0.3)


def _measured(path: Path) -> Filter:
    response, direct = _read(path)
    remaining = np.cumsum(np.square(response[::-1], dtype=np.float64))[::-1]
    start, stop = max(direct - _ONSET, 0), np.count_nonzero(remaining > _TAIL * remaining[0])
    return Filter(response[start:stop], direct - start)


def simulated_room(rt60_s: float, distance: float, rng: Generator) -> Samples:
    """Polack's model: a direct impulse, then noise that falls by 60 dB in `rt60_s`.

    At `distance` 1 the tail carries as much energy as the direct sound when `rt60_s` is 0.5.
    """
    time_s = np.arange(max(round(rt60_s * SAMPLE_RATE), 2 * _ONSET), dtype=np.float32) / SAMPLE_RATE
    response = rng.standard_normal(len(time_s), dtype=np.float32) * 1000 ** (-time_s / max(rt60_s, 1e-3))
    response[:_ONSET] = 0
    response *= distance * np.sqrt(rt60_s / 0.5 / response.dot(response))
    response[0] = 1
    return response.astype(np.float32, copy=False)
