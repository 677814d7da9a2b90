"""Linear layers on oneDNN's kernels, which torch's compiler uses too."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn

_LEVELS, _LARGEST_WEIGHT = 255, 63
"""Without VNNI, a processor adds two products in 16 bits, which larger weights would overflow."""
_AT_ONCE = 1 << 17
"""Values are rounded in parts that stay in the processor's cache."""


def has_kernels() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


def replace_linears(
    network: nn.Module, kind: Callable[[Tensor, Tensor | None], nn.Module], *spared: str
) -> None:
    """All but those with one of `spared` in their names."""
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear) and not any(part in name for part in spared):
            network.set_submodule(name, kind(module.weight, module.bias))


class PackedLinear(nn.Module):
    """For the few rows of a decoder's step, where torch's own spends its time rearranging the weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, 16)

    def forward(self, inputs: Tensor) -> Tensor:
        if len(inputs) == 1:
            # One clip would not repay the time and memory of packing.
            return nn.functional.linear(inputs, self.weight, self.bias)
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), self.packed, self.bias, "none", [], "")


class Int8Linear(nn.Module):
    """Each row of the input is rounded over its own range, so that no frame or clip changes another."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.scales = weight.abs().amax(1).clamp(min=1e-20) / _LARGEST_WEIGHT
        whole = (weight / self.scales[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.sums, self.bias = whole.sum(1) * self.scales, bias

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        parts = zip(*map(_rounded, rows.split(_AT_ONCE // rows.shape[1])), strict=True)
        levels, lowest, step = map(torch.cat, parts)
        outputs = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        outputs.mul_(step).addcmul_(lowest, self.sums)
        return (outputs if self.bias is None else outputs.add_(self.bias)).view(*inputs.shape[:-1], -1)


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Bytes, and for each row the value of 0 and of a step."""
    lowest = rows.amin(1, keepdim=True)
    step = (rows.amax(1, keepdim=True) - lowest).clamp_(min=1e-20) / _LEVELS
    # torch converts floats to bytes faster in two steps.
    return (rows - (lowest - step / 2)).div_(step).short().to(torch.uint8), lowest, step
