"""A curve is a transform at several levels, and a test condition is a curve pinned to one of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

from robustmix.augment import Chain, Talkers, Transform
from robustmix.errors import InputError
from robustmix.files import file_stem
from robustmix.importing import signature_of
from robustmix.results.curve_facts import CurveFacts

_RATIO_LIMIT_DB = 100


@dataclass(frozen=True)
class Curve:
    """`make(level)` gives the transform for each of `levels`, which `axis` names.

    If `make` has a parameter called `talkers`, that gets the test set's speakers to mix in:

        Curve("crowd", [20, 10, 0], lambda snr_db, talkers: AddBabble(talkers, snr_db, voices=12), ratio=True)

    The keywords are those of `CurveFacts`. By default a curve has a figure and a section to itself.
    """

    name: str
    levels: Sequence[float]
    make: Callable[..., Transform]
    axis: str = ""
    _: KW_ONLY
    ratio: bool = False
    sex: str = ""
    talker: bool = False
    talker_sex: str = ""
    family: str = ""
    title: str = ""
    speechless: bool = False
    fixed: bool = False
    scorecard: str = ""

    def __post_init__(self) -> None:
        name = self.name
        if not (isinstance(name, str) and name and name.isprintable() and name == name.strip()):
            raise InputError(f"a curve's name must be a line of text with no space around it, not {name!r}")
        if not callable(self.make):
            raise InputError(f"curve {name} needs a function from a level to a transform")
        if not {self.sex, self.talker_sex} <= {"", "F", "M"}:
            raise InputError(f"curve {name}: a sex must be F or M")
        if self.talker and "talkers" not in self._parameters:
            raise InputError(f"curve {name} adds a talker, so its function needs a parameter called talkers")
        try:
            levels = tuple(dict.fromkeys(float(level) + 0.0 for level in self.levels))
        except TypeError, ValueError:
            levels = ()
        if not levels or not all(
            abs(level) <= _RATIO_LIMIT_DB if self.ratio else math.isfinite(level) for level in levels
        ):
            within = f" within ±{_RATIO_LIMIT_DB} dB" if self.ratio else " in a list"
            raise InputError(f"curve {name}: levels must be numbers{within}")
        object.__setattr__(self, "levels", levels)

    @cached_property
    def facts(self) -> CurveFacts:
        return CurveFacts(
            self.family or file_stem(f"curve-{self.name}"),
            self.title or self.family or self.name,
            self.axis or ("Ratio (dB)" if self.ratio else "Level"),
            self.ratio,
            self.sex,
            self.talker,
            self.talker_sex,
            self.speechless,
            self.fixed,
            self.scorecard,
        )

    @cached_property
    def _parameters(self) -> list[str]:
        return list(signature_of(self.make).parameters)

    def at(self, level: float, talkers: Talkers) -> Condition:
        if self._parameters[:1] == ["talkers"]:
            transform = self.make(talkers, level)
        elif "talkers" in self._parameters:
            transform = self.make(level, talkers=talkers)
        else:
            transform = self.make(level)
        if not callable(transform):
            raise InputError(f"the function of curve {self.name} must return a transform, not {transform!r}")
        return Condition(self.name, level, self.facts, transform)


@dataclass(frozen=True)
class Condition:
    name: str
    level: float
    facts: CurveFacts
    transform: Transform = field(default=Chain(()), compare=False)

    @cached_property
    def cell(self) -> tuple[str, float]:
        return self.name, self.level

    def applies_to(self, sex: str) -> bool:
        return self.facts.sex in ("", sex)


CLEAN = Condition("clean", math.inf, CurveFacts("clean", "Clean speech", ""))
