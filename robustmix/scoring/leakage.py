"""Whose words are in a transcript of two talkers."""

from collections.abc import Sequence
from itertools import cycle, islice

from rapidfuzz.distance import LCSseq


def words_from(
    hypothesis: Sequence[str], source: Sequence[str], other: Sequence[str], decoy: Sequence[str]
) -> int:
    """How many words of the hypothesis come from `source`, above chance.

    Words that `other`, the second talker, explains are set aside. The rest are matched in order with
    `source`, and with as many words of `decoy`, speech that was not played. The difference is returned:
    it averages zero for a model that never hears `source`, so one utterance's may be negative.
    """
    if hypothesis == other:
        return 0
    rest = [
        hypothesis[index] for tag, index, _ in LCSseq.editops(hypothesis, other).as_list() if tag == "delete"
    ]
    return LCSseq.similarity(rest, source) - LCSseq.similarity(rest, list(islice(cycle(decoy), len(source))))
