"""The curves that come with robustmix, in families that a user asks for by name."""

from collections.abc import Callable, Sequence, Set
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from robustmix import augment
from robustmix.augment import Talkers, Transform
from robustmix.augment.noise import NoiseFolder, noise_source
from robustmix.corpus import Utterance
from robustmix.errors import InputError, some
from robustmix.files import PathLike
from robustmix.sweeps.conditions import Curve

PAIRS = ("FF", "FM", "MF", "MM")
TIR_DB = tuple(range(0, 31, 3))
SNR_DB = (40, 30, 20, 10, 5, 0, -5, -10)
NOISES = ("babble", "white")

_Pair = partial(Curve, axis="TIR (dB)", ratio=True, talker=True, family="talkers", title="A second talker")
_Noise = partial(Curve, axis="SNR (dB)", ratio=True, family="noise", title="Noise")
_Effect = partial(Curve, family="effects", title="Effects")

EFFECTS = (
    _Effect("speed", (0.7, 0.8, 0.9, 1.1, 1.2, 1.3), augment.Speed, "Speed factor"),
    _Effect("vtlp", (0.7, 0.8, 0.9, 1.1, 1.2, 1.3), augment.VTLP, "Warp factor"),
    _Effect("shift", (-200, -100, -50, 50, 100, 200), augment.SpectralShift, "Shift (Hz)"),
    _Effect("reverb", (0.2, 0.4, 0.7, 1.0, 1.5), lambda rt60_s: augment.Reverb(rt60_s=rt60_s), "RT60 (s)"),
    _Effect("lowpass", (6000, 4000, 3000, 2000, 1000), lambda hz: augment.BandLimit(0, hz), "Cut-off (Hz)"),
    _Effect("colouring", (6, 12, 18, 24), augment.Colouring, "Depth (dB)"),
    _Effect("telephone", (8, 6, 4, 3), augment.Telephone, "μ-law bits"),
    _Effect("clipping", (1, 5, 10, 30, 60), augment.Clipping, "Samples clipped (%)"),
)

Found = tuple[list[Curve], list[str]]
"""Curves, and notes on them for the report."""


class TalkersLacking(InputError):
    """The data has too few speakers for any talker sweep."""


@dataclass(frozen=True)
class SweepOptions:
    """None means the default: the studies' levels, every pair that the data allows, every effect.

    `level` names the meter that measures speech.
    """

    tir: Sequence[float] | None = None
    pairs: Sequence[str] | None = None
    noise: Sequence[PathLike] | None = None
    snr: Sequence[float] | None = None
    effects: Sequence[str] | None = None
    rooms: PathLike | None = None
    sets: int = 1
    seed: int = 0
    level: str = "rms"


def _talker_curves(utterances: Sequence[Utterance], pool: Talkers, options: SweepOptions) -> Found:
    if pool.count() < 2:
        raise TalkersLacking("a talker sweep needs two speakers, and the data has one speaker only")
    levels = TIR_DB if options.tir is None else options.tir
    add = partial(augment.AddTalker, level=options.level)
    counts = {sex: pool.count(sex) for sex in "FM"}
    have = f"{counts['F']} female and {counts['M']} male speakers"
    possible = [pair for pair in PAIRS if counts[pair[0]] and counts[pair[1]] > (pair[0] == pair[1])]
    # Without speaker labels, a pair of one sex would often be a voice mixed with itself.
    if not possible or any(utterance.sex and not utterance.speaker for utterance in utterances):
        if options.pairs:
            raise InputError("pairs need speaker labels, and two speakers labelled F or M")
        return [_Pair("talker", levels, add)], []
    pairs = list(dict.fromkeys(str(pair).upper() for pair in options.pairs or possible))
    for pair in pairs:
        if pair not in possible:
            raise InputError(f"pair {pair} cannot be made from {have}: choose from {', '.join(possible)}")
    notes = []
    if not options.pairs and len(possible) < len(PAIRS):
        notes.append(f"Only {', '.join(possible)} can be mixed from {have}.")
    if unknown := pool.count() - sum(counts.values()):
        notes.append(f"Speakers of unknown sex take no part in the talker sweep: {unknown}.")
    return [_Pair(p, levels, partial(add, sex=p[1]), sex=p[0], talker_sex=p[1]) for p in pairs], notes


def _noise_curves(_: Sequence[Utterance], pool: Talkers, options: SweepOptions) -> Found:
    curves, notes = [], []
    levels = SNR_DB if options.snr is None else options.snr
    for noise in dict.fromkeys(options.noise or NOISES):
        if noise == "babble":
            if pool.count() < 2:
                raise InputError("babble needs other speakers, and the data has one speaker only: use white")
            if pool.count() < 5:
                notes.append(f"Babble has four talkers but only {pool.count() - 1} different voices.")
            curves.append(_Noise("babble", levels, partial(augment.AddBabble, level=options.level)))
            continue
        name, sound = str(noise), noise_source(noise, "test")
        if isinstance(sound, NoiseFolder):
            name = _folder_name(sound.folder)
            if name in (*PAIRS, "talker", *(effect.name for effect in EFFECTS), "rooms"):
                raise InputError(f"two conditions would be named {name}: rename the folder {noise}")
            if sound.silent:
                notes.append(f"Silent noise files left out: {len(sound.silent)} ({some(sound.silent)}).")
            if rooms := sound.responses:
                notes.append(
                    f"Files left out of the noise as being room responses: {len(rooms)} ({some(rooms)})."
                )
        curves.append(_Noise(name, levels, partial(augment.AddNoise, sound, level=options.level)))
    return curves, notes


def _folder_name(folder: Path) -> str:
    folder = folder.resolve()
    return (folder.parent.name if folder.name == "test" else folder.stem).strip()


def _effect_curves(_: Sequence[Utterance], __: Talkers, options: SweepOptions) -> Found:
    known = {effect.name: effect for effect in EFFECTS}
    names = [name for name in options.effects or known if not (name == "rooms" and options.rooms)]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"unknown effect {unknown[0]}: choose from {', '.join(known)}, or rooms with --rooms"
        )
    curves, notes = [known[name] for name in dict.fromkeys(names)], []
    if options.rooms:
        measured = augment.Reverb(options.rooms, split="test")

        def blended(wet: float) -> Transform:
            reverb = copy(measured)
            reverb.wet = wet
            return reverb

        curves.append(_Effect("rooms", (0.25, 0.5, 0.75, 1.0), blended, "Reverberant share"))
        if others := measured.left_out:
            notes.append(f"Files left out as not being room responses: {len(others)} ({some(others)}).")
    return curves, notes


class Family(NamedTuple):
    curves: Callable[[Sequence[Utterance], Talkers, SweepOptions], Found]
    options: tuple[str, ...]
    """The fields of `SweepOptions` that choose its curves and levels."""


FAMILIES = {
    "talkers": Family(_talker_curves, ("tir", "pairs", "level")),
    "noise": Family(_noise_curves, ("noise", "snr", "level")),
    # No effect uses the meter, but a folder keeps to one, so effects must be able to join it.
    "effects": Family(_effect_curves, ("effects", "rooms", "level")),
}


def family(name: object) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"unknown sweep {name}: choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]


def refuse_idle(sweeps: Sequence[str | Curve], options: SweepOptions, obeyed: Set[str] = frozenset()) -> None:
    """Refuse an option that none of the `sweeps` would obey, and that is not `obeyed` by another."""
    used = {key for sweep in sweeps if not isinstance(sweep, Curve) for key in family(sweep).options}
    for name, other in FAMILIES.items():
        for key in other.options:
            value, default = getattr(options, key), getattr(SweepOptions, key)
            if key not in used | obeyed and value is not None and value != default:
                raise InputError(f"{key} is an option of the {name} sweep, and would do nothing here")
