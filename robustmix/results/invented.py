"""The words that models write where nobody speaks."""

from typing import Any

import pandas as pd

from robustmix.results.loading import Results
from robustmix.scoring.intervals import Resampler

COLUMNS = [
    "model",
    "condition",
    "level_db",
    "clips",
    "clips_with_words",
    "words",
    "minutes",
    "rate",
    "low",
    "high",
]
_TICKS = 6000
"""In a minute. A tick has room for less than one word, so their share behaves as an error rate does."""


def speechless_rows(results: Results) -> pd.DataFrame:
    """The counts of the curves without speech, each with its `minutes`."""
    names = [name for name, facts in results.conditions.items() if facts.get("speechless")]
    rows = results.counts[results.counts.condition.isin(names)]
    seconds = rows.utterance.map({u.id: u.duration_s for u in results.utterances})
    return rows.assign(minutes=seconds.astype(float) / 60)


def invented(results: Results) -> pd.DataFrame:
    """What invented.csv holds: words a minute. The clips are drawn apart, so intervals cover clips."""
    found: list[tuple[Any, ...]] = []
    for (model, condition, level), rows in speechless_rows(results).groupby(COLUMNS[:3], sort=False):
        resampler = Resampler(rows.minutes * _TICKS)
        rate = [part * _TICKS / 100 for part in resampler.rate(resampler.rates(rows.words))]
        totals = len(rows), int((rows.words > 0).sum()), int(rows.words.sum()), rows.minutes.sum()
        found.append((model, condition, level, *totals, *rate))
    models, curves = list(results.models), list(results.conditions)
    found.sort(key=lambda row: (models.index(row[0]), curves.index(row[1]), row[2]))
    return pd.DataFrame(found, columns=COLUMNS)
