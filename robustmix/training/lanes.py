"""Using all CPU cores on a small network.

A small recurrent layer runs no faster on two threads than on one, because they must meet at every
frame. Two threads that each take half of the batch nearly double the speed, and give the same gradient.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

from robustmix.models.randomness import own_generator
from robustmix.training.data import Batch


class Lanes:
    def __init__(self, count: int) -> None:
        self.count, self._threads = count, torch.get_num_threads()
        self._pool = ThreadPoolExecutor(count)

    def backward(
        self, network: nn.Module, batch: Batch, loss_of: Callable[[Batch], Tensor], seed: int
    ) -> Tensor:
        """Set the network's gradients to those of the batch's mean loss per token, and return that loss."""
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        tokens = max(int(batch.token_counts.sum()), 1)

        def lane(index: int) -> Sequence[Tensor]:
            torch.set_num_threads(max(self._threads // self.count, 1))
            part = batch.rows(slice(index, None, self.count))
            with own_generator(seed + index):
                loss = loss_of(part) * (int(part.token_counts.sum()) / tokens)
            return loss.detach(), *torch.autograd.grad(loss, weights)

        total, *others = self._pool.map(lane, range(min(self.count, len(batch.utterances))))
        torch.set_num_threads(self._threads)
        for other in others:
            torch._foreach_add_(list(total), list(other))
        for weight, gradient in zip(weights, total[1:], strict=True):
            # Fused optimisers need a gradient laid out as its weight is.
            weight.grad = gradient.contiguous()
        return total[0]
