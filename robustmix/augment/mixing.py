"""Adding one signal to another at a ratio. Talkers, babble, noise and phones all use `mix`."""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from robustmix import phones
from robustmix.audio import Samples
from robustmix.augment.bands import FULL_BAND_HZ, LOWEST_HZ, within_band, without_rumble
from robustmix.augment.clip import Clip, Range, Transform, bounds, draw, fit_peak, pick
from robustmix.augment.noise import GeneratedNoise, NoiseFolder, NoiseSource, noise_source
from robustmix.augment.talkers import Talkers
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.levels import Meter, mean_power, meter

_PLACES = {"start": 0, "middle": 0.5, "end": 1}
_FADE_IN = np.linspace(0, 1, 82, dtype=np.float32)[1:-1]


def mix(
    target: Samples,
    other: Samples,
    ratio_db: float,
    target_meter: Meter = mean_power,
    other_meter: Meter = mean_power,
    out: Samples | None = None,
) -> tuple[Samples, float]:
    """Return `gain × (target + scaled other)` and the gain, which is 1 unless the sum would clip.

    The signals have one length, and both are measured on exactly the samples that are added.
    """
    mixture = np.multiply(other, _scale(target_meter(target), other_meter(other), ratio_db), out=out)
    mixture += target
    return mixture, fit_peak(mixture)


def _scale(target_power: float, other_power: float, ratio_db: float) -> np.float32:
    if not (target_power and other_power):
        raise InputError("a silent signal has no level, so it cannot be mixed at a ratio")
    return np.float32(math.sqrt(target_power / other_power) * 10 ** (-ratio_db / 20))


def _add(
    name: str, clip: Clip, other: Samples, ratio_db: float, meters: tuple[Meter, Meter], **drawn: Any
) -> Clip:
    """`other` is overwritten, which saves a buffer, unless it is read-only, as cached audio is."""
    if _is_silent(clip.samples):
        return clip.after("unmixed", clip.samples, reason="the clip is silent")
    other = _in_band_of(clip, other)
    mixture, gain = mix(clip.samples, other, ratio_db, *meters, other if other.flags.writeable else None)
    return clip.after(name, mixture, ratio_db=ratio_db, gain=gain, **drawn)


def _is_silent(samples: Samples) -> bool:
    return not (samples[len(samples) // 2] or samples.any())


def _in_band_of(clip: Clip, other: Samples) -> Samples:
    return other if clip.band_hz >= FULL_BAND_HZ else within_band(other, high_hz=clip.band_hz)


def _speech_meter(level: str) -> Meter:
    measure = meter(level)
    return lambda speech: measure(without_rumble(speech))


@dataclass(frozen=True)
class AddTalker:
    """A second talker, of the given sex if any, who is never the clip's speaker.

    They cover that share of the clip, at its "start", "middle" or "end", or by default at any of the three. The
    ratio holds over that span. `room` is a transform of their speech alone, such as a `Reverb`.
    """

    talkers: Talkers
    tir_db: Range = (5, 25)
    sex: str | None = None
    level: str = "rms"
    overlap: Range = 1.0
    place: str | None = None
    room: Transform | None = None

    def __post_init__(self) -> None:
        if not all(0 < end <= 1 for end in bounds(self.overlap)):
            raise InputError(f"overlap is above 0 and at most 1, as 0.25 for a quarter, not {self.overlap}")
        if self.sex not in (None, "F", "M"):
            raise InputError(f"a talker's sex is F, M or none, not {self.sex!r}")
        if not (self.room is None or callable(self.room)):
            raise InputError(f"a talker's room is a transform, such as a Reverb, not {self.room!r}")
        if self.place not in (None, *_PLACES):
            raise InputError(f"a talker's place is {', '.join(_PLACES)} or none, not {self.place!r}")

    def identity(self) -> dict[str, Any]:
        """The later arguments count only where they are used, so that runs from before them resume."""
        unused = {"overlap": 1, "place": None, "room": None}
        return {key: value for key, value in vars(self).items() if key not in unused or value != unused[key]}

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        tir_db, (start, stop) = draw(self.tir_db, rng), self._span(len(clip.samples), rng)
        speech, names, offset = self.talkers.speech(stop - start, _speaker(clip), rng, self.sex)
        drawn = {"utterances": names, "offset": offset, "span": (start, stop)}
        if self.room:
            speech = to_length(self.room(Clip(speech), rng).samples, stop - start)
        measure = _speech_meter(self.level)
        if stop - start == len(clip.samples) or _is_silent(clip.samples):
            return _add("talker", clip, speech, tir_db, (measure, measure), **drawn)
        edge, speech, samples = _FADE_IN[: len(speech) // 2], speech.copy(), clip.samples.copy()
        speech[: len(edge)] *= edge
        speech[len(speech) - len(edge) :] *= edge[::-1]
        speech = _in_band_of(clip, speech)
        # Digital silence has no level, so a talker over it is set against all of the clip.
        speech *= _scale(measure(samples[start:stop]) or measure(samples), measure(speech), tir_db)
        samples[start:stop] += speech
        return clip.after("talker", samples, ratio_db=tir_db, gain=fit_peak(samples), **drawn)

    def _span(self, length: int, rng: Generator) -> tuple[int, int]:
        if self.overlap == 1:
            return 0, length
        covered = max(round(draw(self.overlap, rng) * length), 1)
        place = self.place or list(_PLACES)[pick(len(_PLACES), rng)]
        start = round(_PLACES[place] * (length - covered))
        return start, start + covered


@dataclass(frozen=True)
class AddBabble:
    """Several other talkers at one level. They are different people where the pool has enough."""

    talkers: Talkers
    snr_db: Range = (0, 25)
    voices: int = 4
    level: str = "rms"

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        snr_db = draw(self.snr_db, rng)
        sound, drawn = babble(self.talkers, clip, self.voices, rng)
        return _add("babble", clip, sound, snr_db, (_speech_meter(self.level), mean_power), **drawn)


def babble(talkers: Talkers, clip: Clip, voices: int, rng: Generator) -> tuple[Samples, dict[str, Any]]:
    """Other voices than the clip's, as long as it is, and what was drawn."""
    sound = np.zeros_like(clip.samples)
    heard: list[str] = []
    offsets = []
    for voice in talkers.others(_speaker(clip), voices, rng):
        # Talkers who all began with the clip would leave its first moments clean.
        lead = int(rng.random() * 16_000)
        speech, names, offset = talkers.speech(len(sound) + lead, clip.speaker, rng, by=voice)
        if power := mean_power(speech := without_rumble(speech[lead:])):
            sound += speech * np.float32(power**-0.5)
            heard += names
            offsets.append(offset + lead)
    return sound, {"utterances": heard, "offsets": offsets}


class AddNoise:
    """Noise from a folder, or "white", "pink" or "coloured". `level` applies to the speech alone."""

    def __init__(self, noise: NoiseSource | PathLike, snr_db: Range = (0, 25), level: str = "rms") -> None:
        self.source = noise_source(noise) if isinstance(noise, str | os.PathLike) else noise
        self.snr_db, self.level = bounds(snr_db), level

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        snr_db = draw(self.snr_db, rng)
        noise, drawn = self.source(len(clip.samples), rng)
        if not isinstance(self.source, NoiseFolder | GeneratedNoise):
            noise = within_band(np.asarray(noise, np.float32), LOWEST_HZ)
        return _add("noise", clip, noise, snr_db, (_speech_meter(self.level), mean_power), **drawn)


@dataclass(frozen=True)
class OverlayPhones:
    """Another speaker's phones on a `share` of the clip's own, or of those listed in `phones`.

    Starts are aligned, the other phone is cut at the end of the clip's, and the ratio holds over that span.
    """

    talkers: Talkers
    tir_db: Range = (0, 10)
    share: float = 0.2
    phones: Collection[str] | None = None

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        if not clip.phone_ends:
            raise InputError("overlaying phones needs phone times: make them with robustmix align")
        samples, overlays = clip.samples.copy(), []
        for phone, (start, stop) in zip(clip.phones, pairwise((0, *clip.phone_ends)), strict=True):
            phone, own = phones.fold_one(phone, self.talkers.arpabet), clip.samples[start:stop]
            wanted = phone != phones.SILENCE if self.phones is None else phone in self.phones
            if not (wanted and rng.random() < self.share and own.any()):
                continue
            other, source = self.talkers.phone(_speaker(clip), rng)
            if (other := _in_band_of(clip, to_length(other, len(own)))).any():
                tir_db = draw(self.tir_db, rng)
                mixture, gain = mix(own, other, tir_db)
                samples[start:stop] = mixture / gain
                overlays.append({"phone": phone, "start": start, "source": source, "ratio_db": tir_db})
        return clip.after("phones", samples, overlays=overlays, gain=fit_peak(samples))


def to_length(samples: Samples, length: int) -> Samples:
    """Cut, or fill with zeros."""
    if len(samples) >= length:
        return samples[:length]
    return np.concatenate([samples, np.zeros(length - len(samples), np.float32)])


def _speaker(clip: Clip) -> str:
    if not clip.speaker:
        raise InputError(
            "mixing in speech needs the clip's speaker, which SpeechBrain's Augmenter does not pass: "
            "use robustmix.training.AugmentItem"
        )
    return clip.speaker
