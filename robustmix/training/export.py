"""What a finished run leaves: the portable model, and beside it the record of its training."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from robustmix.corpus.leaks import uncut_marks
from robustmix.corpus.marks import Marks, marks, recording_marks
from robustmix.decoding.ngram import NgramSearch
from robustmix.files import read_json, replacing, write_json
from robustmix.identity import digest, refuse_foreign, rewriting
from robustmix.models.pretrained import Pretrained
from robustmix.recognizers.folder import (
    TRAINING_RECORD,
    find_model,
    fingerprint,
    load_model,
    read_heard,
    save_model,
)
from robustmix.recognizers.transcriber import Transcriber
from robustmix.runs import Run
from robustmix.scoring.scorer import Scorer
from robustmix.settings import Settings
from robustmix.training.augmentation import Augmentation
from robustmix.training.data import Data
from robustmix.training.language_model import tune_lm
from robustmix.training.run_folder import EXPORTED

_SHOWN = (
    "seed tokens freeze number_of_epochs batch_seconds curriculum augmentations spliced_share model opt_class "
    "lr_annealing"
)


def run_record(
    run: Run, command: str, identity: dict[str, Any], chosen_epochs: list[int], history: list[dict[str, Any]]
) -> dict[str, Any]:
    """What a report says of how a model was trained. Runs of one `recipe` differ only in their seed."""
    return {
        "name": run.name,
        "group": run.group,
        "recipe": digest({key: value for key, value in identity.items() if key != "seed"}),
        "command": command,
        "training precision": identity["precision"],
        **{key: identity[key] for key in _SHOWN.split()},
        "chosen epochs": chosen_epochs,
        "history": history,
    }


def export(
    folder: Path,
    model: Transcriber,
    hparams: Settings,
    data: Data,
    augmentation: Augmentation,
    facts: dict[str, Any],
) -> None:
    """Write the model, and beside it the `run_record` with what the model has heard."""
    heard = [
        marks(map(data.load, [*data.train, *data.valid])),
        uncut_marks([*data.train, *data.valid]),
        recording_marks([*augmentation.noises, *augmentation.rooms]),
    ]
    speakers = {utterance.speaker for utterance in data.train} - {""}
    if source := hparams.init_from or "":
        general = Path(source.removeprefix("hf:")) if source.startswith("hf:") else find_model(Path(source))
        if (earlier := read_heard(general)) is not None:
            heard.append(earlier)
        elif general.is_dir() and (general.parent / TRAINING_RECORD).exists():
            speakers.update(read_json(general.parent / TRAINING_RECORD).get("training speakers", ()))
    record = {
        **facts,
        "training corpus": data.corpus.name,
        "training hours": round(sum(utterance.duration_s for utterance in data.train) / 3600, 3),
        "parameters": sum(weight.numel() for weight in model.network.parameters()),
        "notes": [*data.notes, *augmentation.notes],
        "training speakers": sorted(speakers),
    }
    if isinstance(model.network, Pretrained):
        _export_pretrained(folder, model.network, source.removeprefix("hf:"), np.concatenate(heard), record)
        return
    with rewriting(folder, EXPORTED):
        save_model(
            folder / "model",
            Transcriber(model.network, model.tokenizer),
            data.corpus.language,
            np.concatenate(heard),
        )
        write_json(folder / TRAINING_RECORD, record | {"fingerprint": fingerprint(folder / "model")})


def _export_pretrained(
    folder: Path, network: Pretrained, source: str, heard: Marks, record: dict[str, Any]
) -> None:
    """Which files transformers writes is known only once it has."""
    model = folder / "model"
    with ExitStack() as claim:
        with replacing(model) as partial:
            network.save(partial, source)
            files = sorted(p.relative_to(partial).as_posix() for p in partial.rglob("*") if p.is_file())
            heard.tofile(partial / "heard.bin")
            ours = [*files, "heard.bin"]
            claim.enter_context(rewriting(folder, [TRAINING_RECORD, *(f"model/{name}" for name in ours)]))
            if model.is_dir():
                replaced = {model / name for name in ours}
                shutil.copytree(
                    model,
                    partial,
                    symlinks=True,
                    ignore=lambda at, names: [name for name in names if Path(at, name) in replaced],
                    dirs_exist_ok=True,
                )
        contents = digest(*(model / name for name in files))
        write_json(folder / TRAINING_RECORD, record | {"files": files, "fingerprint": contents})


def add_language_model(folder: Path, lm: NgramSearch, data: Data, scorer: Scorer, device: str) -> None:
    """Tune its weights and export it with the model, which takes a new name. The weights stay as they are."""
    record, label = read_json(folder / TRAINING_RECORD), f" + LM {digest(lm.arpa)[:4]}"
    if record["name"].endswith(label):
        return
    refuse_foreign(folder, EXPORTED)
    model = load_model(folder, device, with_lm=False)
    model.lm = lm
    tune_lm(model, data.valid, scorer)
    record |= {key: re.sub(r" \+ LM \w{4}$", "", record[key]) + label for key in ("name", "group")}
    record["language model weight and bonus"] = [lm.weight, lm.bonus]
    with rewriting(folder, EXPORTED):
        save_model(folder / "model", model, data.corpus.language, read_heard(folder / "model"))
        write_json(folder / TRAINING_RECORD, record | {"fingerprint": fingerprint(folder / "model")})
