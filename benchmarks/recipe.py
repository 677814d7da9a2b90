"""The shipped recipe's own Brain and loaders, ready to train."""

import runpy
from typing import Any

from robustmix.recognizers.transcriber import Transcriber
from robustmix.runs import plan_runs, shipped, split_arguments
from robustmix.settings import Settings
from robustmix.training.augmentation import build_augmentation
from robustmix.training.building import build_model, fitting, validation_scorer
from robustmix.training.data import Data, read_data
from robustmix.training.hparams import load_hparams
from robustmix.training.precision import training_precision

_RECIPE = runpy.run_path(str(shipped("recipes") / "train.py"))
ASR: Any = _RECIPE["ASR"]
dataio_prepare: Any = _RECIPE["dataio_prepare"]


def loaded(arguments: list[str]) -> tuple[Settings, Data, Transcriber]:
    (run,), _ = plan_runs(*split_arguments(arguments))
    hparams = load_hparams(run)
    data = read_data(hparams)
    model = build_model(hparams, data)
    return hparams, fitting(data, model), model


def make_brain(hparams: Settings, data: Data, model: Transcriber, kind: Any = ASR) -> Any:
    precision = training_precision(hparams.precision, str(hparams.device))
    return kind(
        hparams, model, build_augmentation(hparams, data, model), validation_scorer(data, model), precision
    )
