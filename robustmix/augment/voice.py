"""Changes to the talker: vocal tract length and spectral shift."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.clip import Clip, Range, at_level_of, draw, once_a_clip

_FRAME, _HOP = 512, 128
_AT_ONCE = 64
"""Frames, so that the work stays in the processor's cache."""
_BIN_HZ = SAMPLE_RATE / _FRAME
_WINDOW = np.hanning(_FRAME + 1)[:-1].astype(np.float32)


@dataclass(frozen=True)
class VTLP:
    """Vocal tract length perturbation: frequencies scale by `factor` up to a knee; 8 kHz stays put."""

    factor: Range = (0.9, 1.1)
    knee_hz: float = 4800

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        factor, samples = draw(self.factor, rng), clip.samples
        if factor != 1:
            knee, top = self.knee_hz * min(factor, 1) / factor, SAMPLE_RATE / 2
            samples = _warp(samples, lambda hz: np.interp(hz, [0, knee, top], [0, knee * factor, top]))
        return clip.after("vtlp", samples, factor=factor)


@dataclass(frozen=True)
class SpectralShift:
    """Move every frequency by the same number of hertz."""

    shift_hz: Range = (-60, 60)

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        shift_hz = draw(self.shift_hz, rng)
        samples = _warp(clip.samples, lambda hz: hz + shift_hz) if shift_hz else clip.samples
        return clip.after("shift", samples, shift_hz=shift_hz)


class _Peaks:
    """A clip's spectra, each cut at the valleys of its magnitude into regions that have one peak."""

    def __init__(self, samples: Samples) -> None:
        padded = np.pad(samples, (_FRAME, _FRAME + -len(samples) % _HOP))
        self.spectra = spectra = scipy.fft.rfft(sliding_window_view(padded, _FRAME)[::_HOP] * _WINDOW)
        frames, bins = spectra.shape
        rising = np.ones((frames, bins + 1), bool)
        rising[:, 1:-1] = np.diff(np.abs(spectra)) > 0
        rising[:, -1] = False
        frame, peak = np.nonzero(rising[:, :-1] & ~rising[:, 1:])
        begins = np.ones((frames, bins), bool)
        begins[:, 1:] = ~rising[:, 1:-1] & rising[:, 2:]
        self.region = np.cumsum(begins).reshape(frames, bins) - 1

        advance = np.angle(spectra[frame, peak] * spectra[frame - 1, peak].conj()) / (2 * np.pi)
        offset = _fraction(advance - peak * _HOP / _FRAME + 0.5) - 0.5
        self.hz = (peak + offset * _FRAME / _HOP) * _BIN_HZ
        parent, first = self.region[frame - 1, peak], [*self.region[:, 0].tolist(), len(peak)]
        self.lineage = [(slice(start, stop), parent[start:stop]) for start, stop in pairwise(first[1:])]
        """Each frame's regions, with those that held their peaks' bins in the frame before."""


_peaks = once_a_clip(_Peaks)


def _fraction(values: np.ndarray) -> np.ndarray:
    """As `values % 1`, in a tenth of the time."""
    return values - np.floor(values)


def _warp(samples: Samples, mapping: Callable[[np.ndarray], np.ndarray]) -> Samples:
    """Move each spectral peak, with the bins around it, to its mapped frequency.

    This is Laroche and Dolson's phase vocoder. Bins keep their phases relative to their peak, which
    avoids the hollow sound of warping each bin alone.
    """
    peaks = _peaks(samples)
    (frames, bins), move_hz = peaks.spectra.shape, mapping(peaks.hz) - peaks.hz

    # Each peak carries on the rotation of the region that held its bin in the frame before.
    turns = move_hz * (_HOP / SAMPLE_RATE)
    for regions, parents in peaks.lineage:
        turns[regions] += turns[parents]
    steps = np.rint(move_hz / _BIN_HZ)
    # Half a turn a bin keeps the phase at the window's centre, not at its edge.
    angle = (2 * np.pi * _fraction(turns + steps / 2)).astype(np.float32)
    rotation = np.empty(len(angle), np.complex64)
    rotation.real, rotation.imag = np.cos(angle), np.sin(angle)

    # What leaves the band lands in spare bins on either side, and is dropped.
    steps = steps.clip(-bins, bins).astype(np.intp)
    spare, output = int(np.abs(steps).max()), np.zeros((frames + _FRAME // _HOP, _HOP), np.float32)
    home = spare + np.arange(bins) + (bins + 2 * spare) * np.arange(_AT_ONCE)[:, None]
    for start in range(0, frames, _AT_ONCE):
        region = peaks.region[start : start + _AT_ONCE]
        moved = np.zeros((len(region), bins + 2 * spare), np.complex64)
        rotated = rotation.take(region) * peaks.spectra[start : start + _AT_ONCE]
        np.add.at(moved.ravel(), (home[: len(region)] + steps.take(region)).ravel(), rotated.ravel())
        pieces = scipy.fft.irfft(moved[:, spare : spare + bins]) * _WINDOW
        for lag in range(_FRAME // _HOP):
            output[start + lag : start + lag + len(region)] += pieces[:, lag * _HOP : (lag + 1) * _HOP]
    return at_level_of(samples, output.ravel()[_FRAME : _FRAME + len(samples)])
