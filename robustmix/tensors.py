"""Arrays of audio as batches for torch, and the precisions that networks run in."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from robustmix.audio import Samples

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def computes_bfloat16(device: str | torch.device) -> bool:
    """Whether the hardware does, as an emulation is slower than float32."""
    if torch.device(device).type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.device(device).type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: str | torch.device, precision: str) -> torch.autocast:
    lowered = precision != "fp32"
    return torch.autocast(torch.device(device).type, DTYPES[precision] if lowered else None, lowered)


def within(lengths: Tensor, size: int) -> Tensor:
    """[batch, size], true where a row has not ended."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def counts(relative: Tensor, size: int) -> Tensor:
    """SpeechBrain's relative lengths as whole numbers, for a batch that is padded to `size`."""
    return (relative.double() * size).round().long()


def padded(arrays: Sequence[Samples]) -> tuple[Tensor, Tensor]:
    """[batch, samples] filled with zeros, and the integer lengths."""
    lengths = [len(array) for array in arrays]
    batch = np.zeros((len(arrays), max(lengths)), np.float32)
    for row, array in zip(batch, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(batch), torch.tensor(lengths)


def batches(lengths: Sequence[int], samples: int, equal: bool = False) -> Iterator[list[int]]:
    """Indices in groups of similar length (or `equal` length) that pad to at most `samples`."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        full = (len(group) + 1) * lengths[index] > samples
        if group and (full or (equal and lengths[index] != lengths[group[0]])):
            yield group
            group = []
        group.append(index)
    if group:
        yield group
