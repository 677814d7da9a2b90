"""What microphones and lines do to speech. Each effect keeps timing and level."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.clip import Clip, Range, at_level_of, bounds, draw, once_a_clip
from robustmix.augment.filtering import Filter
from robustmix.augment.mixing import to_length
from robustmix.errors import InputError

_TAPS = 512
_HZ = np.fft.rfftfreq(_TAPS, 1 / SAMPLE_RATE)
_WINDOW = np.hanning(_TAPS + 1)[:-1]
_MU = 255


def _zero_phase(gains: np.ndarray) -> Filter:
    return Filter((np.fft.fftshift(np.fft.irfft(gains)) * _WINDOW).astype(np.float32), _TAPS // 2)


def _band(low_hz: float, high_hz: float) -> Filter:
    return _zero_phase(((low_hz <= _HZ) & (high_hz >= _HZ)).astype(float))


@dataclass(frozen=True)
class BandLimit:
    low_hz: Range = (0, 300)
    high_hz: Range = (3400, 8000)

    def __post_init__(self) -> None:
        if min(bounds(self.low_hz)) >= max(bounds(self.high_hz)):
            raise InputError(f"a band from {self.low_hz} to {self.high_hz} Hz holds nothing")

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        low_hz, high_hz = draw(self.low_hz, rng), draw(self.high_hz, rng)
        samples = at_level_of(clip.samples, _band(low_hz, high_hz)(clip.samples))
        return clip.after("band_limit", samples, low_hz=low_hz, high_hz=high_hz)


@dataclass(frozen=True)
class Colouring:
    """A microphone's uneven response: eight bands from 100 Hz up, each within ± `depth_db`."""

    depth_db: Range = (3, 12)

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        gains_db = draw(self.depth_db, rng) * rng.uniform(-1, 1, 8)
        microphone = _zero_phase(10 ** (np.interp(_HZ, np.geomspace(100, 8000, 8), gains_db) / 20))
        samples = at_level_of(clip.samples, microphone(clip.samples))
        return clip.after("colouring", samples, gains_db=gains_db.tolist())


@once_a_clip
def _companded(samples: Samples) -> tuple[Samples, Samples]:
    """The line's signs, and its sizes on the μ-law's scale."""
    line = soxr.resample(_band(300, 3400)(samples), SAMPLE_RATE, 8000)
    return np.sign(line), np.log1p(np.abs(line) * (_MU / float(np.abs(line).max(initial=1e-12))))


@dataclass(frozen=True)
class Telephone:
    """300 to 3,400 Hz, sampled at 8 kHz, with μ-law companding of the peak-normalised signal."""

    bits: Range = 8

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        bits = round(draw(self.bits, rng))
        (signs, sizes), steps = _companded(clip.samples), 2 ** (bits - 1) - 1
        codes = np.rint(sizes * (steps / float(np.log1p(_MU))))
        line = signs * np.expm1(codes * (float(np.log1p(_MU)) / steps))
        samples = to_length(soxr.resample(line, 8000, SAMPLE_RATE), len(clip.samples))
        return clip.after("telephone", at_level_of(clip.samples, samples), bits=bits)


@dataclass(frozen=True)
class Clipping:
    """An overdriven input, which flattens `percent` of the samples that are not zero."""

    percent: Range = (1, 10)

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        percent = draw(self.percent, rng)
        sizes = np.abs(clip.samples[clip.samples != 0])
        limit = np.float32(np.percentile(sizes, 100 - percent) if len(sizes) else 0)
        samples = at_level_of(clip.samples, clip.samples.clip(-limit, limit))
        return clip.after("clipping", samples, percent=percent)
