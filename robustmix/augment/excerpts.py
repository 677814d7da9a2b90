"""Cutting an interfering signal to the target's length."""

import numpy as np
from numpy.random import Generator

from robustmix.audio import Samples
from robustmix.augment.clip import pick
from robustmix.levels import mean_power

_PAUSE = 0.1
"""An excerpt with less than this share of its source's power is a pause."""


def excerpt(samples: Samples, length: int, rng: Generator) -> tuple[Samples, int]:
    """`length` samples from a random offset, looped if there are too few, and that offset.

    Pauses are passed over: scaled up to a ratio, a pause is hiss under the name of a talker or a dog.
    """
    if len(samples) < length:
        offset = pick(len(samples), rng)
        whole, rest = divmod(length - (len(samples) - offset), len(samples))
        return np.concatenate([samples[offset:], *[samples] * whole, samples[:rest]]), offset
    room = len(samples) - length
    offset = pick(room + 1, rng)
    # Every 16th sample estimates the power of a long source well enough, at a fraction of the cost.
    floor = _PAUSE * mean_power(samples[:: 16 if room > 4 * length else 1])
    for _ in range(8):
        if mean_power(samples[offset : offset + length]) > floor:
            break
        offset = pick(room + 1, rng)
    else:
        offset = min(max(int(np.abs(samples).argmax()) - length // 2, 0), room)
    return samples[offset : offset + length], offset
