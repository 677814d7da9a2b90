"""The baseline augmentation: SpeechBrain's own Augmenter, on the same noises, rooms and SNR range."""

from collections.abc import Sequence
from pathlib import Path

from speechbrain.augment.augmenter import Augmenter
from speechbrain.augment.time_domain import AddNoise, AddReverb, DropChunk, DropFreq, SpeedPerturb

from robustmix import audio, parallel
from robustmix.audio import SAMPLE_RATE
from robustmix.tables import write_table


def stock_augmenter(
    folder: Path, noises: Sequence[Path], rooms: Sequence[Path], snr_db: Sequence[float], share: float
) -> Augmenter:
    """Speed, noise (white if there are no files) and dropped bands and chunks, as in its LibriSpeech recipes.

    Reverberation comes as often as in robustmix's own policy. SpeechBrain's classes do not resample
    files of mixed rates, so `folder` gets copies at 16 kHz.
    """
    noise_list = _copies(folder / "noise", noises) if noises else None
    steps = [SpeedPerturb(SAMPLE_RATE, speeds=[90, 100, 110])]
    if rooms:
        steps.append(
            Augmenter(augment_prob=0.15, augmentations=[AddReverb(_copies(folder / "rooms", rooms))])
        )
    steps += [
        AddNoise(noise_list, snr_low=snr_db[0], snr_high=snr_db[1], pad_noise=True),
        DropFreq(),
        DropChunk(drop_length_low=500, drop_length_high=1000, drop_count_high=3),
    ]
    return Augmenter(min_augmentations=len(steps), augment_prob=share, augmentations=steps)


def _copies(folder: Path, files: Sequence[Path]) -> str:
    def copy() -> None:
        rows = []
        for index, path in enumerate(files):
            samples = audio.read(path)
            audio.write(folder / f"{index}.wav", samples)
            rows.append([index, len(samples) / SAMPLE_RATE, folder.absolute() / f"{index}.wav", "wav", ""])
        write_table(folder / "files.csv", ["ID", "duration", "wav", "wav_format", "wav_opts"], rows)

    parallel.from_leader(copy)
    return str(folder / "files.csv")
