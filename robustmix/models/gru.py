"""Both directions of a GRU in one loop, for CPUs.

torch has no fused CPU kernel for a GRU: it builds a graph of small operations and adds to the weight
gradients at every step. Here the backward loop carries the state's gradient alone, and each weight
gradient is one large product at the end. The result equals `torch.nn.GRU`'s.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def project(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear`, faster for large float32 products on a CPU.

    As a 1×1 convolution the product goes to oneDNN, not MKL, which is half as fast on AMD processors.
    """
    if inputs.is_cuda or inputs.dtype != torch.float32 or inputs.numel() * len(weight) < 1 << 25:
        return functional.linear(inputs, weight, bias)
    image = inputs.reshape(1, -1, 1, inputs.shape[-1]).permute(0, 3, 1, 2)
    outputs = functional.conv2d(image, weight[:, :, None, None], bias)
    return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


def gru_pair(ahead: nn.GRU, behind: nn.GRU, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """Run two one-layer GRUs from a zero state, each on its own [steps, batch, size] input."""
    layers: tuple[Any, Any] = ahead, behind
    given = [
        project(x, layer.weight_ih_l0, layer.bias_ih_l0) for layer, x in zip(layers, inputs, strict=True)
    ]
    weight = torch.stack([layer.weight_hh_l0.to(given[0].dtype) for layer in layers])
    bias = torch.stack([layer.bias_hh_l0.to(given[0].dtype) for layer in layers])
    with torch.autocast("cpu", enabled=False):
        return _Recurrence.apply(*given, weight, bias).unbind(1)


class _Recurrence(torch.autograd.Function):
    """Shapes: each input's gates [steps, batch, 3·size], weight [2, 3·size, size], bias [2, 3·size]."""

    @staticmethod
    def forward(ctx: Any, ahead: Tensor, behind: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, batch, _ = ahead.shape
        size = weight.shape[2]
        states = ahead.new_zeros(steps + 1, 2, batch, size)
        # Each step adds the state's share. Then `gates` holds (reset, update, the candidate's share).
        gates = torch.stack([ahead, behind], 1)
        candidates = gates[..., 2 * size :].clone()
        gates += bias[:, None]
        gates[..., 2 * size :] = bias[:, None, 2 * size :]
        transposed = weight.mT.contiguous()
        rows = gates, gates[..., : 2 * size], *gates.chunk(3, 3), candidates
        for gate, both, reset, update, share, candidate, old, new in zip(
            *rows, states[:-1], states[1:], strict=True
        ):
            gate.baddbmm_(old, transposed)
            both.sigmoid_()
            candidate.addcmul_(reset, share).tanh_()
            torch.lerp(candidate, old, update, out=new)
        ctx.save_for_backward(gates, candidates, states, weight)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor, ...]:
        gates, candidates, states, weight = ctx.saved_tensors
        reset, update, share = gates.chunk(3, 3)
        size = weight.shape[2]

        # How each gate's pre-activation moves the new state; the loop scales these by the state's gradient.
        # They take the place of what was saved, so there can be no second backward pass.
        kept_share = update.clone()
        replaced = 1 - update
        update.mul_(replaced).mul_(states[:-1] - candidates)
        to_candidate = candidates.square_().neg_().add_(1).mul_(replaced)
        to_share = torch.mul(to_candidate, reset, out=replaced)
        reset.neg_().add_(1).mul_(share).mul_(to_share)
        share.copy_(to_share)
        by_gate = gates.unflatten(3, (3, size))

        total = grad_states.clone(memory_format=torch.contiguous_format)
        rows = zip(total, total.unsqueeze(3), by_gate, gates, kept_share, strict=True)
        earlier = [None, *total[:-1]]
        for (now, now_by_gate, gate, flat_gate, kept), before in zip(
            reversed(list(rows)), reversed(earlier), strict=True
        ):
            gate.mul_(now_by_gate)
            if before is not None:
                before.addcmul_(now, kept).baddbmm_(flat_gate, weight)

        grad_weight = torch.stack(
            [project(gates[:, d].flatten(0, 1).T, states[:-1, d].flatten(0, 1).T) for d in range(2)]
        )
        grad_bias = gates.sum((0, 2))
        torch.mul(total, to_candidate, out=share)
        return *gates.unbind(1), grad_weight, grad_bias
