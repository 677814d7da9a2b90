"""Both directions of a GRU in one loop, for CPUs.

torch has no fused CPU kernel for a GRU: it builds a graph of small operations and adds to the weight
gradients at every step. Here the backward loop carries the state's gradient alone, and each weight
gradient is one large product at the end. The result equals `torch.nn.GRU`'s.
"""

from typing import Any

import torch
from torch import Tensor, nn

from robustmix.models.layers import project


def gru_pair(ahead: nn.GRU, behind: nn.GRU, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """Run two one-layer GRUs from a zero state, each on its own [steps, batch, size] input."""
    layers: tuple[Any, Any] = ahead, behind
    gates = torch.stack(
        [project(x, layer.weight_ih_l0, layer.bias_ih_l0) for layer, x in zip(layers, inputs, strict=True)], 1
    )
    weight = torch.stack([layer.weight_hh_l0 for layer in layers]).to(gates.dtype)
    bias = torch.stack([layer.bias_hh_l0 for layer in layers]).to(gates.dtype)
    with torch.autocast("cpu", enabled=False):
        return _Recurrence.apply(gates, weight, bias).unbind(1)


class _Recurrence(torch.autograd.Function):
    """Shapes: input gates [steps, 2, batch, 3·size], weight [2, 3·size, size], bias [2, 3·size]."""

    @staticmethod
    def forward(ctx: Any, from_input: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, _, batch, _ = from_input.shape
        size = weight.shape[2]
        states = from_input.new_zeros(steps + 1, 2, batch, size)
        candidates = from_input.new_empty(steps, 2, batch, size)
        # Each step adds the state's share. Then this holds (reset, update, the candidate's share).
        gates = from_input + bias[:, None]
        gates[..., 2 * size :] = bias[:, None, 2 * size :]
        transposed = weight.transpose(1, 2).contiguous()
        rows = gates, gates[..., : 2 * size], *gates.chunk(3, 3), from_input[..., 2 * size :], candidates
        for gate, both, reset, update, share, given, candidate, old, new in zip(
            *rows, states[:-1], states[1:], strict=True
        ):
            gate.baddbmm_(old, transposed)
            both.sigmoid_()
            torch.addcmul(given, reset, share, out=candidate).tanh_()
            torch.lerp(candidate, old, update, out=new)
        ctx.save_for_backward(gates, candidates, states, weight)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, grad_states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates, candidates, states, weight = ctx.saved_tensors
        reset, update, share = gates.chunk(3, 3)
        size = weight.shape[2]

        # How each gate's pre-activation moves the new state; the loop scales these by the state's gradient.
        to_candidate = (1 - update) * (1 - candidates.square())
        to_share = to_candidate * reset
        to_update = (states[:-1] - candidates) * update * (1 - update)
        by_gate = torch.stack([to_share * share * (1 - reset), to_update, to_share], 3)
        grad_gates = by_gate.flatten(3)

        total = grad_states.clone(memory_format=torch.contiguous_format)
        rows = zip(total, total.unsqueeze(3), by_gate, grad_gates, update, strict=True)
        earlier = [None, *total[:-1]]
        for (now, now_by_gate, gate, flat_gate, kept), before in zip(
            reversed(list(rows)), reversed(earlier), strict=True
        ):
            gate.mul_(now_by_gate)
            if before is not None:
                before.addcmul_(now, kept).baddbmm_(flat_gate, weight)

        grad_weight = torch.stack(
            [project(grad_gates[:, d].flatten(0, 1).T, states[:-1, d].flatten(0, 1).T) for d in range(2)]
        )
        grad_bias = grad_gates.sum((0, 2))
        grad_gates[..., 2 * size :] = total * to_candidate
        return grad_gates, grad_weight, grad_bias
