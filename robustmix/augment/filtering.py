"""Linear convolution in blocks, with the filter's spectra kept between calls."""

import numpy as np
import scipy.fft

from robustmix.audio import Samples

_LARGEST_BLOCK = 8192


class Filter:
    """An impulse response whose sample `delay` is time zero. Output is aligned with the input and as long.

    Partitioned overlap-add: many small transforms in one call are several times faster than one large one.
    """

    def __init__(self, response: Samples, delay: int = 0) -> None:
        self.delay = delay
        self._block = min(max(1 << (len(response) - 1).bit_length(), 1024), _LARGEST_BLOCK)
        self._spectra = self._transform(response, len(response))

    @property
    def nbytes(self) -> int:
        return self._spectra.nbytes

    def _transform(self, samples: Samples, length: int) -> np.ndarray:
        whole, rest = divmod(len(samples), self._block)
        blocks = np.zeros((-(-length // self._block), 2 * self._block), np.float32)
        blocks[:whole, : self._block] = samples[: len(samples) - rest].reshape(whole, self._block)
        if rest:
            blocks[whole, :rest] = samples[-rest:]
        return scipy.fft.rfft(blocks)

    def __call__(self, samples: Samples) -> Samples:
        spectra = self._transform(samples, len(samples) + self.delay)
        total = spectra * self._spectra[0]
        for lag in range(1, min(len(self._spectra), len(spectra))):
            total[lag:] += spectra[:-lag] * self._spectra[lag]
        blocks = scipy.fft.irfft(total, overwrite_x=True)
        output = blocks[:, : self._block].copy()
        output[1:] += blocks[:-1, self._block :]
        return output.reshape(-1)[self.delay : self.delay + len(samples)]
