"""Loading a run's hparams file, which runs whatever code the file names."""

import dataclasses
import json
import pydoc
import re
from functools import partial
from pathlib import Path
from typing import Any

import torch
import yaml
from hyperpyyaml import load_hyperpyyaml, resolve_references
from speechbrain.utils.logger import setup_logging
from speechbrain.utils.seed import seed_everything

from robustmix import parallel
from robustmix.errors import InputError, first_line
from robustmix.files import read_json, read_text
from robustmix.importing import look_in
from robustmix.models.description import class_name, import_module, is_stock
from robustmix.recognizers.folder import find_model
from robustmix.runs import Run, recipe_keys, top_level
from robustmix.settings import KEYS, PARTS, Settings, converted
from robustmix.training.muon import Muon
from robustmix.training.precision import training_precision
from robustmix.training.schedules import WarmCosine, sets_own_rate

_SHORTHANDS = {"optimizer": "opt_class", "lr_schedule": "lr_annealing"}


def load_hparams(run: Run) -> Settings:
    """The file with its overrides and the defaults, and every choice that was left to this machine made."""
    text, in_file = read_text(run.hparams_file), top_level(run.hparams_file, run.recipe)
    overrides = run.overrides | _implied(run, in_file)
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in overrides.items()
        if key in in_file
    }
    look_in(run.hparams_file.resolve().parent)
    try:
        resolved = yaml.compose(resolve_references(text, given), yaml.SafeLoader)
        nodes = {key.value: node for key, node in resolved.value}
        seed = overrides.get("seed", _described(nodes["seed"]) if "seed" in nodes else Settings.seed)
        seed_everything(converted("seed", seed) % 2**32, verbose=False)
        values = load_hyperpyyaml(text, given) | overrides
    except Exception as error:  # The file can call anything, and so raise anything.
        raise InputError(f"{run.hparams_file}: {first_line(error)}") from None

    referred = set(re.findall(r"<(\w+)", text))
    if values.get("model") is not None:
        if stray := [key for key in PARTS if values.get(key) is not None and key not in referred]:
            raise InputError(
                f"{run.hparams_file} has both model and {stray[0]}: give a whole network, or its parts"
            )
        values = {key: value for key, value in values.items() if key not in PARTS}
    hparams = Settings(
        **{key: converted(key, value) for key, value in values.items() if key in KEYS},
        own={key: values[key] for key in sorted(recipe_keys(run.recipe) - KEYS.keys()) if key in values},
        described={key: _described(nodes[key]) for key in (*PARTS, "modules") if values.get(key) is not None},
    )
    for name in hparams.import_module:
        import_module(name)
    if hparams.log_config:
        setup_logging(hparams.log_config)
    scheduler = re.search(r"^lr_annealing:.*?(?=^\w|\Z)", text, re.DOTALL | re.MULTILINE)
    if (
        "lr" in run.overrides
        and "lr_schedule" not in run.overrides
        and scheduler
        and "<lr>" not in scheduler[0]
        and sets_own_rate(hparams.lr_annealing)
    ):
        raise InputError(
            f"--lr would do nothing, as lr_annealing sets the rate: refer to <lr> there in {run.hparams_file}"
        )
    hparams = _with_optimizer(hparams, run, in_file.keys() - referred, referred)
    if hparams.init_from and hparams.init_from.startswith("hf:"):
        if not hparams.teacher:
            raise InputError(
                f"{hparams.init_from} needs one of the files in hparams/pretrained, which harden picks"
            )
    elif hparams.init_from:
        tokens = read_json(find_model(Path(hparams.init_from)) / "model.json").get("tokens")
        hparams = dataclasses.replace(hparams, tokens=converted("tokens", tokens))
    return _on_this_machine(hparams)


def _implied(run: Run, in_file: dict[str, str]) -> dict[str, Any]:
    """Overrides that follow from other keys. The file's objects must see them too."""
    stated = {key: value for key, value in in_file.items() if value} | run.overrides
    implied: dict[str, Any] = {"output_folder": run.folder}
    if (
        stated.get("data_folder") in (None, "demo")
        and stated.get("demo_epochs")
        and "number_of_epochs" not in run.overrides
    ):
        implied["number_of_epochs"] = converted("demo_epochs", stated["demo_epochs"])
    epochs = converted("debug_epochs", stated.get("debug_epochs", Settings.debug_epochs))
    if converted("debug", stated.get("debug", False)) and epochs > 0:
        implied["number_of_epochs"] = epochs
    return implied


def _described(node: yaml.Node) -> Any:
    """A part of the file as the plain data of `models.description`."""
    kind, _, name = node.tag.partition(":")
    if kind in ("!apply", "!applyref", "!tuple") or re.fullmatch(r"\(.*\)", str(node.value)):
        value = load_hyperpyyaml(_alone(node))["value"]
        return _plain(value, name)
    if isinstance(node, yaml.MappingNode):
        inner: Any = {key.value: _described(value) for key, value in node.value}
    elif isinstance(node, yaml.SequenceNode):
        inner = [_described(item) for item in node.value]
    else:
        inner = {} if kind in ("!new", "!name") else load_hyperpyyaml(_alone(node))["value"]
    if kind not in ("!new", "!name"):
        return inner
    found: Any = pydoc.locate(name)
    if not is_stock(found):
        import_module(found.__module__)
    name = name if is_stock(found) and not name.startswith("robustmix.") else class_name(found)
    return {kind: name, **(inner if isinstance(inner, dict) else {"arguments": inner} if inner else {})}


def _alone(node: yaml.Node) -> str:
    key = yaml.ScalarNode("tag:yaml.org,2002:str", "value")
    return yaml.serialize(yaml.MappingNode("tag:yaml.org,2002:map", [(key, node)]))


def _plain(value: Any, maker: str) -> Any:
    try:
        json.dumps(value)
    except TypeError:
        raise InputError(
            f"a model folder cannot store what {maker} returns: give a class with !new:"
        ) from None
    return {"!tuple": list(value)} if isinstance(value, tuple) else value


def _with_optimizer(hparams: Settings, run: Run, unused: set[str], referred: set[str]) -> Settings:
    """`optimizer` and `lr_schedule` stand for objects. On the command line they replace the file's."""
    chosen: dict[str, Any] = {}
    for short, key in _SHORTHANDS.items():
        if hparams[key] is not None and short in unused and short not in run.overrides:
            raise InputError(f"{run.hparams_file} has both {short} and {key}: keep one")
        chosen[key] = None if short in run.overrides else hparams[key]
    if chosen["lr_annealing"] is None and hparams.lr_schedule == "cosine":
        chosen["lr_annealing"] = WarmCosine()
    if chosen["opt_class"] is None:
        chosen["opt_class"] = named_optimizer(hparams.optimizer, hparams.lr, hparams.weight_decay)
    elif not callable(chosen["opt_class"]):
        raise InputError("opt_class must name a class, as in 'opt_class: !name:torch.optim.Adam'")
    elif ignored := ({"lr", "weight_decay"} & {*unused, *run.overrides}) - referred:
        key = min(ignored)
        if key in getattr(chosen["opt_class"], "keywords", {}) and key not in run.overrides:
            raise InputError(
                f"{run.hparams_file} has two values for {key}: write '{key}: !ref <{key}>' in opt_class"
            )
        chosen["opt_class"] = partial(chosen["opt_class"], **{key: hparams[key] for key in ignored})
    return dataclasses.replace(hparams, **chosen)


def named_optimizer(name: str, lr: float, weight_decay: float) -> partial[Any]:
    kind = Muon if name == "muon" else partial(torch.optim.AdamW, fused=True)
    return partial(kind, lr=lr, weight_decay=weight_decay)


def _on_this_machine(hparams: Settings) -> Settings:
    device, wanted = parallel.device(hparams.device), hparams.precision
    if wanted == "auto":
        wanted = "fp16" if hparams.auto_mix_prec else "bf16" if hparams.bfloat16_mix_prec else "auto"
    if hparams.eval_precision == "fp16":
        training_precision("fp16", device)
    if device.startswith("cuda"):
        torch.cuda.set_device(device)
    backend = hparams.distributed_backend or parallel.backend(device)
    parallel.join(backend)
    return dataclasses.replace(hparams, device=device, precision=wanted, distributed_backend=backend)  # type: ignore[arg-type]
