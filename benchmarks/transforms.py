"""Mixing and augmentation on one thread, beside SpeechBrain, Lhotse and audiomentations.

Every side has speech, noises, talkers and rooms decoded in memory: the peers' readers are given the cache that
robustmix has. "from files" takes the cache of noises from every side.
"""

import random
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import audiomentations
import numpy as np
import torch
from audiomentations.augmentations import add_background_noise
from lhotse import Recording
from lhotse.audio.mixer import AudioMixer
from lhotse.augmentation import ReverbWithImpulseResponse
from lhotse.augmentation import Speed as LhotseSpeed
from speechbrain.augment import time_domain
from speechbrain.dataio import legacy
from speechbrain.processing.signal_processing import reverberate

from robustmix import audio, augment
from robustmix.audio import Samples
from robustmix.augment.noise import NoiseFolder
from robustmix.tables import write_table
from workloads import Figures, Workloads, duration_s, over_fastest_peer, seconds

Step = Callable[[Samples], object]

_UNCACHED = "noise from files"


def _speeds(steps: dict[str, Step], speech: list[Samples], total_s: float) -> Figures:
    """The sides take turns, and each one's least CPU time counts."""

    def over_all(step: Step) -> None:
        for samples in speech:
            step(samples)

    turns = [
        {name: seconds(partial(over_all, step), 1, time.process_time) for name, step in steps.items()}
        for _ in range(5)
    ]
    return {name: total_s / min(turn[name] for turn in turns) for name in steps}


@contextmanager
def _cached_readers() -> Iterator[None]:
    """SpeechBrain and audiomentations decode a file at each draw, and have no setting that keeps it."""
    decoded = cache(audio.read)

    def excerpt(path: str, rate: int, offset: float, duration: float) -> tuple[Samples, int]:
        return decoded(path)[round(offset * rate) :][: round(duration * rate)], rate

    with (
        mock.patch.object(add_background_noise, "load_sound_file", excerpt),
        mock.patch.object(legacy, "_read_csv_item", lambda item: torch.from_numpy(decoded(item.data))),
    ):
        yield


def _adders(files: Workloads, name: str, cached: bool = True) -> dict[str, Callable[[Samples], Samples]]:
    """Each peer draws from the folder, cuts or loops to length, and mixes, in its own way."""
    paths = files.files(name)
    rows = ([path.stem, audio.probe(path)[0] / 16_000, path, "wav", ""] for path in paths)
    write_table(
        listing := files.folder / f"{name}.csv", ["ID", "duration", "wav", "wav_format", "wav_opts"], rows
    )
    from_csv = time_domain.AddNoise(str(listing), snr_high=20, pad_noise=True)
    from_files = audiomentations.AddBackgroundNoise(paths, min_snr_db=0, max_snr_db=20, p=1)
    cuts = [(Recording.from_file(path).to_cut(), audio.read(path)) for path in paths]

    def lhotse(samples: Samples) -> Samples:
        cut, other = random.choice(cuts)
        offset = random.randrange(max(len(other) - len(samples), 1))
        other = other[offset : offset + len(samples)]
        if not cached:
            other = cut.truncate(offset=offset / 16_000, duration=len(other) / 16_000).load_audio()[0]
        mixer = AudioMixer(samples[None], 16_000)
        looped = other if len(other) == len(samples) else np.resize(other, len(samples))
        mixer.add_to_mix(looped[None], snr=random.uniform(0, 20))
        return mixer.mixed_audio[0]

    return {
        "SpeechBrain": lambda samples: from_csv(torch.from_numpy(samples)[None], torch.ones(1))[0].numpy(),
        "Lhotse": lhotse,
        "audiomentations": lambda samples: from_files(samples, 16_000),
    }


def _lhotse_room(path: Path) -> ReverbWithImpulseResponse:
    """With a stand-in for its cut, which would be decoded at each use."""
    reverb: Any = ReverbWithImpulseResponse(Recording.from_file(path))
    decoded = SimpleNamespace(load_audio=cache(reverb.rir.load_audio))
    reverb.rir = SimpleNamespace(with_channels=lambda _: decoded)
    return reverb


def _speed_and_reverb(files: Workloads) -> dict[str, Callable[[Samples], Samples]]:
    rooms = cycle([torch.from_numpy(audio.read(path))[None, :, None] for path in files.files("rooms")])
    perturb = time_domain.SpeedPerturb(16_000, speeds=[90, 110])
    lhotse_rooms = cycle(map(_lhotse_room, files.files("rooms")))
    lhotse_speeds = cycle([LhotseSpeed(0.9), LhotseSpeed(1.1)])
    chain = audiomentations.Compose(
        [
            audiomentations.OneOf([audiomentations.Resample(rate, rate, p=1) for rate in (14_545, 17_778)]),
            audiomentations.ApplyImpulseResponse(files.files("rooms"), p=1, lru_cache_size=128),
        ]
    )

    def speechbrain(samples: Samples) -> Samples:
        return reverberate(perturb(torch.from_numpy(samples)[None])[..., None], next(rooms)).numpy().ravel()

    return {
        "SpeechBrain": speechbrain,
        "Lhotse": lambda x: next(lhotse_rooms)(next(lhotse_speeds)(x[None], 16_000), 16_000)[0],
        "audiomentations": lambda samples: chain(samples, 16_000),
    }


def _next_of(transforms: Iterator[augment.Transform], clip: augment.Clip, rng: Any) -> augment.Clip:
    """The peers change every clip's speed, and a range would leave some as they are."""
    return next(transforms)(clip, rng)


def measure(files: Workloads) -> Figures:
    warnings.simplefilter("ignore")
    threads, rng, figures = torch.get_num_threads(), np.random.default_rng(0), {}
    torch.set_num_threads(1)

    def ours(transform: augment.Transform, samples: Samples) -> object:
        return transform(augment.Clip(samples, "target"), rng)

    for length in ("short", "long"):
        utterances = files.utterances(length)
        speech, total_s = [utterance.load() for utterance in utterances], duration_s(utterances)
        add_noise, noise_adders = augment.AddNoise(files.folder / "noise"), _adders(files, "noise")
        effects, speeds = _speed_and_reverb(files), cycle([augment.Speed(0.9), augment.Speed(1.1)])
        chained = {name: lambda x, n=name, a=add: a(effects[n](x)) for name, add in noise_adders.items()}  # noqa: B023
        chain = augment.Chain([partial(_next_of, speeds), augment.Reverb(files.folder / "rooms"), add_noise])
        jobs: dict[str, tuple[augment.Transform, dict]] = {
            "mix noise": (add_noise, noise_adders),
            "mix talker": (augment.AddTalker(augment.Talkers(utterances)), _adders(files, length)),
            "augment": (chain, chained),
            _UNCACHED: (
                augment.AddNoise(NoiseFolder(files.folder / "noise", cache_megabytes=0)),
                _adders(files, "noise", cached=False),
            ),
        }
        for job, (transform, peers) in jobs.items():
            with nullcontext() if job == _UNCACHED else _cached_readers():
                found = _speeds({"robustmix": partial(ours, transform), **peers}, speech, total_s)
            figures[f"{job}, {length}"] = over_fastest_peer(f"{job}, {length}", found)
    torch.set_num_threads(threads)
    return figures | {
        key: min(r for name, r in figures.items() if name.startswith(key)) for key in ("mix", "augment")
    }
