"""Error counts, their intervals, and what explains them."""

from typing import Any

from robustmix.scoring.counts import ErrorCounts, align, count_errors, score

__all__ = ["ErrorCounts", "Estimate", "Resampler", "align", "count_errors", "score"]


def __getattr__(name: str) -> Any:
    """Intervals need SciPy, which takes longer to import than a test set does to score."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from robustmix.scoring import intervals

    return getattr(intervals, name)
