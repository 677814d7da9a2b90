"""A language of tones, which lets tests know what any recogniser should hear."""

import shlex
import socket
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile

import robustmix.api  # Before any patch, or it would keep the stand-in for good.
from robustmix import measuring
from robustmix.cli import main

ROOT = Path(__file__).resolve().parents[1]
RATE = 16_000
WORDS = {"aa": 400, "iy": 700, "uw": 1100, "eh": 1600, "ow": 2200, "ey": 2900, "s": 3700, "t": 4600}
WORD, GAP = 2400, 800
SMALL = "--rnn_size 64 --rnn_layers 1 --batch_seconds 8 --tir 0 30 --snr 0 30 --precision fp32 --device cpu"


def tone(hz, length=RATE, amplitude=0.1, rate=RATE):
    return (amplitude * np.sin(2 * np.pi * hz * np.arange(length) / rate)).astype(np.float32)


def noise(length=RATE, amplitude=0.1, seed=0):
    return (amplitude * np.random.default_rng(seed).standard_normal(length)).astype(np.float32)


def power_db(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)))


def peak_hz(samples):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 8 * RATE)).argmax() / 8


def say(words, amplitude=0.1):
    gap = np.zeros(GAP, np.float32)
    return np.concatenate(
        [part for word in words for part in (gap, tone(WORDS[word], WORD, amplitude))] + [gap]
    )


def strengths(samples):
    """The amplitude of each word's tone in each 25 ms."""
    frames = samples[: len(samples) // 400 * 400].reshape(-1, 400)
    return np.abs(frames @ np.exp(-2j * np.pi * np.outer(np.arange(400), list(WORDS.values())) / RATE)) / 200


def loudest(arrays):
    """A recogniser that follows whichever tone is loudest."""
    texts = []
    for samples in arrays:
        found = strengths(samples)
        path = np.where(found.max(1) > 0.3 * found.max(), found.argmax(1), -1)
        runs = [(word, len(list(run))) for word, run in groupby(path)]
        texts.append(" ".join(list(WORDS)[word] for word, length in runs if word >= 0 and length > 1))
    return texts


def make_corpus(folder, speakers=6, utterances=4, seed=0):
    rng = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    rows = ["ID,duration,wav,spk_id,sex,wrd,phn,ground_truth_phn_ends"]
    for speaker in range(speakers):
        for index in range(utterances):
            words = list(rng.choice(list(WORDS), rng.integers(3, 7), replace=False))
            samples, name = say(words, rng.uniform(0.05, 0.3)), f"s{speaker}u{index}"
            soundfile.write(folder / f"{name}.wav", samples + noise(len(samples), 1e-3, index), RATE)
            phones = " ".join(f"sil {word}" for word in words) + " sil"
            ends = " ".join(map(str, np.cumsum([GAP, WORD] * len(words) + [GAP])))
            cells = (
                name,
                len(samples) / RATE,
                f"{name}.wav",
                f"s{speaker}",
                "FM"[speaker % 2],
                " ".join(words),
            )
            rows.append(",".join(map(str, [*cells, phones, ends])))
    (folder / "manifest.csv").write_text("\n".join(rows) + "\n")
    return folder / "manifest.csv"


def run(command):
    """The exit status of a robustmix command line."""
    return main(shlex.split(command))


def train(data, out, options="", hparams="crdnn"):
    assert run(f"train {hparams} --data_folder {data} --output_folder {out} {SMALL} {options}") == 0
    return out


def two_processes():
    """torchrun, on a port that is free."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return [sys.executable, *f"-m torch.distributed.run --nproc_per_node 2 --master_port {port}".split()]


def skip_reports(monkeypatch):
    """Sweeps return their results without drawing a page."""
    monkeypatch.setattr(measuring, "write_report", lambda folders, *_, **__: robustmix.load_results(*folders))


def write_arpa(path):
    """A language model of the tone words."""
    words = "".join(f"-1\t{word}\t0\n" for word in ["<s>", "</s>", "<unk>", *WORDS])
    arpa = f"\\data\\\nngram 1=11\nngram 2=1\n\n\\1-grams:\n{words}\n\\2-grams:\n-1\taa iy\n\n\\end\\\n"
    path.write_text(arpa)
