"""Decoding with FFmpeg's libraries, for files that libsndfile cannot read or whose header is wrong.

No header is believed. A file is decoded once to count its samples and to note where each second lies,
so that a span is found to the sample without decoding all that comes before it.
"""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from threading import get_ident
from typing import Any

import av
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from robustmix.errors import InputError

Frames = NDArray[np.float32]
"""[samples, channels]"""

Version = tuple[str, int, int]
"""A file's path, size and time of change, so that what is remembered of it ends when it changes."""

BARE_STREAMS = ("mp3", "aac")
"""Tags may stand between their frames, as where files were joined, and do not decode."""

# Only the WAV demuxer knows this option, and which one a file needs is not known before it is open.
warnings.filterwarnings("ignore", ".*'ignore_length'", av.error.UnusedOptionWarning)


@dataclass(frozen=True)
class Index:
    frames: int
    rate: int
    channels: int
    layout: str
    marks: NDArray[np.int64]
    """[marks, 3]: the samples before a packet, its place in bytes and its timestamp."""


_kept: LRUCache[tuple[int, int, Version], Any] = LRUCache(8)


def _open(path: str) -> Any:
    # A playlist may name addresses, and a colon in a file's name would be taken for a protocol.
    # A WAV file comes here when its header is in doubt, so its stated length is ignored.
    options = {"protocol_whitelist": "file", "ignore_length": "1"}
    return av.open(f"file:{path}", container_options=options)


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with _open(path) as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise InputError(f"cannot read {path} as audio: it has no sound track in a known format")
            yield container
    except av.FFmpegError as error:
        raise InputError(f"cannot read {path} as audio: {error.strerror}") from None


class Decoder:
    """Packets in, samples out, at one rate and layout even if the stream changes its own."""

    def __init__(self, container: Any, rate: int = 0, layout: str = "") -> None:
        self.rate, self.layout = rate, layout
        self._codec = container.streams.audio[0].codec_context
        self._forgiving = container.format.name in BARE_STREAMS
        self._damage: Exception | None = None
        self._form: object = None

    def __call__(self, packet: Any, settled: bool = True) -> list[Frames]:
        """Damage is forgiven in the last packet, and while the decoder settles after a seek."""
        if self._damage and packet.size:
            raise self._damage
        try:
            frames = self._codec.decode(packet)
        except av.InvalidDataError as error:
            self._damage = error if settled and not self._forgiving else None
            return []
        return [block for frame in frames for block in self._converted(frame)]

    def _converted(self, frame: Any) -> Iterator[Frames]:
        if (form := (frame.format.name, frame.layout.name, frame.rate)) != self._form:
            self.rate, self.layout, self._form = self.rate or frame.rate, self.layout or form[1], form
            self._resampler: Any = av.AudioResampler("flt", self.layout, self.rate)
        frame.pts = None
        for part in self._resampler.resample(frame):
            yield part.to_ndarray().reshape(part.samples, -1)


@lru_cache(maxsize=1 << 16)
def index(file: Version) -> Index:
    marks, frames, channels, place, due = [], 0, 0, None, 1
    with _opened(file[0]) as container:
        decode = Decoder(container)
        for packet in container.demux(audio=0):
            # Packets of one Ogg page or Matroska block share a place, which names the first of them.
            if frames >= due and packet.pos not in (place, None) and packet.pts is not None:
                marks.append((frames, packet.pos, packet.pts))
                due = frames + decode.rate
            place = packet.pos
            for block in decode(packet):
                frames, channels = frames + len(block), block.shape[1]
    if not frames:
        raise InputError(f"audio file {file[0]} holds no samples")
    return Index(frames, decode.rate, channels, decode.layout, np.array(marks, np.int64).reshape(-1, 3))


def blocks(file: Version, start: int = 0) -> Iterator[tuple[int, Frames]]:
    """The rate and the next samples, from sample `start` to the end of the file."""
    if start:
        found = index(file)
        if (mark := int(np.searchsorted(found.marks[:, 0], start, "right")) - 1) > 0:
            with _opened(file[0]) as container:
                decode = Decoder(container, found.rate, found.layout)
                if packets := _from_mark(file, container, decode, *found.marks[mark - 1 : mark + 1].tolist()):
                    yield from _decoded(packets, decode, start - int(found.marks[mark, 0]))
                    return
    with _opened(file[0]) as container:
        yield from _decoded(container.demux(audio=0), Decoder(container), start)


def _decoded(packets: Iterable[Any], decode: Decoder, skip: int) -> Iterator[tuple[int, Frames]]:
    for packet in packets:
        for block in decode(packet):
            if skip < len(block):
                yield decode.rate, block[skip:]
            skip = max(skip - len(block), 0)


def _from_mark(
    file: Version, container: Any, decode: Decoder, before: list[int], mark: list[int]
) -> Iterable[Any] | None:
    """The packets from `mark` on, with `decode` settled on those from `before`. None if seeking misses."""
    form = container.format
    if form.name == "ogg" and container.streams.audio[0].codec_context.name != "opus":
        return None  # Each link of a chain brings its own codebooks.
    if form.name.startswith("matroska"):
        # Written to a pipe it has no table to seek by, and an open file remembers what it has scanned.
        key = os.getpid(), get_ident(), file
        container = _kept[key] = _kept.get(key) or _open(file[0])
    # A seek that lands in a later link of an Ogg chain meets a stream that PyAV has not listed.
    with suppress(av.FFmpegError, IndexError):
        if form.flags & av.format.Flags.generic_index.value:
            container.seek(before[1], unsupported_byte_offset=True)
        else:
            container.seek(before[2], stream=container.streams.audio[0])
        packets = container.demux(audio=0)
        for count, packet in enumerate(packets):
            if (packet.pos or 0) >= mark[1]:
                return chain([packet], packets) if count and packet.pos == mark[1] else None
            decode(packet, settled=False)
    return None
