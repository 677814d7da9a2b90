#!/usr/bin/env python3
"""Train a recogniser, sweep it, and write its robustness report.

    python recipes/train.py hparams/crdnn.yaml [MORE.yaml ...] [--data_folder DATA] [--KEY VALUE ...]

Without data, the synthetic demo corpus is used. Run the same command again to resume. Copy this file anywhere
and edit it: an hparams file may hold any key that the copy reads from `hparams`.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import speechbrain as sb
import torch
from speechbrain.dataio.batch import PaddedBatch, PaddedData
from speechbrain.dataio.dataset import DynamicItemDataset
from torch.utils.data import DataLoader

import robustmix
from robustmix import hardening, parallel
from robustmix.cli import run_recipe
from robustmix.corpus import Utterance
from robustmix.models.network import Output
from robustmix.runs import Run, plan_runs
from robustmix.scoring import ErrorCounts, score
from robustmix.settings import Settings
from robustmix.tensors import counts
from robustmix.training import AugmentItem, SharedEpochCounter, batching
from robustmix.training.augmentation import build_augmentation
from robustmix.training.brain import Trainer
from robustmix.training.building import build_model, fitting, validation_scorer
from robustmix.training.data import Data, read_data
from robustmix.training.evaluation import Evaluation
from robustmix.training.export import add_language_model, export, run_record
from robustmix.training.hparams import load_hparams
from robustmix.training.run_folder import RunFolder


class ASR(Trainer):
    """A Brain for CTC and attention networks. Trainer adds the curriculum's hooks and exact resuming."""

    def compute_forward(self, batch: PaddedBatch, stage: sb.Stage) -> Output:
        """From waveforms to the encoder's frames, CTC's log-probabilities and any speller's logits."""
        batch = batch.to(self.device, non_blocking=True)
        wavs, wav_lens = batch.sig
        if stage == sb.Stage.TRAIN and self.hparams.wav_augment:
            wavs, wav_lens = self.hparams.wav_augment(wavs, wav_lens)
            batch.tokens = PaddedData(*map(self.hparams.wav_augment.replicate_labels, batch.tokens))

        # The network is the file's compute_features, encoder and heads. It alone is exported and swept.
        return self.modules.model(wavs, counts(wav_lens, wavs.shape[1]), batch.tokens.data, self.progress)

    def compute_objectives(self, output: Output, batch: PaddedBatch, stage: sb.Stage) -> torch.Tensor:
        """The loss for each token, or against a teacher; in validation, the errors of a greedy search too."""
        tokens, token_lens = batch.tokens
        token_counts = counts(token_lens, tokens.shape[1]).cpu()
        if self.imitated:  # In hardening, the original network hears the clean audio.
            loss = self.network.imitation(output, self.lesson(batch), tokens, token_counts)
        else:
            loss = self.network.loss(output, tokens, token_counts)

        if stage == sb.Stage.TRAIN:
            self.too_short += self.network.too_short(output, tokens, token_counts)
        else:
            heard = [self.tokenizer.decode(row) for row in self.network.decode(output, quick=True)]
            spoken = [self.scorer.spoken(utterance) for utterance in batch.utterance]
            self.errors += score(
                map(self.scorer.reference, spoken), map(self.scorer.hypothesis, heard, spoken, strict=True)
            )
        return loss

    def on_stage_start(self, stage: sb.Stage, epoch: int) -> None:
        super().on_stage_start(stage, epoch)
        if stage == sb.Stage.TRAIN:
            self.too_short = 0
        else:
            self.errors = ErrorCounts()

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        """After validation: log, anneal the learning rate, and save a checkpoint."""
        if stage == sb.Stage.TRAIN:
            self.train_loss = stage_loss
            return
        errors, valid_loss = self.pooled(self.errors, stage_loss)
        if self.hparams.train_logger:
            self.hparams.train_logger.log_stats(
                stats_meta={"epoch": epoch, "lr": self.optimizer.param_groups[0]["lr"]},
                train_stats={"loss": self.train_loss},
                valid_stats={"loss": valid_loss, "error": errors.rate},
            )
        self.annealing.after_epoch(self.optimizer, epoch, errors.rate, valid_loss)
        self.end_epoch(epoch, self.train_loss, valid_loss, errors, self.too_short)


def dataio_prepare(hparams: Settings, data: Data, brain: ASR) -> tuple[DataLoader, DataLoader]:
    """The training and validation loaders: utterance → clip → augmented clip → `sig`."""

    def dataset(
        utterances: dict[str, Utterance], examples: batching.Examples, augment: AugmentItem, last: Callable
    ) -> DynamicItemDataset:
        items = DynamicItemDataset(
            {key: {"utterance": u, "wrd": data.target(u)} for key, u in utterances.items()}
        )
        items.add_dynamic_item(examples, takes=["utterance", "wrd", "id"], provides=["clip", "said"])
        items.add_dynamic_item(augment.clip, takes=["clip", "id"], provides="augmented")
        items.add_dynamic_item(last, takes=["augmented", "said", "id"], provides=["sig", "tokens"])
        items.add_dynamic_item(batching.signal, takes="clip", provides="clean")
        items.set_output_keys(["id", "utterance", "sig", "tokens", *(["clean"] if brain.imitated else [])])
        return items

    # What training hears depends on the seed, the epoch and the utterance's ID, and not on workers or restarts.
    counter, seed, excerpts = brain.epoch_counter, hparams.seed, (data.crop_s, hparams.vary_speech)
    train_set = dataset(
        batching.epoch_of(data, hparams),
        batching.Examples(brain.tokenizer, data.load, brain.splicer, counter, seed, *excerpts),
        AugmentItem(brain.curriculum, counter, seed),
        brain.noise_only or batching.speech,
    )
    # Validation's augmentation is drawn once, so that epochs compare.
    valid_set = dataset(
        {utterance.id: utterance for utterance in data.valid},
        batching.Examples(brain.tokenizer, data.load),
        AugmentItem(brain.valid_transform, SharedEpochCounter(0)),
        batching.speech,
    )
    return (
        batching.loader(train_set, batching.training_batches(data, hparams), hparams),
        batching.loader(valid_set, batching.validation_batches(data, hparams), hparams),
    )


def train(run: Run, command: str, check_only: bool = False) -> Settings:
    """Train or resume one run, export its model, and measure it."""
    # Read and check everything before any long work: the file, the data, the test plan and the output folder.
    hparams = load_hparams(run)
    if hparams.teacher:
        data, model, teaching = hardening.prepare(hparams)
    else:
        data, teaching = read_data(hparams), None
        model = build_model(hparams, data)
    data = fitting(data, model)
    scorer = validation_scorer(data, model)
    augmentation = build_augmentation(hparams, data, model)
    evaluation = Evaluation(hparams, data, augmentation)
    folder = RunFolder(run.recipe, hparams, data, model, augmentation)
    if check_only:
        return hparams

    with folder.claimed():
        out = folder.path
        if not folder.finished:
            imitated = teaching.imitated if teaching else None
            brain = ASR(hparams, model, augmentation, scorer, folder.precision, imitated)
            brain.fit(brain.epoch_counter, *dataio_prepare(hparams, data, brain))
            epochs = brain.choose_weights()
            if hparams.test_only and len(brain.history.rows) < brain.epoch_counter.limit:
                out = folder.path / f"epoch-{len(brain.history.rows)}"  # The finished run's place stays free.
            facts = run_record(run, command, folder.identity, epochs, brain.history.rows)
            if teaching:
                facts |= hardening.keep_harmless(brain, teaching, data, run)
            parallel.from_leader(lambda: export(out, model, hparams, data, augmentation, facts))
        if lm := model.lm:
            parallel.from_leader(lambda: add_language_model(out, lm, data, scorer, str(hparams.device)))

        # The sweep plays the exported model, as anyone who loads it will get it.
        evaluation.run(out, command)
        results = robustmix.write_report([out], out, private=hparams.private)
        if teaching and parallel.is_leader():
            hardening.write_card(out, str(hparams.init_from), results)
    return hparams


def main(files: Sequence[Path], options: dict[str, list[str]], command: str) -> None:
    """A run for each file and each seed, curriculum or fraction, and a report that compares them."""
    runs, folder = plan_runs(files, options, recipe=Path(__file__))
    for run in runs[1:]:
        train(run, command, check_only=True)
    private = max(train(run, command).private for run in runs)
    if len(runs) > 1:
        robustmix.write_report([run.folder for run in runs], folder, private=private)


if __name__ == "__main__":
    run_recipe(main)
