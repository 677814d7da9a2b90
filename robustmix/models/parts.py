"""What a network is assembled from, and how SpeechBrain's, torch's and users' modules are called."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from speechbrain.nnet.attention import RelPosEncXL
from speechbrain.processing.features import InputNormalization
from torch import Tensor, nn

from robustmix.importing import signature_of
from robustmix.tensors import within

Buildable = nn.Module | Callable[..., nn.Module]
"""A module, or its class with all arguments but its sizes, as `!name:` gives it."""

_RELATIVE = ("lengths", "wav_lens", "wav_len")


class Part(nn.Module):
    """A module whose `forward` takes [batch, time, …] and integer lengths, and which padding never affects."""

    def frames(self, lengths: Tensor) -> Tensor:
        """Its output's lengths."""
        return lengths


def built(part: Buildable, input_size: int, vocab_size: int | None = None) -> nn.Module:
    """A class is given the size of its input, and a head its number of tokens, under the names that it has."""
    if isinstance(part, nn.Module):
        return part
    sizes: dict[str, Any] = dict.fromkeys(["input_size", "in_features"], input_size)
    if vocab_size:
        sizes |= dict.fromkeys(["vocab_size", "n_neurons", "out_features"], vocab_size)
    names, given = set(signature_of(part).parameters), getattr(part, "keywords", {})
    if isinstance(kind := getattr(part, "func", part), type) and issubclass(kind, nn.RNNBase):
        names.add("input_size")
    if "input_shape" in given:
        del sizes["input_size"]
    elif "input_size" not in names:
        sizes["input_shape"] = [None, None, input_size]
    return part(**{name: size for name, size in sizes.items() if name in names and name not in given})


def through(part: nn.Module, inputs: Tensor, lengths: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
    """A module's output, [batch, frames, size], and each row's frames."""
    if isinstance(part, Part):
        return part(inputs, lengths), part.frames(lengths)
    if isinstance(part, nn.ModuleList):
        for step in part:
            inputs, lengths = through(step, inputs, lengths, epoch)
        return inputs, lengths

    # robustmix's own parts may pad past the longest row, which others would take for sound.
    inputs = inputs[:, : lengths.max()]
    kind: type = type(part)
    steps, method = inputs.shape[1], _method(kind)
    names = _arguments(kind, method)
    # torchaudio counts lengths in frames, and SpeechBrain in shares of the longest.
    given = lengths if kind.__module__.startswith("torchaudio.") else lengths / steps
    options: dict[str, Any] = {name: given for name in _RELATIVE if name in names}
    if "epoch" in names:
        options["epoch"] = epoch
    if "src_key_padding_mask" in names:
        options["src_key_padding_mask"] = ~within(lengths, steps)
    if "pos_embs" in names and getattr(part, "attention_type", "") == "RelPosMHAXL":
        options["pos_embs"] = RelPosEncXL(inputs.shape[2]).to(inputs.device)(inputs)
    outputs = (part if method == "forward" else getattr(part, method))(inputs, **options)
    outputs = (outputs[0] if isinstance(outputs, tuple) else outputs).flatten(2)
    return outputs, (lengths * outputs.shape[1] + steps - 1) // steps


def follows_epoch(part: nn.Module) -> bool:
    """Whether its output may depend on the epoch. SpeechBrain's parts use that only to stop gathering statistics."""
    if isinstance(part, nn.ModuleList):
        return any(map(follows_epoch, part))
    kind: type = type(part)
    return "epoch" in _arguments(kind, _method(kind)) and not kind.__module__.startswith("speechbrain.")


def _method(kind: type) -> str:
    """TransformerASR's `forward` runs its decoder too."""
    return "encode" if "tgt" in _arguments(kind, "forward") and hasattr(kind, "encode") else "forward"


@cache
def _arguments(kind: type, method: str) -> frozenset[str]:
    return frozenset(signature_of(getattr(kind, method)).parameters)


def keep_statistics(part: nn.Module) -> list[InputNormalization]:
    """Make the global statistics of any InputNormalization part of the weights, which they are not by themselves."""
    found = [m for m in part.modules() if isinstance(m, InputNormalization) and m.norm_type == "global"]
    for module in found:
        # A partial, as torch sets an attribute on the hook.
        module.register_state_dict_post_hook(partial(_save_statistics))
        module.register_load_state_dict_pre_hook(_load_statistics)
    return found


def _save_statistics(module: Any, state: dict[str, Tensor], prefix: str, _: object) -> None:
    count = torch.full_like(module.glob_mean, float(module.count))
    state[f"{prefix}statistics"] = torch.stack([count, module.glob_mean, module.glob_std]).detach()


def _load_statistics(module: Any, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    count, module.glob_mean, module.glob_std = state.pop(f"{prefix}statistics").clone()
    module.count = round(count[0].item())
