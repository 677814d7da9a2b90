"""The precision that training computes in."""

from torch import nn

from robustmix.errors import InputError
from robustmix.tensors import computes_bfloat16


def training_precision(wanted: str, device: str) -> str:
    """ "auto" is bfloat16 where the hardware computes in it, float16 on older GPUs, else float32."""
    on_gpu = device.startswith("cuda")
    if wanted == "fp16" and not on_gpu:
        raise InputError("precision fp16 needs a GPU: use bf16 or fp32")
    if wanted != "auto":
        return wanted
    return "bf16" if computes_bfloat16(device) else "fp16" if on_gpu else "fp32"


def uses_float16(precision: str, device: str, network: nn.Module) -> bool:
    """Then the loss must be scaled. Autocast runs cuDNN's recurrent layers in float16 even when asked for bfloat16."""
    recurrent = any(isinstance(module, nn.RNNBase) for module in network.modules())
    return device.startswith("cuda") and (precision == "fp16" or (precision == "bf16" and recurrent))
