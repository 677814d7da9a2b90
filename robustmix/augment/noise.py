"""Where noise comes from: a folder of recordings, or a generator."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import scipy.fft
from numpy.random import Generator

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.clip import pick
from robustmix.augment.excerpts import Excerpts
from robustmix.corpus import AudioCache
from robustmix.errors import InputError, some
from robustmix.files import PathLike

logger = logging.getLogger(__name__)

_PIECE_S = 30
_FRAME = 160
_DIGITAL_SILENCE = 1e-8
"""A frame this far (80 dB) below the loudest is padding; lossy codecs do not keep zeros exact."""


class NoiseSource(Protocol):
    def __call__(self, length: int, rng: Generator) -> tuple[Samples, dict[str, Any]]:
        """`length` samples that are not all zero, and what was drawn."""


def part_of(folder: PathLike, split: str) -> Path:
    """A folder's `train` or `test` half if it has both, so that one never leaks into the other."""
    folder = Path(folder)
    if not folder.exists():
        raise InputError(f"{folder} does not exist")
    return folder / split if (folder / "train").is_dir() and (folder / "test").is_dir() else folder


class NoiseFolder:
    """Recordings at any rate. Each subfolder is a class, and classes are drawn equally often.

    Files are read in pieces when drawn, so the folder may be larger than memory. Stretches of digital
    silence are cut out, and files that are wholly silent are named in `silent` and left out.
    """

    def __init__(self, folder: PathLike, split: str = "train", cache_megabytes: int = 256) -> None:
        self.folder = part_of(folder, split)
        self.silent: list[str] = []
        self.files: list[Path] = []
        self._cache, self._excerpt = AudioCache(cache_megabytes), Excerpts()
        classes = defaultdict(list)
        for path in audio.gather([self.folder]):
            name = path.relative_to(self.folder if self.folder.is_dir() else path.parent).as_posix()
            if any(block.any() for block in audio.stream(path, block_s=1)):
                self.files.append(path)
                classes[name.partition("/")[0] if "/" in name else ""].append(
                    (name, path, *audio.probe(path))
                )
            else:
                self.silent.append(name)
        if not classes:
            raise InputError(f"every noise file in {self.folder} is silent: {some(self.silent)}")
        if self.silent:
            logger.warning("Left out %d silent noise files: %s", len(self.silent), some(self.silent))
        self._classes = list(classes.values())

    def __call__(self, length: int, rng: Generator) -> tuple[Samples, dict[str, Any]]:
        files = self._classes[pick(len(self._classes), rng)]
        name, path, frames, rate, _ = files[pick(len(files), rng)]
        pieces = max(frames // (_PIECE_S * rate), 1)
        first = pick(pieces, rng)
        for step in range(pieces):
            piece = (first + step) % pieces
            span = (piece * frames // pieces, (piece + 1) * frames // pieces)
            if len(sound := self._cache.get((name, piece), partial(_sounding, path, *span))):
                samples, offset = self._excerpt((name, piece), sound, length, rng)
                return samples, {"source": name, "piece": piece, "offset": offset}
        raise InputError(f"noise file {path} is silent")


def _sounding(path: Path, start: int, stop: int) -> Samples:
    samples = audio.read(path, start, stop)
    frames = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME)
    energy = np.einsum("ij,ij->i", frames, frames)
    return samples[np.repeat(energy > _DIGITAL_SILENCE * energy.max(), _FRAME)[: len(samples)]]


@dataclass(frozen=True)
class GeneratedNoise:
    """Gaussian noise: "white", "pink", or "coloured", which has a random spectrum and envelope."""

    colour: str

    def __call__(self, length: int, rng: Generator) -> tuple[Samples, dict[str, Any]]:
        size = scipy.fft.next_fast_len(max(length, 512), real=True)
        samples = rng.standard_normal(size, dtype=np.float32)
        drawn = {"source": self.colour, "first_sample": round(float(samples[0]), 5)}
        if self.colour != "white":
            hz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
            if self.colour == "pink":
                # Power below hearing would count towards the ratio and mask nothing.
                gains = (hz >= 20) / np.sqrt(np.maximum(hz, 20))
            else:
                knots_db = np.cumsum(rng.normal(-2, 6, 9))
                gains = np.interp(hz, np.geomspace(50, 8000, 9), 10 ** (knots_db / 20))
            samples = scipy.fft.irfft(scipy.fft.rfft(samples) * gains.astype(np.float32), size)
        if self.colour == "coloured":
            knots = np.exp(
                rng.normal(0, rng.uniform(0, 1.5), 2 + int(size / SAMPLE_RATE * rng.uniform(1, 12)))
            )
            samples *= np.interp(np.arange(size), np.linspace(0, size, len(knots)), knots)
        return samples[:length], drawn


def noise_source(noise: PathLike, split: str = "train") -> NoiseSource:
    """The generator or the folder that `noise` names."""
    if noise in ("white", "pink", "coloured"):
        return GeneratedNoise(str(noise))
    if not Path(noise).exists():
        raise InputError(f"noise {noise} is not babble, white, pink, or a folder that exists")
    return NoiseFolder(noise, split)
