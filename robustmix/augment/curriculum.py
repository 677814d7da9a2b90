"""Curricula: what augmentation each epoch gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from robustmix.augment.clip import Maybe, Range, Transform
from robustmix.errors import InputError

ORDERS = ("clean_then_augmented", "augmented_then_clean", "shuffled", "hard_first", "easy_first")

_ANNEALING_STAGES = 4


@dataclass(frozen=True)
class Stage:
    """A `share` of the epochs, in which each utterance is augmented with `probability`."""

    name: str
    share: float = 1.0
    probability: float = 1.0
    snr_db: Range | None = None


def named_stages(order: str, augmented_share: float, snr_db: Sequence[float]) -> list[Stage]:
    """The stages of a named order. Every order but "clean" augments the same share of what is heard."""
    clean, augmented = Stage("clean", 1 - augmented_share, 0), Stage("augmented", augmented_share)
    low, high = snr_db
    # Annealing widens the SNR range step by step from one end, as in Braun et al. (arXiv 1606.06864).
    widths = [(high - low) * (step + 1) / _ANNEALING_STAGES for step in range(_ANNEALING_STAGES)]

    def annealed(ranges: list[tuple[float, float]]) -> list[Stage]:
        return [Stage(f"{a:g} to {b:g} dB", 1, augmented_share, (a, b)) for a, b in ranges]

    orders = {
        "clean": [replace(clean, share=1)],
        "clean_then_augmented": [clean, augmented],
        "augmented_then_clean": [augmented, clean],
        "shuffled": [Stage("shuffled", 1, augmented_share)],
        "hard_first": annealed([(low, low + width) for width in widths]),
        "easy_first": annealed([(high - width, high) for width in widths]),
    }
    if order not in orders:
        raise InputError(f"unknown curriculum {order}: choose from {', '.join(orders)}, stock")
    return orders[order]


class Curriculum:
    """The transform for each epoch.

    `stages` is an order's name or a list. `policy` makes the transform for a stage's SNR range.
    """

    def __init__(
        self,
        stages: str | Sequence[Stage | Mapping[str, Any]],
        policy: Callable[[Range], Transform],
        number_of_epochs: int,
        augmented_share: float = 0.8,
        snr_db: Sequence[float] = (-5, 25),
    ) -> None:
        if isinstance(stages, str):
            # Whole epochs, so that the staged orders and the shuffled ones get exactly the same share.
            share = round(augmented_share * number_of_epochs) / number_of_epochs
            stages = named_stages(stages, share, snr_db)
        try:
            self.stages = [stage if isinstance(stage, Stage) else Stage(**stage) for stage in stages]
            ends = list(accumulate(stage.share for stage in self.stages))
            self._last_epochs = [round(number_of_epochs * end / ends[-1]) for end in ends]
        except (TypeError, ZeroDivisionError) as error:
            raise InputError(f"a stage takes name, share, probability and snr_db: {error}") from None
        self._transforms = [
            Maybe(policy(snr_db if stage.snr_db is None else stage.snr_db), stage.probability)
            for stage in self.stages
        ]
        self.number_of_epochs = number_of_epochs

    def _index(self, epoch: int) -> int:
        epoch = min(max(epoch, 1), self.number_of_epochs)
        return next(index for index, last in enumerate(self._last_epochs) if epoch <= last)

    def identity(self) -> dict[str, Any]:
        return {"stages": self.stages, "last epochs": self._last_epochs, "transforms": self._transforms}

    def stage(self, epoch: int) -> Stage:
        """Epochs count from 1."""
        return self.stages[self._index(epoch)]

    def at(self, epoch: int) -> Transform:
        return self._transforms[self._index(epoch)]
