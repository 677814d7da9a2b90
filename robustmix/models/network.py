"""What every model offers to training, decoding and export."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.decoding.tokenizer import BLANK, Hypotheses
from robustmix.errors import InputError, first_line
from robustmix.models.features import Features, SpecAugment, frame_count
from robustmix.models.layers import Convolutions, shortened
from robustmix.models.recurrent import RecurrentStack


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

    def encode(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        """[batch, samples], zero after each row's length, to [batch, frames, size]."""
        raise NotImplementedError

    def frames(self, lengths: Tensor) -> Tensor:
        """Output frames for inputs of `lengths` samples."""
        return shortened(frame_count(lengths), self.stride)

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Output:
        """`tokens` and `progress`, the share of training done, serve models with a speller."""
        encoded = self.encode(wavs, lengths.to(wavs.device))
        log_probs = None if self.ctc is None else self.ctc(encoded).float().log_softmax(2)
        return Output(encoded, self.frames(lengths.cpu()), log_probs)

    def loss(self, output: Output, tokens: Tensor, token_counts: Tensor) -> Tensor:
        """Mean over tokens. A row whose target cannot fit adds nothing; see `frames_needed`."""
        assert output.ctc_log_probs is not None
        log_probs = output.ctc_log_probs.transpose(0, 1)
        total = functional.ctc_loss(log_probs, tokens, output.frames, token_counts, BLANK, "sum", True)
        return total / max(int(token_counts.sum()), 1)

    def decode(self, output: Output, quick: bool = False) -> list[list[int]]:
        """Each row's tokens. `quick` asks for greedy search from a model that would use a beam."""
        assert output.ctc_log_probs is not None
        paths = zip(output.ctc_log_probs.argmax(2).tolist(), output.frames.tolist(), strict=True)
        return [[token for token, _ in groupby(path[:frames]) if token != BLANK] for path, frames in paths]

    def alternatives(self, output: Output) -> Sequence[Tensor | Hypotheses]:
        """For each row, what a language model chooses from: CTC's [frames, vocab], or whole hypotheses."""
        return output.ctc_rows()


def frames_needed(tokens: list[int]) -> int:
    """The fewest frames on which CTC can emit `tokens`: a repeat needs a blank before it."""
    return 2 * len(tokens) - sum(1 for _ in groupby(tokens))


class Encoder(nn.Module):
    """Features, convolutions, then recurrent layers: the trunk that all three models share."""

    def __init__(
        self, features: Features, masks: SpecAugment, cnn: Convolutions, rnn: RecurrentStack
    ) -> None:
        super().__init__()
        self.features, self.masks, self.cnn, self.rnn = features, masks, cnn, rnn
        self.stride = math.prod([*cnn.time_strides, *rnn.pyramid])

    def forward(self, wavs: Tensor, lengths: Tensor) -> Tensor:
        frames = frame_count(lengths)
        features = self.masks(self.features(wavs, lengths), frames)
        return self.rnn(*self.cnn(features, frames))[0].transpose(0, 1)


def ctc_head(size: int, vocab_size: int) -> nn.Linear:
    """An output layer that starts by favouring the blank, which CTC would otherwise spend epochs learning."""
    head = nn.Linear(size, vocab_size)
    with torch.no_grad():
        head.bias[BLANK] = math.log(vocab_size)
    return head


def configuration(architecture: Callable[..., Network]) -> tuple[type[Network], dict[str, Any]]:
    """The class and all constructor arguments but `vocab_size` of what an hparams file's `!name:` gave."""
    kind, given = (
        (architecture.func, architecture.keywords)
        if isinstance(architecture, partial)
        else (architecture, {})
    )
    if not (isinstance(kind, type) and issubclass(kind, Network)):
        raise InputError("model must name a network class, as in 'model: !name:robustmix.models.CRDNN'")
    try:
        bound = inspect.signature(kind).bind_partial(**given)
    except TypeError as error:
        raise InputError(f"model {kind.__name__} {error}") from None
    bound.apply_defaults()
    return kind, {key: value for key, value in bound.arguments.items() if key != "vocab_size"}


def build(kind: type[Network], config: Mapping[str, Any], vocab_size: int) -> Network:
    try:
        network = kind(vocab_size=vocab_size, **config)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot build {kind.__name__}: {first_line(error)}") from None
    network.config = dict(config)
    return network
