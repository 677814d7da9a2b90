"""Audio files to and from the one form used everywhere: mono float32 at 16 kHz.

libsndfile reads what it can read whole, being the quicker to open a file. FFmpeg reads the rest.
"""

import io
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from types import ModuleType

import numpy as np
import soundfile
import soxr
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from robustmix.errors import InputError, some
from robustmix.files import PathLike, write_bytes

SAMPLE_RATE = 16_000
SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus", ".webm", ".sph", ".aiff", ".aif", ".aifc", ".aac"),
    *(".ac3", ".amr", ".ape", ".au", ".awb", ".caf", ".dss", ".eac3", ".g722", ".gsm", ".m4b", ".mka"),
    *(".mp2", ".mpga", ".nist", ".oga", ".pcm", ".ra", ".raw", ".rf64", ".shn", ".snd", ".spx", ".tta"),
    *(".voc", ".w64", ".wave", ".weba", ".wma", ".wv", ".wv1", ".wv2", ".3ga", ".3gp", ".3gpp", ".asf"),
    *(".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".wmv"),
)
"""What looks like a recording. How a file is decoded depends on its contents alone."""
FULL_SCALE = 32768
EVERY_CHANNEL = -1
"""A channel that stands for the average of all, where that was asked for. None gives the same samples."""

Samples = NDArray[np.float32]

_NO_LENGTH = 1 << 62
_MP3_RUN_UP = 32_768
"""An MP3 frame borrows bits from earlier ones, so decoding starts this far before a span."""
_VORBIS_PAGE = 1 << 18
"""The most samples in a page. A seek into the last page lands late, so that page is read from before it."""
_MP3_FAR_S = 300
"""libsndfile scans an MP3 up to each span. Past this, FFmpeg's index keeps many spans from costing n²."""
_TAIL_S = 0.4
"""How much of a file may be left unread at the end that it claims."""
AFTER_SOUND = re.compile(rb"\0*(?:\Z|\w{3})")
"""What may follow a WAV file's samples: padding, or the name of a chunk or tag, such as one with a cover."""
_OGG_START = b"OggS\0\2"
"""Opens each stream of an Ogg file. libsndfile reads the first alone."""


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, and every seek in an MP3 damages what follows."""

    def seekable(self) -> bool:
        return False


@contextmanager
def _opened(path: PathLike) -> Iterator[soundfile.SoundFile | None]:
    """The file in libsndfile, or None if that does not know its format or its length."""
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    except FileNotFoundError:
        raise InputError(f"audio file {path} does not exist") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as audio: {getattr(error, 'strerror', error)}") from None
    try:
        file = _Sequential(descriptor)
    except soundfile.LibsndfileError:
        file = None
    if file is None:
        yield None
        return
    try:
        with file:
            # It gives up early on MP3 inside a WAV file.
            known = 0 < file.frames < _NO_LENGTH and (file.format == "MP3" or "MPEG" not in file.subtype)
            yield file if known else None
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot read {path} as audio: {error.error_string}") from None


def _ffmpeg() -> ModuleType:
    """Loaded when first needed: it takes as long as reading a few hundred headers."""
    from robustmix import ffmpeg

    return ffmpeg


def _version(path: PathLike) -> tuple[str, int, int]:
    status = os.stat(path)  # noqa: PTH116
    if not status.st_size:
        raise InputError(f"cannot read {path} as audio: the file is empty")
    return os.path.abspath(path), status.st_size, status.st_mtime_ns  # noqa: PTH100


def _unread_s(file: soundfile.SoundFile) -> float:
    """The bytes after the present place in the file, as seconds at the pace that its header implies."""
    unread = 1 - os.lseek(file.name, 0, os.SEEK_CUR) / os.fstat(file.name).st_size
    return unread * file.frames / file.samplerate


def _beyond_s(file: soundfile.SoundFile, path: PathLike) -> float:
    """How much more FFmpeg finds than the header claims; negative if less, and 0 if about the same."""
    found = _ffmpeg().index(_version(path))
    excess_s = found.frames / found.rate - file.frames / file.samplerate
    return excess_s if abs(excess_s) > _TAIL_S / 2 else 0


@cached(LRUCache(1 << 16), key=lambda _, path: _version(path), lock=Lock())
def _excess_s(file: soundfile.SoundFile, path: PathLike) -> float:
    """`_beyond_s` of an MP3 or Ogg file, unless a quick look shows that it is 0. This moves an MP3's place.

    An MP3 without a Xing frame claims a guess, and files that were joined claim the length of one.
    """
    if file.format == "OGG":
        with mmap.mmap(file.name, 0, access=mmap.ACCESS_READ) as contents:
            return 0 if contents.find(_OGG_START, 1) < 0 else _beyond_s(file, path)
    with suppress(soundfile.LibsndfileError):
        file.seek(file.frames - 1)
        if 0 < _unread_s(file) < _TAIL_S:
            return 0
    return _beyond_s(file, path)


def _require_end(file: soundfile.SoundFile, path: PathLike) -> None:
    """After all that a file claims has been read, when the check is free, refuse it if more sound follows."""
    if file.format == "OGG" or _unread_s(file) < _TAIL_S / 2:
        return
    is_wav = file.format in ("WAV", "WAVEX")
    ended = AFTER_SOUND.match(os.read(file.name, 1 << 20)) if is_wav else _beyond_s(file, path) <= 0
    if not ended:
        raise InputError(
            f"audio file {path} goes on past the {file.frames / file.samplerate:.2f} s that its header gives: "
            f"rewrite it with ffmpeg{' -ignore_length 1' * is_wav}"
        )


def _misstated_s(file: soundfile.SoundFile, path: PathLike) -> float:
    return _excess_s(file, path) if file.format in ("MP3", "OGG") else 0


def probe(path: PathLike, *, trusting: bool = False) -> tuple[int, int, int]:
    """A file's length in its own samples, its sample rate and its channels.

    `trusting` takes an MP3's word for its length, which is over twice as fast. If that is short, reading refuses it.
    """
    with _opened(path) as file:
        if file is not None:
            excess_s = 0 if trusting and file.format == "MP3" else _misstated_s(file, path)
            if excess_s <= 0:
                return file.frames + round(excess_s * file.samplerate), file.samplerate, file.channels
    found = _ffmpeg().index(_version(path))
    return found.frames, found.rate, found.channels


def read_channels(path: PathLike, start: int = 0, stop: int | None = None) -> tuple[Samples, int]:
    """[samples, channels] of a span given in the file's own samples, and the file's rate."""
    with _opened(path) as file:
        if file is not None and _reaches(file, path, start, stop):
            if start:
                run_up = min(start, _MP3_RUN_UP) if file.format == "MP3" else 0
                if file.subtype == "VORBIS":
                    run_up = min(start, max(start + _VORBIS_PAGE - file.frames, 0))
                file.seek(start - run_up)
                file.read(run_up)
            wanted = (file.frames if stop is None else stop) - start
            frames = file.read(wanted, dtype="float32", always_2d=True)
            # An MP3's length is known to a few frames only.
            if not len(frames) or (len(frames) < wanted and file.format != "MP3"):
                raise InputError(f"audio file {path} is cut short")
            if wanted == file.frames:
                _require_end(file, path)
            return frames, file.samplerate
        slack = _MP3_RUN_UP if file is not None and file.format == "MP3" else 0
    parts, count, rate = [], 0, 0
    for rate, block in _ffmpeg().blocks(_version(path), start):  # noqa: B007
        parts.append(block if stop is None else block[: stop - start - count])
        count += len(parts[-1])
        if start + count == stop:
            break
    if not count or start + count + slack < (stop or 0):
        raise InputError(f"audio file {path} is cut short")
    return np.concatenate(parts), rate


def _reaches(file: soundfile.SoundFile, path: PathLike, start: int, stop: int | None) -> bool:
    """Whether libsndfile gives all of a span, and gets there quickly."""
    if file.format == "MP3":
        if start > _MP3_FAR_S * file.samplerate:
            return False
        if stop is not None:
            return stop <= file.frames
        return probe(path)[0] <= file.frames  # On a second handle, as a seek would spoil this one.
    return _misstated_s(file, path) <= 0


def read(
    path: PathLike,
    start: int = 0,
    stop: int | None = None,
    channel: int | None = None,
    rate: int | None = None,
) -> Samples:
    """Read a span given in the file's own samples. Channels are averaged unless one is named.

    With a lower `rate` than its own, the file is heard as if it had been saved at that rate.
    """
    frames, own_rate = read_channels(path, start, stop)
    samples = _mono(frames, channel, path)
    if rate and rate < min(own_rate, SAMPLE_RATE):
        samples, own_rate = soxr.resample(samples, own_rate, rate), rate
    return samples if own_rate == SAMPLE_RATE else soxr.resample(samples, own_rate, SAMPLE_RATE)


def stream(path: PathLike, block_s: int = 30, channel: int | None = None) -> Iterator[Samples]:
    """Read a file of any length in consecutive blocks."""
    resampler = None
    for rate, frames in _blocks(path, block_s):
        samples = _mono(frames, channel, path)
        if rate != SAMPLE_RATE:
            resampler = resampler or soxr.ResampleStream(rate, SAMPLE_RATE, 1)
            samples = resampler.resample_chunk(samples)
        yield samples
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _blocks(path: PathLike, block_s: int) -> Iterator[tuple[int, Samples]]:
    with _opened(path) as file:
        if file is not None and _reaches(file, path, 0, None):
            size = block_s * file.samplerate
            for start in range(0, file.frames, size):
                # Asked for more than is left, libsndfile moves on past the end.
                if len(frames := file.read(min(size, file.frames - start), dtype="float32", always_2d=True)):
                    yield file.samplerate, frames
            _require_end(file, path)
            return
    parts, count = [], 0
    for rate, block in _ffmpeg().blocks(_version(path)):
        parts.append(block)
        if (count := count + len(block)) >= block_s * rate:
            yield rate, np.concatenate(parts)
            parts, count = [], 0
    if parts:
        yield rate, np.concatenate(parts)


def _mono(frames: Samples, channel: int | None, path: PathLike) -> Samples:
    if channel is not None and channel >= frames.shape[1]:
        raise InputError(f"{path} has no channel {channel}; channels count from 0")
    if channel in (None, EVERY_CHANNEL) and frames.shape[1] > 1:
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


def visible_files(folder: Path) -> Iterator[str]:
    """Files at any depth. Hidden ones, such as macOS's `._` twins, are passed over."""

    def refuse(error: OSError) -> None:
        if isinstance(error, PermissionError):
            raise InputError(f"cannot look into {error.filename}: {error.strerror}")

    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (os.path.join(root, name) for name in names if not name.startswith("."))  # noqa: PTH118


def files_in(folder: Path) -> list[Path]:
    """Audio files at any depth, in order."""
    return sorted(Path(name) for name in visible_files(folder) if name.lower().endswith(SUFFIXES))


def gather(paths: list[PathLike]) -> list[Path]:
    """The audio files that a list of files and folders names, each once, with readable headers."""
    found = []
    for path in map(Path, paths):
        inside = files_in(path) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no audio files ({some(SUFFIXES, 6)})")
        found += inside
    for path in found:
        probe(path)
    return list({path.resolve(): path for path in found}.values())
