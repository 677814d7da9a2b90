"""Features computed from each utterance's own samples, with no statistics kept from training."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchaudio.functional import create_dct, melscale_fbanks

from robustmix.audio import SAMPLE_RATE
from robustmix.errors import InputError
from robustmix.models.parts import Part
from robustmix.models.randomness import uniform
from robustmix.tensors import within

HOP = 160

_FLOOR = 1e-5
"""Power this far (50 dB) below the utterance's mean is added before the logarithm."""
_SHAPE_STEP = 16
"""Frames are padded to a multiple of this, because CPU kernels are compiled anew, and kept, for each shape."""


def frame_count(samples: Tensor) -> Tensor:
    return samples // HOP + 1


class Features(Part):
    """[batch, samples] to [batch, frames, size] at 100 frames a second, zero in the padding.

    `kind` is "log_mel", "spectrogram" (161 bins of 20 ms), or "mfcc" (13 with energy, from `bands`
    filters after pre-emphasis, with deltas and double deltas). `normalise` is "utterance" (mean and
    variance of each band) or "level" (loudness only, which keeps the spectrum of a lone phone).
    """

    window: Tensor
    filters: Tensor
    dct: Tensor

    def __init__(self, kind: str = "log_mel", bands: int = 40, normalise: str = "utterance") -> None:
        super().__init__()
        sizes = {"log_mel": bands, "spectrogram": 161, "mfcc": 39}
        if kind not in sizes or normalise not in ("utterance", "level"):
            raise InputError(f"features are {' or '.join(sizes)}, and normalise is utterance or level")
        self.kind, self.size, self.normalise = kind, sizes[kind], normalise
        width = 320 if kind == "spectrogram" else 400
        self.register_buffer("window", torch.hann_window(width), persistent=False)
        filters = melscale_fbanks(201, 0, SAMPLE_RATE / 2, bands, SAMPLE_RATE)
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("dct", create_dct(13, bands, "ortho"), persistent=False)

    def frames(self, lengths: Tensor) -> Tensor:
        return frame_count(lengths)

    @torch.no_grad()
    def forward(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        with torch.autocast(wavs.device.type, enabled=False):
            frames = frame_count(lengths)
            power = self._power(wavs.float(), lengths)
            mask = within(frames, power.shape[1])[..., None]

            def mean(values: Tensor) -> Tensor:
                return (values * mask).sum(1, keepdim=True) / frames[:, None, None]

            power = power / (mean(power).mean(2, keepdim=True) + 1e-20) + _FLOOR
            features = power.log()
            if self.kind == "mfcc":
                cepstra = torch.cat([power.mean(2, keepdim=True).log(), (features @ self.dct)[..., 1:]], 2)
                deltas = _deltas(cepstra, frames)
                features = torch.cat([cepstra, deltas, _deltas(deltas, frames)], 2)
            if self.normalise == "level":
                return (features + (0 if self.kind == "mfcc" else 4)) / 3 * mask
            features = features - mean(features)
            return features * (mask * (mean(features.square()) + 1e-2).rsqrt())

    def _power(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        if self.kind == "mfcc":
            wavs = (wavs - 0.97 * functional.pad(wavs, (1, -1))) * within(lengths, wavs.shape[1])
        width = len(self.window)
        frames = (wavs.shape[1] // HOP // _SHAPE_STEP + 1) * _SHAPE_STEP
        padded = functional.pad(wavs, (width // 2, (frames - 1) * HOP + width // 2 - wavs.shape[1]))
        if torch.onnx.is_in_onnx_export():
            # ONNX Runtime's own transform is slow at this width.
            waves = np.fft.rfft(np.eye(width)).view(float).T
            spectra = functional.conv1d(
                padded[:, None], (torch.tensor(waves).float() * self.window)[:, None], stride=HOP
            )
            squares = torch.stack([spectra[:, ::2], spectra[:, 1::2]], 3).transpose(1, 2).square()
        else:
            squares = torch.view_as_real(torch.fft.rfft(padded.unfold(1, width, HOP) * self.window)).square_()
        power = squares[..., 0] + squares[..., 1]
        return power if self.kind == "spectrogram" else power @ self.filters


def _deltas(values: Tensor, frames: Tensor) -> Tensor:
    """The slope over five frames. Each row's own last frame is repeated, never the padding."""
    steps = torch.arange(values.shape[1], device=values.device)

    def shifted(by: int) -> Tensor:
        index = torch.minimum((steps + by).clamp(min=0), frames[:, None] - 1)
        return values.gather(1, index[..., None].expand_as(values))

    return (shifted(1) - shifted(-1) + 2 * (shifted(2) - shifted(-2))) / 10


class SpecAugment(Part):
    """In training, blank two bands and some `stretches` of each utterance, each up to that share of it.

    First, the bands slide up or down by up to `warp` of their number, as in a longer or shorter throat.
    """

    def __init__(self, band_share: float, time_share: float, stretches: int = 2, warp: float = 0.0) -> None:
        super().__init__()
        self.band_share, self.time_share, self.stretches, self.warp = band_share, time_share, stretches, warp

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        if not self.training:
            return features
        _, steps, size = features.shape
        if self.warp:
            features = features @ self._warps(len(frames), size).to(features.device)
        in_time = self._kept(frames, steps, self.time_share, self.stretches)
        in_band = self._kept(torch.full_like(frames, size), size, self.band_share, 2)
        return features * in_time[:, :, None] * in_band[:, None, :]

    def _warps(self, rows: int, size: int) -> Tensor:
        """[rows, size, size] that interpolate. Three inner bands move, each on its own, and the outermost stay."""
        moves = functional.pad((2 * uniform((rows, 1, 3)) - 1) * self.warp * size, (1, 1))
        bands = torch.arange(size)
        sources = (bands + functional.interpolate(moves, size, mode="linear", align_corners=True)).clamp(
            0, size - 1
        )
        return (1 - (sources - bands[:, None]).abs()).clamp(min=0)

    @staticmethod
    def _kept(extents: Tensor, size: int, share: float, count: int) -> Tensor:
        widths, starts = uniform((2, len(extents), count, 1), batch_dim=1).to(extents.device)
        # At most 0.3 s, so that a long utterance does not lose whole words.
        widths = widths * (extents[:, None, None] * share).clamp(max=30)
        starts = starts * (extents[:, None, None] - widths)
        position = torch.arange(size, device=extents.device)
        return ((position < starts) | (position >= starts + widths)).all(1)
