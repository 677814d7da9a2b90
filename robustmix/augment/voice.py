"""Changes to the talker: vocal tract length and spectral shift."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.clip import Clip, Range, at_level_of, draw

_FRAME, _HOP = 512, 128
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


def _warp(samples: Samples, mapping: Callable[[np.ndarray], np.ndarray]) -> Samples:
    """Move each spectral peak, with the bins around it, to its mapped frequency.

    This is Laroche and Dolson's phase vocoder. Bins keep their phases relative to their peak, which
    avoids the hollow sound of warping each bin alone.
    """
    padded = np.pad(samples, (_FRAME, _FRAME + -len(samples) % _HOP))
    spectra = scipy.fft.rfft(sliding_window_view(padded, _FRAME)[::_HOP] * _WINDOW)
    frames, bins = spectra.shape

    # A region runs from one valley of the magnitude to the next, and has one peak.
    rising = np.ones((frames, bins + 1), bool)
    rising[:, 1:-1] = np.diff(np.abs(spectra)) > 0
    rising[:, -1] = False
    frame, peak = np.nonzero(rising[:, :-1] & ~rising[:, 1:])
    begins = np.ones((frames, bins), bool)
    begins[:, 1:] = ~rising[:, 1:-1] & rising[:, 2:]
    region = np.cumsum(begins).reshape(frames, bins) - 1

    advance = np.angle(spectra[frame, peak] * spectra[frame - 1, peak].conj()) / (2 * np.pi)
    offset = (advance - peak * _HOP / _FRAME + 0.5) % 1 - 0.5
    hz = (peak + offset * _FRAME / _HOP) * _BIN_HZ
    move_hz = mapping(hz) - hz

    # Each peak carries on the rotation of the region that held its bin in the frame before.
    turns = move_hz * (_HOP / SAMPLE_RATE)
    parent, first = region[frame - 1, peak], [*region[:, 0].tolist(), len(peak)]
    for start, stop in pairwise(first[1:]):
        turns[start:stop] += turns[parent[start:stop]]
    steps = np.rint(move_hz / _BIN_HZ).astype(np.intp)
    # Half a turn a bin keeps the phase at the window's centre, not at its edge.
    angle = (2 * np.pi * ((turns + steps / 2) % 1)).astype(np.float32)
    rotated = spectra * (np.cos(angle) + 1j * np.sin(angle))[region]

    # What leaves the band lands in a spare bin on either side, and is dropped.
    places = (np.arange(bins) + steps[region]).clip(-1, bins) + 1 + np.arange(frames)[:, None] * (bins + 2)
    moved = np.zeros(frames * (bins + 2), np.complex64)
    np.add.at(moved, places.ravel(), rotated.ravel())
    pieces = scipy.fft.irfft(moved.reshape(frames, -1)[:, 1:-1]) * _WINDOW

    output = np.zeros((frames + _FRAME // _HOP, _HOP), np.float32)
    for lag, part in enumerate(np.split(pieces, _FRAME // _HOP, axis=1)):
        output[lag : lag + frames] += part
    return at_level_of(samples, output.ravel()[_FRAME : _FRAME + len(samples)])
