"""The recipes' augmentation: named methods, chained in the order in which sound meets them."""

import os
from collections.abc import Sequence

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

METHODS = ("speed", "vtlp", "shift", "reverb", "babble", "noise", "talker", "channel")

_STEPS = [
    (["phones"], 0.5),
    (["speed"], 1.0),
    (["vtlp", "shift"], 0.05),
    (["reverb"], 0.15),
    (["noise"] * 4 + ["babble"] * 2 + ["talker"], 0.85),
    (["channel"], 0.1),
]
"""A step applies one of its methods with that probability. A policy of one step always applies it."""

_TALKER_MARGIN_DB = 5
"""Near 0 dB nothing says which of two talkers is the target, so a talker stays this far above the SNR."""


class Policy:
    """Builds the chain for an SNR range. Without folders, noise is generated and rooms are simulated."""

    def __init__(
        self,
        talkers: Talkers | PathLike | None = None,
        noise_folder: PathLike | None = None,
        rooms_folder: PathLike | None = None,
        methods: Sequence[str | Transform] = METHODS,
    ) -> None:
        self.names = [method for method in methods if isinstance(method, str)]
        self.own = [method for method in methods if not isinstance(method, str)]
        if unknown := set(self.names) - {*METHODS, "phones"}:
            raise InputError(f"unknown augmentation {min(unknown)}: choose from {', '.join(METHODS)}, phones")
        self.talkers = Talkers(talkers) if isinstance(talkers, str | os.PathLike) else talkers
        if (need := {"babble", "talker", "phones"} & set(self.names)) and not (
            self.talkers and self.talkers.count() > 1
        ):
            raise InputError(f"augmenting with {min(need)} needs two training speakers: leave the method out")
        self.noise = noise_source(noise_folder or "coloured")
        self.reverb = Reverb(rooms_folder)

    def __call__(self, snr_db: Range) -> Transform:
        low, high = bounds(snr_db)
        transforms: dict[str, Transform] = {
            "speed": Speed(),
            "vtlp": VTLP(),
            "shift": SpectralShift(),
            "reverb": self.reverb,
            "noise": AddNoise(self.noise, snr_db),
            "channel": OneOf([BandLimit(), Colouring(), Telephone(), Clipping()]),
        }
        if self.talkers:
            transforms["babble"] = AddBabble(self.talkers, snr_db)
            transforms["talker"] = AddTalker(
                self.talkers, (low + _TALKER_MARGIN_DB, high + _TALKER_MARGIN_DB)
            )
            transforms["phones"] = OverlayPhones(self.talkers)
        steps = [([transforms[n] for n in names if n in self.names], chance) for names, chance in _STEPS]
        steps = [(options, chance) for options, chance in steps if options]
        chain = [Maybe(OneOf(options), chance if len(steps) > 1 else 1) for options, chance in steps]
        return Chain([*chain, *self.own])
