#!/usr/bin/env python3
"""Text for a language model, from books that no speaker of the given corpora reads.

    python scripts/books_to_text.py BOOKS --apart_from CORPUS [CORPUS ...] > text.txt

Books are known by their words, so another edition or an anthology that holds one is left out too.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import robustmix
from robustmix.audiobook.book import read_prose
from robustmix.text import normalise

RUN = 8
"""Words in a row that a line must share with an utterance to be left out, or all of a shorter utterance."""
SHORTEST = 5
"""Utterances of fewer words are found in any book."""
BY_CHANCE = 2
"""A book that shares whole runs with more utterances than this is left out whole."""
LINE = 30
"""Words. Utterances often span sentences, so lines do too."""
CREDIT = re.compile(r"(?is)\s*(?:produced by|e-?text prepared by|.*project gutenberg)")


def runs(words: Sequence[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)


class ReadAloud:
    def __init__(self, sentences: Iterable[str]) -> None:
        self._by_opening = defaultdict[tuple[str, ...], dict[tuple[str, ...], int]](dict)
        for number, words in enumerate(map(str.split, sentences)):
            for run in runs(words, max(min(len(words), RUN), SHORTEST)):
                self._by_opening[run[:SHORTEST]][run] = number

    def within(self, words: Sequence[str]) -> tuple[set[int], set[int]]:
        """The lines that hold words of an utterance, and the utterances of which a whole run is there."""
        lines, utterances = set[int](), set[int]()
        for at, opening in enumerate(runs(words, SHORTEST)):
            for run, number in self._by_opening.get(opening, {}).items():
                if run == tuple(words[at : at + len(run)]):
                    lines |= {at // LINE, (at + len(run) - 1) // LINE}
                    utterances |= {number} if len(run) == RUN else set()
        return lines, utterances


def write_text(folder: Path, apart_from: Sequence[str], language: str | None) -> None:
    if not (books := sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".txt")):
        raise robustmix.InputError(f"{folder} is not a folder with .txt files")
    corpora = [robustmix.open_corpus(corpus) for corpus in apart_from]
    if not (language := language or next((c.language for c in corpora if c.language), None)):
        raise robustmix.InputError("the corpora do not say what language they are in: give --language")
    read_aloud = ReadAloud(
        normalise(u.text, language) for c in corpora for split in c.readers for u in c.split(split)
    )
    for path in books:
        try:
            paragraphs = [it for it in re.split(r"\n\s*\n", read_prose(path)) if not CREDIT.match(it)]
        except robustmix.InputError as error:
            print(f"Left out a book: {error}", file=sys.stderr)
            continue
        words = [word for it in paragraphs for word in normalise(" ".join(it.split()), language).split()]
        lines, utterances = read_aloud.within(words)
        if len(utterances) > BY_CHANCE:
            print(f"Left out {path}, which shares words with {len(utterances)} utterances", file=sys.stderr)
        else:
            starts = (at for at in range(0, len(words), LINE) if at // LINE not in lines)
            sys.stdout.writelines(" ".join(words[at : at + LINE]) + "\n" for at in starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("books", type=Path, help="a folder of .txt files")
    parser.add_argument("--apart_from", nargs="+", required=True, metavar="CORPUS")
    parser.add_argument("--language", help="default: the corpora's")
    options = parser.parse_args()
    try:
        write_text(options.books, options.apart_from, options.language)
    except robustmix.InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
