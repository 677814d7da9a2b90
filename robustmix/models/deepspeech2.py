"""DeepSpeech2 (Amodei et al.): two convolutions, bidirectional GRUs and one linear layer, trained with CTC."""

from collections.abc import Sequence

from torch import Tensor, nn

from robustmix.models.features import Features, SpecAugment
from robustmix.models.layers import Convolutions
from robustmix.models.network import Encoder, Network, ctc_head
from robustmix.models.recurrent import RecurrentStack


class DeepSpeech2(Network):
    """The defaults are the robustness study's size.

    Layer normalisation stands in for batch normalisation, under which a transcript in training would
    depend on the rest of the batch and DDP would not run on CPUs.
    """

    def __init__(
        self,
        vocab_size: int,
        features: str = "spectrogram",
        bands: int = 40,
        normalise: str = "utterance",
        masks: Sequence[float] = (0.0, 0.0),
        cnn_channels: int = 32,
        cnn_kernels: Sequence[Sequence[int]] = ((11, 41), (11, 21)),
        cnn_strides: Sequence[Sequence[int]] = ((2, 2), (1, 2)),
        rnn_layers: int = 5,
        rnn_size: int = 512,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        front = Features(features, bands, normalise)
        cnn = Convolutions(front.size, cnn_channels, cnn_kernels, cnn_strides)
        rnn = RecurrentStack(nn.GRU, cnn.size, rnn_size, [1] * rnn_layers, dropout)
        self.encoder = Encoder(front, SpecAugment(*masks), cnn, rnn)
        self.ctc = ctc_head(rnn.size, vocab_size)
        self.stride = self.encoder.stride

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        return self.encoder(wavs, lengths)
