"""Pronunciation dictionaries: a word, then its phones, on each line."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path

from robustmix import phones, text
from robustmix.corpus.model import Utterance
from robustmix.errors import InputError, some
from robustmix.files import numbered_lines

logger = logging.getLogger(__name__)

Lexicon = Mapping[str, tuple[str, ...]]

_NUMBER = re.compile(r"\d+(\.\d+)?(e-\d+)?")


def read_lexicon(path: Path) -> dict[str, tuple[str, ...]]:
    """Read CMU, Kaldi or Montreal Forced Aligner format. A word's first pronunciation is taken."""
    lines = [
        (place, line.partition(" #")[0].split())
        for place, line in numbered_lines(path)
        if not line.startswith((";;;", "#"))
    ]
    spoken: dict[str, list[str]] = {}
    for place, (word, *labels) in lines:
        # Probabilities come first, and are at most 1 or have a point. In SAMPA, 2, 6 and 9 are phones.
        numbers = len(list(takewhile(_NUMBER.fullmatch, labels[:4])))
        if numbers and (labels[0] == "1" or not labels[0].isdigit()):
            labels = labels[4 if numbers == 4 and labels[4:] else 1 :]
        if not (labels := [label for label in labels if "." not in label or not _NUMBER.fullmatch(label)]):
            raise InputError(f"{place}: {word} has no phones")
        spoken.setdefault(re.sub(r"\(\d+\)$", "", word).lower(), labels)
    arpabet = phones.is_arpabet(chain.from_iterable(spoken.values()))
    lexicon = {
        word: tuple(phones.tidy(label, arpabet) for label in labels) for word, labels in spoken.items()
    }
    # Words are looked up as cleaned, which composes accents and straightens apostrophes.
    return {text.clean(word): lexicon[word] for word in reversed(lexicon) if not word.isascii()} | lexicon


def can_go_without(unpronounced: int, utterances: int) -> bool:
    """Half or more without phones suggests a wrong or missing lexicon, and not a few rare words."""
    return 2 * unpronounced < utterances


def pronounce(utterances: Sequence[Utterance], lexicon: Lexicon) -> list[Utterance]:
    """Give each utterance the phones of its words, in place of any it had. One with an unknown word gets none."""
    sentences = [text.clean(utterance.text).split() for utterance in utterances]
    lacking = [set(words) - lexicon.keys() for words in sentences]
    if unknown := sorted(set().union(*lacking)):
        count = sum(map(bool, lacking))
        if not can_go_without(count, len(utterances)):
            raise InputError(f"the lexicon lacks {some(unknown)}: add them")
        logger.warning("Utterances without phones (%d), as the lexicon lacks %s", count, some(unknown, 20))
    return [
        replace(u, phones=() if lacks else tuple(p for word in words for p in lexicon[word]), phone_ends=())
        for u, words, lacks in zip(utterances, sentences, lacking, strict=True)
    ]
