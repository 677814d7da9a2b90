"""Convolutions, bidirectional LSTMs and a dense layer, trained with CTC."""

from collections.abc import Sequence

from torch import Tensor, nn

from robustmix.models.features import Features, SpecAugment
from robustmix.models.layers import Convolutions, Dropout
from robustmix.models.network import Encoder, Network, ctc_head
from robustmix.models.recurrent import RecurrentStack


class CRDNN(Network):
    def __init__(
        self,
        vocab_size: int,
        features: str = "log_mel",
        bands: int = 40,
        normalise: str = "level",
        masks: Sequence[float] = (0.2, 0.08),
        cnn_channels: int = 32,
        cnn_kernels: Sequence[Sequence[int]] = ((5, 5), (5, 5), (3, 3)),
        cnn_strides: Sequence[Sequence[int]] = ((2, 1), (2, 2), (1, 2)),
        rnn_layers: int = 3,
        rnn_size: int = 128,
        dnn_size: int = 256,
        dropout: float = 0.15,
    ) -> None:
        super().__init__()
        front = Features(features, bands, normalise)
        cnn = Convolutions(front.size, cnn_channels, cnn_kernels, cnn_strides)
        rnn = RecurrentStack(nn.LSTM, cnn.size, rnn_size, [1] * rnn_layers, dropout)
        self.encoder = Encoder(front, SpecAugment(*masks), cnn, rnn)
        self.dnn = nn.Sequential(nn.Linear(rnn.size, dnn_size), nn.LeakyReLU(), Dropout(dropout))
        self.ctc = ctc_head(dnn_size, vocab_size)
        self.stride = self.encoder.stride

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        return self.dnn(self.encoder(wavs, lengths))
