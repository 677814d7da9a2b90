"""What an exported `hyperparams.yaml` names, so that SpeechBrain's inference classes can run a model."""

from pathlib import Path
from typing import Any

import torch
from speechbrain.utils import checkpoints
from torch import Tensor, nn

from robustmix.decoding.ngram import NgramSearch
from robustmix.files import read_text
from robustmix.models.network import Network, Output
from robustmix.tensors import counts, within


class Encoder(nn.Module):
    """(wavs, relative lengths) to encoded frames that are exactly zero in the padding.

    Relative lengths do not give the exact frame count, so `Decoder` reads it from those zeros.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, wavs: Tensor, wav_lens: Tensor) -> Tensor:
        lengths = counts(wav_lens, wavs.shape[1])
        encoded, frames = self.network.encoded(wavs * within(lengths, wavs.shape[1]), lengths)
        return encoded * within(frames.to(encoded.device), encoded.shape[1])[..., None]


@checkpoints.register_checkpoint_hooks
class Decoder(nn.Module):
    def __init__(self, network: Network, tokenizer: Any, lm_weights: list[float] | None) -> None:
        super().__init__()
        self.network, self.tokenizer, self.lm_weights = network, tokenizer, lm_weights
        self.lm: NgramSearch | None = None

    @checkpoints.mark_as_transfer
    def load_lm(self, path: Path) -> None:
        pieces = self.tokenizer.id_to_piece(list(range(len(self.tokenizer))))
        self.lm = NgramSearch(read_text(Path(path)), pieces, *self.lm_weights or ())

    def forward(self, encoded: Tensor, wav_lens: Tensor) -> tuple[list[list[int]], None, None, None]:
        frames = torch.count_nonzero(encoded.any(2), 1).cpu()
        log_probs = None if self.network.ctc is None else self.network.ctc(encoded).log_softmax(2)
        output = Output(encoded, frames, log_probs)
        if self.lm:
            tokens = [self.tokenizer.encode(self.lm(row)) for row in self.network.alternatives(output)]
        else:
            tokens = self.network.decode(output)
        return tokens, None, None, None


def decode(decoder: Decoder, encoded: Tensor, wav_lens: Tensor) -> list[list[int]]:
    return decoder(encoded, wav_lens)[0]
