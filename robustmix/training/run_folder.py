"""A run's folder: the record of all that shapes its weights, which a resumed run must match."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from robustmix import parallel
from robustmix.files import read_json, write_json
from robustmix.identity import (
    check_settings,
    describe,
    digest,
    fingerprint,
    recordings_digest,
    refuse_foreign,
    require_same,
    rewriting,
    script_digest,
)
from robustmix.models.description import class_name, users_classes
from robustmix.models.pretrained import Pretrained
from robustmix.recognizers import folder as model_folder
from robustmix.recognizers.transcriber import Transcriber
from robustmix.results.report_files import refuse_foreign_report
from robustmix.settings import Settings
from robustmix.training.augmentation import Augmentation
from robustmix.training.brain import LOG
from robustmix.training.data import Data
from robustmix.training.format1 import upgraded
from robustmix.training.precision import training_precision

FORMAT = 2
EXPORTED = [model_folder.TRAINING_RECORD, *(f"model/{name}" for name in model_folder.FILES)]

_OUTPUTS = ("save", "model", "stock", "results.sqlite", model_folder.TRAINING_RECORD, LOG)
_PINNED = (
    "seed tokens freeze number_of_epochs batch_seconds max_grad_norm checkpoints_averaged augmented_share "
    "train_snr_db grad_accumulation_factor optimizer_step_limit remove_vector_weight_decay skip_nonfinite_grads "
    "eval_precision steps_per_epoch crop_seconds"
)
_RELEASED_RECIPES = {"d03fcbac969f6f5b", "4ea4ef04971ae09d", "5e5e202e17f1998a", "851a4528dad507c0"}
"""The digests of recipes/train.py as it has been released. All train alike, so one continues another's run."""


def run_identity(
    recipe: Path, hparams: Settings, data: Data, model: Transcriber, augmentation: Augmentation
) -> dict[str, Any]:
    """Everything that shapes the weights, by its contents. Only the precision is added later."""
    network, heard = model.network, [*data.train, *data.valid]
    rows = [zlib.crc32(f"{u.id} {u.length} {data.target(u)}".encode()) for u in heard]
    spans = [zlib.crc32(f"{u.speaker} {u.sex} {u.start} {u.channel} {u.phone_ends}".encode()) for u in heard]
    decoded = len(data.checksums) == 2
    modules = nn.ModuleList([network, *(hparams.modules or {}).values()])
    code = script_digest(recipe)
    identity = {
        "format": FORMAT,
        **{key: hparams[key] for key in _PINNED.split()},
        "model": {"architecture": class_name(type(network)), **network.config},
        "modules": hparams.described.get("modules"),
        "code of the network": fingerprint(users_classes(modules)),
        "teacher": data.taught_by,
        "vary_speech": describe(hparams.vary_speech) if data.crop_s else None,
        "valid_audio": None if hparams.valid_audio == "last_stage" else hparams.valid_audio,
        "noise_only_share": hparams.noise_only_share or None,
        "init_from": None
        if isinstance(network, Pretrained)
        else hparams.init_from and model_folder.fingerprint(model_folder.find_model(Path(hparams.init_from))),
        "training data": digest(rows, list(data.checksums)),
        "set of speakers and spans": digest(spans, len(data.valid)),
        "training audio": None if decoded else recordings_digest(list(dict.fromkeys(u.path for u in heard))),
        "tokenizer": digest(model.tokenizer.pieces),
        "opt_class": describe(hparams.opt_class),
        "lr_annealing": describe(hparams.lr_annealing),
        "curriculum": hparams.curriculum
        if isinstance(hparams.curriculum, str)
        else repr(augmentation.curriculum.stages),
        "augmentations": sorted(augmentation.policy.names),
        "spliced_share": hparams.spliced_share if augmentation.splicer else None,
        "noise_folder": recordings_digest(augmentation.noises) if augmentation.noises else None,
        "rooms_folder": recordings_digest(augmentation.rooms) if augmentation.rooms else None,
        "policy": describe([augmentation.policy.steps, augmentation.policy.talker_margin_db]),
        "transform of the user's": describe(augmentation.policy.own),
        "wav_augment": hparams.wav_augment and fingerprint(hparams.wav_augment),
        "debug run": hparams.debug and hparams.debug_batches,
        "recipe": "as released" if code in _RELEASED_RECIPES else code,
        "keys of the recipe's own": describe(hparams.own),
        "number of processes": parallel.size(),
    }
    return json.loads(json.dumps(identity))


class RunFolder:
    """Making one checks that the folder is free, or holds this very run. Nothing is written until it is claimed."""

    def __init__(
        self, recipe: Path, hparams: Settings, data: Data, model: Transcriber, augmentation: Augmentation
    ) -> None:
        self.path, self._record = hparams.output_folder, hparams.output_folder / "run.json"
        identity = run_identity(recipe, hparams, data, model, augmentation)
        stored: Any = read_json(self._record) if self._record.exists() else None
        self._older = isinstance(stored, dict) and "model" in stored and "format" not in stored
        if self._older:
            stored = upgraded(stored, identity, hparams, model, augmentation)
        # Left to itself, a run goes on in the precision in which it began.
        began = stored.get("precision") if isinstance(stored, dict) and hparams.precision == "auto" else None
        self.precision = began or training_precision(hparams.precision, str(hparams.device))
        self.identity = identity | {"precision": self.precision}
        if self._older:
            require_same(self.path, {"precision": self.precision} | stored, self.identity)
        else:
            log = Path(getattr(hparams.train_logger, "save_file", None) or self.path / LOG)
            check_settings(self._record, self.identity, (*_OUTPUTS, *[log.name] * (log.parent == self.path)))
        refuse_foreign_report(self.path)
        if hparams.teacher and (record := model_folder.training_record(self.path / "model")):
            # Until a model is exported the limit may be raised, as it only chooses among checkpoints.
            require_same(
                self.path,
                {"max_clean_loss": record["max_clean_loss"]},
                {"max_clean_loss": hparams.max_clean_loss},
            )
        if not self.finished:
            training_precision(self.precision, str(hparams.device))
            refuse_foreign(self.path, [LOG, *EXPORTED], self._known)

    @property
    def finished(self) -> bool:
        """Whether the folder holds the model that this run exported."""
        return model_folder.training_record(self.path / "model") is not None

    @property
    def _known(self) -> list[str]:
        """Format 1 kept no list of its files. Its model is its own if the record of training says so."""
        exported = self.finished or not (self.path / model_folder.TRAINING_RECORD).exists()
        return [LOG, *EXPORTED * exported] if self._older else []

    @contextmanager
    def claimed(self) -> Iterator[None]:
        def begin() -> None:
            with rewriting(self.path, self._known, self._known):
                if not (self._older and self.finished):
                    write_json(self._record, self.identity)

        with parallel.shared_folder(self.path):
            parallel.from_leader(begin)
            yield
