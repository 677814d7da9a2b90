#!/usr/bin/env python3
"""The robustness study on any corpus: each training order, and each augmentation method on its own.

    python recipes/study.py hparams/crdnn.yaml --data_folder DATA [--seed 1 2] [--KEY VALUE ...]

Orders are trained with every seed and single methods with the first. Run the same command again to resume.
"""

import runpy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from robustmix import api, parallel
from robustmix.augment.curriculum import ORDERS
from robustmix.augment.noise import part_of
from robustmix.augment.policy import METHODS
from robustmix.cli import run_recipe
from robustmix.errors import InputError
from robustmix.recognizers import load_recognizer
from robustmix.runs import Run, folder_name, plan_runs, shipped
from robustmix.settings import Settings
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep
from robustmix.training.data import read_data

# The recipe beside this file, so that a copy of both trains with the copy.
RECIPE = Path(__file__).with_name("train.py")
RECIPE = RECIPE if RECIPE.exists() else shipped("recipes") / "train.py"
train = runpy.run_path(str(RECIPE))["train"]


def plan_study(file: Path, options: dict[str, list[str]]) -> tuple[list[Run], Path]:
    options = {
        "curriculum": ["clean", *ORDERS, "stock"],
        "seed": ["1", "2"],
        "sweeps": ["noise", "effects"],
        **options,
    }
    runs, folder = plan_runs([file], options, RECIPE)
    first = runs[0]
    if len(runs) == 1:
        runs = [replace(first, folder=folder / folder_name(first.name))]
    for method in options.get("augmentations", METHODS):
        overrides = first.overrides | {"curriculum": "shuffled", "augmentations": [method]}
        group = f"{file.stem} {method} alone"
        name = f"{group} seed {overrides['seed']}"
        runs.append(Run(name, group, file, overrides, folder / folder_name(name), RECIPE))
    return [replace(r, name=r.name.partition(" ")[2], group=r.group.partition(" ")[2]) for r in runs], folder


def validate(hparams: Settings, command: str) -> Path:
    """Sweep the validation speakers in the training noises. Choices are made on this, never on the test."""
    data, folder = read_data(hparams), hparams.output_folder / "validation"
    noises = ["babble", part_of(hparams.noise_folder, "train") if hparams.noise_folder else "white"]
    plan = Plan(data.corpus, ["noise"], SweepOptions(noise=noises, snr=(20, 10, 5, 0)), data.valid, data.load)
    model = load_recognizer(hparams.output_folder, device=hparams.device)
    with parallel.shared_folder(folder):
        run_sweep(plan, [model], folder, command, normaliser=hparams.normaliser, held_out=False, renew=True)
    return folder


def main(files: Sequence[Path], options: dict[str, list[str]], command: str) -> None:
    if len(files) > 1:
        raise InputError("a study takes one hparams file")
    runs, folder = plan_study(files[0], options)
    for run in runs[1:]:
        train(run, command, check_only=True)
    validations = []
    for run in runs:
        hparams = train(run, command)
        validations.append(validate(hparams, command))
    api.write_report(validations, folder / "validation", private=hparams.private)
    api.write_report([run.folder for run in runs], folder, private=hparams.private)


if __name__ == "__main__":
    run_recipe(main)
