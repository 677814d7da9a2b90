"""A run's language model: checked against the corpus, and weighted on validation speakers."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from robustmix.corpus import Utterance
from robustmix.corpus.splits import at_most
from robustmix.decoding.arpa import read_arpa
from robustmix.decoding.ngram import NgramSearch
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.errors import InputError
from robustmix.recognizers.transcriber import Transcriber
from robustmix.scoring import score
from robustmix.scoring.scorer import Scorer
from robustmix.training.data import Data

_WEIGHTS = (0.5, 0.3, 0.8, 0.1, 1.2)
_BONUSES = (1.0, 0.0, 2.0, 4.0)
"""Middle values come first, because the first of equally good pairs wins."""
_AT_MOST_S = 600


def read_lm(path: str, tokenizer: Tokenizer, data: Data) -> NgramSearch:
    phones = tokenizer.labels if tokenizer.kind == "phone" else ()
    lm = NgramSearch(read_arpa(Path(path), phones), tokenizer.pieces, source=path)
    words = [word for utterance in data.valid for word in data.target(utterance).split()]
    if sum(word in lm.words for word in words) < len(words) / 2:
        raise InputError(f"{path} lacks most of the corpus's words: is it for this language and unit?")
    return lm


def tune_lm(transcriber: Transcriber, valid: Sequence[Utterance], scorer: Scorer) -> None:
    """Leave the transcriber's language model with the weights that make the fewest errors."""
    lm = transcriber.lm
    assert lm is not None
    valid = at_most(valid, _AT_MOST_S)
    rows = transcriber.alternatives([utterance.load() for utterance in valid])
    spoken = [scorer.spoken(utterance) for utterance in valid]

    def errors(weights: tuple[float, float]) -> int:
        lm.set_weights(*weights)
        return score(
            map(scorer.reference, spoken), map(scorer.hypothesis, map(lm, rows), spoken, strict=True)
        ).errors

    lm.set_weights(*min(product(_WEIGHTS, _BONUSES), key=errors))
