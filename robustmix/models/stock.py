"""The baseline as a whole network: SpeechBrain's own parts, unchanged."""

from functools import partial

from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.CRDNN import CRDNN
from speechbrain.nnet.linear import Linear
from speechbrain.nnet.RNN import LSTM
from speechbrain.processing.features import InputNormalization

from robustmix.models.assembled import Assembled


class StockCRDNN(Assembled):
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
        encoder = partial(
            CRDNN,
            dropout=dropout,
            cnn_channels=list(cnn_channels),
            time_pooling=True,
            time_pooling_size=4,
            rnn_class=LSTM,
            rnn_layers=rnn_layers,
            rnn_neurons=rnn_size,
            dnn_blocks=1,
            dnn_neurons=dnn_size,
        )
        normalize = InputNormalization(norm_type="sentence")
        super().__init__(vocab_size, Fbank(n_mels=bands), encoder, normalize, ctc_lin=Linear)
