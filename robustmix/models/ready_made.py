"""Whole networks from plain arguments, for an hparams file's `model` key and for Python."""

from collections.abc import Sequence
from functools import partial

from robustmix.models.assembled import Assembled
from robustmix.models.features import Features, SpecAugment
from robustmix.models.layers import Dense
from robustmix.models.recurrent import RecurrentEncoder
from robustmix.models.speller import Speller

Pairs = Sequence[Sequence[int]]


class CRDNN(Assembled):
    """Convolutions, bidirectional LSTMs and a dense layer, trained with CTC."""

    def __init__(
        self,
        vocab_size: int,
        features: str = "log_mel",
        bands: int = 40,
        normalise: str = "level",
        masks: Sequence[float] = (0.2, 0.08),
        cnn_channels: int = 32,
        cnn_kernels: Pairs = ((5, 5), (5, 5), (3, 3)),
        cnn_strides: Pairs = ((2, 1), (2, 2), (1, 2)),
        rnn_layers: int = 3,
        rnn_size: int = 128,
        dnn_size: int = 256,
        dropout: float = 0.15,
    ) -> None:
        front, cnn = Features(features, bands, normalise), (cnn_channels, cnn_kernels, cnn_strides)
        encoder = RecurrentEncoder(front.size, *cnn, "lstm", rnn_layers, rnn_size, dropout)
        dnn = partial(Dense, size=dnn_size, dropout=dropout)
        super().__init__(vocab_size, front, encoder, fea_augment=SpecAugment(masks[0], masks[1]), dnn=dnn)


class DeepSpeech2(Assembled):
    """Amodei et al.: two convolutions and bidirectional GRUs. The defaults are the robustness study's size."""

    def __init__(
        self,
        vocab_size: int,
        features: str = "spectrogram",
        bands: int = 40,
        normalise: str = "utterance",
        masks: Sequence[float] = (0.0, 0.0),
        cnn_channels: int = 32,
        cnn_kernels: Pairs = ((11, 41), (11, 21)),
        cnn_strides: Pairs = ((2, 2), (1, 2)),
        rnn_layers: int = 5,
        rnn_size: int = 512,
        dropout: float = 0.0,
    ) -> None:
        front, cnn = Features(features, bands, normalise), (cnn_channels, cnn_kernels, cnn_strides)
        encoder = RecurrentEncoder(front.size, *cnn, "gru", rnn_layers, rnn_size, dropout)
        super().__init__(vocab_size, front, encoder, fea_augment=SpecAugment(masks[0], masks[1]))


class LAS(Assembled):
    """Listen, Attend and Spell (Chan et al.). The defaults are the mixed-speech study's."""

    def __init__(
        self,
        vocab_size: int,
        features: str = "mfcc",
        bands: int = 26,
        normalise: str = "level",
        masks: Sequence[float] = (0.0, 0.0),
        cnn_channels: int = 32,
        cnn_kernels: Pairs = (),
        cnn_strides: Pairs = (),
        pyramid: Sequence[int] = (2, 2),
        listener_size: int = 256,
        speller_size: int = 512,
        attention_size: int = 128,
        location_aware: bool = False,
        dropout: float = 0.0,
        label_smoothing: float = 0.1,
        teacher_forcing: Sequence[float] = (0.8, 0.0),
        ctc_weight: float = 0.0,
        beam_size: int = 1,
    ) -> None:
        front, cnn = Features(features, bands, normalise), (cnn_channels, cnn_kernels, cnn_strides)
        listener = RecurrentEncoder(
            front.size, *cnn, rnn_size=listener_size, dropout=dropout, pyramid=pyramid
        )
        speller = partial(
            Speller,
            size=speller_size,
            attention_size=attention_size,
            location_aware=location_aware,
            dropout=dropout,
            label_smoothing=label_smoothing,
            teacher_forcing=teacher_forcing,
            ctc_weight=ctc_weight,
            beam_size=beam_size,
        )
        super().__init__(
            vocab_size, front, listener, fea_augment=SpecAugment(masks[0], masks[1]), speller=speller
        )
