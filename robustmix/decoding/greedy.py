"""CTC's best path."""

from itertools import groupby

from torch import Tensor

from robustmix.decoding.tokenizer import BLANK


def best_paths(log_probs: Tensor, frames: Tensor) -> list[list[int]]:
    """Each row's tokens, from [batch, frames, vocab]."""
    paths = zip(log_probs.argmax(2).tolist(), frames.tolist(), strict=True)
    return [[token for token, _ in groupby(path[:count]) if token != BLANK] for path, count in paths]


def frames_needed(tokens: list[int]) -> int:
    """The fewest frames on which CTC can emit `tokens`: a repeat needs a blank before it."""
    return 2 * len(tokens) - sum(1 for _ in groupby(tokens))
