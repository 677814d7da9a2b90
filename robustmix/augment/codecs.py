"""Real speech and audio codecs, from FFmpeg's libraries."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.random import Generator

from robustmix.audio import FULL_SCALE, SAMPLE_RATE, Samples, to_pcm16
from robustmix.augment.clip import Clip, Range, bounds, draw, fit_peak, signature
from robustmix.errors import InputError

_NARROW = 8000


class _Kind(NamedTuple):
    encoder: str
    decoder: str
    sample_format: str
    usual_kbps: int
    kbps: tuple[int, ...] | range
    rate: int | None = None
    """None is 8 kHz for a narrow-band recording, as on a call, and otherwise 16 kHz."""
    options: tuple[tuple[str, str], ...] = ()


_MP3_KBPS = (8, 16, 24, 32, 40, 48, 56, 64)
_AS_ON_A_PHONE = ("application", "voip"), ("compression_level", "5")
_KINDS = {
    "opus": _Kind("libopus", "libopus", "flt", 16, range(6, 129), options=_AS_ON_A_PHONE),
    "mp3": _Kind("libmp3lame", "mp3float", "fltp", 32, _MP3_KBPS, options=(("compression_level", "7"),)),
    "aac": _Kind("aac", "aac", "fltp", 24, range(12, 49), options=(("aac_coder", "fast"),)),
    "g711": _Kind("pcm_mulaw", "pcm_mulaw", "s16", 64, (64,), _NARROW),
    "g711a": _Kind("pcm_alaw", "pcm_alaw", "s16", 64, (64,), _NARROW),
    "g722": _Kind("g722", "g722", "s16", 64, (64,), SAMPLE_RATE),
}


@dataclass(frozen=True)
class Codec:
    """Encode and decode with "opus", "mp3", "aac", "g711" (μ-law), "g711a" (A-law) or "g722".

    The output is aligned with the input and as long. A range of `kbps` is drawn among the codec's own bit rates.
    """

    name: str = "opus"
    kbps: Range | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", str(self.name).lower().replace(".", ""))
        if self.name not in _KINDS:
            raise InputError(f"unknown codec {self.name}: choose from {', '.join(_KINDS)}")
        rates = _KINDS[self.name].kbps
        if self.kbps is not None and not all(end in rates for end in bounds(self.kbps)):
            known = f"{rates[0]} to {rates[-1]}" if isinstance(rates, range) else ", ".join(map(str, rates))
            raise InputError(f"{self.name} runs at {known} kb/s, and not at {self.kbps}")

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        kind = _KINDS[self.name]
        wanted = draw(kind.usual_kbps if self.kbps is None else self.kbps, rng)
        kbps = min(kind.kbps, key=lambda rate: abs(rate - wanted))
        rate = kind.rate or (_NARROW if clip.band_hz <= _NARROW / 2 else SAMPLE_RATE)
        delay = _delay(kind, rate)
        samples = _round_trip(kind, kbps, rate, np.pad(clip.samples, (0, delay)))[delay:][: len(clip.samples)]
        drawn = {"codec": self.name, "kbps": kbps, "rate": rate, "gain": fit_peak(samples)}
        # A codec's choices turn on the last bit, so another processor gives other samples for the same input.
        return clip.after("codec", samples, **drawn, signature=signature(clip.samples))


def _round_trip(kind: _Kind, kbps: int, rate: int, samples: Samples) -> Samples:
    import av

    encoder: Any = av.CodecContext.create(kind.encoder, "w")
    decoder: Any = av.CodecContext.create(kind.decoder, "r")
    for context in (encoder, decoder):
        context.sample_rate, context.layout, context.thread_count = rate, "mono", 1
    encoder.format, encoder.bit_rate, encoder.options = kind.sample_format, 1000 * kbps, dict(kind.options)
    encoder.open()
    decoder.extradata = encoder.extradata

    sent = samples if rate == SAMPLE_RATE else soxr.resample(samples, SAMPLE_RATE, rate)
    # Whole frames, and a sample to spare for the resampler's rounding.
    sent = np.pad(sent, (0, 2 + -(len(sent) + 2) % max(encoder.frame_size, 2)))
    coded: Any = to_pcm16(sent) if kind.sample_format == "s16" else sent
    frame = av.AudioFrame.from_ndarray(coded[None], kind.sample_format, "mono")
    frame.sample_rate, frame.pts = rate, 0
    packets = [*encoder.encode(frame), *encoder.encode(None), None]
    frames = [frame for packet in packets for frame in decoder.decode(packet)]
    dtype = np.int16 if frames[0].format.name.startswith("s16") else np.float32
    heard = np.concatenate([np.frombuffer(frame.planes[0], dtype, frame.samples) for frame in frames])
    heard = heard / np.float32(FULL_SCALE) if dtype is np.int16 else heard
    return heard if frames[0].rate == SAMPLE_RATE else soxr.resample(heard, frames[0].rate, SAMPLE_RATE)


@cache
def _delay(kind: _Kind, rate: int) -> int:
    """Measured, as each library removes a different part of it by itself."""
    time_s = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    sweep = (0.3 * np.sin(2 * np.pi * (300 + 3000 * time_s) * time_s)).astype(np.float32)
    heard = _round_trip(kind, kind.kbps[-1], rate, np.pad(sweep, (0, SAMPLE_RATE // 4)))
    return int(np.correlate(heard, sweep).argmax())
