"""Learning-rate schedules: robustmix's own, and the ways in which SpeechBrain's are called."""

import math
from dataclasses import dataclass
from typing import Any

from speechbrain.nnet.schedulers import update_learning_rate
from torch.optim import Optimizer

from robustmix.errors import InputError
from robustmix.importing import signature_of

_EACH_STEP = {"opt", "num_updates", "total_updates"}
_EACH_EPOCH = {"metric_value", "current_epoch", "current_loss", "optim_list"}


@dataclass(frozen=True)
class WarmCosine:
    """Each group's rate, rising for the `warm_up` share of the run, and falling to zero along a cosine."""

    warm_up: float = 0.1

    def __call__(self, opt: Optimizer, num_updates: int, total_updates: int) -> None:
        rise = (num_updates + 1) / max(total_updates * self.warm_up, 1)
        scale = min(rise, 1) * (1 + math.cos(math.pi * num_updates / total_updates)) / 2
        for group in opt.param_groups:
            group["lr"] = group.get("initial_lr", opt.defaults["lr"]) * scale


def sets_own_rate(scheduler: Any) -> bool:
    """Whether it is one of SpeechBrain's that is made with a rate, and so ignores the optimiser's."""
    kind = type(scheduler)
    rates = {"lr", "lr_initial", "initial_value", "base_lr"}
    return kind.__module__.startswith("speechbrain.") and bool(rates & signature_of(kind).parameters.keys())


class Annealing:
    """Any scheduler, or None. The names of its arguments say whether it is for steps or epochs, and what it needs."""

    def __init__(self, scheduler: Any) -> None:
        self._call = getattr(scheduler, "on_batch_end", scheduler)
        self._takes = set(signature_of(self._call).parameters) if callable(self._call) else set()
        if scheduler is not None and not (
            self._takes and (self._takes <= _EACH_STEP or self._takes <= _EACH_EPOCH)
        ):
            raise InputError(
                "lr_annealing must be one of SpeechBrain's schedulers, made with !new:, or be called as they are"
            )

    def before_step(self, optimizer: Optimizer, step: int, total_steps: int) -> None:
        if self._takes & _EACH_STEP:
            self._called(opt=optimizer, num_updates=step, total_updates=total_steps)

    def after_epoch(self, optimizer: Optimizer, epoch: int, error: float, loss: float) -> None:
        if self._takes & _EACH_EPOCH:
            _, rate = self._called(
                optim_list=[optimizer], current_epoch=epoch, metric_value=error, current_loss=loss
            )
            update_learning_rate(optimizer, rate)

    def _called(self, **known: Any) -> Any:
        return self._call(**{name: known[name] for name in self._takes})
