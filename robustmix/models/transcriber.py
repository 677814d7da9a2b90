"""A trained network with its tokenizer: audio in, text out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.models.network import Hypotheses, Network, Output
from robustmix.models.ngram import NgramSearch
from robustmix.models.tokenizer import Tokenizer

T = TypeVar("T")

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

_BATCH_S = {"cpu": 100, "cuda": 2000}
_SHORTEST = 1600
"""A network that does not mask padding may not take less than this; shorter audio gets silence added."""


def autocast(device: str | torch.device, precision: str) -> torch.autocast:
    lowered = precision != "fp32"
    return torch.autocast(torch.device(device).type, DTYPES[precision] if lowered else None, lowered)


def padded(arrays: Sequence[Samples]) -> tuple[Tensor, Tensor]:
    """[batch, samples] filled with zeros, and the integer lengths."""
    lengths = [len(array) for array in arrays]
    batch = np.zeros((len(arrays), max(lengths)), np.float32)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(batch), torch.tensor(lengths)


def batches(lengths: Sequence[int], samples: int, equal: bool = False) -> Iterator[list[int]]:
    """Indices in groups of similar length (or `equal` length) that pad to at most `samples`."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        full = (len(group) + 1) * lengths[index] > samples
        if group and (full or (equal and lengths[index] != lengths[group[0]])):
            yield group
            group = []
        group.append(index)
    if group:
        yield group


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

    def _each(self, arrays: Sequence[Samples], read: Callable[[Output], Sequence[T]]) -> list[T]:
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
