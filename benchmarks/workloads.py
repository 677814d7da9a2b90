"""The audio that the benchmarks work on, and the way they time."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robustmix import audio, open_corpus
from robustmix.augment.noise import GeneratedNoise
from robustmix.augment.rooms import simulated_room
from robustmix.corpus import Utterance, write_manifest
from robustmix.seeding import generator

Figures = dict[str, float]


@dataclass(frozen=True)
class Workloads:
    """Copies as 16 kHz WAV, the form that every peer reads fastest."""

    folder: Path

    def manifest(self, name: str) -> Path:
        return self.folder / name / "manifest.csv"

    def utterances(self, name: str) -> list[Utterance]:
        return open_corpus(self.manifest(name)).test()

    def files(self, name: str) -> list[Path]:
        return audio.files_in(self.folder / name)


def make_workloads(folder: Path, data: Path | None) -> Workloads:
    """Short (AN4) and long (LibriSpeech) utterances, noises and rooms; without `data`, synthetic ones."""
    rng = generator("benchmark")
    if data:
        short = [[u] for u in open_corpus(data / "an4").split("train")[::3]]
        long = [[u] for u in open_corpus(data / "LibriSpeech").test()[::5]]
        noises = [audio.read(path) for path in audio.files_in(data / "noise" / "train")[::3]]
        rooms = [audio.read(path) for path in audio.files_in(data / "rooms" / "train")]
    else:
        demo = open_corpus().split("train")
        short, long = [[u] for u in demo[::2]], [demo[i : i + 4] for i in range(0, len(demo), 8)]
        noises = [GeneratedNoise("pink")(80_000, rng)[0] for _ in range(30)]
        rooms = [simulated_room(0.3 + index / 20, 1, rng) for index in range(30)]
    medium = [group for group in long if 5 < duration_s(group) < 9][:18]
    for name, groups in (("short", short), ("medium", medium), ("long", long)):
        copies = []
        for group in groups:
            first, samples = group[0], np.concatenate([u.load() for u in group])
            audio.write(path := folder / name / f"{first.id}.wav", samples)
            words = " ".join(u.text for u in group)
            copies.append(
                Utterance(first.id, str(path), 0, len(samples), 16_000, words, first.speaker, first.sex)
            )
        write_manifest(folder / name / "manifest.csv", copies)
    for name, sounds in (("noise", noises), ("rooms", list(map(_audible_part, rooms)))):
        for index, samples in enumerate(sounds):
            audio.write(folder / name / f"{index}.wav", samples)
    return Workloads(folder)


def _audible_part(response: audio.Samples) -> audio.Samples:
    """robustmix ends a response where it has lost 60 dB, and the peers must not be left to convolve the rest."""
    remaining = np.cumsum(np.square(response[::-1], dtype=np.float64))[::-1]
    return response[: np.count_nonzero(remaining > 1e-6 * remaining[0])]


def real_data() -> Path | None:
    given = Path(os.environ.get("ROBUSTMIX_TEST_DATA") or "missing")
    return next((folder for folder in (given / "data", given) if (folder / "an4").is_dir()), None)


def seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The fastest of a few runs, so that caches are warm for everyone."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def over_fastest_peer(title: str, speeds: Figures, unit: str = "× real time") -> float:
    """Print the speeds, and return robustmix's over the best of the others."""
    ratio = speeds["robustmix"] / max(speed for name, speed in speeds.items() if name != "robustmix")
    print(
        f"{title}: {ratio:.1f}× ({', '.join(f'{n} {s:,.0f}' for n, s in speeds.items())}{unit})", flush=True
    )
    return ratio


def duration_s(utterances: Sequence[Utterance]) -> float:
    return sum(utterance.duration_s for utterance in utterances)
