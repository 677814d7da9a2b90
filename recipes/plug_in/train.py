#!/usr/bin/env python3
"""A small CTC recipe in SpeechBrain's usual style, with robustmix's augmentation plugged in.

robustmix prepare DATA --out prepared
python recipes/plug_in/train.py recipes/plug_in/hparams.yaml --train_csv prepared/train.csv
"""

import sys
from pathlib import Path
from typing import Any

import speechbrain as sb
import torch
from hyperpyyaml import load_hyperpyyaml

import robustmix


class ASR(sb.Brain):
    def compute_forward(self, batch: Any, stage: sb.Stage) -> tuple[torch.Tensor, torch.Tensor]:
        wavs, wav_lens = batch.to(self.device).sig
        if stage == sb.Stage.TRAIN:
            wavs, wav_lens = self.hparams.wav_augment(wavs, wav_lens)
        features = self.modules.normalize(self.modules.features(wavs), wav_lens)
        return self.modules.ctc_lin(self.modules.model(features)).log_softmax(-1), wav_lens

    def compute_objectives(self, predictions: Any, batch: Any, stage: sb.Stage) -> torch.Tensor:
        (log_probs, wav_lens), (tokens, token_lens) = predictions, batch.tokens
        return sb.nnet.losses.ctc_loss(log_probs, tokens, wav_lens, token_lens, blank_index=0)

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        if stage == sb.Stage.TRAIN:
            self.hparams.train_logger.log_stats({"epoch": epoch}, train_stats={"loss": stage_loss})
        else:
            self.hparams.train_logger.log_stats({"epoch": epoch}, valid_stats={"loss": stage_loss})


def dataset(manifest: Path, hparams: dict[str, Any], augmented: bool) -> sb.dataio.dataset.DynamicItemDataset:
    data = sb.dataio.dataset.DynamicItemDataset.from_csv(manifest, {"data_folder": hparams["data_folder"]})

    # SpeechBrain's read_audio knows neither a row's span and channel nor the file's rate.
    utterances = {utterance.id: utterance for utterance in robustmix.open_corpus(manifest).test()}
    data.add_dynamic_item(utterances.__getitem__, takes="id", provides="utterance")
    data.add_dynamic_item(read_audio, takes="utterance", provides="clean_sig" if augmented else "sig")

    # The one line of Python that robustmix's augmentation needs. Validation stays clean.
    if augmented:
        data.add_dynamic_item(hparams["augment_item"], takes=["clean_sig", "id", "spk_id"], provides="sig")
    return data


def read_audio(utterance: Any) -> torch.Tensor:
    return torch.from_numpy(utterance.load())


def dataio_prepare(hparams: dict[str, Any]) -> list[sb.dataio.dataset.DynamicItemDataset]:
    train_csv = Path(hparams["train_csv"])
    datasets = [dataset(train_csv, hparams, augmented=True)]
    if hparams["valid_csv"] or train_csv.with_name("valid.csv").exists():
        datasets.append(
            dataset(Path(hparams["valid_csv"] or train_csv.with_name("valid.csv")), hparams, False)
        )

    encoder = sb.dataio.encoder.CTCTextEncoder()
    encoder.update_from_didataset(datasets[0], "wrd", sequence_input=True)
    encoder.insert_blank(index=0)
    encoder.add_unk()
    encoder.ignore_len()
    if len(encoder) > hparams["output_neurons"]:
        sys.exit(f"the transcripts have {len(encoder)} characters: give --output_neurons {len(encoder)}")
    sb.dataio.dataset.add_dynamic_item(
        datasets, encoder.encode_sequence_torch, takes="wrd", provides="tokens"
    )
    sb.dataio.dataset.set_output_keys(datasets, ["id", "sig", "tokens"])
    return datasets


if __name__ == "__main__":
    hparams_file, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    hparams = load_hyperpyyaml(Path(hparams_file).read_text(encoding="utf-8"), overrides)
    Path(hparams["output_folder"]).mkdir(parents=True, exist_ok=True)
    brain = ASR(hparams["modules"], hparams["opt_class"], hparams, run_opts)
    loading = hparams["dataloader_options"]
    brain.fit(
        hparams["epoch_counter"],
        *dataio_prepare(hparams),
        train_loader_kwargs=loading,
        valid_loader_kwargs=loading | {"shuffle": False},
    )
