"""Curves from a YAML file: each a chain of transforms, with the word "level" where its levels go."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml
from numpy.random import Generator

from robustmix.augment import AddBabble, AddNoise, AddTalker, Clip, NoSpeech, Reverb, Talkers, Transform
from robustmix.augment.noise import noise_source
from robustmix.errors import InputError, first_line
from robustmix.files import PathLike, file_stem, read_text
from robustmix.importing import look_in, signature_of
from robustmix.runs import shipped
from robustmix.settings import unknown_key
from robustmix.sweeps.conditions import Curve
from robustmix.sweeps.curves import FAMILIES, SweepOptions

_LEVEL = "level"
_KEYS, _CURVE_KEYS = ("title", "scorecard", "utterances", "curves"), ("axis", "levels", "steps")
_RATIOS = {"snr_db": "SNR (dB)", "tir_db": "TIR (dB)"}


@dataclass(frozen=True)
class Steps:
    """A chain in which each transform has random numbers of its own, so that one's level cannot move another's."""

    transforms: Sequence[Transform]

    def __call__(self, clip: Clip, rng: Generator) -> Clip:
        for transform, own in zip(self.transforms, rng.spawn(len(self.transforms)), strict=True):
            clip = transform(clip, own)
        return clip


class ConditionFile:
    """`obeys` names the options that its steps take, and `utterances` is the most that it plays, if it says."""

    def __init__(self, name: PathLike, options: SweepOptions) -> None:
        self.path, self.obeys = _find(name), set[str]()
        self._noise = cache(partial(noise_source, split="test"))
        self._talkers = cache(partial(Talkers, split="test"))
        values = _load(self.path)
        self.utterances, self._scorecard = values.get("utterances"), str(values.get("scorecard") or "")
        if self.utterances is not None and not (type(self.utterances) is int and self.utterances > 0):
            raise InputError(f"{self.path}: utterances must be a whole number above 0")
        if self._scorecard.lower().startswith("standard") and _nodes(self.path) != _nodes(_find("standard")):
            raise InputError(f"{self.path} is not the standard conditions: give its scorecard another name")
        # Options would change what a scorecard's name stands for.
        self._options = SweepOptions() if self._scorecard else options
        for key in ("noise", "rooms", "level") if self._scorecard else ():
            if getattr(options, key) != getattr(self._options, key):
                raise InputError(f"a scorecard's conditions are fixed, so {key} would do nothing")
        if len(self._options.noise or ()) > 1:
            raise InputError(f"{self.path.stem} takes one noise: put several in subfolders of one folder")
        self._title, self.curves = str(values.get("title") or self.path.stem), list[Curve]()
        for key, curve in values["curves"].items():
            try:
                self.curves.append(self._curve(str(key), curve))
            except InputError as error:
                raise InputError(f"{self.path}, curve {key}: {error}") from None

    def _curve(self, name: str, given: Any) -> Curve:
        steps = given.get("steps") if isinstance(given, Mapping) else None
        if not (isinstance(steps, list) and steps and all(map(callable, steps))):
            raise InputError("it needs steps, a list of transforms such as '- !name:robustmix.augment.Codec'")
        for key in given.keys() - set(_CURVE_KEYS):
            raise unknown_key("it", str(key), _CURVE_KEYS)
        varied = [key for step in steps for key in _varied(step)]
        if bool(varied) != ("levels" in given):
            raise InputError("it needs both levels and the word level as an argument of a step, or neither")
        levels = given.get("levels", [1])
        makers = list(map(self._maker, steps))
        kinds = [_kind(step) for step in steps]
        if NoSpeech in kinds and {AddNoise, AddBabble, AddTalker} & set(kinds[kinds.index(NoSpeech) :]):
            raise InputError(
                "nothing can be added at a ratio once the speech is gone: give NoSpeech the noise"
            )
        mixing = [kind for kind in kinds if "talkers" in _parameters(kind)]

        def make(level: float, talkers: Talkers) -> Transform:
            try:
                return Steps([maker(level, talkers) for maker in makers])
            except (InputError, TypeError) as error:
                raise InputError(f"{self.path}, curve {name}: {error}") from None

        ratio = bool(varied) and set(varied) <= _RATIOS.keys()
        return Curve(
            name,
            levels if isinstance(levels, list) else [levels],
            make,
            str(given.get("axis") or (_RATIOS[varied[0]] if ratio else "".join(varied[:1]))),
            ratio=ratio,
            talker=mixing == [AddTalker],
            speechless=NoSpeech in kinds,
            fixed=not varied,
            family=file_stem(self.path.stem),
            title=self._title,
            scorecard=self._scorecard,
        )

    def _maker(self, step: Any) -> Callable[[float, Talkers], Any]:
        """A class gets what it lacks from the sweep. Of a folder or a corpus that has halves, it gets the test's."""
        function, given = getattr(step, "func", step), dict(getattr(step, "keywords", {}))
        if not (isinstance(function, type) or given):
            return lambda *_: step
        wanted, varied = _parameters(function), _varied(step)
        inner = {key: self._maker(value) for key, value in given.items() if _is_step(value)}
        if isinstance(function, type):
            given = self._offered(function, wanted - given.keys(), varied) | given
        for key, parameter in signature_of(function).parameters.items():
            if isinstance(parameter.default, bool) and not isinstance(given.get(key, False), bool):
                raise InputError(f"{key} is true or false, not {given[key]}")
        if function is Reverb and given.get("rooms") and "rt60_s" in varied:
            raise InputError("measured rooms have their own RT60: vary wet, or leave rooms out")
        if "noise" in given and given["noise"] not in ("babble", "silence") and isinstance(function, type):
            given["noise"] = given["noise"] if callable(given["noise"]) else self._noise(given["noise"])
        if isinstance(given.get("talkers"), str) and isinstance(function, type):
            given["talkers"] = self._talkers(given["talkers"])
        silent = function is NoSpeech and given.get("noise") != "babble"
        needs_talkers = "talkers" in wanted - given.keys() and not silent

        def make(level: float, talkers: Talkers) -> Any:
            arguments = given | {key: level for key in varied if key not in inner}
            arguments |= {key: maker(level, talkers) for key, maker in inner.items()}
            if needs_talkers and talkers.count() < 2:
                raise InputError("it mixes in other speakers, and the data has one speaker only")
            made = partial(function, *getattr(step, "args", ()), **arguments)
            made = partial(made, talkers=talkers) if needs_talkers else made
            return made() if isinstance(function, type) else made

        return make

    def _offered(self, kind: type, lacking: set[str], varied: list[str]) -> dict[str, Any]:
        options = self._options
        offered: dict[str, Any] = {"noise": next(iter(options.noise or ()), "pink"), "level": options.level}
        offered |= {"split": "test"} | ({} if "rt60_s" in varied else {"rooms": options.rooms})
        if offered["noise"] == "babble" and "noise" in lacking and kind is not NoSpeech:
            raise InputError("babble is no recording: give a folder of noise, or use AddBabble")
        self.obeys |= lacking & offered.keys()
        return {key: offered[key] for key in lacking & offered.keys()}


def _find(name: PathLike) -> Path:
    ours = {path.stem: path for path in sorted((shipped("hparams") / "conditions").glob("*.yaml"))}
    if not (name in ours or Path(name).is_file()):
        raise InputError(f"unknown sweep {name}: give a YAML file, or one of {', '.join([*FAMILIES, *ours])}")
    return ours[name] if name in ours else Path(name)


def _nodes(path: Path) -> str:
    """What the file says, without its comments."""
    return yaml.serialize(yaml.compose(read_text(path), yaml.SafeLoader), canonical=True)


def _load(path: Path) -> dict[str, Any]:
    from hyperpyyaml import load_hyperpyyaml

    text = read_text(path)
    look_in(path.resolve().parent)
    try:
        values = yaml.compose(text, yaml.SafeLoader) and load_hyperpyyaml(text)
    except Exception as error:  # The file can call anything, and so raise anything.
        place = getattr(error, "problem_mark", None)
        line = f", line {place.line + 1}" if place else ""
        raise InputError(f"{path}{line}: {getattr(error, 'problem', None) or first_line(error)}") from None
    if not (isinstance(values, dict) and isinstance(values.get("curves"), dict) and values["curves"]):
        raise InputError(f"{path} has no curves: docs/conditions.md shows such a file")
    for key in values.keys() - set(_KEYS):
        if f"<{key}" not in text:
            raise unknown_key(str(path), str(key), _KEYS)
    return values


def _kind(step: Any) -> Any:
    function = getattr(step, "func", step)
    return function if isinstance(function, type) or inspect.isroutine(function) else type(function)


def _parameters(function: Any) -> set[str]:
    return set(signature_of(function).parameters)


def _is_step(value: object) -> bool:
    return isinstance(value, partial | type)


def _varied(step: Any) -> list[str]:
    """The arguments that take the level, in a step or in one inside it."""
    given = getattr(step, "keywords", {})
    return [
        key
        for key, value in given.items()
        if (isinstance(value, str) and value.lower() == _LEVEL) or (_is_step(value) and _varied(value))
    ]
