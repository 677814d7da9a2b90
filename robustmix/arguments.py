"""The forms that the API's arguments may take."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from robustmix import text
from robustmix.corpus import Corpus, open_corpus
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.sweeps.conditions import Curve

type Several[T] = T | Iterable[T]
Data = Corpus | PathLike | None
Conditions = Several[PathLike | Curve]


def as_list(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str) and not callable(value)
    return list(value) if several else [value]


def checked_language(spelling: str | None) -> str | None:
    """Checked at once, and kept as it is spelled, since a model may need its script."""
    return spelling if spelling and text.language_code(spelling) else None


def corpus_of(
    data: Data,
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    opener: Callable[..., Corpus] = open_corpus,
) -> Corpus:
    if not isinstance(data, Corpus):
        data = opener(data, lexicon=lexicon, timings=timings, timit_protocol=timit_protocol)
    elif lexicon or timings or timit_protocol != "full":
        raise InputError(
            f"{data.name} is open already: give lexicon, timings and timit_protocol to open_corpus"
        )
    return dataclasses.replace(data, language=checked_language(language or data.language))


def with_or_without_transcripts(data: PathLike | None, **options: Any) -> Corpus:
    """If all transcripts are missing, the corpus is recordings alone. If some are, they must be there, and empty."""
    corpus = open_corpus(data, **options, untranscribed=True)
    mixed = len({bool(utterance.text) for utterance in corpus.test()}) > 1
    return open_corpus(data, **options) if mixed else corpus
