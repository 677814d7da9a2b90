"""Pronunciation dictionaries: a word, then its phones, on each line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from robustmix import phones, text
from robustmix.corpus.model import Utterance
from robustmix.errors import InputError, some
from robustmix.files import numbered_lines

Lexicon = Mapping[str, tuple[str, ...]]

_PROBABILITY = re.compile(r"\d+(\.\d+)?")


def read_lexicon(path: Path) -> dict[str, tuple[str, ...]]:
    """Read CMU, Kaldi or Montreal Forced Aligner format. A word's first pronunciation is taken."""
    lexicon: dict[str, tuple[str, ...]] = {}
    for place, line in numbered_lines(path):
        if line.startswith((";;;", "#")):
            continue
        word, *labels = line.partition(" #")[0].split()
        spoken = tuple(phones.tidy(label) for label in labels if not _PROBABILITY.fullmatch(label))
        if not spoken:
            raise InputError(f"{place}: {word} has no phones")
        lexicon.setdefault(re.sub(r"\(\d+\)$", "", word).lower(), spoken)
    return lexicon


def pronounce(utterances: Sequence[Utterance], lexicon: Lexicon) -> list[Utterance]:
    """Give each utterance the phones of its words, in place of any it had."""
    sentences = [text.clean(utterance.text).split() for utterance in utterances]
    if unknown := sorted({word for words in sentences for word in words} - lexicon.keys()):
        raise InputError(f"the lexicon lacks {some(unknown)}: add them")
    return [
        replace(utterance, phones=tuple(phone for word in words for phone in lexicon[word]), phone_ends=())
        for utterance, words in zip(utterances, sentences, strict=True)
    ]
