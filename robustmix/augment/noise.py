"""Where noise comes from: a folder of recordings, or a generator."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import scipy.fft
from numpy.random import Generator

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment.bands import LOWEST_HZ, within_band
from robustmix.augment.clip import pick
from robustmix.augment.excerpts import Excerpts
from robustmix.corpus import AudioCache
from robustmix.errors import InputError, some
from robustmix.files import PathLike
from robustmix.identity import recordings_digest
from robustmix.levels import mean_power

logger = logging.getLogger(__name__)

_PIECE_S = 30
_FRAME = 160
_DIGITAL_SILENCE = 1e-8
"""A frame this far (80 dB) below the loudest is padding; lossy codecs do not keep zeros exact."""
_INAUDIBLE = 1e-4
"""With less than this share of its power above 20 Hz, all that is left of a recording is rounding."""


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

    Files are read in pieces when drawn, so the folder may be larger than memory. What lies below 20 Hz
    is removed, and stretches of digital silence are cut out. Files with nothing else are named in `silent`
    and left out, as are `responses`, whose names say that they are rooms.
    """

    def __init__(self, folder: PathLike, split: str = "train", cache_megabytes: int = 256) -> None:
        self.folder = part_of(folder, split)
        self.silent: list[str] = []
        self.responses: list[str] = []
        self.files: list[Path] = []
        self._cache, self._excerpt = AudioCache(cache_megabytes), Excerpts()
        classes = defaultdict(list)
        for path in audio.gather([self.folder]):
            name = path.relative_to(self.folder if self.folder.is_dir() else path.parent).as_posix()
            if names_a_response(path):
                self.responses.append(name)
            elif any(len(_audible(block)) for block in audio.stream(path, block_s=1)):
                self.files.append(path)
                classes[name.partition("/")[0] if "/" in name else ""].append(
                    (name, path, *audio.probe(path))
                )
            else:
                self.silent.append(name)
        if responses := self.responses:
            logger.warning(
                "Left out %d room responses in %s: %s", len(responses), self.folder, some(responses)
            )
        if not (classes or self.silent):
            raise InputError(f"{self.folder} holds room responses, and no noise")
        if not classes:
            raise InputError(f"every noise file in {self.folder} is silent: {some(self.silent)}")
        if self.silent:
            logger.warning("Left out %d silent noise files: %s", len(self.silent), some(self.silent))
        self._classes = list(classes.values())

    @cached_property
    def _contents(self) -> str:
        return recordings_digest([file[1] for files in self._classes for file in files])

    def identity(self) -> dict[str, Any]:
        return {"noise recordings": self._contents, "classes": list(map(len, self._classes))}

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


def names_a_response(path: Path) -> bool:
    """Collections such as OpenSLR 28 keep noises and room responses in one folder, and say which in the name."""
    words = set(re.findall("[a-z]+", path.stem.lower()))
    return "rir" in words and "noise" not in words


def _sounding(path: Path, start: int, stop: int) -> Samples:
    return _audible(audio.read(path, start, stop))


def _audible(samples: Samples) -> Samples:
    """Power below hearing would count towards the ratio and mask nothing."""
    if len(samples) < 2 or mean_power(heard := within_band(samples, LOWEST_HZ)) <= _INAUDIBLE * mean_power(
        samples
    ):
        return samples[:0]
    frames = np.pad(samples, (0, -len(samples) % _FRAME), "edge").reshape(-1, _FRAME)
    energy = frames.var(1)
    return heard[np.repeat(energy > _DIGITAL_SILENCE * energy.max(), _FRAME)[: len(samples)]]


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
                gains = 1 / np.sqrt(np.maximum(hz, LOWEST_HZ))
            else:
                knots_db = np.cumsum(rng.normal(-2, 6, 9))
                gains = np.interp(hz, np.geomspace(50, 8000, 9), 10 ** (knots_db / 20))
            gains[hz < LOWEST_HZ] = 0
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
    if noise == "babble" and not Path(noise).exists():
        raise InputError("babble is made of other talkers: use AddBabble, or the augmentation named babble")
    if not Path(noise).exists():
        raise InputError(f"noise {noise} is neither white, pink nor a folder that exists")
    return NoiseFolder(noise, split)
