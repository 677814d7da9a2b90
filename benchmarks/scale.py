#!/usr/bin/env python3
"""Time and peak memory on inputs far larger than usual. The inputs are synthetic; each case is a process."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from robustmix import audio, open_corpus
from robustmix.corpus import Utterance
from robustmix.files import write_text
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.results.curve_facts import CurveFacts
from robustmix.sweeps.conditions import CLEAN, Condition
from robustmix.sweeps.curves import PAIRS, SNR_DB, TIR_DB
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.rescoring import add_models
from robustmix.tables import write_table

READY_TO_TRAIN = f"""
import sys
sys.path.append({str(Path(__file__).resolve().parent)!r})
import recipe
hparams, data, model = recipe.loaded("crdnn --data_folder large.csv --output_folder run".split())
next(iter(recipe.dataio_prepare(hparams, data, recipe.make_brain(hparams, data, model))[0]))
"""
MATCHING = """
import random
from robustmix.audiobook.matching import Book
words = open("book.txt").read().split()
heard = [" ".join(words[start : start + 15]) for start in range(0, 90_000, 15)]
random.seed(0)
heard = ["".join(random.choice("aeit") if random.random() < 0.1 else c for c in text) for text in heard]
assert sum(not match.doubt for match in Book(words).match(heard)) > 0.9 * len(heard)
"""
LONG_RECORDING = """
import robustmix
words = open("book.txt").read().split()
said = (" ".join(words[start : start + 8]) for start in range(0, len(words), 8))
robustmix.build_corpus("ten_hours.wav", "book.txt", lambda arrays: [next(said) for _ in arrays], "corpus")
"""


def prose(count: int) -> list[str]:
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("aeiouktlsnmrvph", k=rng.randint(2, 9))) for _ in range(12_000)]
    return rng.choices(vocabulary, [1 / rank for rank in range(1, 12_001)], k=count)


def make_manifest(folder: Path) -> None:
    """300,000 utterances of 1,000 speakers, each with a path and a text of its own, so that none looks like a copy."""
    audio.write(folder / "speech.flac", np.concatenate([u.load() for u in open_corpus().test()[:4]]))
    words, rows = prose(300_012), []
    for index in range(300_000):
        path = folder / "audio" / str(speaker := index % 1000) / f"{index}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(folder / "speech.flac")
        text = " ".join(words[index : index + 12])
        rows.append([index, path.relative_to(folder), speaker, "FM"[speaker % 2], text])
    write_table(folder / "large.csv", ["ID", "wav", "spk_id", "sex", "wrd"], rows)


def make_results(folder: Path) -> None:
    """Two models, 13,000 utterances and 39 conditions each: over a million rows."""
    rng, text = random.Random(0), " ".join(prose(15))
    utterances = [Utterance(f"u{i}", "", 0, 1, 1, text, f"s{i % 500}", "FM"[i % 2]) for i in range(13_000)]
    pairs = {p: CurveFacts("talkers", "Talkers", "TIR (dB)", True, p[0], True, p[1]) for p in PAIRS}
    noise = CurveFacts("noise", "Noise", "SNR (dB)", ratio=True)
    conditions = [CLEAN, *(Condition(pair, tir, facts) for pair, facts in pairs.items() for tir in TIR_DB)]
    conditions += [Condition(name, snr, noise) for name in ("babble", "white") for snr in SNR_DB]
    (folder / "results").mkdir()
    with store.opened(folder / "results", write=True) as results:
        about = {"corpus": "simulated", "synthetic": True, "notes": []}
        results.add_data(utterances, {"sets": 1}, about)
        for condition in conditions:
            results.add_curve(condition.name, condition.facts, {})
        for model in ("first", "second"):
            add_models(
                results, [Judge(Model(model, lambda _: []), utterances, "en", False)], utterances, "en"
            )
            for utterance in utterances:
                cells = [c for c in conditions if c.applies_to(utterance.sex)]
                errors = [rng.randrange(2 + int(200 / (c.level + 20))) for c in cells]
                counts = [(n, 0, 0, 15, n, 0, 0, 80, 15, 0, 1) for n in errors]
                rows = [
                    (model, utterance.id, c.name, c.level, 0, "u1", 0.0, text, text, *counted, "", 0.01)
                    for c, counted in zip(cells, counts, strict=True)
                ]
                results.insert("results", rows)


def make_recording(folder: Path) -> None:
    write_text(folder / "book.txt", " ".join(prose(100_000)))
    sentence = np.pad(np.random.default_rng(0).normal(0, 3000, 5 * 16_000), (0, 16_000)).astype(np.int16)
    with soundfile.SoundFile(folder / "ten_hours.wav", "w", 16_000, 1) as file:
        for _ in range(6000):
            file.write(sentence)


def measure(title: str, folder: Path, *arguments: str) -> None:
    # GNU time, because a child's own count of peak memory starts from this process's.
    command = ["/usr/bin/time", "-f", "%M", "-o", os.fspath(folder / "peak"), sys.executable, *arguments]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    megabytes = int((folder / "peak").read_text()) / 1024
    print(f"{title}: {time.perf_counter() - start:.2f} s, {megabytes:,.0f} MB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure("robustmix --help", folder, "-m", "robustmix", "--help")
        make_manifest(folder)
        measure("300,000 utterances to the first batch", folder, "-c", READY_TO_TRAIN)
        make_results(folder)
        measure(
            "a million results to their report",
            folder,
            "-m",
            "robustmix",
            "report",
            "results",
            "--out",
            "report",
        )
        make_recording(folder)
        measure("ten hours of transcript matched to 100,000 words", folder, "-c", MATCHING)
        measure("a ten-hour recording to a corpus, the model aside", folder, "-c", LONG_RECORDING)


if __name__ == "__main__":
    main()
