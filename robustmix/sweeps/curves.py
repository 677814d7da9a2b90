"""Test conditions: a transform pinned to one level."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from robustmix import augment
from robustmix.augment import Talkers, Transform
from robustmix.augment.noise import NoiseFolder, noise_source
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.identity import digest

PAIRS = ("FF", "FM", "MF", "MM")
TIR_DB = tuple(range(0, 31, 3))
SNR_DB = (40, 30, 20, 10, 5, 0, -5, -10)
NOISES = ("babble", "white")

Effect = tuple[str, Sequence[float], Callable[[float], Transform]]
EFFECTS: dict[str, Effect] = {
    "speed": ("Speed factor", (0.7, 0.8, 0.9, 1.1, 1.2, 1.3), augment.Speed),
    "vtlp": ("Warp factor", (0.7, 0.8, 0.9, 1.1, 1.2, 1.3), augment.VTLP),
    "shift": ("Shift (Hz)", (-200, -100, -50, 50, 100, 200), augment.SpectralShift),
    "reverb": ("RT60 (s)", (0.2, 0.4, 0.7, 1.0, 1.5), lambda rt60_s: augment.Reverb(rt60_s=rt60_s)),
    "lowpass": ("Cut-off (Hz)", (6000, 4000, 3000, 2000, 1000), lambda hz: augment.BandLimit(0, hz)),
    "colouring": ("Depth (dB)", (6, 12, 18, 24), augment.Colouring),
    "telephone": ("μ-law bits", (8, 6, 4, 3), augment.Telephone),
    "clipping": ("Samples clipped (%)", (1, 5, 10, 30, 60), augment.Clipping),
}
ROOMS_AXIS, _ROOMS_WET = "Reverberant share", (0.25, 0.5, 0.75, 1.0)
_LEVEL_LIMIT_DB = 100


class TalkersLacking(InputError):
    """The data has too few speakers or labels for any talker sweep."""


@dataclass(frozen=True)
class Condition:
    """It applies to targets of `sex`, or to all if that is empty. `source` fingerprints its files."""

    sweep: str
    name: str
    level: float
    sex: str = ""
    source: str = ""
    transform: Transform = field(default=augment.Chain(()), compare=False)


CLEAN = Condition("clean", "clean", math.inf)


def _levels(given: Sequence[float] | None, default: Sequence[float]) -> list[float]:
    levels = [float(level) + 0.0 for level in dict.fromkeys(default if given is None else given)]
    if not levels or not all(abs(level) <= _LEVEL_LIMIT_DB for level in levels):
        raise InputError(f"levels must be numbers within ±{_LEVEL_LIMIT_DB} dB")
    return levels


def talker_conditions(
    talkers: Talkers, tir_db: Sequence[float] | None, pairs: Sequence[str] | None, level: str
) -> tuple[list[Condition], list[str]]:
    """The conditions and notes on them. By default, every pair that the speakers allow."""
    counts = {sex: talkers.count(sex) for sex in "FM"}
    have = f"{counts['F']} female and {counts['M']} male speakers"
    if not any(counts.values()):
        raise TalkersLacking("a talker sweep needs speakers labelled F or M, and the data has no sex labels")
    possible = [pair for pair in PAIRS if counts[pair[0]] and counts[pair[1]] > (pair[0] == pair[1])]
    if not possible:
        raise TalkersLacking(
            "a talker sweep needs two speakers of known sex, and the data has one speaker only"
        )
    for pair in pairs or ():
        if pair.upper() not in possible:
            raise InputError(f"pair {pair} cannot be made from {have}: choose from {', '.join(possible)}")
    notes = []
    if not pairs and len(possible) < len(PAIRS):
        notes.append(f"Only {', '.join(possible)} can be mixed from {have}.")
    if unknown := talkers.count() - sum(counts.values()):
        notes.append(f"Speakers of unknown sex take no part in the talker sweep: {unknown}.")
    conditions = [
        Condition("talkers", pair, tir, pair[0], transform=augment.AddTalker(talkers, tir, pair[1], level))
        for pair in dict.fromkeys(pair.upper() for pair in pairs or possible)
        for tir in _levels(tir_db, TIR_DB)
    ]
    return conditions, notes


def noise_conditions(
    talkers: Talkers, noises: Sequence[PathLike] | None, snr_db: Sequence[float] | None, level: str
) -> tuple[list[Condition], list[str]]:
    conditions, notes, names = [], [], {"clean", "rooms", *PAIRS, *EFFECTS}
    levels = _levels(snr_db, SNR_DB)
    for noise in dict.fromkeys(noises or NOISES):
        name, source = str(noise), ""
        transforms: list[Transform]
        if noise == "babble":
            if talkers.count() < 2:
                raise InputError("babble needs other speakers, and the data has one speaker only: use white")
            if talkers.count() < 5:
                notes.append(f"Babble has four talkers but only {talkers.count() - 1} different voices.")
            transforms = [augment.AddBabble(talkers, snr, level=level) for snr in levels]
        else:
            sound = noise_source(noise, "test")
            if isinstance(sound, NoiseFolder):
                name, source = _folder_name(sound.folder), _files_digest(sound.files)
                if sound.silent:
                    notes.append(
                        f"Silent noise files left out: {len(sound.silent)} ({', '.join(sound.silent)})."
                    )
            transforms = [augment.AddNoise(sound, snr, level) for snr in levels]
        if name in names:
            raise InputError(f"two conditions would be named {name}: rename the folder {noise}")
        names.add(name)
        conditions += [
            Condition("noise", name, snr, "", source, t) for snr, t in zip(levels, transforms, strict=True)
        ]
    return conditions, notes


def effect_conditions(names: Sequence[str] | None, rooms: PathLike | None) -> list[Condition]:
    conditions = []
    for name in dict.fromkeys(names or EFFECTS):
        if name not in EFFECTS:
            raise InputError(f"unknown effect {name}: choose from {', '.join(EFFECTS)}")
        _, strengths, make = EFFECTS[name]
        conditions += [Condition("effects", name, float(s), transform=make(s)) for s in strengths]
    if rooms:
        measured = augment.Reverb(rooms, split="test")
        for wet in _ROOMS_WET:
            reverb = copy(measured)
            reverb.wet = wet
            conditions.append(Condition("effects", "rooms", wet, "", _files_digest(measured.files), reverb))
    return conditions


def _folder_name(folder: Path) -> str:
    folder = folder.resolve()
    return folder.parent.name if folder.name == "test" else folder.stem


def _files_digest(files: Sequence[Path]) -> str:
    return digest([(path.name, path.stat().st_size) for path in files])
