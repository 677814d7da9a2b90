"""A speech enhancer in front of a recogniser."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.fft

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.mixing import to_length
from robustmix.errors import InputError, first_line
from robustmix.identity import digest
from robustmix.importing import imported
from robustmix.recognizers.loading import function_model
from robustmix.recognizers.model import BARE, Model

ADDED_BACK = (0.0, 0.25, 0.5)

_LONGEST_DELAY = SAMPLE_RATE // 4
_FOLLOWS = 0.3
"""The least correlation with its input at which an output is the same waveform."""


class Enhancer:
    """`given` is py:module:function, speechbrain:NAME or a function, from a list of arrays to a list of arrays.

    Its delay and gain are measured once, on the clean speech of `probes`.
    """

    def __init__(self, given: Any, probes: Sequence[Samples], device: str | None = None) -> None:
        kind, _, target = given.partition(":") if isinstance(given, str) else ("", "", "")
        if kind == "speechbrain":
            from robustmix.recognizers.pretrained import load_enhancer

            self.source = load_enhancer(target, device)
        elif kind == "py" or callable(given):
            name = target or getattr(given, "__name__", type(given).__name__)
            self.source = function_model(imported(given) if kind else given, name)
        else:
            raise InputError(f"an enhancer is py:module:function or speechbrain:NAME, not {given}")
        self.name = self.source.name.rpartition(":")[2].rpartition("/")[2]
        self.delay, self.gain = self._measured(probes)
        self._last: dict[int, tuple[Samples, Samples, float]] = {}

    def _run(self, arrays: list[Samples]) -> list[Samples]:
        try:
            outputs = [np.asarray(x, np.float32).squeeze() for x in self.source.recognizer(arrays)]
        except Exception as error:  # Someone else's code runs here, and can raise anything.
            raise InputError(f"the enhancer {self.name} fails: {first_line(error)}") from error
        if len(outputs) != len(arrays) or not all(x.ndim == 1 and np.isfinite(x).all() for x in outputs):
            raise InputError(
                f"the enhancer {self.name} must return an array of finite samples for each array"
            )
        for given, got in zip(arrays, outputs, strict=True):
            if abs(len(got) - len(given)) > _LONGEST_DELAY:
                raise InputError(
                    f"the enhancer {self.name} returns {len(got)} samples for {len(given)}: it must keep to 16 kHz"
                )
        return outputs

    def _measured(self, probes: Sequence[Samples]) -> tuple[int, float | None]:
        """The gain is None if the output does not follow the input's waveform, as a vocoder's does not."""
        lags, match, powers = np.arange(-_LONGEST_DELAY, _LONGEST_DELAY + 1), 0.0, np.zeros(2)
        for given, got in zip(probes, self._run(list(probes)), strict=True):
            size = scipy.fft.next_fast_len(len(given) + 3 * _LONGEST_DELAY, real=True)
            match += scipy.fft.irfft(scipy.fft.rfft(got, size) * scipy.fft.rfft(given, size).conj(), size)[
                lags
            ]
            powers += given @ given, got @ got
        best = int(np.abs(match).argmax())
        if not abs(peak := float(np.take(match, best))) > _FOLLOWS * np.sqrt(powers.prod()):
            return 0, None
        return int(lags[best]), peak / powers[1]

    def __call__(self, arrays: list[Samples]) -> tuple[list[Samples], float]:
        """The outputs in step with their inputs, and the seconds that were spared by having made them before."""
        new = [array for array in arrays if id(array) not in self._last]
        self._last = self._last if len(new) < len(arrays) else {}
        spared_s = sum(self._last[id(array)][2] for array in arrays if id(array) in self._last)
        early, late, began = max(-self.delay, 0), max(self.delay, 0), time.perf_counter()
        outputs = self._run([np.pad(array, (0, late)) for array in new]) if new else []
        each_s = (time.perf_counter() - began) / max(len(new), 1)
        for array, output in zip(new, outputs, strict=True):
            # The input is kept, or another array could take its id.
            self._last[id(array)] = array, to_length(np.pad(output, (early, 0))[late:], len(array)), each_s
        return [self._last[id(array)][1] for array in arrays], spared_s

    def before(self, model: Model, added_back: float) -> Model:
        """The model behind this enhancer, with that share of the unprocessed input in what it hears."""
        if not 0 <= added_back < 1:
            raise InputError(f"added_back is from 0 to under 1, as 0.25 for a quarter, not {added_back:g}")
        if added_back and self.gain is None:
            raise InputError(
                f"the output of {self.name} does not follow its input's waveform, so none can be added back: "
                "give --added_back 0"
            )
        details = {key: value for key, value in model.details.items() if key not in ("group", "history")}
        details |= {BARE: model.name, "enhancer": self.name, "added back": added_back}
        details["enhancer's delay (ms)"] = 1000 * self.delay / SAMPLE_RATE
        return replace(
            model,
            name=f"{model.name} + {self.name}" + f", {100 * added_back:g}% back" * bool(added_back),
            recognizer=_Enhanced(self, model, added_back),
            fingerprint=digest(model.fingerprint, self.source.fingerprint, added_back, self.delay),
            opaque=model.opaque or self.source.opaque,
            details=details,
        )


@dataclass
class _Enhanced:
    enhancer: Enhancer
    model: Model
    added_back: float
    spared_s: float = 0.0
    """Of the last call. It would have been spent if this were the only model."""

    def __call__(self, arrays: list[Samples]) -> list[str]:
        outputs, self.spared_s = self.enhancer(arrays)
        gain = self.enhancer.gain or 1
        # An output on another scale, such as that of 16-bit samples, would only measure clipping.
        if self.added_back or not 0.5 < abs(gain) < 2:
            kept, back = np.float32(gain * (1 - self.added_back)), np.float32(self.added_back)
            outputs = [kept * output + back * array for output, array in zip(outputs, arrays, strict=True)]
        return self.model(outputs)
