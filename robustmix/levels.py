"""How loud a signal is: mean power, or the active speech level of ITU-T P.56."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from robustmix.errors import InputError

Meter = Callable[[NDArray[np.float32]], float]

_SMOOTHING_S = 0.03
_HANGOVER_S = 0.2
_MARGIN_DB = 15.9


def decibels(power: float) -> float:
    return 10 * math.log10(power)


def mean_power(samples: NDArray[np.float32]) -> float:
    return float(samples.dot(samples)) / len(samples)


def active_power(samples: NDArray[np.float32], sample_rate: int = 16_000) -> float:
    """Mean power while speech is active (P.56, method B).

    The standard's thresholds are powers of two of full scale. These are powers of two of the signal's
    RMS, so that scaling a signal moves its level by exactly as much, and a mixing ratio comes out exact.
    """
    # scipy.signal takes a second to import, and the default meter does not need it.
    from scipy.ndimage import maximum_filter1d
    from scipy.signal import lfilter

    power = mean_power(samples)
    if not power:
        return 0.0
    decay = math.exp(-1 / (_SMOOTHING_S * sample_rate))
    envelope = lfilter([(1 - decay) ** 2], [1, -2 * decay, decay**2], np.abs(samples) / math.sqrt(power))
    hold = round(_HANGOVER_S * sample_rate)
    held = maximum_filter1d(envelope, hold + 1, origin=hold // 2, mode="constant")

    thresholds = 2.0 ** np.arange(-5, 8)
    active = np.array([np.count_nonzero(held >= threshold) for threshold in thresholds])
    thresholds, active = thresholds[active > 0], active[active > 0]
    if not len(active):
        return power
    levels_db = 10 * np.log10(len(samples) / active)
    margins_db = levels_db - 20 * np.log10(thresholds)
    reached = np.flatnonzero(margins_db <= _MARGIN_DB)
    upper = reached[0] if len(reached) else len(active) - 1
    around = [upper, max(upper - 1, 0)]
    return power * 10 ** (float(np.interp(_MARGIN_DB, margins_db[around], levels_db[around])) / 10)


def meter(level: str) -> Meter:
    """The meter named by `--level`."""
    if level not in ("rms", "active"):
        raise InputError(f"level must be rms or active, not {level!r}")
    return mean_power if level == "rms" else active_power
