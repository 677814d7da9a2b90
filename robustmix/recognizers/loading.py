"""From MODEL on the command line to a recogniser. Each kind imports its libraries only when it is named."""

import dataclasses
import inspect
import os
from pathlib import Path

from robustmix import identity, parallel
from robustmix.audio import Samples
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.identity import digest
from robustmix.importing import imported
from robustmix.recognizers.exported import GRAPH, TOKENS, load_exported
from robustmix.recognizers.model import Model, Recognizer
from robustmix.recognizers.remote import load_remote

ModelLike = Model | Recognizer | PathLike


def load_recognizer(
    model: ModelLike,
    *,
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    language: str | None = None,
    unit: str | None = None,
) -> Model:
    """`model` is a run's or exported folder, hf:NAME, speechbrain:NAME, api:NAME@URL, py:module:function,
    or a function.

    `unit` ("word" or "phone") says what a third-party model outputs. `language` is for models that take one.
    """
    if isinstance(model, Model):
        loaded = model
    elif not isinstance(model, str | os.PathLike):
        _refuse_int8(precision)
        loaded = function_model(model, getattr(model, "__name__", type(model).__name__), unit)
    else:
        kind, _, target = str(model).partition(":")
        for folder in (Path(model) / "model", Path(model)):
            # What harden leaves is a model of transformers.
            if (folder / "config.json").is_file() and (folder / "heard.bin").is_file():
                kind, target = "hf", str(folder)
        if kind != "hf":
            _refuse_int8(precision)
        if kind == "py":
            loaded = function_model(imported(str(model)), target, unit)
        elif kind == "api":
            if precision:
                raise InputError("an api: engine runs in its own precision: leave precision out")
            loaded = load_remote(target, language, unit or "word")
        elif kind == "hf":
            from robustmix.recognizers.huggingface import load_huggingface

            loaded = load_huggingface(target, parallel.device(device), precision, language, unit or "word")
            loaded = _with_its_training(loaded, Path(target))
        elif kind == "speechbrain":
            from robustmix.recognizers.pretrained import load_pretrained

            loaded = load_pretrained(
                target, parallel.device(device), precision or "fp32", unit or "word", language
            )
        elif (
            all(Path(model, file).is_file() for file in (GRAPH, TOKENS))
            and not Path(model, "model.json").exists()
        ):
            loaded = load_exported(Path(model), device, precision)
        else:
            loaded = _own(Path(model), device, precision or "fp32")
        loaded.details["source"] = str(model)
    if not name:
        return loaded
    # A model that is given a name of its own is not pooled with other seeds of its run.
    details = {key: value for key, value in loaded.details.items() if key != "group"}
    return dataclasses.replace(loaded, name=name, details=details)


def _refuse_int8(precision: str | None) -> None:
    if precision == "int8":
        raise InputError("precision int8 is for hf: models and what harden makes of them: leave it out")


def _with_its_training(model: Model, folder: Path) -> Model:
    from robustmix.recognizers.folder import read_heard, training_record

    record = {k: v for k, v in (training_record(folder) or {}).items() if k not in ("files", "fingerprint")}
    name = record.pop("name", model.name)
    return dataclasses.replace(model, name=name, details=record | model.details, heard=read_heard(folder))


def _own(path: Path, device: str | None, precision: str) -> Model:
    from robustmix.models.description import users_classes
    from robustmix.recognizers.folder import find_model, fingerprint, load_model, read_heard, training_record

    folder = find_model(path)
    transcriber = load_model(folder, parallel.device(device), precision)
    is_phone = transcriber.tokenizer.kind == "phone"
    details, contents = training_record(folder) or {}, fingerprint(folder)
    if code := users_classes(transcriber.network):
        contents = identity.fingerprint(contents, code)
    if transcriber.lm and not getattr(transcriber.network, "speller", None):
        # Another search finds other words with the same files.
        contents = identity.digest(contents, "search with look-ahead")
    return Model(
        name=details.pop("name", path.resolve().name),
        recognizer=transcriber,
        unit="phone" if is_phone else "word",
        fingerprint=contents,
        precision=precision,
        inventory=tuple(transcriber.tokenizer.labels[2:]) if is_phone else None,
        details=details,
        heard=read_heard(folder),
    )


def function_model(function: Recognizer, name: str, unit: str | None = None) -> Model:
    """A function is known by its source text, which says nothing of the weights that it may load."""
    if not callable(function):
        raise InputError(f"{name} is not a function")

    def on_copies(arrays: list[Samples]) -> list[str]:
        # The arrays are shared with other models, and a function may normalise in place.
        return function([array.copy() for array in arrays])  # type: ignore[return-value]

    try:
        source = inspect.getsource(function if inspect.isroutine(function) else type(function))
    except OSError, TypeError:
        source = name
    return Model(name, on_copies, unit or "word", digest(source), opaque=True)
