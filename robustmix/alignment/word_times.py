"""Word boundaries by forced alignment."""

from collections.abc import Iterator, Sequence

import numpy as np

from robustmix.alignment.boundaries import Aligner
from robustmix.corpus import AudioCache, Utterance
from robustmix.decoding.tokenizer import WORD_START
from robustmix.models.features import HOP
from robustmix.recognizers.transcriber import Transcriber

Word = tuple[int, ...]


def words_of(tokens: list[int], pieces: Sequence[str]) -> list[Word]:
    words: list[Word] = []
    for token in tokens:
        if not words or pieces[token].startswith(WORD_START):
            words.append(())
        words[-1] += (token,)
    return words


def word_edges(
    transcriber: Transcriber,
    utterances: Sequence[Utterance],
    words: Sequence[list[Word]],
    load: AudioCache,
    most_cost: float,
) -> Iterator[list[int] | None]:
    """For each utterance, the samples at which its words begin and its last ends; None if it does not align."""
    spellings = {
        utterance.id: [(token, token) for word in spoken for token in word]
        for utterance, spoken in zip(utterances, words, strict=True)
    }
    # A state for every 60 ms that a token lasts on average.
    token_s = sum(u.duration_s for u in utterances) / max(sum(map(len, spellings.values())), 1)
    depth = min(max(round(token_s / 0.06), 2), 7)
    aligner = Aligner(
        transcriber, lambda u: spellings[u.id], len(transcriber.tokenizer), depth, 4, most_cost, load
    )
    for utterance, spoken, units in zip(utterances, words, aligner(utterances), strict=True):
        if units is None:
            yield None
            continue
        pauses = 2 * np.cumsum([len(word) for word in spoken[:-1]])
        middles = (np.searchsorted(units, pauses) + np.searchsorted(units, pauses + 1)) * HOP // 2
        yield [0, *middles.tolist(), utterance.length]
