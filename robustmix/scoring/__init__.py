"""Error counts, their intervals, and what explains them."""

from robustmix.scoring.counts import ErrorCounts, align, count_errors, score
from robustmix.scoring.intervals import Estimate, Resampler

__all__ = ["ErrorCounts", "Estimate", "Resampler", "align", "count_errors", "score"]
