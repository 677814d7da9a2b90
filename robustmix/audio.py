"""Audio files to and from the one form used everywhere: mono float32 at 16 kHz."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from robustmix.errors import InputError
from robustmix.files import PathLike, write_bytes

SAMPLE_RATE = 16_000
SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".aiff", ".aif")
FULL_SCALE = 32768

Samples = NDArray[np.float32]

_MP3_RUN_UP = 32_768
"""An MP3 frame borrows bits from earlier ones, so decoding starts this far before a span."""


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, and every seek in an MP3 damages what follows."""

    def seekable(self) -> bool:
        return False


@contextmanager
def _opened(path: PathLike) -> Iterator[soundfile.SoundFile]:
    try:
        with _Sequential(os.fspath(path)) as file:
            yield file
    except soundfile.LibsndfileError as error:
        if not Path(path).exists():
            raise InputError(f"audio file {path} does not exist") from None
        raise InputError(f"cannot read {path} as audio: {error.error_string}") from None


def probe(path: PathLike) -> tuple[int, int, int]:
    """A file's length in its own samples, its sample rate and its channels, from the header."""
    with _opened(path) as file:
        if not file.frames:
            raise InputError(f"audio file {path} holds no samples")
        return file.frames, file.samplerate, file.channels


def read(path: PathLike, start: int = 0, stop: int | None = None, channel: int | None = None) -> Samples:
    """Read a span given in the file's own samples. Channels are averaged unless one is named."""
    with _opened(path) as file:
        if start:
            run_up = min(start, _MP3_RUN_UP) if file.format == "MP3" else 0
            file.seek(start - run_up)
            file.read(run_up)
        wanted = (file.frames if stop is None else stop) - start
        frames = file.read(wanted, dtype="float32", always_2d=True)
        # An MP3 header only estimates the length.
        if not len(frames) or (len(frames) < wanted and file.format != "MP3"):
            raise InputError(f"audio file {path} is cut short")
        samples = _mono(frames, channel, path)
        if file.samplerate == SAMPLE_RATE:
            return samples
        return soxr.resample(samples, file.samplerate, SAMPLE_RATE)


def stream(path: PathLike, block_s: int = 30) -> Iterator[Samples]:
    """Read a file of any length in consecutive blocks."""
    with _opened(path) as file:
        resampler = soxr.ResampleStream(file.samplerate, SAMPLE_RATE, 1)
        while len(frames := file.read(block_s * file.samplerate, dtype="float32", always_2d=True)):
            samples = _mono(frames, None, path)
            yield samples if file.samplerate == SAMPLE_RATE else resampler.resample_chunk(samples)
        if file.samplerate != SAMPLE_RATE:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _mono(frames: Samples, channel: int | None, path: PathLike) -> Samples:
    if channel is None and frames.shape[1] > 1:
        samples = frames @ np.full(frames.shape[1], 1 / frames.shape[1], np.float32)
    else:
        samples = np.ascontiguousarray(frames[:, channel or 0])
    if not np.isfinite(samples).all():
        raise InputError(f"audio file {path} holds NaN or infinite samples")
    return samples


def to_pcm16(samples: Samples) -> NDArray[np.int16]:
    return np.clip(np.rint(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def encode(samples: Samples, container: str) -> bytes:
    """The bytes of a 16-bit WAV or FLAC file, or of an MP3 file."""
    buffer = io.BytesIO()
    soundfile.write(buffer, to_pcm16(samples), SAMPLE_RATE, format=container)
    return buffer.getvalue()


def write(path: Path, samples: Samples) -> None:
    write_bytes(path, encode(samples, path.suffix[1:].upper()))


def files_in(folder: Path) -> list[Path]:
    """Audio files at any depth, in order. Hidden ones, such as macOS's `._` twins, are passed over."""
    found = []
    for root, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(root, n) for n in names if n.lower().endswith(SUFFIXES) and not n.startswith(".")]
    return sorted(found)


def gather(paths: list[PathLike]) -> list[Path]:
    """The audio files that a list of files and folders names, each once, with readable headers."""
    found = []
    for path in map(Path, paths):
        inside = files_in(path) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no audio files ({', '.join(SUFFIXES)})")
        found += inside
    for path in found:
        probe(path)
    return list({path.resolve(): path for path in found}.values())
