"""A Conformer (Gulati et al., arXiv 2005.08100) that ignores padding, and whose cost grows only as the audio's length.

SpeechBrain's convolutions hear a row's padding, and torchaudio's normalise over the batch.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.models.layers import Convolutions, Dropout, shortened
from robustmix.models.parts import Part
from robustmix.tensors import within

_HIDDEN = -1e4
"""The bias that hides a frame from attention. It is finite, as a window may hold nothing but padding."""


class Windows:
    """A batch's frames in windows of `width`, the first of which starts `lead` frames early.

    Each head prefers near frames by a slope of its own (Press et al., arXiv 2108.12409).
    """

    def __init__(self, sounding: Tensor, width: int, lead: int, heads: int) -> None:
        self.width, self._batch, self._steps = width, *sounding.shape
        self._padding = lead, width - 1 - (lead + self._steps - 1) % width
        place = torch.arange(width, device=sounding.device)
        slopes = 2 ** -torch.linspace(1, 6, heads, device=sounding.device)
        hidden = (1 - functional.pad(sounding.float(), self._padding)).view(-1, 1, 1, width) * _HIDDEN
        self.bias = hidden - slopes[:, None, None] * (place - place[:, None]).abs()

    def split(self, frames: Tensor) -> Tensor:
        """[batch, frames, size] to [windows, width, size]."""
        return functional.pad(frames, (0, 0, *self._padding)).view(-1, self.width, frames.shape[2])

    def joined(self, windows: Tensor) -> Tensor:
        lead = self._padding[0]
        return windows.reshape(self._batch, -1, windows.shape[2])[:, lead : lead + self._steps]


class Attention(nn.Module):
    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self._heads, self._scale = (3 * heads, size // heads), (size // heads) ** -0.5
        self.norm, self.inward, self.outward = (
            nn.LayerNorm(size),
            nn.Linear(size, 3 * size),
            nn.Linear(size, size),
        )

    def forward(self, hidden: Tensor, windows: Windows) -> Tensor:
        parts = windows.split(self.inward(self.norm(hidden))).view(-1, windows.width, *self._heads)
        query, key, value = parts.transpose(1, 2).chunk(3, 1)
        # The fused kernels gain nothing on windows this small, and cuDNN's is built anew for each shape.
        heard = windows.bias.add(query @ key.transpose(2, 3), alpha=self._scale).softmax(3) @ value
        return self.outward(windows.joined(heard.transpose(1, 2).flatten(2)))


class Convolution(nn.Module):
    def __init__(self, size: int, kernel_size: int) -> None:
        super().__init__()
        self.norm, self.inward = nn.LayerNorm(size), nn.Linear(size, 2 * size)
        self.depthwise = nn.Conv2d(size, size, (kernel_size, 1), padding=(kernel_size // 2, 0), groups=size)
        self.inner_norm, self.outward = nn.LayerNorm(size), nn.Linear(size, size)

    def forward(self, hidden: Tensor, sounding: Tensor) -> Tensor:
        gated = functional.glu(self.inward(self.norm(hidden))) * sounding[..., None]
        # As an image with its channels last, the frames need no copying.
        mixed = self.depthwise(gated[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, :, 0]
        return self.outward(functional.silu(self.inner_norm(mixed)))


class FeedForward(nn.Module):
    def __init__(self, size: int, inner_size: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.inward, self.outward = nn.Linear(size, inner_size), nn.Linear(inner_size, size)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.outward(functional.silu(self.inward(self.norm(hidden))))


class Block(nn.Module):
    def __init__(self, size: int, heads: int, inner_size: int, kernel_size: int, dropout: float) -> None:
        super().__init__()
        self.before, self.after = FeedForward(size, inner_size), FeedForward(size, inner_size)
        self.attention, self.convolution = Attention(size, heads), Convolution(size, kernel_size)
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(size)

    def forward(self, hidden: Tensor, sounding: Tensor, windows: Windows) -> Tensor:
        hidden = self._added(hidden, self.before(hidden), 0.5)
        hidden = self._added(hidden, self.attention(hidden, windows))
        hidden = self._added(hidden, self.convolution(hidden, sounding))
        return self.norm(self._added(hidden, self.after(hidden), 0.5))

    def _added(self, hidden: Tensor, branch: Tensor, share: float = 1.0) -> Tensor:
        """Dropout takes a channel from all of a row's frames. A draw for each frame costs a fifth of a CPU's time."""
        if not (self.training and self.dropout.p):
            return hidden.add(branch, alpha=share)
        return hidden.addcmul(branch, self.dropout(torch.ones_like(branch[:, :1])), value=share)


class ConformerEncoder(Part):
    """Convolutions, whose kernels and strides are (time, frequency) pairs, and then `layers` Conformer blocks.

    Attention works within windows of `window` frames, which every other block shifts by half.
    """

    def __init__(
        self,
        input_size: int,
        cnn_channels: int = 32,
        cnn_kernels: Sequence[Sequence[int]] = ((5, 3), (3, 3), (3, 3)),
        cnn_strides: Sequence[Sequence[int]] = ((3, 1), (1, 2), (1, 2)),
        size: int = 128,
        layers: int = 4,
        heads: int = 4,
        inner_size: int = 256,
        kernel_size: int = 11,
        window: int = 32,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if min(layers, heads, window) < 1 or size % heads or not kernel_size % 2:
            raise ValueError(
                "a Conformer needs layers, a window, heads that divide size, and an odd kernel_size"
            )
        self.heads, self.window = heads, window
        self.cnn = Convolutions(input_size, cnn_channels, cnn_kernels, cnn_strides)
        self.projection = nn.Linear(self.cnn.size, size)
        self.blocks = nn.ModuleList(
            Block(size, heads, inner_size, kernel_size, dropout) for _ in range(layers)
        )

    def frames(self, lengths: Tensor) -> Tensor:
        return shortened(lengths, math.prod(self.cnn.time_strides))

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        hidden, frames = self.cnn(features, frames)
        hidden = self.projection(hidden.transpose(0, 1))
        sounding = within(frames, hidden.shape[1])
        windows = [Windows(sounding, self.window, lead, self.heads) for lead in (0, self.window // 2)]
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, sounding, windows[index % 2])
        return hidden
