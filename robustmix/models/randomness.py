"""Random numbers for dropout and masks that are the same however a batch is divided among threads."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

_thread = threading.local()


@contextmanager
def share_of_batch(generator: torch.Generator, rows: slice, batch_size: int) -> Iterator[None]:
    """Within the block, this thread draws for the whole batch from `generator`, and keeps `rows`."""
    _thread.share = generator, rows, batch_size
    try:
        yield
    finally:
        _thread.share = None


def uniform(shape: Sequence[int], batch_dim: int = 0) -> Tensor:
    if not getattr(_thread, "share", None):
        return torch.rand(tuple(shape))
    generator, rows, batch_size = _thread.share
    whole = torch.rand(*shape[:batch_dim], batch_size, *shape[batch_dim + 1 :], generator=generator)
    return whole[(slice(None),) * batch_dim + (rows,)]
