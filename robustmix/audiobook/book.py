"""A book's words, from plain text or HTML, without Project Gutenberg's wrapping."""

import re
from collections import Counter
from collections.abc import Sequence
from html.parser import HTMLParser
from pathlib import Path

from robustmix import text
from robustmix.errors import InputError
from robustmix.files import read_text

_GUTENBERG = r"^\s*\*{{3}} ?{} OF (?:THIS|THE) PROJECT GUTENBERG.*$"
_MOST_BYTES = 50 << 20
_BLOCKS = {
    *(
        "address",
        "article",
        "aside",
        "blockquote",
        "body",
        "br",
        "caption",
        "center",
        "dd",
        "div",
        "dl",
        "dt",
    ),
    *("figcaption", "figure", "footer", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main"),
    *("nav", "ol", "p", "pre", "section", "table", "td", "th", "tr", "ul"),
}
"""Only these part words. Any other tag may stand inside one, as small capitals and initials do."""
_UNREAD_TAGS = {"title", "script", "style", "rt", "rp"}
_UNREAD_KINDS = re.compile(r"(?i)\b(?:doc-)?(?:page-?(?:num|no|break)\w*|noteref|fnanchor|linenum)\b")
_INITIAL = re.compile(r"\W*[^\W\d_]['’]?")


class _Prose(HTMLParser):
    """The text that a reader reads aloud: no page numbers, footnote marks, styles or scripts."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unread: list[str] = []
        self._initial = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        kinds = " ".join(given.get(name, "") for name in ("class", "role", "epub:type"))
        if tag == "body":
            self.parts.clear()
        if tag in _BLOCKS:
            # A tag that is never closed hides no more than its paragraph.
            self._unread.clear()
            self.parts.append("\n")
        elif tag == "img":
            if _INITIAL.fullmatch(given.get("alt", "").strip()):
                self._initial = given["alt"].strip()
        elif tag in _UNREAD_TAGS or _UNREAD_KINDS.search(kinds) or tag in self._unread:
            self._unread.append(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._unread:
            self._unread.remove(tag)
        elif tag in _BLOCKS:
            self._unread.clear()
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self._unread:
            return
        if self._initial and data.strip():
            data = f"{self._initial}\0{data}"
            self._initial = ""
        self.parts.append(data)

    def text(self) -> str:
        """With each pictured initial joined to its word, unless the text has the letter too or it stands alone."""
        prose = "".join(self.parts)
        words = Counter(text.clean(re.sub(r"\S*\0\s*\S*", " ", prose)).split())

        def joined(found: re.Match[str]) -> str:
            initial, space, rest = found.groups()
            whole, bare = words[text.clean(initial + rest)], words[text.clean(rest)]
            if (
                rest[0].upper() == initial[0].upper()
                and not whole
                and (bare or initial.upper() not in "AEILO")
            ):
                return rest
            alone = initial.upper() in "AIO" and not whole and (bare or space[:1] == " ")
            return f"{initial} {rest}" if alone else initial + rest

        return re.sub(r"([^\W\d_]['’]?)\0(\s*)(\S+)", joined, prose).replace("\0", "")


def read_prose(path: Path) -> str:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES >> 20} MB: give one book's text")
    prose = read_text(path)
    if path.suffix.lower() in (".html", ".htm", ".xhtml"):
        parser = _Prose()
        parser.feed(prose)
        parser.close()
        prose = parser.text()
    prose = re.split(_GUTENBERG.format("START"), prose, maxsplit=1, flags=re.MULTILINE | re.IGNORECASE)[-1]
    return re.split(_GUTENBERG.format("END"), prose, maxsplit=1, flags=re.MULTILINE | re.IGNORECASE)[0]


def read_book(paths: Sequence[Path]) -> list[str]:
    """The words of the files in turn, in lower case and without punctuation. Numerals stay as they are."""
    words = []
    for path in paths:
        if not (found := text.clean(read_prose(path)).split()):
            raise InputError(f"{path} holds no text")
        words += found
    return words
