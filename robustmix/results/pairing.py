"""Whether two sets of results were made from the same mixtures."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

SIGNATURE_TOLERANCE = 2e-3
"""Rounding on another machine can move one mixture's signature this far, if the transform quantises."""
_MEAN_TOLERANCE = 5e-5
"""A change 75 dB below the mixtures moves all of their signatures further than this, on average."""

UNKNOWN = ""
"""The source of a level in format 1, which stored none."""


def same_signatures(gaps: ArrayLike) -> bool:
    """`gaps` are the differences between two signatures of each mixture of one condition."""
    sizes = np.abs(np.asarray(gaps))
    return not sizes.size or bool(sizes.max() <= SIGNATURE_TOLERANCE and sizes.mean() <= _MEAN_TOLERANCE)


def same_sources(ours: Mapping[float, str], theirs: Mapping[float, str]) -> bool:
    """Whether two sets of levels, each with the fingerprint of its source, may make one curve.

    Signatures settle the levels that both have. If they have none in common, their sources must be known alike.
    """
    if shared := ours.keys() & theirs.keys():
        return all(
            UNKNOWN in (ours[level], theirs[level]) or ours[level] == theirs[level] for level in shared
        )
    return not (ours and theirs) or not set(ours.values()).isdisjoint(theirs.values())
