"""A faster twin of a network of transformers, for transcribing on a CPU."""

import copy
from typing import Any

import torch

from robustmix.errors import InputError
from robustmix.recognizers.cpu import wav2vec2, whisper
from robustmix.recognizers.cpu.linears import has_kernels

_FAMILIES = dict.fromkeys(("wav2vec2", "hubert", "wavlm"), wav2vec2.speed_up) | {"whisper": whisper.speed_up}


def require_int8(name: str, network: Any, device: str) -> None:
    if torch.device(device).type != "cpu":
        raise InputError("precision int8 is for the CPU: give --device cpu, or use fp16 on a GPU")
    if not has_kernels():
        raise InputError("precision int8 needs an x86 processor with AVX2: use fp32")
    if (kind := network.config.model_type) not in _FAMILIES:
        raise InputError(
            f"hf:{name} is a {kind} model, and int8 is for wav2vec2, MMS, HuBERT, WavLM and Whisper: use fp32"
        )


@torch.no_grad()
def faster(network: Any, int8: bool) -> Any:
    """The twin shares the network's weights, and leaves it as it is, to be trained or exported."""
    speed_up = _FAMILIES.get(network.config.model_type)
    if not (speed_up and network.device.type == "cpu" and network.dtype == torch.float32 and has_kernels()):
        return network
    twin = copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})
    speed_up(twin, int8)
    return twin
