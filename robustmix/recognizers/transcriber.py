"""A trained network with its tokenizer: audio in, text out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.decoding.ngram import NgramSearch
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.models.network import Hypotheses, Network, Output
from robustmix.tensors import autocast, batches, padded

_BATCH_S = {"cpu": 100, "cuda": 2000}
_SHORTEST = 1600
"""A network that does not mask padding may not take less than this; shorter audio gets silence added."""


@dataclass
class Transcriber:
    network: Network
    tokenizer: Tokenizer
    lm: NgramSearch | None = None
    precision: str = "fp32"

    def __call__(self, arrays: Sequence[Samples]) -> list[str]:
        return self._each(arrays, self._texts)

    def embed(self, arrays: Sequence[Samples]) -> Samples:
        """[utterances, size]: the encoder's output, averaged over each utterance's own frames."""

        def means(output: Output) -> list[Samples]:
            rows = zip(output.encoded, output.frames, strict=True)
            return [encoded[:frames].float().mean(0).cpu().numpy() for encoded, frames in rows]

        return np.stack(self._each(arrays, means))

    def alternatives(self, arrays: Sequence[Samples]) -> list[Tensor | Hypotheses]:
        """What a language model would choose from, for each utterance."""
        return self._each(arrays, self.network.alternatives)

    def log_probs(self, arrays: Sequence[Samples]) -> list[Tensor]:
        """Each utterance's CTC output, [frames, vocab]."""
        return self._each(arrays, Output.ctc_rows)

    def _texts(self, output: Output) -> list[str]:
        if self.lm:
            return [self.lm(row) for row in self.network.alternatives(output)]
        return [self.tokenizer.decode(tokens) for tokens in self.network.decode(output)]

    def _each[T](self, arrays: Sequence[Samples], read: Callable[[Output], Sequence[T]]) -> list[T]:
        """Run the network in batches, and return what `read` makes of each row, in the arrays' order."""
        device = next(self.network.eval().parameters()).device
        exact = not self.network.ignores_padding
        if exact:
            arrays = [np.pad(array, (0, max(_SHORTEST - len(array), 0))) for array in arrays]
        limit = _BATCH_S.get(device.type, _BATCH_S["cpu"]) * SAMPLE_RATE
        rows: dict[int, T] = {}
        for indices in batches([len(array) for array in arrays], limit, exact):
            wavs, lengths = padded([arrays[index] for index in indices])
            with torch.inference_mode(), autocast(device, self.precision):
                rows.update(zip(indices, read(self.network(wavs.to(device), lengths)), strict=True))
        return [rows[index] for index in range(len(arrays))]
