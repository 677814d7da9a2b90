"""Speed perturbation."""

from dataclasses import dataclass

import soxr
from numpy.random import Generator

from robustmix.audio import SAMPLE_RATE
from robustmix.augment.clip import Clip, Range, bounds, draw


@dataclass(frozen=True)
class Speed:
    """Play faster or slower; tempo and pitch change together. A range is drawn in steps of 0.02."""

    factor: Range = (0.9, 1.1)

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        factor = draw(self.factor, rng)
        low, high = bounds(self.factor)
        factor = round(factor, 2) if low == high else round(factor * 50) / 50
        samples = (
            clip.samples if factor == 1 else soxr.resample(clip.samples, factor * SAMPLE_RATE, SAMPLE_RATE)
        )
        return clip.after("speed", samples, factor=factor)
