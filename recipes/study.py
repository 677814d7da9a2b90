#!/usr/bin/env python3
"""The robustness study on any corpus: each training order, and each augmentation method on its own.

    python recipes/study.py hparams/crdnn.yaml --data_folder DATA [--seed 1 2] [--KEY VALUE ...]

Orders are trained with every seed and single methods with the first. Run the same command again to resume.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from robustmix import cli

if __name__ == "__main__":
    sys.exit(cli.main(["study", *sys.argv[1:]]))

from robustmix.recipes.train import train

from robustmix import api, parallel
from robustmix.augment.curriculum import ORDERS
from robustmix.augment.noise import part_of
from robustmix.augment.policy import METHODS
from robustmix.errors import InputError
from robustmix.recognizers import load_recognizer
from robustmix.runs import Run, folder_name, plan_runs
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep
from robustmix.training.job import Job


def plan_study(file: Path, options: dict[str, list[str]]) -> tuple[list[Run], Path]:
    options = {
        "curriculum": ["clean", *ORDERS, "stock"],
        "seed": ["1", "2"],
        "sweeps": ["noise", "effects"],
        **options,
    }
    runs, folder = plan_runs([file], options)
    first = runs[0]
    for method in options.get("augmentations", METHODS):
        overrides = first.overrides | {"curriculum": "shuffled", "augmentations": [method]}
        group = f"{file.stem} {method} alone"
        name = f"{group} seed {overrides['seed']}"
        runs.append(Run(name, group, file, overrides, folder / folder_name(name)))
    return [replace(r, name=r.name.partition(" ")[2], group=r.group.partition(" ")[2]) for r in runs], folder


def validate(job: Job, command: str) -> Path:
    """Sweep the validation speakers in the training noises. Choices are made on this, never on the test."""
    settings, folder = job.settings, job.settings.output_folder / "validation"
    noises = ["babble", part_of(settings.noise_folder, "train") if settings.noise_folder else "white"]
    plan = Plan(job.corpus, ["noise"], SweepOptions(noise=noises, snr=(20, 10, 5, 0)), job.valid, job.load)
    with parallel.shared_folder(folder):
        run_sweep(plan, [load_recognizer(settings.output_folder, device=job.device)], folder, command)
    return folder


def main(files: Sequence[Path], options: dict[str, list[str]], command: str = "") -> None:
    if len(files) > 1:
        raise InputError("a study takes one hparams file")
    runs, folder = plan_study(files[0], options)
    validations, private = [], False
    for job in train(runs, command):
        validations.append(validate(job, command))
        private = job.settings.private
    api.write_report(validations, folder / "validation", private=private)
    api.write_report([run.folder for run in runs], folder, private=private)
