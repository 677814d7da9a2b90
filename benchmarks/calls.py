"""Codecs, lost packets and a partial talker on one thread, beside Lhotse and audiomentations where they have them."""

import random
import warnings
from functools import partial

import audiomentations
import numpy as np
import torch
from lhotse.audio.mixer import AudioMixer
from lhotse.augmentation import Compress, Narrowband

from robustmix import augment
from robustmix.audio import Samples
from workloads import Figures, Workloads, duration_s, over_fastest_peer, seconds

RATE = 16_000


def _lhotse_interruption(others: list[Samples], samples: Samples) -> Samples:
    """Its mixer alone, on speech that is already decoded, as ours is."""
    mixer = AudioMixer(samples[None], RATE)
    mixer.add_to_mix(random.choice(others)[None, : len(samples) // 4], snr=0, offset=len(samples) / RATE / 2)
    return mixer.mixed_audio[0]


def measure(files: Workloads) -> Figures:
    """Both sides encode at the same bit rate. libsndfile, behind Lhotse, takes it as a share of its range."""
    warnings.simplefilter("ignore")
    threads, rng, figures = torch.get_num_threads(), np.random.default_rng(0), {}
    torch.set_num_threads(1)
    opus, mp3, line = Compress("opus", 0.976), Compress("mp3", 0.84), Narrowband("mulaw", RATE, True)
    lame = audiomentations.Mp3Compression(32, 32, p=1)
    for length in ("short", "long"):
        talkers = augment.Talkers(utterances := files.utterances(length)[::5])
        speech = list(map(talkers.load, utterances))
        bursts = audiomentations.AddShortNoises(files.files(length), 0, 0, p=1)
        jobs: dict[str, tuple[augment.Transform, dict]] = {
            "Opus": (augment.Codec("opus", 12), {"Lhotse": lambda x: opus(x[None], RATE)}),
            "MP3": (
                augment.Codec("mp3", 32),
                {"Lhotse": lambda x: mp3(x[None], RATE), "audiomentations": lambda x: lame(x, RATE)},
            ),
            "G.711": (augment.Codec("g711"), {"Lhotse": lambda x: line(x[None], RATE)}),
            "AAC": (augment.Codec("aac"), {}),
            "G.722": (augment.Codec("g722"), {}),
            "packet loss": (augment.PacketLoss(0.1, concealed=True), {}),
            "interruption": (
                augment.AddTalker(talkers, 0, overlap=0.25),
                {
                    "Lhotse": partial(_lhotse_interruption, speech),
                    "audiomentations": partial(bursts, sample_rate=RATE),
                },
            ),
        }
        for job, (transform, peers) in jobs.items():
            steps = {"robustmix": lambda x, ours=transform: ours(augment.Clip(x, "target"), rng), **peers}
            times = {name: seconds(lambda s=s, xs=speech: list(map(s, xs))) for name, s in steps.items()}  # type: ignore[misc]
            speeds, title = (
                {name: duration_s(utterances) / time for name, time in times.items()},
                f"{job}, {length}",
            )
            if peers:
                figures[title] = over_fastest_peer(title, speeds)
            else:
                print(f"{title}: no peer ({speeds['robustmix']:,.0f}× real time)")
    torch.set_num_threads(threads)
    return figures
