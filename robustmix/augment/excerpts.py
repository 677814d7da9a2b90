"""Cutting an interfering signal to the target's length."""

import numpy as np
from numpy.random import Generator

from robustmix.audio import Samples
from robustmix.augment.clip import pick
from robustmix.levels import mean_power

_PAUSE = 0.1
"""An excerpt with less than this share of its source's power is a pause."""


class Excerpts:
    """Cuts from sources that are known by a key, so that each one's power is measured once."""

    def __init__(self) -> None:
        self._floors: dict[object, float] = {}

    def __call__(self, key: object, samples: Samples, length: int, rng: Generator) -> tuple[Samples, int]:
        """`length` samples from a random offset, looped if there are too few, and that offset.

        Pauses are passed over: scaled up to a ratio, a pause is hiss under the name of a talker or a dog.
        """
        if len(samples) < length:
            offset = pick(len(samples), rng)
            whole, rest = divmod(length - (len(samples) - offset), len(samples))
            return np.concatenate([samples[offset:], *[samples] * whole, samples[:rest]]), offset
        if key not in self._floors:
            self._floors[key] = _PAUSE * mean_power(samples)
        room = len(samples) - length
        for _ in range(8):
            offset = pick(room + 1, rng)
            if mean_power(samples[offset : offset + length]) > self._floors[key]:
                break
        else:
            offset = min(max(int(np.abs(samples).argmax()) - length // 2, 0), room)
        return samples[offset : offset + length], offset
