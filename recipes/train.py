#!/usr/bin/env python3
"""Train a recogniser, sweep it, and write its robustness report.

    python recipes/train.py hparams/crdnn.yaml [MORE.yaml ...] [--data_folder DATA] [--KEY VALUE ...]

Without data, the synthetic demo corpus is used. Run the same command again to resume.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from robustmix import cli

if __name__ == "__main__":
    # The command line checks the arguments before torch loads, and then calls `main` below.
    sys.exit(cli.main(["train", *sys.argv[1:]]))

from robustmix import api, parallel
from robustmix.corpus import AudioCache, open_corpus
from robustmix.runs import Run, plan_runs
from robustmix.training.brain import Trainer
from robustmix.training.evaluation import Evaluation
from robustmix.training.export import export
from robustmix.training.job import Job


def train(runs: Sequence[Run], command: str) -> Iterator[Job]:
    """Train and measure each run in turn, and yield it when it is done."""
    corpora, audio = cache(open_corpus), AudioCache()

    # Read and check everything for every run first: data, tokenizer, model, noises and the test plan.
    evaluations = []
    for run in runs:
        settings = run.settings()
        corpus = corpora(
            settings.data_folder,
            lexicon=settings.lexicon,
            timings=settings.timings,
            timit_protocol=settings.timit_protocol,
        )
        evaluations.append(Evaluation(Job(run.name, settings, corpus, audio)))

    for run in runs:
        evaluation = evaluations.pop(0)
        with parallel.shared_folder(run.folder):
            evaluation.job.start()
            trainer = Trainer(evaluation.job)
            chosen_epochs = trainer.run()
            if parallel.is_leader():
                export(trainer, chosen_epochs, run.group, command)
            parallel.everyones(None)
            evaluation.run(command)
            api.write_report([run.folder], run.folder, private=evaluation.job.settings.private)
        yield evaluation.job


def main(files: Sequence[Path], options: dict[str, list[str]], command: str = "") -> None:
    runs, folder = plan_runs(files, options)
    private = max(job.settings.private for job in train(runs, command))
    if len(runs) > 1:
        api.write_report([run.folder for run in runs], folder, private=private)
