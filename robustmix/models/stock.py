"""The baseline: a network of SpeechBrain's own parts, unchanged."""

from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.CRDNN import CRDNN
from speechbrain.nnet.linear import Linear
from speechbrain.nnet.RNN import LSTM
from speechbrain.processing.features import InputNormalization
from torch import Tensor

from robustmix.models.features import frame_count
from robustmix.models.network import Network


class StockCRDNN(Network):
    """SpeechBrain's CRDNN takes no lengths, so it is measured on batches without padding."""

    ignores_padding = False

    def __init__(
        self,
        vocab_size: int,
        bands: int = 40,
        cnn_channels: tuple[int, int] = (16, 32),
        rnn_layers: int = 2,
        rnn_size: int = 128,
        dnn_size: int = 256,
        dropout: float = 0.15,
    ) -> None:
        super().__init__()
        self.stride = 4
        self.features = Fbank(n_mels=bands)
        self.normalise = InputNormalization(norm_type="sentence")
        self.encoder = CRDNN(
            input_size=bands,
            dropout=dropout,
            cnn_channels=list(cnn_channels),
            time_pooling=True,
            time_pooling_size=self.stride,
            rnn_class=LSTM,
            rnn_layers=rnn_layers,
            rnn_neurons=rnn_size,
            dnn_blocks=1,
            dnn_neurons=dnn_size,
        )
        self.ctc = Linear(vocab_size, input_size=dnn_size)

    def frames(self, lengths: Tensor) -> Tensor:
        return frame_count(lengths) // self.stride

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        return self.encoder(self.normalise(self.features(wavs), lengths / wavs.shape[1]))
