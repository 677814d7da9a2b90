"""Word and character errors, split by kind, beside jiwer."""

import random

import jiwer

from robustmix.scoring import score
from workloads import Figures, Workloads, over_fastest_peer, seconds


def measure(files: Workloads) -> Figures:
    """Each hypothesis has from 0 to 60% of its words replaced, dropped or doubled, as in a sweep."""
    rng, figures = random.Random(0), {}
    for length in ("short", "long"):
        references = [utterance.text.lower() for utterance in files.utterances(length)] * 20
        words, hypotheses = " ".join(references).split(), []
        for reference in references:
            share = rng.uniform(0, 0.6)
            heard = (
                rng.choices(words, k=rng.choice([0, 1, 1, 2])) if rng.random() < share else [w]
                for w in reference.split()
            )
            hypotheses.append(" ".join(word for group in heard for word in group))
        figures[f"score, {length}"] = _ratio(length, references, hypotheses)
    return figures | {"score": min(figures.values())}


def _ratio(length: str, wanted: list[str], got: list[str]) -> float:
    times = {
        "robustmix": seconds(lambda: (score(wanted, got, "word"), score(wanted, got, "char"))),
        "jiwer": seconds(lambda: (jiwer.process_words(wanted, got), jiwer.process_characters(wanted, got))),
    }
    speeds = {name: len(wanted) / time for name, time in times.items()}
    return over_fastest_peer(f"score, {length}", speeds, " utterances a second")
