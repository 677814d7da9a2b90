"""Starting from another model's weights."""

from collections.abc import Sequence

import torch
from speechbrain.processing.features import InputNormalization

from robustmix.decoding.tokenizer import Tokenizer
from robustmix.errors import InputError
from robustmix.models import Network
from robustmix.models.description import build
from robustmix.recognizers.transcriber import Transcriber


def adapted(general: Transcriber, sentences: Sequence[str]) -> tuple[Network, Tokenizer]:
    """The general model with a token for each letter that it lacks. All that it knew stays as it was."""
    tokenizer = general.tokenizer.extended(sentences)
    network = build(type(general.network), general.network.config, len(tokenizer))
    old = general.network.state_dict()
    with torch.no_grad():
        for name, weight in network.state_dict().items():
            if weight.shape == old[name].shape:
                weight.copy_(old[name])
                continue
            # A new token starts as the average of the old, so it cannot win before it has been learnt.
            weight[: len(old[name])] = old[name]
            weight[len(old[name]) :] = old[name][1:].mean(0)
    return network, tokenizer


def freeze(network: Network, layers: Sequence[str]) -> None:
    """Stop training the modules with these names, such as encoder.cnn or encoder.rnn.layers.0."""
    modules = {
        name: module for name, module in network.named_modules() if any(True for _ in module.parameters())
    }
    for layer in layers:
        if not layer or layer not in modules:
            names = [name for name in modules if name and name.count(".") < 2]
            raise InputError(f"cannot freeze {layer}: the model has {', '.join(names)} and their parts")
        modules[layer].requires_grad_(False)
    if not any(weight.requires_grad for weight in network.parameters()):
        raise InputError("freeze leaves nothing to train")


def hold_statistics(frozen: torch.nn.Module) -> None:
    """A normalisation's running statistics are learnt without a gradient, whenever it is in training mode."""
    for module in frozen.modules():
        if getattr(module, "track_running_stats", False) or isinstance(module, InputNormalization):
            module.eval()
