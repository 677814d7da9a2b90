"""A talker sweep beside the study's route, and a third-party model beside a plain loop."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import jiwer
import torch
from speechbrain.inference.ASR import EncoderASR

from robustmix import load_recognizer, open_corpus, text
from robustmix.audio import Samples
from robustmix.corpus import Utterance
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.levels import mean_power
from robustmix.models import CRDNN
from robustmix.models.description import build
from robustmix.recognizers import Model
from robustmix.recognizers.folder import save_model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.sweeps.curves import TIR_DB
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep
from workloads import Figures, Workloads, duration_s, over_fastest_peer, seconds

THIRD_PARTY = "facebook/wav2vec2-base-960h"


def _sweep(model: Model, manifest: Path, utterances: list[Utterance], options: SweepOptions) -> None:
    with tempfile.TemporaryDirectory() as out:
        run_sweep(Plan(open_corpus(manifest), ["talkers"], options, utterances), [model], Path(out))


def _studys_route(model: EncoderASR, utterances: list[Utterance], scratch: Path) -> None:
    """Each mixture goes to disk through sox, and then through stock `transcribe_file`."""
    powers = {utterance.id: mean_power(utterance.load()) for utterance in utterances}
    for target in utterances:
        heard = [model.transcribe_file(target.path)]
        for sex in "FM":
            other = random.choice([u for u in utterances if u.sex == sex and u.speaker != target.speaker])
            for tir_db in TIR_DB:
                volume = (powers[target.id] / powers[other.id]) ** 0.5 * 10 ** (-tir_db / 20)
                inputs = ["-v", "1", target.path, "-v", str(volume), other.path]
                subprocess.run(
                    ["sox", "-V0", "-m", *inputs, scratch, "trim", "0", f"{target.length}s"], check=True
                )
                heard.append(model.transcribe_file(str(scratch)))
        jiwer.wer([target.text.lower()] * len(heard), heard)


def measure(files: Workloads) -> Figures:
    """The weights are random, which does not change how long greedy CTC decoding takes."""
    utterances = files.utterances("short")[::5]
    tokenizer = Tokenizer.train([text.normalise(u.text) for u in utterances], "char", 0)
    save_model(folder := files.folder / "model", Transcriber(build(CRDNN, {}, len(tokenizer)), tokenizer))
    ours, stock = load_recognizer(folder), EncoderASR.from_hparams(str(folder))
    times = {
        "robustmix": seconds(lambda: _sweep(ours, files.manifest("short"), utterances, SweepOptions()), 2),
        "sox and transcribe_file": seconds(
            lambda: _studys_route(stock, utterances, files.folder / "mixed.wav"), 1
        ),
    }
    total_s = duration_s(utterances) * (1 + 2 * len(TIR_DB))
    return {"sweep": over_fastest_peer("sweep", {name: total_s / time for name, time in times.items()})}


def measure_third_party(files: Workloads) -> Figures:
    import transformers

    everyone = files.utterances("long")
    utterances = [u for sex in "FM" for u in [u for u in everyone if u.sex == sex][::12]]
    arrays = [utterance.load() for utterance in utterances]
    fast = load_recognizer(f"hf:{THIRD_PARTY}", precision="bf16", device="cpu")
    processor = transformers.AutoProcessor.from_pretrained(THIRD_PARTY)
    network = transformers.AutoModelForCTC.from_pretrained(THIRD_PARTY)

    @torch.inference_mode()
    def plain_loop() -> None:
        for samples in arrays:
            logits = network(**processor(samples, sampling_rate=16_000, return_tensors="pt")).logits
            processor.batch_decode(logits.argmax(-1))

    times = {"robustmix": seconds(lambda: fast(arrays), 2), "float32 loop": seconds(plain_loop, 2)}
    ratio = over_fastest_peer(
        "wav2vec2 in bfloat16", {n: duration_s(utterances) / t for n, t in times.items()}
    )

    inside = []

    def timed(batch: list[Samples]) -> list[str]:
        start, texts = time.perf_counter(), fast(batch)
        inside.append(time.perf_counter() - start)
        return texts

    options = SweepOptions(tir=(0, 15, 30))
    whole = seconds(lambda: _sweep(Model("timed", timed), files.manifest("long"), utterances, options), 1)
    print(f"robustmix's own share of a wav2vec2 sweep: {(share := 100 * (1 - sum(inside) / whole)):.1f}%")
    return {"third party, bfloat16": ratio, "third party, percent own work": share}
