"""Working under torchrun. In a single process every function here does the obvious thing."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, cast

from robustmix.errors import InputError
from robustmix.files import claimed

_PATIENCE = timedelta(hours=4)


def launched() -> bool:
    return "RANK" in os.environ and "LOCAL_RANK" in os.environ


def rank() -> int:
    return int(os.environ["RANK"]) if launched() else 0


def size() -> int:
    return int(os.environ["WORLD_SIZE"]) if launched() else 1


def is_leader() -> bool:
    return rank() == 0


def device(wanted: str | None = None) -> str:
    """The device asked for, else this process's GPU, else the CPU."""
    import torch

    gpus = torch.cuda.device_count()
    if wanted in (None, "auto", "cuda") and gpus:
        return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}"
    try:
        return str(torch.zeros(1, device="cpu" if wanted in (None, "auto") else wanted).device)
    except RuntimeError, AssertionError:
        raise InputError(f"device {wanted} is not available here") from None


def backend(device: str) -> str:
    """NCCL needs each process on this machine to train on a GPU of its own."""
    import torch

    own_gpu = torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return "nccl" if device.startswith("cuda") and own_gpu else "gloo"


def join(backend: str = "gloo") -> None:
    """Meet the other processes, if there are any. The first call's `backend` carries the gradients."""
    import torch.distributed as distributed

    if launched() and not distributed.is_initialized():
        distributed.init_process_group(backend, timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)


@cache
def group() -> Any:
    """A CPU group for Python objects."""
    import torch.distributed as distributed

    join()
    return distributed.new_group(backend="gloo", timeout=_PATIENCE)


def everyones[T](value: T) -> list[T]:
    """Each process's value, in order of rank. Also a barrier."""
    if not launched():
        return [value]
    import torch.distributed as distributed

    values: list[Any] = [None] * size()
    distributed.all_gather_object(values, value, group=group())
    return values


def in_turns[T, R](items: Sequence[T], work: Callable[[T], R]) -> Iterator[list[tuple[T, R]]]:
    """Each process works on one item a turn. After each turn, all get that turn's items and results."""
    for start in range(0, len(items), size()):
        turn = items[start : start + size()]
        results = everyones(work(turn[rank()]) if rank() < len(turn) else None)
        yield list(zip(turn, cast(list[R], results[: len(turn)]), strict=True))


def from_leader[T](work: Callable[[], T]) -> T:
    """Run `work` in the first process alone; all get its result, or its InputError."""
    outcome: Any = None
    if is_leader():
        try:
            outcome = work()
        except InputError as error:
            outcome = error
    outcome = everyones(outcome)[0]
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


@contextmanager
def shared_folder(folder: Path) -> Iterator[None]:
    """An output folder that the first process claims for all."""
    with claimed(folder) if is_leader() else nullcontext():
        everyones(None)
        yield
