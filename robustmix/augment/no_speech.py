"""Sound in which nobody speaks to the recogniser."""

import os

import numpy as np
from numpy.random import Generator

from robustmix.augment.bands import within_band
from robustmix.augment.clip import Clip, Range, at_level_of, bounds, draw, fit_peak
from robustmix.augment.mixing import babble
from robustmix.augment.noise import NoiseSource, noise_source
from robustmix.augment.rooms import Reverb
from robustmix.augment.talkers import Talkers
from robustmix.errors import InputError
from robustmix.files import PathLike

_CROWD = 8
_FAR_AWAY = Reverb(rt60_s=1.2)


class NoSpeech:
    """In place of the clip: "silence", "babble" of eight `talkers` across a hall, or any noise of `AddNoise`.

    The sound is as long as the speech was, and `gain_db` louder.
    """

    def __init__(
        self, noise: NoiseSource | PathLike = "pink", gain_db: Range = -20, talkers: Talkers | None = None
    ) -> None:
        if noise == "babble" and talkers is None:
            raise InputError("babble in place of speech needs talkers")
        named = isinstance(noise, str | os.PathLike) and noise not in ("silence", "babble")
        self.source = noise_source(noise) if named else noise  # type: ignore[arg-type]
        self.gain_db, self.talkers = bounds(gain_db), talkers if noise == "babble" else None

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        gain_db = draw(self.gain_db, rng)
        if self.talkers:
            sound, drawn = babble(self.talkers, clip, _CROWD, rng)
            sound = _FAR_AWAY(Clip(sound), rng).samples
        elif callable(self.source):
            sound, drawn = self.source(len(clip.samples), rng)
        else:
            sound, drawn = np.zeros_like(clip.samples), {}
        sound = within_band(np.asarray(sound, np.float32), high_hz=clip.band_hz)
        samples = at_level_of(clip.samples * np.float32(10 ** (gain_db / 20)), sound)
        fit_peak(samples)
        return clip.after("no_speech", samples, gain_db=gain_db, **drawn)
