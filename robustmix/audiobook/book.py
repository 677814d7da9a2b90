"""A book's words, from plain text or HTML, without Project Gutenberg's wrapping."""

import re
from collections.abc import Sequence
from html.parser import HTMLParser
from pathlib import Path

from robustmix import text
from robustmix.errors import InputError
from robustmix.files import read_text

_GUTENBERG = r"^\s*\*{{3}} ?{} OF (?:THIS|THE) PROJECT GUTENBERG.*$"
_MOST_BYTES = 50 << 20


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "body":
            self.parts.clear()
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag not in ("span", "i", "b", "em", "strong", "a"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)


def read_book(paths: Sequence[Path]) -> list[str]:
    """The words of the files in turn, in lower case and without punctuation. Numerals stay as they are."""
    words = []
    for path in paths:
        if path.is_file() and path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES >> 20} MB: give one book's text")
        prose = read_text(path)
        if path.suffix.lower() in (".html", ".htm", ".xhtml"):
            parser = _Prose()
            parser.feed(prose)
            parser.close()
            prose = "".join(parser.parts)
        prose = re.split(_GUTENBERG.format("START"), prose, maxsplit=1, flags=re.MULTILINE | re.IGNORECASE)[
            -1
        ]
        prose = re.split(_GUTENBERG.format("END"), prose, maxsplit=1, flags=re.MULTILINE | re.IGNORECASE)[0]
        if not (found := text.clean(prose).split()):
            raise InputError(f"{path} holds no text")
        words += found
    return words
