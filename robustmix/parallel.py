"""Working under torchrun. In a single process every function here does the obvious thing."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from robustmix.errors import InputError
from robustmix.files import claimed

T = TypeVar("T")
R = TypeVar("R")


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
    except (RuntimeError, AssertionError):
        raise InputError(f"device {wanted} is not available here") from None


@cache
def group() -> Any:
    """Join the other processes, and return a CPU group for Python objects."""
    import torch
    import torch.distributed as distributed

    patience = timedelta(hours=4)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if own_gpu() else "gloo", timeout=patience)
        atexit.register(distributed.destroy_process_group)
        if own_gpu():
            torch.cuda.set_device(device())
    return distributed.new_group(backend="gloo", timeout=patience)


def own_gpu() -> bool:
    """Whether each process on this machine has a GPU to itself, as NCCL requires."""
    import torch

    return torch.cuda.device_count() >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def everyones(value: T) -> list[T]:
    """Each process's value, in order of rank. Also a barrier."""
    if not launched():
        return [value]
    import torch.distributed as distributed

    values: list[Any] = [None] * size()
    distributed.all_gather_object(values, value, group=group())
    return values


def in_turns(items: Sequence[T], work: Callable[[T], R]) -> Iterator[list[tuple[T, R]]]:
    """Each process works on one item a turn. After each turn, all get that turn's items and results."""
    for start in range(0, len(items), size()):
        turn = items[start : start + size()]
        results = everyones(work(turn[rank()]) if rank() < len(turn) else None)
        yield list(zip(turn, cast(list[R], results[: len(turn)]), strict=True))


def from_leader(work: Callable[[], T]) -> T:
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
