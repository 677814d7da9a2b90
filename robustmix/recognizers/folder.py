"""The portable model folder.

robustmix reads `model.json` and tensors only, so opening a folder runs none of its code.
`hyperparams.yaml` is there for SpeechBrain's EncoderASR and EncoderDecoderASR.
"""

import io
import json
import pickle
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustmix.corpus.marks import MARK, Marks
from robustmix.decoding.ngram import NgramSearch
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.errors import InputError, first_line
from robustmix.files import read_json, read_text, replacing, write_json
from robustmix.identity import digest
from robustmix.models.description import architecture, as_yaml, build, class_name
from robustmix.recognizers.transcriber import Transcriber

FORMAT = 2
FILES = ("model.json", "model.ckpt", "tokenizer.ckpt", "lm.ckpt", "hyperparams.yaml", "heard.bin")
TRAINING_RECORD = "training.json"
"""Beside the model folder, not in it, because it names speakers and paths."""

_FOR_SPEECHBRAIN = """\
# Opens in speechbrain.inference.{interface} where robustmix is installed.
model: !new:{architecture}
{config}
tokenizer: !new:sentencepiece.SentencePieceProcessor
encoder: !new:robustmix.models.inference.Encoder [!ref <model>]
decoder: !new:robustmix.models.inference.Decoder [!ref <model>, !ref <tokenizer>, {lm_weights}]
decoding_function: !name:robustmix.models.inference.decode [!ref <decoder>]
modules:
    encoder: !ref <encoder>
    decoder: !ref <decoder>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        model: !ref <model>
        tokenizer: !ref <tokenizer>
"""


def save_model(
    folder: Path, transcriber: Transcriber, language: str | None = None, heard: Marks | None = None
) -> None:
    """Whatever else the user keeps in `folder` stays."""
    network, tokenizer, lm = transcriber.network, transcriber.tokenizer, transcriber.lm
    lm_weights = [lm.weight, lm.bonus] if lm else None
    config = {"vocab_size": len(tokenizer), **network.config}
    hyperparams = _FOR_SPEECHBRAIN.format(
        interface="EncoderDecoderASR" if getattr(network, "speller", None) else "EncoderASR",
        architecture=class_name(type(network)),
        config="\n".join(f"    {key}: {as_yaml(value)}" for key, value in config.items()),
        lm_weights=json.dumps(lm_weights),
    )
    description = {
        "format": FORMAT,
        "architecture": class_name(type(network)),
        "config": network.config,
        "tokens": tokenizer.kind,
        "language": language,
        "lm_weights": lm_weights,
    }
    with replacing(folder) as partial:
        if folder.is_dir():
            shutil.copytree(folder, partial, True, lambda inside, _: FILES if Path(inside) == folder else ())
        write_json(partial / "model.json", description)
        weights = io.BytesIO()
        torch.save({name: weight.cpu() for name, weight in network.state_dict().items()}, weights)
        (partial / "model.ckpt").write_bytes(weights.getbuffer())
        (partial / "tokenizer.ckpt").write_bytes(tokenizer.proto)
        if heard is not None:
            heard.tofile(partial / "heard.bin")
        if lm:
            (partial / "lm.ckpt").write_text(lm.arpa, encoding="utf-8")
            hyperparams += "        lm: !ref <decoder>\n"
        (partial / "hyperparams.yaml").write_text(hyperparams, encoding="utf-8")


def find_model(path: Path) -> Path:
    """The model folder that `path` is, or that the training run at `path` left."""
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    if (path / "run.json").exists():
        raise InputError(f"the training run in {path} has not finished: run its command again")
    if (path / "hyperparams.yaml").exists():
        raise InputError(f"{path} is a SpeechBrain model, which can run code: name it as speechbrain:{path}")
    raise InputError(
        f"{path} is not a model: give a run's folder, hf:NAME, speechbrain:NAME or py:module:function"
    )


def fingerprint(folder: Path) -> str:
    return digest(
        *(path for name in sorted(FILES[1:4]) if (path := folder / name).exists()), folder / "model.json"
    )


def training_record(folder: Path) -> dict[str, Any] | None:
    """What the run that exported the model in `folder` says of it, if the model is still that one."""
    path = folder.parent / TRAINING_RECORD
    record = read_json(path) if folder.name == "model" and path.exists() else {}
    if not isinstance(record, dict) or "fingerprint" not in record:
        return None
    # A model of transformers has files of its own kinds, which the record lists.
    files = [folder / name for name in record.get("files", ["model.json"])]
    if not all(file.exists() for file in files):
        return None
    return (
        record
        if record["fingerprint"] == (digest(*files) if "files" in record else fingerprint(folder))
        else None
    )


def read_heard(folder: Path) -> Marks | None:
    """Marks of the recordings that the model in `folder` was trained or chosen on, if they are known."""
    return np.fromfile(folder / "heard.bin", MARK) if (folder / "heard.bin").exists() else None


def load_model(path: Path, device: str = "cpu", precision: str = "fp32", with_lm: bool = True) -> Transcriber:
    """Load strictly: a missing, extra or misshapen weight is an error."""
    folder = find_model(path)
    description = read_json(folder / "model.json")
    try:
        if description["format"] > FORMAT:
            raise InputError(f"{folder} was saved by a newer robustmix: upgrade to open it")
        tokenizer = Tokenizer((folder / "tokenizer.ckpt").read_bytes(), description["tokens"])
        network = build(architecture(description["architecture"]), description["config"], len(tokenizer))
        network.load_state_dict(torch.load(folder / "model.ckpt", "cpu", weights_only=True))
        lm_weights: Any = with_lm and description["lm_weights"]
    except pickle.UnpicklingError:
        raise InputError(f"{folder / 'model.ckpt'} holds more than weights, and is not loaded") from None
    except (KeyError, TypeError, OSError, EOFError, RuntimeError) as error:
        detail = first_line(Exception(" ".join(str(error).split())))[:300]
        raise InputError(f"the model in {folder} is damaged: {detail}") from None
    lm = NgramSearch(read_text(folder / "lm.ckpt"), tokenizer.pieces, *lm_weights) if lm_weights else None
    return Transcriber(network.to(device).eval(), tokenizer, lm, precision)
