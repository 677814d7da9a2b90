"""Random numbers for dropout and masks that stay repeatable when several threads train at once."""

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
