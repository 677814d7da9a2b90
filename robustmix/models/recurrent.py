"""Bidirectional recurrent layers that ignore padding without packing, which is slow on a CPU."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.models.gru import gru_pair
from robustmix.models.layers import Convolutions, Dropout, shortened
from robustmix.models.parts import Part
from robustmix.tensors import within


class Bidirectional(nn.Module):
    """Two one-way layers; the second reads each row reversed within its own length."""

    def __init__(self, cell: type[nn.LSTM] | type[nn.GRU], input_size: int, size: int) -> None:
        super().__init__()
        self.ahead, self.behind = cell(input_size, size), cell(input_size, size)

    def forward(self, inputs: Tensor, reversal: Tensor) -> Tensor:
        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, reversal).view(values.shape)

        own = inputs.is_cpu and not torch.onnx.is_in_onnx_export()
        if isinstance(self.ahead, nn.GRU) and isinstance(self.behind, nn.GRU) and own:
            ahead, behind = gru_pair(self.ahead, self.behind, (inputs, reverse(inputs)))
        else:
            ahead, behind = self.ahead(inputs)[0], self.behind(reverse(inputs))[0]
        return torch.cat([ahead, reverse(behind)], 2)


def _reversal(frames: Tensor, steps: int) -> Tensor:
    """Indices into [steps·batch] that reverse each row and leave its padding in place."""
    step = torch.arange(steps, device=frames.device)[:, None]
    mirrored = torch.where(step < frames, frames - 1 - step, step)
    return (mirrored * frames.shape[0] + torch.arange(frames.shape[0], device=frames.device)).flatten()


class RecurrentStack(nn.Module):
    """[frames, batch, input_size] to [frames, batch, 2·size].

    There is a layer for each entry of `pyramid`, which first joins that many neighbouring frames.
    A layer that keeps the shape is added to its input.
    """

    def __init__(
        self,
        cell: type[nn.LSTM] | type[nn.GRU],
        input_size: int,
        size: int,
        pyramid: Sequence[int],
        dropout: float,
    ) -> None:
        super().__init__()
        self.pyramid, self.size = list(pyramid), 2 * size
        self.layers = nn.ModuleList(
            Bidirectional(cell, (self.size if index else input_size) * joined, size)
            for index, joined in enumerate(pyramid)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(self.size) for _ in pyramid)
        self.dropout = Dropout(dropout, batch_dim=1)

    def forward(self, hidden: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        for index, (layer, norm, joined) in enumerate(
            zip(self.layers, self.norms, self.pyramid, strict=True)
        ):
            if joined > 1:
                hidden = hidden * within(frames, hidden.shape[0]).T[..., None]
                hidden = functional.pad(hidden, (0, 0, 0, 0, 0, joined - 1 - (hidden.shape[0] - 1) % joined))
                hidden = hidden.reshape(-1, joined, *hidden.shape[1:]).transpose(1, 2).flatten(2)
                frames = shortened(frames, joined)
            output = self.dropout(layer(hidden, _reversal(frames, hidden.shape[0])))
            hidden = norm(output + hidden if index and joined == 1 else output)
        return hidden, frames


class RecurrentEncoder(Part):
    """Convolutions, whose kernels and strides are (time, frequency) pairs, and then "lstm" or "gru" layers.

    `pyramid` stands in for `rnn_layers`: a layer for each entry, which first joins that many frames. Layers are
    normalised one frame at a time, since under batch normalisation a row would depend on the rest of its batch.
    """

    def __init__(
        self,
        input_size: int,
        cnn_channels: int = 32,
        cnn_kernels: Sequence[Sequence[int]] = (),
        cnn_strides: Sequence[Sequence[int]] = (),
        cell: str = "lstm",
        rnn_layers: int = 3,
        rnn_size: int = 128,
        dropout: float = 0.0,
        pyramid: Sequence[int] = (),
    ) -> None:
        super().__init__()
        if cell not in ("lstm", "gru"):
            raise ValueError(f"cell must be lstm or gru, not {cell}")
        self.cnn = Convolutions(input_size, cnn_channels, cnn_kernels, cnn_strides)
        kind = nn.LSTM if cell == "lstm" else nn.GRU
        self.rnn = RecurrentStack(kind, self.cnn.size, rnn_size, pyramid or [1] * rnn_layers, dropout)

    def frames(self, lengths: Tensor) -> Tensor:
        return shortened(lengths, math.prod([*self.cnn.time_strides, *self.rnn.pyramid]))

    def forward(self, features: Tensor, frames: Tensor) -> Tensor:
        return self.rnn(*self.cnn(features, frames))[0].transpose(0, 1)
