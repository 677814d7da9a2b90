"""The recipes' augmentation: named methods, chained in the order in which sound meets them."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from robustmix.augment.channel import BandLimit, Clipping, Colouring, Telephone
from robustmix.augment.clip import Chain, Maybe, OneOf, Range, Transform, bounds
from robustmix.augment.mixing import AddBabble, AddNoise, AddTalker, OverlayPhones
from robustmix.augment.noise import noise_source
from robustmix.augment.rooms import Reverb
from robustmix.augment.speed import Speed
from robustmix.augment.talkers import Talkers
from robustmix.augment.voice import VTLP, SpectralShift
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.importing import signature_of

Method = Callable[..., Any]
"""A transform, or what makes one."""


class Step:
    """One of the named `methods`, for that share of clips. Each is drawn as often as its whole-number weight says.

    A method is a transform, or a transform's class with some of its arguments. Of the others, the policy gives
    it `talkers`, `noise`, `rooms`, and the stage's `snr_db` or `tir_db`. An `optional` step runs only if
    one of its methods is asked for.
    """

    def __init__(
        self,
        probability: float = 1.0,
        weights: Mapping[str, int] | None = None,
        optional: bool = False,
        **methods: Method,
    ) -> None:
        self.probability, self.optional, self.methods = probability, optional, methods
        self.weights = dict.fromkeys(methods, 1) | dict(weights or {})
        if not (methods and all(map(callable, methods.values())) and 0 <= probability <= 1):
            raise InputError("an augmentation step takes a probability from 0 to 1, and transforms by name")
        if len(self.weights) > len(methods) or not all(
            isinstance(w, int) and w >= 0 for w in self.weights.values()
        ):
            raise InputError(f"weights must be whole numbers for {', '.join(methods)}, not {weights}")

    def identity(self) -> dict[str, Any]:
        methods = [{"weight": self.weights[name], name: method} for name, method in self.methods.items()]
        return {"probability": self.probability, "methods": methods}


STEPS = (
    Step(0.5, optional=True, phones=partial(OverlayPhones, tir_db=(0, 10), share=0.2)),
    Step(1.0, speed=Speed((0.9, 1.1))),
    Step(0.05, vtlp=VTLP((0.9, 1.1)), shift=SpectralShift((-60, 60))),
    Step(0.15, reverb=partial(Reverb, rt60_s=(0.2, 0.8))),
    Step(0.85, {"noise": 4, "babble": 2}, noise=AddNoise, babble=AddBabble, talker=AddTalker),
    Step(0.1, channel=OneOf([BandLimit(), Colouring(), Telephone(), Clipping()])),
)
METHODS = ("speed", "vtlp", "shift", "reverb", "babble", "noise", "talker", "channel")
"""Those of `STEPS` that are not optional."""


class Policy:
    """Builds the chain of `steps` for an SNR range. Without folders, noise is generated and rooms are simulated.

    `methods` chooses among the steps' methods by name, and adds transforms of its own at the end. Where that
    leaves one step of several, it is always applied. Near 0 dB nothing says which of two talkers is the
    target, so a talker stays `talker_margin_db` above the SNR.
    """

    def __init__(
        self,
        talkers: Talkers | PathLike | None = None,
        noise_folder: PathLike | None = None,
        rooms_folder: PathLike | None = None,
        methods: Sequence[str | Transform] | None = None,
        steps: Sequence[Step] = STEPS,
        talker_margin_db: float = 5,
    ) -> None:
        if not all(isinstance(step, Step) for step in steps):
            raise InputError("each of a policy's steps must be a robustmix.augment.Step")
        known = [name for step in steps for name in step.methods]
        if methods is None:
            methods = [name for step in steps if not step.optional for name in step.methods]
        self.names = [method for method in methods if isinstance(method, str)]
        self.own = [method for method in methods if not isinstance(method, str)]
        if unknown := set(self.names) - set(known):
            raise InputError(f"unknown augmentation {min(unknown)}: choose from {', '.join(known)}")
        self.steps = [step for step in steps if any(step.weights.get(name) for name in self.names)]
        self._always = len(self.steps) == 1 < sum(not step.optional for step in steps)
        self.talker_margin_db = talker_margin_db
        self.talkers = Talkers(talkers) if isinstance(talkers, str | os.PathLike) else talkers
        self.noise, self._rooms = noise_source(noise_folder or "coloured"), rooms_folder
        self._made: dict[object, Transform] = {}
        # Now, so that a wrong argument is named before any work.
        self(0)

    def __call__(self, snr_db: Range) -> Transform:
        chain = []
        for step in self.steps:
            chosen = [name for name in step.methods if name in self.names]
            options = [
                self._transform(step, name, bounds(snr_db))
                for name in chosen
                for _ in range(step.weights[name])
            ]
            chain.append(Maybe(OneOf(options), 1 if self._always else step.probability))
        return Chain([*chain, *self.own])

    def _transform(self, step: Step, name: str, snr_db: tuple[float, float]) -> Transform:
        method: Any = step.methods[name]
        if not isinstance(getattr(method, "func", method), type):
            return method
        wanted = signature_of(method).parameters.keys() - getattr(method, "keywords", {}).keys()
        if "talkers" in wanted and not (self.talkers and self.talkers.count() > 1):
            raise InputError(f"augmenting with {name} needs two training speakers: leave the method out")
        tir_db = tuple(end + self.talker_margin_db for end in snr_db)
        offered = {
            "talkers": self.talkers,
            "noise": self.noise,
            "rooms": self._rooms,
            "snr_db": snr_db,
            "tir_db": tir_db,
        }
        # One that takes no ratio serves every stage, and so do its caches.
        key = self.steps.index(step), name, snr_db if wanted & {"snr_db", "tir_db"} else None
        if key not in self._made:
            try:
                self._made[key] = method(**{key: value for key, value in offered.items() if key in wanted})
            except TypeError as error:
                raise InputError(f"cannot make the augmentation {name}: {error}") from None
        return self._made[key]
