"""ARPA files of word n-grams."""

import math
import re
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robustmix.errors import InputError
from robustmix.files import read_text

_ABSENT = -100.0
"""The log10-probability of `<unk>` in a model that does not list it, as in KenLM."""


@dataclass(frozen=True)
class Grams:
    """The n-grams of one order: [count, order] numbers of words, and each one's log10 weights."""

    words: np.ndarray
    scores: np.ndarray
    backoffs: np.ndarray


def read_arpa(path: Path, phones: Collection[str] = ()) -> str:
    """An ARPA model with no prose above `\\data\\`, and in the lower case that models output.

    Words that differ only in case stay apart, so every probability is the file's. A model's `phones` keep
    their capitals.
    """
    text = read_text(path, "give an ARPA file in UTF-8, plain or as .gz, and not a binary model")
    # The CMU toolkit's prose has a line that only ends in the mark.
    prose, *found = re.split(r"(?m)^[ \t]*\\data\\[ \t]*\n", text, maxsplit=1)
    if not found:
        raise InputError(f"{path} is not an ARPA language model: it has no \\data\\ line")
    if kind := re.match(r"\s*((?:i|q|iq|qi)ARPA)\b", prose):
        raise InputError(
            f"{path} is in IRSTLM's {kind[1]} form: give the unquantised model to irstlm compile-lm --text=yes"
        )
    (body,) = found
    header, first, grams = body.partition("\\1-grams:")
    counts = "".join(
        f"ngram {''.join(line.split()[1:])}\n" for line in header.splitlines() if "ngram" in line.lower()
    )
    scores = {}
    for cells in _unigrams(body):
        try:
            scores[cells[1]] = float(cells[0])
        except IndexError, ValueError:
            raise _malformed(str(path), 1, " ".join(cells)) from None
    lowered = _lowered(scores, phones)
    lines, order = [], 1
    for line in grams.split("\n"):
        cells = _cells(line)
        if len(cells) > order:
            words = cells[1 : order + 1]
            line = "\t".join(
                [cells[0], " ".join(map(lowered.get, words, words, strict=True)), *cells[order + 1 :]]
            )
        elif (line := line.strip().lower()).endswith("-grams:"):
            order += 1
        lines.append(line)
    return f"\\data\\\n{counts}\n" + first + "\n".join(lines).rstrip("\n") + "\n"


def parse(arpa: str, source: str) -> tuple[dict[str, int], list[Grams]]:
    """The words' numbers and each order's n-grams, from what `read_arpa` gives."""
    header, *sections = arpa.split("\n\\")
    counts = [line.partition("=")[2] for line in header.split("\n") if line.startswith("ngram ")]
    titles = [f"{order}-grams:" for order in range(1, len(counts) + 1)]
    if not counts or [section[: section.find("\n")] for section in sections] != [*titles, "end\\"]:
        raise InputError(
            f"{source} has other sections than it counts, or no \\end\\: is it cut short, or several files in one?"
        )
    listed = [cells[1] for cells in _unigrams(arpa)]
    if missing := {"<s>", "</s>"}.difference(listed):
        raise InputError(
            f"{source} lacks the word {min(missing)}: mark its text's sentences with <s> and </s>"
        )
    numbers = {word: number for number, word in enumerate(dict.fromkeys([*listed, "<unk>"]))}
    orders = []
    for order, count in enumerate(counts, 1):
        lines = list(filter(None, sections[order - 1].split("\n")[1:]))
        if not count.isdecimal() or int(count) != len(lines):
            raise InputError(f"{source} counts {count} {order}-grams, but has {len(lines)}")
        if order == 1 and "<unk>" not in listed:
            lines.append(f"{_ABSENT} <unk>")
        orders.append(_grams(lines, order, {"<UNK>": numbers["<unk>"]} | numbers, source))
    return numbers, orders


def _grams(lines: list[str], order: int, numbers: dict[str, int], source: str) -> Grams:
    words, scores, backoffs = array("i"), array("f"), array("f")
    for line in lines:
        score, *cells = _cells(line)
        try:
            words.extend(map(numbers.__getitem__, cells[:order]))
            scores.append(float(score))
            backoffs.append(float(cells[order]) if len(cells) > order else 0)
        except KeyError as word:
            raise InputError(f"{source} has no 1-gram for {word}, which is in {line!r}") from None
        except ValueError:
            break
        if not (0 <= len(cells) - order <= 1 and scores[-1] <= 0 and math.isfinite(backoffs[-1])):
            break
    else:
        return Grams(np.array(words).reshape(-1, order), np.array(scores), np.array(backoffs))
    raise _malformed(source, order, line)


def _malformed(source: str, order: int, line: str) -> InputError:
    return InputError(
        f"{source} has a {order}-gram that is not a log-probability, its words and any finite back-off: {line!r}"
    )


def _cells(line: str) -> list[str]:
    """Any other kind of space is a part of its word."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _unigrams(arpa: str) -> Iterator[list[str]]:
    section = re.search(r"(?s)\\1-grams:(.*?)(?:\n[ \t]*\\|\Z)", arpa)
    return filter(None, map(_cells, section[1].split("\n") if section else ()))


def _lowered(scores: dict[str, float], kept: Collection[str]) -> dict[str, str]:
    """Where the vocabulary lacks a word in lower case, its likeliest spelling takes that place."""
    likeliest = {word.lower(): word for word in sorted(scores, key=scores.__getitem__)}
    return {word: lower for lower, word in likeliest.items() if lower not in scores and word not in kept}
