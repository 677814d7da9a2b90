#!/usr/bin/env python3
"""The baseline for `robustmix harden`: a plain loop of transformers and audiomentations, on true transcripts.

It gets the same noise, rooms, talkers, ratios and precision, and stops after the given CPU time. robustmix only
lists the corpus and picks the precision. Needs `pip install ".[benchmark,hf]"`.
"""

import argparse
import math
import random
import time
from pathlib import Path
from typing import Any

import audiomentations as effects
import numpy as np
import soundfile
import torch
import transformers

import robustmix
from robustmix.tensors import computes_bfloat16

RATE = 16_000


def augmenter(speech: list[str], noise: Path, rooms: Path) -> Any:
    def talker(low_db: float, high_db: float) -> Any:
        return effects.AddBackgroundNoise(speech, min_snr_db=low_db, max_snr_db=high_db, p=1)

    recorded = effects.AddBackgroundNoise(noise, min_snr_db=-2, max_snr_db=18, p=1)
    # Four talkers, each 6 dB further down, are babble at the same ratio.
    added = [*[recorded] * 3, *[talker(2, 22)] * 3, *[effects.Compose([talker(4, 24)] * 4)] * 2]
    return effects.Compose([effects.ApplyImpulseResponse(rooms, p=0.15), effects.OneOf(added)], p=0.875)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a wav2vec2 or Whisper model of the hub")
    for name in ("--data", "--noise", "--rooms", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--cpu_minutes", type=float, required=True)
    parser.add_argument("--lr", type=float, default=3e-5)
    parser.add_argument("--batch", type=int, default=2)
    options = parser.parse_args()
    transformers.set_seed(1)
    utterances = robustmix.open_corpus(options.data).split("train")
    augment = augmenter([utterance.path for utterance in utterances], options.noise, options.rooms)

    processor = transformers.AutoProcessor.from_pretrained(options.model)
    is_whisper = transformers.AutoConfig.from_pretrained(options.model).model_type == "whisper"
    if is_whisper:
        model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(options.model)
        processor.tokenizer.set_prefix_tokens(language="en", task="transcribe")
    else:
        # The checkpoint has no vector for masked frames.
        model = transformers.AutoModelForCTC.from_pretrained(options.model, apply_spec_augment=False)
        model.freeze_feature_encoder()
    optimiser = torch.optim.AdamW(model.train().parameters(), options.lr, fused=True)

    began, heard_s = time.process_time(), 0.0
    while (done := (time.process_time() - began) / 60 / options.cpu_minutes) < 1:
        batch = random.sample(utterances, options.batch)
        sounds = [augment(soundfile.read(u.path, dtype=np.float32)[0], RATE) for u in batch]
        padding = "max_length" if is_whisper else True
        inputs = processor.feature_extractor(sounds, sampling_rate=RATE, padding=padding, return_tensors="pt")
        texts = [f" {u.text.lower()}" if is_whisper else u.text.upper() for u in batch]
        tokens = processor.tokenizer(texts, padding=True, return_attention_mask=True, return_tensors="pt")
        # Whisper puts the first token back itself.
        labels = tokens.input_ids.masked_fill(tokens.attention_mask == 0, -100)[:, is_whisper:]
        with torch.autocast("cpu", torch.bfloat16, enabled=computes_bfloat16("cpu")):
            model(**inputs, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.param_groups[0]["lr"] = (
            options.lr * min(10 * done + 0.01, 1) * (1 + math.cos(math.pi * done)) / 2
        )
        optimiser.step()
        optimiser.zero_grad()
        heard_s += sum(utterance.duration_s for utterance in batch)

    print(f"{heard_s / (time.process_time() - began):.1f} times real time on one core")
    model.save_pretrained(options.out)
    processor.save_pretrained(options.out)


if __name__ == "__main__":
    main()
