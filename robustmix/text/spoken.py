"""Text as it is spoken: what models are trained on, and where scoring starts."""

from collections.abc import Iterable, Iterator

from robustmix.text.languages import language_code
from robustmix.text.letters import clean
from robustmix.text.numerals import Readings, split_at_numerals
from robustmix.text.tags import split_at_tags

TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor"}


def normalise(text: str, language: str | None = "en") -> str:
    """`clean`, without tags such as [noise], and with numerals spelled out where the language is known."""
    if not language:
        return clean(" ".join(piece for piece, kind in split_at_tags(text, None) if kind != "tag"))
    language = language_code(language)
    words = clean(usual_reading(parts_said(text, language))).split()
    return " ".join([TITLES.get(word, word) for word in words] if language == "en" else words)


def parts_said(text: str, language: str | None) -> Iterator[Readings]:
    """A reference in order, as the readings of each stretch."""
    for piece, kind in split_at_tags(text, language):
        if kind != "tag":
            yield from readings_of(piece, language)


def readings_of(words: str, language: str | None) -> Iterator[Readings]:
    """For text that holds no tags."""
    return split_at_numerals(words.replace("&", " and ") if language == "en" else words, language)


def usual_reading(parts: Iterable[Readings]) -> str:
    return " ".join([readings[0] for readings in parts if readings[0]])
