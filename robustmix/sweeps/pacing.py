"""The order in which a sweep takes its utterances, how long it will take, and when it stops."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence

from robustmix import parallel
from robustmix.corpus import Utterance
from robustmix.corpus.splits import in_fair_order

logger = logging.getLogger(__name__)

_TIMED_S = 15
"""Of playing, before its pace is taken as known."""


def playing_order(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Any first part is a fair sample. It opens with one utterance of each speaker who has a usual share of them."""
    sizes, ordered = Counter(u.voice for u in utterances), in_fair_order(utterances)
    usual = sum(size**2 for size in sizes.values()) / len(utterances)
    openers = set({u.voice: u.id for u in reversed(ordered) if 3 * sizes[u.voice] >= usual}.values())
    return sorted(ordered, key=lambda utterance: utterance.id not in openers)


class Pace:
    """`work_s` is the audio that each pending utterance makes, in order. `deadline` is on the monotonic clock."""

    def __init__(self, work_s: Sequence[float], deadline: float = math.inf) -> None:
        self._work_s, self._deadline, self._began = work_s, deadline, time.monotonic()
        self._count, self._done_s, self._told = 0, 0.0, False

    def goes_on(self, played: int) -> bool:
        """After so many more utterances: whether the next turn would end in time."""
        self._done_s += sum(self._work_s[self._count : self._count + played])
        self._count, now = self._count + played, time.monotonic()
        each = (now - self._began) / self._done_s
        if not self._told and now - self._began > _TIMED_S and parallel.is_leader():
            self._told = True
            if (minutes := each * sum(self._work_s[self._count :]) / 60) >= 2:
                hint = ": --minutes ends it sooner, with a report" * math.isinf(self._deadline)
                logger.info("The whole sweep will take about %.0f more minutes%s.", minutes, hint)
        next_s = each * sum(self._work_s[self._count : self._count + played])
        return math.isinf(self._deadline) or parallel.everyones(now + next_s <= self._deadline)[0]
