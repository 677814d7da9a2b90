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


class ASR(sb.Brain):
    def compute_forward(self, batch: Any, stage: sb.Stage) -> tuple[torch.Tensor, torch.Tensor]:
        wavs, wav_lens = self.hparams.wav_augment(*batch.to(self.device).sig)
        features = self.modules.normalize(self.modules.features(wavs), wav_lens)
        return self.modules.ctc_lin(self.modules.model(features)).log_softmax(-1), wav_lens

    def compute_objectives(self, predictions: Any, batch: Any, stage: sb.Stage) -> torch.Tensor:
        (log_probs, wav_lens), (tokens, token_lens) = predictions, batch.tokens
        return sb.nnet.losses.ctc_loss(log_probs, tokens, wav_lens, token_lens, blank_index=0)

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
        self.hparams.train_logger.log_stats({"epoch": epoch}, train_stats={"loss": stage_loss})


def dataset(hparams: dict[str, Any]) -> sb.dataio.dataset.DynamicItemDataset:
    replacements = {"data_folder": hparams["data_folder"]}
    data = sb.dataio.dataset.DynamicItemDataset.from_csv(hparams["train_csv"], replacements)
    data.add_dynamic_item(sb.dataio.dataio.read_audio, takes="wav", provides="clean_sig")

    # The one line of Python that robustmix needs.
    data.add_dynamic_item(hparams["augment_item"], takes=["clean_sig", "id", "spk_id"], provides="sig")

    encoder = sb.dataio.encoder.CTCTextEncoder()
    encoder.update_from_didataset(data, "wrd", sequence_input=True)
    encoder.insert_blank(index=0)
    encoder.ignore_len()
    data.add_dynamic_item(encoder.encode_sequence_torch, takes="wrd", provides="tokens")
    data.set_output_keys(["id", "sig", "tokens"])
    return data


if __name__ == "__main__":
    hparams_file, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    hparams = load_hyperpyyaml(Path(hparams_file).read_text(encoding="utf-8"), overrides)
    Path(hparams["output_folder"]).mkdir(parents=True, exist_ok=True)
    brain = ASR(hparams["modules"], hparams["opt_class"], hparams, run_opts)
    brain.fit(hparams["epoch_counter"], dataset(hparams), train_loader_kwargs=hparams["dataloader_options"])
