"""The order in which a sweep takes its utterances, how long it will take, and when it stops."""

import logging
import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from robustmix import parallel
from robustmix.audio import Samples
from robustmix.corpus import Utterance
from robustmix.corpus.splits import in_fair_order
from robustmix.recognizers import Model
from robustmix.recognizers.remote import SENT_TO

logger = logging.getLogger(__name__)

_TIMED_S = 15
"""Of playing, before its pace is taken as known."""
GRACE_S = 10.0
"""For which an engine's answer is awaited after the deadline."""


class OutOfTime(Exception):
    """An engine had not answered by the deadline."""


def playing_order(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Any first part is a fair sample. It opens with one utterance of each speaker who has a usual share of them."""
    sizes, ordered = Counter(u.voice for u in utterances), in_fair_order(utterances)
    usual = sum(size**2 for size in sizes.values()) / len(utterances)
    openers = set({u.voice: u.id for u in reversed(ordered) if 3 * sizes[u.voice] >= usual}.values())
    return sorted(ordered, key=lambda utterance: utterance.id not in openers)


class Pace:
    """`work_s` is the audio that is to be played. `deadline` is on the monotonic clock."""

    def __init__(self, work_s: float, deadline: float = math.inf) -> None:
        self._work_s, self.deadline, self._began = work_s, deadline, time.monotonic()
        self._done_s, self._told = 0.0, False

    def allows(self, next_s: float) -> bool:
        """Whether so much more audio would end in time, and is therefore taken as played. The first always is."""
        done_s, now = self._done_s, time.monotonic()
        self._done_s += next_s
        if not done_s:
            return True
        each = (now - self._began) / done_s
        if not self._told and now - self._began > _TIMED_S and parallel.is_leader():
            self._told = True
            if (minutes := each * (self._work_s - done_s) / 60) >= 2:
                hint = ": --minutes ends it sooner, with a report" * math.isinf(self.deadline)
                logger.info("The whole sweep will take about %.0f more minutes%s.", minutes, hint)
        return math.isinf(self.deadline) or parallel.everyones(now + each * next_s <= self.deadline)[0]


def timed(model: Model, arrays: list[Samples], deadline: float) -> tuple[list[str], float]:
    """The outputs, and the seconds that each took."""
    with _until(deadline if SENT_TO in model.details else math.inf):
        began, outputs = time.perf_counter(), model(arrays)
    return outputs, (time.perf_counter() - began + getattr(model.recognizer, "spared_s", 0)) / len(arrays)


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Break off a wait soon after `deadline`, where the process's one alarm is there and free."""
    ours = threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer")
    if math.isinf(deadline) or not ours or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def ring(*_: object) -> None:
        raise OutOfTime

    before = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0) + GRACE_S)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
