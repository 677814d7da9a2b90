"""Choosing a language model's weights on validation speakers."""

from collections.abc import Sequence
from itertools import product

from robustmix.corpus import Utterance
from robustmix.recognizers.transcriber import Transcriber
from robustmix.scoring import score
from robustmix.scoring.scorer import Scorer
from robustmix.seeding import stable_hash

_WEIGHTS = (0.5, 0.3, 0.8, 0.1, 1.2)
_BONUSES = (1.0, 0.0, 2.0, 4.0)
"""Middle values come first, because the first of equally good pairs wins."""
_AT_MOST = 300


def tune_lm(transcriber: Transcriber, valid: Sequence[Utterance], scorer: Scorer) -> None:
    """Leave the transcriber's language model with the weights that make the fewest errors."""
    lm = transcriber.lm
    assert lm is not None
    valid = sorted(valid, key=lambda utterance: stable_hash(utterance.id))[:_AT_MOST]
    rows = transcriber.alternatives([utterance.load() for utterance in valid])
    spoken = [scorer.spoken(utterance) for utterance in valid]

    def errors(weights: tuple[float, float]) -> int:
        lm.set_weights(*weights)
        return score(map(scorer.reference, spoken), map(scorer.hypothesis, map(lm, rows), spoken)).errors

    lm.set_weights(*min(product(_WEIGHTS, _BONUSES), key=errors))
