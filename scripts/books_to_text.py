#!/usr/bin/env python3
"""Text for a language model, from books that no speaker of the given corpora reads.

    python scripts/books_to_text.py BOOKS --apart_from CORPUS [CORPUS ...] > text.txt

Books are known by their words, so another edition or an anthology that holds one is left out too.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import robustmix
from robustmix.audiobook.book import read_book
from robustmix.text import normalise

RUN = 8
"""Words in a row that a line must share with an utterance to be left out."""
BY_CHANCE = 2
"""A book that shares runs with more utterances than this is left out whole."""
LINE = 30
"""Words. Utterances often span sentences, so lines do too."""


def runs(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(RUN)), strict=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("books", type=Path, help="a folder of .txt files")
    parser.add_argument("--apart_from", nargs="+", required=True, metavar="CORPUS")
    parser.add_argument("--language", default="en")
    options = parser.parse_args()

    read_aloud = {
        run: utterance.id
        for corpus in map(robustmix.open_corpus, options.apart_from)
        for split in corpus.readers
        for utterance in corpus.split(split)
        for run in runs(normalise(utterance.text, options.language).split())
    }
    for path in sorted(options.books.rglob("*.txt")):
        words = read_book([path])
        lines = [
            normalise(" ".join(words[at : at + LINE]), options.language) for at in range(0, len(words), LINE)
        ]
        shared = [{read_aloud[run] for run in read_aloud.keys() & runs(line.split())} for line in lines]
        if len(utterances := set().union(*shared)) > BY_CHANCE:
            print(f"Left out {path}, which shares words with {len(utterances)} utterances", file=sys.stderr)
        else:
            sys.stdout.writelines(f"{line}\n" for line, heard in zip(lines, shared, strict=True) if not heard)


if __name__ == "__main__":
    main()
