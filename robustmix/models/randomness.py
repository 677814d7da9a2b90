"""Random numbers for dropout and masks that stay repeatable when several threads train at once."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

_thread = threading.local()


@contextmanager
def own_generator(seed: int) -> Iterator[None]:
    """Within the block, this thread's CPU draws come from `seed` and not from torch's shared generator."""
    _thread.generator = torch.Generator().manual_seed(seed)
    try:
        yield
    finally:
        _thread.generator = None


def uniform(shape: Sequence[int]) -> Tensor:
    return torch.rand(tuple(shape), generator=getattr(_thread, "generator", None))


def kept(shape: Sequence[int], dropped: float) -> Tensor:
    """A mask that is false for a share `dropped` of its values."""
    count = math.prod(shape)
    bits = torch.empty(-(-count // 4), dtype=torch.int64)
    bits.random_(-(1 << 63), None, generator=getattr(_thread, "generator", None))
    return bits.view(torch.int16)[:count].view(*shape) >= min(
        round((dropped - 0.5) * (1 << 16)), (1 << 15) - 1
    )
