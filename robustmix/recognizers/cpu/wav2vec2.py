"""wav2vec2's convolutions, with the same results from fewer products and less memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.recognizers.cpu.linears import Int8Linear, replace_linears

_LAYERS_AT_ONCE, _FRAMES_AT_ONCE = 3, 256
"""All that leads to so many frames, through so many layers, stays in the processor's cache."""

Step = Callable[[Tensor], Tensor]


def speed_up(network: Any, int8: bool) -> None:
    base = network.base_model
    base.feature_extractor = Front(base.feature_extractor.conv_layers, int8)
    base.encoder.pos_conv_embed.conv = FourierConv(base.encoder.pos_conv_embed.conv)
    if int8:
        # WavLM reads its attention's weights itself.
        spared = [".attention."] * (network.config.model_type == "wavlm")
        replace_linears(base.encoder, Int8Linear, *spared)


class Front(nn.Module):
    """The convolutions on the waveform, as matrix products on [time, channels], a stretch at a time."""

    def __init__(self, layers: Sequence[Any], int8: bool) -> None:
        super().__init__()
        # The waveform has more than eight bits to tell.
        self.layers = [_Layer(layer, int8 and index > 0) for index, layer in enumerate(layers)]

    def forward(self, batch: Tensor) -> Tensor:
        return torch.stack([self._of_clip(clip[:, None]) for clip in batch]).mT

    def _of_clip(self, frames: Tensor) -> Tensor:
        steps: list[Step] = [self.layers[0].for_clip(frames), *self.layers[1:]]
        for first in range(0, len(steps), _LAYERS_AT_ONCE):
            group, width, stride = slice(first, first + _LAYERS_AT_ONCE), 1, 1
            for layer in self.layers[group]:
                width, stride = width + (layer.width - 1) * stride, stride * layer.stride
            hop, outputs = _FRAMES_AT_ONCE * stride, []
            for start in range(0, len(frames) - width + 1, hop):
                stretch = frames[start : start + hop - stride + width]
                for step in steps[group]:
                    stretch = step(stretch)
                outputs.append(stretch)
            frames = torch.cat(outputs)
        return frames


class _Layer:
    def __init__(self, layer: Any, int8: bool) -> None:
        (self.width,), (self.stride,) = layer.conv.kernel_size, layer.conv.stride
        self.weight, self.bias = layer.conv.weight.mT.flatten(1).contiguous(), layer.conv.bias
        self.norm, self.activation = getattr(layer, "layer_norm", nn.Identity()), layer.activation
        self.linear: Step = partial(functional.linear, weight=self.weight, bias=self.bias)
        if int8:
            self.linear = Int8Linear(self.weight, self.bias)
        self.taps = None
        if (self.width, self.stride) == (3, 2) and not int8:
            first, middle, last = layer.conv.weight.permute(2, 1, 0).contiguous()
            self.taps = first, middle, last, first + last

    def __call__(self, frames: Tensor) -> Tensor:
        convolved = self._in_pairs(frames, *self.taps) if self.taps else self.linear(self._windows(frames))
        return self.activation(self.norm(convolved))

    def _windows(self, frames: Tensor) -> Tensor:
        return frames.unfold(0, self.width, self.stride).mT.flatten(1)

    def _in_pairs(self, frames: Tensor, first: Tensor, middle: Tensor, last: Tensor, ends: Tensor) -> Tensor:
        """Winograd's way: two outputs share the frame between them, and take five products for six."""
        count = (len(frames) - 1) // 2
        if lacking := (1 - len(frames)) % 4:
            frames = functional.pad(frames, (0, 0, 0, lacking))
        between = frames[2::4]
        shared, pairs = (
            functional.linear(between, ends.T, self.bias),
            frames.new_empty(len(between), 2, ends.shape[1]),
        )
        torch.addmm(shared, frames[:-1:4] - between, first, out=pairs[:, 0])
        torch.addmm(shared, frames[4::4] - between, last, out=pairs[:, 1])
        return pairs.flatten(0, 1).addmm_(frames[1::2], middle)[:count]

    def for_clip(self, clip: Tensor) -> Step:
        """A norm over the whole clip becomes part of the weights, as its statistics follow from the windows'."""
        if not isinstance(self.norm, nn.GroupNorm):
            return self
        windows, weight = self._windows(clip).double(), self.weight.double()
        variance = (weight @ windows.T.cov(correction=0) * weight).sum(1)
        weight = weight * (self.norm.weight / (variance + self.norm.eps).sqrt())[:, None]
        weight, bias = weight.float(), (self.norm.bias - weight @ windows.mean(0)).float()
        return lambda frames: self.activation(functional.linear(self._windows(frames), weight, bias))


class FourierConv(nn.Module):
    """The positional convolution, whose kernel is long, by overlap and save."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        (self.width,), (self.padding,), self.groups = conv.kernel_size, conv.padding, conv.groups
        self.size, self.bias = 3 * self.width // 2, conv.bias[:, None]
        self.spectra = self._by_frequency(conv.weight.flip(2))

    def _by_frequency(self, rows: Tensor) -> Tensor:
        """[channels, n, time] to [frequencies, groups, n, a group's channels]."""
        return (
            torch.fft.rfft(rows, self.size).unflatten(0, (self.groups, -1)).permute(3, 0, 2, 1).contiguous()
        )

    def forward(self, batch: Tensor) -> Tensor:
        count, hop = batch.shape[2] + 2 * self.padding - self.width + 1, self.size - self.width + 1
        blocks = functional.pad(batch, (self.padding, self.padding + -count % hop)).unfold(2, self.size, hop)
        products = self._by_frequency(blocks.transpose(0, 1).flatten(1, 2)) @ self.spectra
        outputs = torch.fft.irfft(products.permute(1, 3, 2, 0), self.size)[..., self.width - 1 :]
        return outputs.reshape(len(self.bias), len(batch), -1).transpose(0, 1)[..., :count] + self.bias
