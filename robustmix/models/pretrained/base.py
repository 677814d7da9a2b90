"""What is alike for every pretrained network: which of it trains, and how it is saved."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from robustmix.audio import SAMPLE_RATE
from robustmix.errors import InputError
from robustmix.models.network import Network


class Pretrained(Network):
    """A model of transformers with its feature extractor and tokenizer.

    It learns to give for damaged audio what its `teacher` gives for the clean audio, and any transcripts too.
    The encoder's lowest `frozen_layers` stay as they are. The others train whole, or as LoRA matrices of `lora_rank`.
    """

    ignores_padding = False
    stride = 2
    ctc = None
    learns_text = False
    lr_factor = 1.0
    tokenizer: Any
    """It turns a transcript into tokens and back, as `decoding.Tokenizer` does."""

    def __init__(
        self,
        hf: Any,
        extractor: Any,
        frozen_layers: int = 0,
        lora_rank: int = 0,
        gradient_checkpointing: bool = False,
    ) -> None:
        super().__init__()
        if extractor.sampling_rate != SAMPLE_RATE:
            raise InputError(f"it takes audio at {extractor.sampling_rate} Hz, and training is at 16 kHz")
        self.hf, self.extractor, self._stored_as = hf, extractor, hf.dtype
        self.config: dict[str, Any] = {"frozen_layers": frozen_layers, "lora_rank": lora_rank}
        self._checkpointed = gradient_checkpointing
        hf.float().requires_grad_(False)
        if not 0 <= frozen_layers < (count := len(self.trained_layers())):
            raise InputError(
                f"its lowest {count} layers learn to imitate, so frozen_layers cannot be {frozen_layers}"
            )

    def trained_layers(self) -> Sequence[nn.Module]:
        """Of the encoder, from the lowest."""
        raise NotImplementedError

    def input_layers(self) -> Sequence[nn.Module]:
        """What lies below the encoder's layers. It trains whole, unless the lowest of them is frozen."""
        raise NotImplementedError

    def start(self, transcripts: Sequence[str] | None, teacher_dtype: torch.dtype) -> Self:
        """Get ready to train, on these transcripts if there are any, and return the network as it was: its teacher."""
        self.learns_text = transcripts is not None
        teacher = copy.deepcopy(self, {id(self.tokenizer): self.tokenizer}).to(teacher_dtype)
        frozen, rank = self.config["frozen_layers"], self.config["lora_rank"]
        layers = self.trained_layers()[frozen:]
        if rank:
            _add_lora(self.hf, layers, rank)
        for module in (*([] if rank else layers), *([] if frozen else self.input_layers())):
            module.requires_grad_(True)
        for layer in layers if self._checkpointed else ():
            # transformers' own switch works only with dropout on.
            layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
        return teacher

    def lesson(self, wavs: Tensor, lengths: Tensor, tokens: Tensor) -> Any:
        """What this network, as the teacher, makes of a batch's clean audio."""
        raise NotImplementedError

    def train(self, mode: bool = True) -> Self:
        """Dropout and masks stay off: the teacher has none, and the damage to the audio does their work."""
        super().train(mode)
        self.hf.eval()
        return self

    def features(self, rows: Sequence[Tensor], **options: Any) -> Any:
        arrays = [row.detach().float().cpu().numpy() for row in rows]
        with torch.autocast("cpu", enabled=False):
            inputs = self.extractor(arrays, sampling_rate=SAMPLE_RATE, return_tensors="pt", **options)
        return inputs.to(self.hf.device, self.hf.dtype)

    def save(self, folder: Path, source: str) -> None:
        """As an ordinary model of transformers, with the settings of `source`. LoRA is merged for good."""
        for name, module in list(self.hf.named_modules()):
            if hasattr(module, "get_base_layer"):
                module.merge()
                self.hf.set_submodule(name, module.get_base_layer())
        vars(self.hf).pop("peft_config", None)
        self.hf.to(self._stored_as).save_pretrained(folder)
        self.extractor.save_pretrained(folder)
        self.tokenizer.hf.save_pretrained(folder)


def _add_lora(hf: Any, layers: Sequence[nn.Module], rank: int) -> None:
    try:
        import peft
    except ImportError:
        raise InputError("LoRA needs the hf extra: pip install '.[hf]'") from None
    inside = {module for layer in layers for module in layer.modules()}
    # WavLM reads its attention's weights itself, and would never call an adapter there.
    names = [
        name
        for name, module in hf.named_modules()
        if isinstance(module, nn.Linear)
        and module in inside
        and not (hf.config.model_type == "wavlm" and ".attention." in name)
    ]
    peft.inject_adapter_in_model(peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names), hf)


def relative_error(hidden: Tensor, taught: Tensor) -> Tensor:
    return (hidden.float() - taught.float()).square().mean() / taught.float().square().mean()
