"""Using all CPU cores on a small network.

A small recurrent layer runs no faster on two threads than on one, because they must meet at every
frame. Two threads that each take half of the batch nearly double the speed, and give the same gradient.
They also do not stall, as torch's own threads do, when another program takes a core.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from robustmix.models.randomness import own_generator
from robustmix.training.data import Batch


class Lanes:
    def __init__(self, count: int) -> None:
        self.count, self._threads = count, torch.get_num_threads()
        self._each = max(self._threads // count, 1)
        self.pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(self._each,))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within the block, torch's threads are divided among the lanes."""
        torch.set_num_threads(self._each)
        try:
            yield
        finally:
            self.pool.shutdown()
            torch.set_num_threads(self._threads)

    def backward(
        self, network: nn.Module, batch: Batch, loss_of: Callable[[Batch], Tensor], seed: int
    ) -> Tensor:
        """Set the network's gradients to those of the batch's mean loss per token, and return that loss."""
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        tokens = max(int(batch.token_counts.sum()), 1)

        def lane(index: int) -> Sequence[Tensor]:
            part = batch.rows(slice(index, None, self.count))
            with own_generator(seed + index):
                loss = loss_of(part) * (int(part.token_counts.sum()) / tokens)
            return loss.detach(), *torch.autograd.grad(loss, weights)

        total, *others = self.pool.map(lane, range(min(self.count, len(batch.utterances))))
        for other in others:
            # Not in place: autograd may return one tensor as the gradient of two weights.
            total = torch._foreach_add(list(total), list(other))
        for weight, gradient in zip(weights, total[1:], strict=True):
            # Fused optimisers need a gradient of its own for each weight, laid out as the weight is.
            weight.grad = torch.empty_like(weight).copy_(gradient)
        return total[0]
