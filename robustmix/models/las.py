"""Listen, Attend and Spell (Chan et al.), with optional joint CTC."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.decoding.beam import beam_search
from robustmix.models.features import Features, SpecAugment
from robustmix.models.layers import Convolutions
from robustmix.models.network import BLANK, Encoder, Hypotheses, Network, Output, ctc_head
from robustmix.models.recurrent import RecurrentStack
from robustmix.models.speller import Speller
from robustmix.tensors import within

_RESCORED = 16


class LAS(Network):
    """The defaults are the mixed-speech study's.

    The listener has a layer for each entry of `pyramid`, which first joins that many frames.
    `teacher_forcing` moves from its first value to its second over the run (scheduled sampling).
    `ctc_weight` is CTC's share of the loss and of the search's score.
    """

    def __init__(
        self,
        vocab_size: int,
        features: str = "mfcc",
        bands: int = 26,
        normalise: str = "level",
        masks: Sequence[float] = (0.0, 0.0),
        cnn_channels: int = 32,
        cnn_kernels: Sequence[Sequence[int]] = (),
        cnn_strides: Sequence[Sequence[int]] = (),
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
        super().__init__()
        if not 0 <= ctc_weight < 1 or beam_size < 1:
            raise ValueError("ctc_weight must be from 0 to below 1, and beam_size at least 1")
        front = Features(features, bands, normalise)
        cnn = Convolutions(front.size, cnn_channels, cnn_kernels, cnn_strides)
        rnn = RecurrentStack(nn.LSTM, cnn.size, listener_size, pyramid, dropout)
        self.encoder = Encoder(front, SpecAugment(*masks), cnn, rnn)
        self.speller = Speller(vocab_size, rnn.size, speller_size, attention_size, location_aware, dropout)
        self.ctc = ctc_head(rnn.size, vocab_size) if ctc_weight else None
        self.stride = self.encoder.stride
        self.label_smoothing, self.teacher_forcing = label_smoothing, teacher_forcing
        self.ctc_weight, self.beam_size = ctc_weight, beam_size

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        return self.encoder(wavs, lengths)

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Output:
        output = super().forward(wavs, lengths)
        if tokens is None:
            return output
        first, last = self.teacher_forcing
        forcing = first + (last - first) * progress if self.training else 1.0
        # On a CPU, the speller's small products are slower in bfloat16, and each shape compiles a kernel.
        with torch.autocast("cpu", enabled=False):
            logits = self.speller(output.encoded.float(), output.frames, tokens, forcing)
        return output._replace(speller_logits=logits)

    def loss(self, output: Output, tokens: Tensor, token_counts: Tensor) -> Tensor:
        assert output.speller_logits is not None
        targets = functional.pad(tokens, (0, 1), value=BLANK)
        targets = targets.masked_fill(~within(token_counts.to(tokens.device) + 1, targets.shape[1]), -100)
        logits = output.speller_logits.float().flatten(0, 1)
        spelling = functional.cross_entropy(logits, targets.flatten(), label_smoothing=self.label_smoothing)
        if self.ctc is None:
            return spelling
        return spelling.lerp(super().loss(output, tokens, token_counts), self.ctc_weight)

    def decode(self, output: Output, quick: bool = False) -> list[list[int]]:
        rows = beam_search(self.speller, *output[:3], self.ctc_weight, 1 if quick else self.beam_size)
        return [hypotheses[0][0] for hypotheses in rows]

    def alternatives(self, output: Output) -> list[Hypotheses]:
        beams = max(self.beam_size, _RESCORED)
        return beam_search(self.speller, *output[:3], self.ctc_weight, beams, wanted=beams)
