"""Muon (Jordan et al.) for the hidden weight matrices and AdamW for the rest, as one optimiser."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from robustmix.tensors import computes_bfloat16

_MOMENTUM = 0.95
_SMALLEST = 64
"""Narrower matrices are left to AdamW."""
_BLOCK = 128
"""Wider matrices are orthogonalised in blocks of this many rows, so that the cost grows only as their size."""


class Muon(torch.optim.AdamW):
    """Steps along the orthogonalised momentum, scaled so that AdamW's learning rates carry over.

    A wide matrix is taken in blocks of rows, each of which steps as it would under `torch.optim.Muon`. That one
    takes matrices only, one at a time, and always in bfloat16, which many processors emulate slowly.
    """

    def __init__(
        self,
        parameters: Iterable[Any],
        hidden: Iterable[Tensor] | None = None,
        dtype: torch.dtype | None = None,
        **options: Any,
    ) -> None:
        """Of named parameters, the `hidden` ones are by default those of an `encoder` or `dnn`."""
        super().__init__(parameters, **{"fused": True, **options})
        group = self.param_groups[0]
        if hidden is None:
            named = zip(group.get("param_names", ()), group["params"], strict=False)
            hidden = [weight for name, weight in named if {"encoder", "dnn"} & set(name.split("."))]
        self._dtype = dtype or (
            torch.bfloat16 if computes_bfloat16(group["params"][0].device) else torch.float32
        )
        self.spread: Callable[..., Iterable[None]] = map
        """May be a thread pool's `map`, which then gets the groups of matrices that share a shape."""
        by_shape = defaultdict(list)
        for weight in hidden:
            if weight.requires_grad and weight.ndim == 2 and min(weight.shape) >= _SMALLEST:
                by_shape[weight.shape].append(weight)
        self._groups = sorted(by_shape.values(), key=lambda group: -len(group) * group[0].numel())

    def step(self, closure: Any = None) -> Any:
        # A GradScaler leaves it to a fused optimiser to skip an overflow, and to unscale.
        if getattr(self, "found_inf", 0):
            return
        list(
            self.spread(
                self._step_group, [group for group in self._groups if any(w.grad is not None for w in group)]
            )
        )
        super().step()

    @torch.no_grad()
    def _step_group(self, weights: list[Any]) -> None:
        lr, decay = (self.param_groups[0][key] for key in ("lr", "weight_decay"))
        gradients = torch.stack([torch.zeros_like(w) if w.grad is None else w.grad for w in weights])
        if (scale := getattr(self, "grad_scale", None)) is not None:
            gradients /= scale
        state = self.state[weights[0]]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradients))
        state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
        rows, columns = weights[0].shape
        if rows % _BLOCK == 0 and columns > _BLOCK:
            rows = _BLOCK
        blocks = gradients.lerp_(state["momentum"], _MOMENTUM).view(-1, rows, columns)
        updates = _orthogonalised(blocks, self._dtype).view_as(gradients)
        for weight, update in zip(weights, updates, strict=True):
            if weight.grad is not None:
                weight.mul_(1 - lr * decay).sub_(update, alpha=0.2 * lr * max(rows, columns) ** 0.5)
            weight.grad = None


def _orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps bring each matrix's singular values near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype, memory_format=torch.contiguous_format)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).to(matrices.dtype, memory_format=torch.contiguous_format)
