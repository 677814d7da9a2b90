"""Decoding a stranger's file, which has no name and may be anything."""

from collections.abc import Iterator
from typing import IO, Any

import av
import numpy as np
import soxr

from robustmix import ffmpeg
from robustmix.audio import AFTER_SOUND, SAMPLE_RATE, Samples
from robustmix.errors import InputError

_OPTIONS = {
    "format_whitelist": "wav,w64,flac,mp3,aac,ogg,mov,matroska,aiff,caf,au,amr,asf,mpeg,nistsphere",
    "protocol_whitelist": "",
}
"""Only formats that hold their own sound. A playlist could name the files of the machine that reads it."""
_RATES = range(4000, 384_001)
_SCRAP = 4000
"""Bytes that may follow a WAV file's samples, whatever they are."""


class TooLong(InputError):
    """The sound goes on past a limit."""


def read_upload(file: IO[bytes], longest_s: float) -> Samples:
    """The first sound track, as mono at 16 kHz. Decoding stops at the limit."""
    try:
        with av.open(file, "r", container_options=_OPTIONS) as container:
            parts = list(_blocks(file, container, longest_s))
    except InputError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(f"the file cannot be read as audio: {getattr(error, 'strerror', error)}") from None
    if not (parts and len(samples := np.concatenate(parts)) and np.isfinite(samples).all()):
        raise InputError("the file holds no samples, or some that are not numbers")
    return samples


def _blocks(file: IO[bytes], container: Any, longest_s: float) -> Iterator[Samples]:
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        raise InputError("the file has no sound track in a known format")
    # A bare stream's length is a guess.
    stated_s = 0 if container.format.name in ffmpeg.BARE_STREAMS else (container.duration or 0) / av.time_base
    decode, resampler, count, end = ffmpeg.Decoder(container), None, 0, 0
    for packet in container.demux(audio=0):
        end = max(end, (packet.pos or 0) + packet.size)
        for block in decode(packet):
            if decode.rate not in _RATES:
                raise InputError(f"the file's sample rate is {decode.rate} Hz")
            if max(stated_s, (count := count + len(block)) / decode.rate) > longest_s:
                raise TooLong(f"the audio is over {longest_s / 60:g} minutes long")
            if decode.rate != SAMPLE_RATE:
                resampler = resampler or soxr.ResampleStream(decode.rate, SAMPLE_RATE, 1)
            yield resampler.resample_chunk(block.mean(1)) if resampler else block.mean(1)
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    if container.format.name == "wav":
        file.seek(end)
        if len(rest := file.read(1 << 20)) > _SCRAP and not AFTER_SOUND.match(rest):
            raise InputError("the file goes on past the length that its header gives")
