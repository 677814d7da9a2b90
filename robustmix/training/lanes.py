"""Using all CPU cores on a small network.

A small recurrent layer runs no faster on two threads than on one, because they must meet at every frame. Two
threads that each take half of the batch's rows nearly double the speed. Only the network is divided: the loss sees
the whole batch, and dropout draws the same masks, so the gradient is that of one thread.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from robustmix.models.network import Network, Output
from robustmix.models.randomness import share_of_batch

_ROW_BY_ROW = (
    nn.Linear,
    nn.Conv2d,
    nn.LSTM,
    nn.GRU,
    nn.LSTMCell,
    nn.LayerNorm,
    nn.LeakyReLU,
    nn.Embedding,
    nn.ModuleList,
    nn.Identity,
)


def divisible(network: Network) -> bool:
    """Only of robustmix's own parts is it known that rows never meet, and where random numbers come from."""
    kinds = {type(module) for module in network.modules()}
    return network.ignores_padding and all(
        k in _ROW_BY_ROW or k.__module__.startswith("robustmix.") for k in kinds
    )


class Lanes(nn.Module):
    """The network, with the rows of each training batch divided among `count` threads."""

    def __init__(self, network: Network, count: int) -> None:
        super().__init__()
        self.network, self.count, self._threads = network, count, torch.get_num_threads()
        self._each = max(self._threads // count, 1)
        self.pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(self._each,))

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("network"), name)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within the block, torch's threads are divided among the lanes."""
        torch.set_num_threads(self._each)
        try:
            yield
        finally:
            self.pool.shutdown()
            torch.set_num_threads(self._threads)

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Output:
        if len(wavs) < self.count or wavs.requires_grad:
            return self.network(wavs, lengths, tokens, progress)
        state, with_gradients = torch.get_rng_state(), torch.is_grad_enabled()
        casting = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")
        generators = [torch.Generator().set_state(state) for _ in range(self.count)]

        def lane(index: int) -> Output:
            rows = slice(index, None, self.count)
            with (
                share_of_batch(generators[index], rows, len(wavs)),
                torch.autocast("cpu", *casting),
                torch.set_grad_enabled(with_gradients),
            ):
                return self.network(
                    wavs[rows], lengths[rows], None if tokens is None else tokens[rows], progress
                )

        outputs = list(self.pool.map(lane, range(self.count)))
        torch.set_rng_state(generators[0].get_state())
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        return Output(*_Joined.apply(self.pool, outputs, *weights))


class _Joined(torch.autograd.Function):
    """The lanes' outputs as one batch. Each lane's graph stays its own, and is walked back in its own thread."""

    @staticmethod
    def forward(
        ctx: Any, pool: ThreadPoolExecutor, outputs: list[Output], *weights: Tensor
    ) -> tuple[Any, ...]:
        ctx.pool, ctx.outputs, ctx.weights = pool, outputs, weights
        ctx.set_materialize_grads(False)
        return tuple(
            None if parts[0] is None else _interleaved(parts) for parts in zip(*outputs, strict=True)
        )

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        count = len(ctx.outputs)

        def lane(index: int) -> tuple[Tensor | None, ...]:
            pairs = zip(ctx.outputs[index], gradients, strict=True)
            used = [
                (part, whole[index::count])
                for part, whole in pairs
                if whole is not None and part.requires_grad
            ]
            return torch.autograd.grad(
                [part for part, _ in used], ctx.weights, [g for _, g in used], allow_unused=True
            )

        shares = zip(*ctx.pool.map(lane, range(count)), strict=True)
        return None, None, *(None if first is None else sum(others, first) for first, *others in shares)


def _interleaved(parts: tuple[Tensor, ...]) -> Tensor:
    whole = parts[0].new_empty(sum(map(len, parts)), *parts[0].shape[1:])
    for index, part in enumerate(parts):
        whole[index :: len(parts)] = part
    return whole
