"""What every model offers to training, decoding and export."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.decoding.greedy import best_paths, frames_needed
from robustmix.decoding.tokenizer import BLANK, Hypotheses
from robustmix.models.features import frame_count
from robustmix.models.layers import shortened


class Output(NamedTuple):
    """Batch first. `frames` are integers on the CPU."""

    encoded: Tensor
    frames: Tensor
    ctc_log_probs: Tensor | None = None
    speller_logits: Tensor | None = None

    def ctc_rows(self) -> list[Tensor]:
        """Each row's [frames, vocab], on the CPU and without its padding."""
        assert self.ctc_log_probs is not None
        return [row[:frames] for row, frames in zip(self.ctc_log_probs.cpu(), self.frames, strict=True)]


class Network(nn.Module):
    """A recogniser trained with CTC. Subclasses set `ctc` and `stride`, and define `encode`.

    The constructor takes `vocab_size` and otherwise plain values only, which are stored with the weights.
    """

    ctc: nn.Module | None
    stride: int
    """Feature frames to one output frame."""
    config: dict[str, Any]
    ignores_padding = True
    epoch = 0
    """In training, the present one."""

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        """[batch, samples], zero after each row's length, to [batch, frames, size]."""
        raise NotImplementedError

    def encoded(self, wavs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`encode`, and each row's frames on the CPU."""
        return self.encode(wavs, lengths.to(wavs.device)), self.frames(lengths.cpu())

    def frames(self, lengths: Tensor) -> Tensor:
        """Output frames for inputs of `lengths` samples."""
        return shortened(frame_count(lengths), self.stride)

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Output:
        """`tokens` and `progress`, the share of training done, serve models with a speller."""
        encoded, frames = self.encoded(wavs, lengths)
        log_probs = None if self.ctc is None else self.ctc(encoded).float().log_softmax(2)
        return Output(encoded, frames, log_probs)

    def loss(self, output: Output, tokens: Tensor, token_counts: Tensor) -> Tensor:
        """Mean over tokens. A row whose target cannot fit adds nothing; see `too_short`."""
        assert output.ctc_log_probs is not None
        log_probs = output.ctc_log_probs.transpose(0, 1)
        total = functional.ctc_loss(log_probs, tokens, output.frames, token_counts, BLANK, "sum", True)
        return total / max(int(token_counts.sum()), 1)

    def imitation(self, output: Any, lesson: Any, tokens: Tensor, token_counts: Tensor) -> Tensor:
        """The loss of a network that learns from a teacher's `lesson`, and from any tokens."""
        raise NotImplementedError

    def too_short(self, output: Output, tokens: Tensor, token_counts: Tensor) -> int:
        """How many rows have too few frames for CTC to emit their tokens."""
        rows = zip(tokens.tolist(), token_counts.tolist(), output.frames.tolist(), strict=True)
        return (
            0 if self.ctc is None else sum(frames_needed(row[:count]) > frames for row, count, frames in rows)
        )

    def decode(self, output: Output, quick: bool = False) -> list[list[int]]:
        """Each row's tokens. `quick` asks for greedy search from a model that would use a beam."""
        assert output.ctc_log_probs is not None
        return best_paths(output.ctc_log_probs, output.frames)

    def alternatives(self, output: Output) -> Sequence[Tensor | Hypotheses]:
        """For each row, what a language model chooses from: CTC's [frames, vocab], or whole hypotheses."""
        return output.ctc_rows()


def ctc_head(input_size: int, vocab_size: int) -> nn.Linear:
    """An output layer that starts by favouring the blank, which CTC would otherwise spend epochs learning."""
    head = nn.Linear(input_size, vocab_size)
    with torch.no_grad():
        head.bias[BLANK] = math.log(vocab_size)
    return head
