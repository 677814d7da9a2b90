"""Feed-forward layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.models.parts import Part
from robustmix.models.randomness import uniform
from robustmix.tensors import within


class Conv2d(nn.Conv2d):
    """Channels last, with the kernel's shorter side along the rows.

    oneDNN has no fast kernel for the weight gradient of a wide filter: DeepSpeech2's 11×21 takes 200 times
    as long as the same filter turned on its side.
    """

    def forward(self, image: Tensor) -> Tensor:
        if self.kernel_size[1] <= self.kernel_size[0]:
            return super().forward(image.contiguous(memory_format=torch.channels_last))
        turned = image.transpose(2, 3).contiguous(memory_format=torch.channels_last)
        weight = self.weight.transpose(2, 3)
        return functional.conv2d(turned, weight, self.bias, self.stride[::-1], self.padding[::-1]).transpose(
            2, 3
        )


class Dropout(nn.Dropout):
    """On a CPU, each row's mask is the same however its batch is divided among lanes."""

    def __init__(self, p: float, batch_dim: int = 0) -> None:
        super().__init__(p)
        self.batch_dim = batch_dim

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cuda or not (self.training and self.p):
            return super().forward(inputs)
        return inputs * (uniform(inputs.shape, self.batch_dim) >= self.p).to(inputs.dtype).div_(1 - self.p)


class Dense(nn.Sequential, Part):
    """A hidden layer, applied to each frame."""

    def __init__(self, input_size: int, size: int = 256, dropout: float = 0.0) -> None:
        super().__init__(nn.Linear(input_size, size), nn.LeakyReLU(), Dropout(dropout))

    def forward(self, inputs: Tensor, frames: Tensor | None = None) -> Tensor:
        return super().forward(inputs)


def shortened(frames: Tensor, stride: int) -> Tensor:
    return (frames + stride - 1) // stride


class Convolutions(nn.Module):
    """2-D convolutions, [batch, frames, bands] to [frames, batch, size]. Pairs are (time, frequency)."""

    def __init__(
        self, bands: int, channels: int, kernels: Sequence[Sequence[int]], strides: Sequence[Sequence[int]]
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        self.time_strides = [stride[0] for stride in strides]
        for index, ((steps, width), (time_stride, band_stride)) in enumerate(
            zip(kernels, strides, strict=True)
        ):
            shape = (steps, width), (time_stride, band_stride), (steps // 2, width // 2)
            self.layers.append(Conv2d(channels if index else 1, channels, *shape))
            bands = -(-bands // band_stride)
        self.size = bands * (channels if kernels else 1)
        self.norm = nn.LayerNorm(self.size) if kernels else nn.Identity()

    def forward(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        image = features[..., None].permute(0, 3, 1, 2)
        for layer, stride in zip(self.layers, self.time_strides, strict=True):
            image, frames = layer(image), shortened(frames, stride)
            if layer is not self.layers[-1]:
                image = image.mul_(within(frames, image.shape[2])[:, None, :, None].to(image.dtype))
            image = functional.leaky_relu_(image)
        return self.norm(image.permute(2, 0, 3, 1).flatten(2)), frames
