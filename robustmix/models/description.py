"""A network as plain data, which a model folder holds in place of code.

An object is `{"!new": "module.Class", "arguments": [...], **keywords}`, and a class with some of its arguments
has "!name" instead, as in HyperPyYAML. Only stock layers, and those of modules that the user names, are built.
"""

import importlib
import json
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from robustmix.errors import InputError, first_line
from robustmix.importing import look_in, signature_of
from robustmix.models.network import Network, ctc_head

_STOCK = (
    "robustmix.models.",
    "torch.nn.",
    "torchaudio.models.",
    "torchaudio.transforms.",
    "speechbrain.nnet.",
    "speechbrain.augment.augmenter.",
    "speechbrain.augment.freq_domain.",
    "speechbrain.processing.features.",
    "speechbrain.lobes.features.",
    *(
        f"speechbrain.lobes.models.{name}."
        for name in ("CRDNN", "ContextNet", "VanillaNN", "convolution", "transformer")
    ),
)
"""Layers that compute, and neither read files nor fetch anything. Other lobes unpickle checkpoints."""

_named: set[str] = set()


def import_module(name: str) -> None:
    """Import a module of the user's, from the working directory too, and let model folders use its classes."""
    look_in()
    try:
        importlib.import_module(name)
    except (ImportError, TypeError, ValueError) as error:
        raise InputError(f"cannot import {name}: {first_line(error)}") from None
    _named.add(name)


def class_name(kind: Any) -> str:
    """robustmix's own classes go by their public names, which outlive any move between files."""
    module = kind.__module__
    if module.startswith("robustmix.") and kind.__name__ in sys.modules["robustmix.models"].__all__:
        module = "robustmix.models"
    elif module == "__main__" and hasattr(main := sys.modules[module], "__file__"):
        # A class in a copy of the recipe goes by that file's name, under which it can be imported later.
        module = Path(str(main.__file__)).stem
        sys.modules.setdefault(module, main)
    return f"{module}.{kind.__name__}"


def is_stock(kind: Any) -> bool:
    is_layer = isinstance(kind, type) and issubclass(kind, nn.Module)
    return kind is ctc_head or (is_layer and f"{kind.__module__}.".startswith(_STOCK))


def _resolved(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    if name.startswith(_STOCK):
        try:
            importlib.import_module(module)
        except ImportError:
            raise InputError(f"unknown architecture {name}: upgrade the library that it is from") from None
    found: Any = vars(sys.modules[module]).get(attribute) if module in sys.modules else None
    home = getattr(found, "__module__", "")
    is_layer = isinstance(found, type) and issubclass(found, nn.Module)
    # The user's own layers count as named once the program has imported them. An installed library's do not.
    own = is_layer and (
        issubclass(found, Network) or "-packages" not in str(vars(sys.modules[home]).get("__file__"))
    )
    if is_stock(found) or home in _named or own:
        return found
    raise InputError(
        f"unknown architecture {name}: if you trust its code, give --import_module {module}, "
        "or call robustmix.import_module"
    )


def architecture(name: str) -> type[Network]:
    if not (isinstance(kind := _resolved(name), type) and issubclass(kind, Network)):
        raise InputError(f"unknown architecture {name}: it is not a robustmix.models.Network")
    return kind


def made(value: Any) -> Any:
    """The objects that a description stands for."""
    if isinstance(value, list):
        return [made(item) for item in value]
    if not isinstance(value, dict):
        return value
    keywords = {key: made(item) for key, item in value.items() if key not in ("!new", "!name")}
    if "!tuple" in keywords:
        return tuple(keywords["!tuple"])
    if len(keywords) == len(value):
        return keywords
    kind, arguments = _resolved(value.get("!new") or value["!name"]), keywords.pop("arguments", [])
    if "!new" in value:
        return kind(*arguments, **keywords)
    return partial(kind, *arguments, **keywords) if arguments or keywords else kind


def as_yaml(value: Any, indent: str = "    ") -> str:
    """A description as the HyperPyYAML that follows a key at `indent`. Tags survive only in block style."""
    inner = indent + "    "
    if isinstance(value, dict) and "!tuple" in value:
        return f"!new:builtins.tuple {as_yaml([value['!tuple']], indent)}"
    if isinstance(value, dict):
        tag = "".join(f"{key}:{value[key]}" for key in ("!new", "!name") if key in value)
        if tag and "arguments" in value:
            return f"{tag} {as_yaml(value['arguments'], indent)}"
        lines = (f"\n{inner}{key}: {as_yaml(item, inner)}" for key, item in value.items() if key[0] != "!")
        return tag + ("".join(lines) or " {}")
    if isinstance(value, list | tuple):
        items = [as_yaml(item, inner) for item in value]
        plain = not any("!" in item or "\n" in item for item in items)
        return f"[{', '.join(items)}]" if plain else "".join(f"\n{inner}- {item}" for item in items)
    # YAML 1.1 takes 1e-05 for text.
    return f"{value:.17e}" if isinstance(value, float) and "e" in repr(value) else json.dumps(value)


def users_classes(network: nn.Module) -> list[type]:
    """The classes in a network whose code is neither robustmix's nor a stock layer's."""
    return sorted({kind for kind in map(type, network.modules()) if not is_stock(kind)}, key=class_name)


def configuration(model: Callable[..., Network]) -> tuple[type[Network], dict[str, Any]]:
    """The class and all constructor arguments but `vocab_size` of what an hparams file's `model` gave."""
    kind, given = getattr(model, "func", model), getattr(model, "keywords", {})
    if not (isinstance(kind, type) and issubclass(kind, Network)):
        raise InputError(
            "give compute_features and encoder, or a whole network as 'model: !name:robustmix.models.CRDNN'"
        )
    try:
        bound = signature_of(kind).bind_partial(**given)
    except TypeError as error:
        raise InputError(f"model {kind.__name__} {error}") from None
    bound.apply_defaults()
    return kind, {key: value for key, value in bound.arguments.items() if key != "vocab_size"}


def build(
    kind: type[Network], config: Mapping[str, Any], vocab_size: int, parts: Mapping[str, Any] | None = None
) -> Network:
    """`parts` are the objects that `config` describes, if they have been made already."""
    try:
        network = kind(vocab_size=vocab_size, **(parts or made(dict(config))))
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot build the network: {first_line(error)}") from None
    network.config = dict(config)
    return network
