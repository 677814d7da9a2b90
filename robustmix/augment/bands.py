"""The band in which a ratio counts: what can be heard, and what the target's recording holds."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.levels import mean_power

LOWEST_HZ = 20
FULL_BAND_HZ = SAMPLE_RATE / 2

_EDGE_HZ = 4
_WINDOW = np.blackman(256).astype(np.float32)
_CLIFF = 10**-3.6
"""Speech that was once sampled at 8 kHz has fallen by over 36 dB at 5 kHz, and wideband speech by less."""
_BLOCK = np.full(SAMPLE_RATE // (2 * LOWEST_HZ), 2 * LOWEST_HZ / SAMPLE_RATE, np.float32)


def within_band(samples: Samples, low_hz: float = 0, high_hz: float = FULL_BAND_HZ) -> Samples:
    """Nothing outside the band is left. A cosine transform mirrors the ends, so that they do not click."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    spectrum = scipy.fft.dct(np.pad(samples, (0, size - len(samples)), "symmetric"), overwrite_x=True)
    step_hz = FULL_BAND_HZ / size
    if low_hz:
        hz = np.arange(min(int((low_hz + _EDGE_HZ) / step_hz) + 1, size)) * step_hz
        spectrum[: len(hz)] *= np.clip((hz - low_hz) / _EDGE_HZ, 0, 1)
    spectrum[round(high_hz / step_hz) :] = 0
    return scipy.fft.idct(spectrum, overwrite_x=True)[: len(samples)]


def without_rumble(speech: Samples) -> Samples:
    """Speech as it is measured: as it is, unless an offset or rumble makes up over a quarter of its power."""
    if len(speech) < 8 * len(_BLOCK):
        return speech
    slow = speech[: len(speech) - len(speech) % len(_BLOCK)].reshape(-1, len(_BLOCK)) @ _BLOCK
    if 4 * mean_power(slow) <= mean_power(speech):
        return speech
    heard = within_band(speech, LOWEST_HZ)
    return heard if mean_power(heard) else speech


def recorded_band_hz(samples: Samples, rate: int = SAMPLE_RATE) -> float:
    """The top of a recording's band, from its own `rate`; 4 kHz for a call that was stored at a higher one."""
    if rate <= 10_000 or len(samples) < 8 * len(_WINDOW):
        return min(rate / 2, FULL_BAND_HZ)
    frames = sliding_window_view(samples, len(_WINDOW))[:: (len(samples) - len(_WINDOW)) // 32]
    power = (np.abs(scipy.fft.rfft(frames * _WINDOW)) ** 2).sum(0)
    # 2.5 to 3.4 kHz, by a weak bin so that a lone tone is no band's edge, against 5 to 6 kHz. Common resamplers
    # leave mirror images of the speech both below and above that.
    return 4000 if power[80:96].mean() < _CLIFF * np.sort(power[40:54])[3] else min(rate / 2, FULL_BAND_HZ)
