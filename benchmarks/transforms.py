"""Mixing and augmentation on one thread, beside SpeechBrain, Lhotse and audiomentations.

Speech and rooms are in memory for everyone. Noises and talkers are a folder of 16 kHz WAV files, which each
library draws from as it normally does: robustmix keeps them decoded, and Lhotse keeps the files in memory.
"""

import random
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle

import audiomentations
import numpy as np
import torch
from lhotse import Recording
from lhotse.audio.mixer import AudioMixer
from lhotse.augmentation import ReverbWithImpulseResponse
from lhotse.augmentation import Speed as LhotseSpeed
from speechbrain.augment import time_domain
from speechbrain.processing.signal_processing import reverberate

from robustmix import audio, augment
from robustmix.audio import Samples
from robustmix.tables import write_table
from workloads import Figures, Workloads, duration_s, over_fastest_peer, seconds

Step = Callable[[Samples], object]


def _speeds(steps: dict[str, Step], speech: list[Samples], total_s: float) -> Figures:
    def over_all(step: Step) -> None:
        for samples in speech:
            step(samples)

    return {name: total_s / seconds(partial(over_all, step), 8) for name, step in steps.items()}


def _adders(files: Workloads, name: str) -> dict[str, Callable[[Samples], Samples]]:
    """Each peer draws from the folder, cuts or loops to length, and mixes, in its own way."""
    paths = files.files(name)
    rows = ([path.stem, audio.probe(path)[0] / 16_000, path, "wav", ""] for path in paths)
    write_table(
        listing := files.folder / f"{name}.csv", ["ID", "duration", "wav", "wav_format", "wav_opts"], rows
    )
    from_csv = time_domain.AddNoise(str(listing), snr_high=20, pad_noise=True)
    from_files = audiomentations.AddBackgroundNoise(paths, min_snr_db=0, max_snr_db=20, p=1)
    cuts = [Recording.from_file(path).move_to_memory().to_cut() for path in paths]

    def lhotse(samples: Samples) -> Samples:
        other = random.choice(cuts)
        if other.num_samples > len(samples):
            offset = random.randrange(other.num_samples - len(samples))
            other = other.truncate(offset=offset / 16_000, duration=len(samples) / 16_000)
        return _lhotse_mix(samples, np.resize(other.load_audio(), len(samples)))

    return {
        "SpeechBrain": lambda samples: from_csv(torch.from_numpy(samples)[None], torch.ones(1))[0].numpy(),
        "Lhotse": lhotse,
        "audiomentations": lambda samples: from_files(samples, 16_000),
    }


def _lhotse_mix(samples: Samples, other: Samples) -> Samples:
    mixer = AudioMixer(samples[None], 16_000)
    mixer.add_to_mix(other[None, : len(samples)], snr=random.uniform(0, 20))
    return mixer.mixed_audio[0]


def _bare_mixer(files: Workloads, longest: int) -> Step:
    """Less than the whole job: Lhotse's arithmetic alone, on noise that is already decoded and looped."""
    others = cycle([np.resize(audio.read(path), longest) for path in files.files("noise")])
    return lambda samples: _lhotse_mix(samples, next(others))


def _speed_and_reverb(files: Workloads) -> dict[str, Callable[[Samples], Samples]]:
    rooms = cycle([torch.from_numpy(audio.read(path))[None, :, None] for path in files.files("rooms")])
    perturb = time_domain.SpeedPerturb(16_000, speeds=[90, 110])
    recordings = (Recording.from_file(path).move_to_memory() for path in files.files("rooms"))
    lhotse_rooms = cycle([ReverbWithImpulseResponse(recording) for recording in recordings])
    lhotse_speeds = cycle([LhotseSpeed(0.9), LhotseSpeed(1.1)])
    chain = audiomentations.Compose(
        [
            audiomentations.Resample(14_500, 17_800, p=1),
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


def measure(files: Workloads) -> Figures:
    warnings.simplefilter("ignore")
    threads, rng, figures = torch.get_num_threads(), np.random.default_rng(0), {}
    torch.set_num_threads(1)

    def ours(transform: augment.Transform, samples: Samples) -> object:
        return transform(augment.Clip(samples, "target"), rng)

    for length in ("short", "long"):
        utterances = files.utterances(length)
        speech, total_s = [utterance.load() for utterance in utterances], duration_s(utterances)
        longest, add_noise = max(map(len, speech)), augment.AddNoise(files.folder / "noise")
        noise_adders = _adders(files, "noise")
        effects = _speed_and_reverb(files)
        chained = {name: lambda x, n=name, a=add: a(effects[n](x)) for name, add in noise_adders.items()}  # noqa: B023
        chain = augment.Chain([augment.Speed(), augment.Reverb(files.folder / "rooms"), add_noise])
        jobs: dict[str, tuple[augment.Transform, dict]] = {
            "mix noise": (add_noise, noise_adders),
            "mix talker": (augment.AddTalker(augment.Talkers(utterances)), _adders(files, length)),
            "augment": (chain, chained),
            "over Lhotse's bare mixer": (add_noise, {"AudioMixer": _bare_mixer(files, longest)}),
        }
        for job, (transform, peers) in jobs.items():
            speeds = _speeds({"robustmix": partial(ours, transform), **peers}, speech, total_s)
            figures[f"{job}, {length}"] = over_fastest_peer(f"{job}, {length}", speeds)
    torch.set_num_threads(threads)
    return figures | {
        key: min(r for name, r in figures.items() if name.startswith(key)) for key in ("mix", "augment")
    }
