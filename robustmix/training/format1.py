"""Reading the run.json of format 1, which named its optimiser and knew its noise by the files' names."""

import json
import re
from typing import Any

import torch

from robustmix.augment.policy import STEPS
from robustmix.files import read_json
from robustmix.identity import describe, digest
from robustmix.models import Network, SpecAugment
from robustmix.models.description import architecture, build
from robustmix.recognizers.folder import TRAINING_RECORD
from robustmix.recognizers.transcriber import Transcriber
from robustmix.settings import Settings
from robustmix.training.augmentation import Augmentation
from robustmix.training.hparams import named_optimizer
from robustmix.training.schedules import WarmCosine

_FIXED = (
    "grad_accumulation_factor optimizer_step_limit remove_vector_weight_decay skip_nonfinite_grads eval_precision "
    "steps_per_epoch crop_seconds"
)


def upgraded(
    old: dict[str, Any],
    wanted: dict[str, Any],
    hparams: Settings,
    model: Transcriber,
    augmentation: Augmentation,
) -> dict[str, Any]:
    """An old record in today's terms. What it did not record, and could have been anything, is taken as `wanted`."""
    names = [name for name in old["augmentations"] if any(name in step.methods for step in STEPS)]
    optimizer = named_optimizer(old["optimizer"], old["lr"], old["weight_decay"])
    new = wanted | {key: value for key, value in old.items() if key in wanted}
    new |= {key: getattr(Settings, key) for key in _FIXED.split()}
    new |= {
        "modules": None,
        "wav_augment": None,
        "teacher": None,
        "noise_only_share": None,
        "debug run": False,
        "recipe": "as released",
    }
    new |= {
        "opt_class": describe(optimizer),
        "lr_annealing": describe(WarmCosine() if old["lr_schedule"] == "cosine" else None),
        "augmentations": sorted(names),
        "policy": describe([[step for step in STEPS if step.methods.keys() & set(names)], 5]),
    }
    own = [name for name in old["augmentations"] if name not in names]
    if own != [re.sub(r" at 0x\w+", "", repr(transform)) for transform in augmentation.policy.own]:
        new["transform of the user's"] = own
    for key, method, files in (
        ("noise_folder", "noise", augmentation.noises),
        ("rooms_folder", "reverb", augmentation.rooms),
    ):
        unused = method not in names and old["curriculum"] != "stock"
        if (
            unused
            or (files and old[key] == digest([path.name for path in files]))
            or not (old[key] or hparams[key])
        ):
            new[key] = wanted[key]

    config = dict(old["model"])
    with torch.random.fork_rng([]):
        began = build(architecture(config.pop("architecture")), config, len(model.tokenizer))
    if _layers(began) == _layers(model.network):
        new["model"] = wanted["model"]
    elif "encoder" in wanted["model"]:
        new["model"] = f"{type(began).__name__} with the settings in run.json"
    if (record := hparams.output_folder / TRAINING_RECORD).exists():
        new["precision"] = read_json(record)["training precision"]
    return json.loads(json.dumps(new))


def _layers(network: Network) -> list[Any]:
    """What a network computes, whether it was given whole or as parts."""
    plain = int, float, str, list, tuple
    found = []
    for name, module in network.named_modules():
        if isinstance(module, SpecAugment) and not (module.band_share or module.time_share):
            continue
        settings = {
            key: value for key, value in vars(module).items() if isinstance(value, plain) and key[0] != "_"
        }
        shapes = [list(weight.shape) for weight in module.state_dict().values()]
        filters = getattr(module, "filters", torch.zeros(0)).shape
        found.append(
            [name, name and type(module).__name__, describe(settings | {"training": None}), shapes, filters]
        )
    return found
