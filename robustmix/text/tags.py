"""Sound tags, such as [noise], </s> and (dog barking), as against words that were read in parentheses."""

import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["words", "tag", "either"]

# Every length is bounded, so that a bracket that is never closed hides no speech and costs no time.
_BRACKETED = re.compile(
    r"\[[^\[\]]{0,100}\]|【[^【】]{0,100}】|［[^［］]{0,100}］|<[^<>\s\d][^<>]{0,100}>|\{[^{}]{0,100}\}"
    r"|\+\+\w{1,30}\+\+|(?<=[^\W\d])\(\d\)|(?<!\S)%(?i:hesitation)\b"
    r"|(?:[(（]|(?<![\w*])\*(?=\S))(?P<aside>[^()（）*]{1,100})(?:[)）]|\*)"
)
_OPENER = re.compile(r"[\[【［<{+(（%*]")
_SOUND = re.compile(
    r"(?i)(?:\w+ )?(?:laugh(?:s|ter|ing)?|chuckles|applause|cough(?:s|ing)?|sighs?|breath|inaudible|indistinct"
    r"|unintelligible|crosstalk|throat)|music|noise|silence|笑い?|拍手|音楽|掌声|笑声|音乐"
)
# English captions name a sound with a verb: door slams, dog barking.
_CAPTION = re.compile(r"(?i)(?:\w{3}ing|\w{3}s|music|noise|sound)\b")
_STOP = ".!?…。！？"
_LONGEST_TAG = 6


def split_at_tags(text: str, language: str | None) -> Iterator[tuple[str, Kind]]:
    """The text in order. What stands in parentheses or stars comes apart; other tags are left out."""
    done = 0
    if _OPENER.search(text):
        for found in _BRACKETED.finditer(text):
            if (kind := _kind(found, language) if found["aside"] else "tag") != "words":
                yield text[done : found.start()], "words"
                yield found["aside"] or "", kind
                done = found.end()
    yield text[done:], "words"


def _kind(found: re.Match[str], language: str | None) -> Kind:
    """Words that were read stand within a sentence, or are one. A tag stands between sentences."""
    inside = found["aside"].strip()
    if _SOUND.fullmatch(inside):
        return "tag"
    if len(inside.split()) > _LONGEST_TAG or not re.fullmatch(rf"[^\d{_STOP}]{{2,}}", inside):
        return "words"
    before = found.string[max(found.start() - 20, 0) : found.start()].rstrip(" \t\n\"'”»」-–—♪")
    after = found.string[found.end() : found.end() + 20].lstrip(" \t\n\"'“«「-–—♪")
    # In text that is all capitals, a capital opens no sentence.
    continues = (
        after[:1].islower() or after[:1] in tuple(",;:，、") or (inside.isupper() and after[:3].isupper())
    )
    if before[-1:] in _STOP + ")）]>*" and not continues:
        return "tag"
    return "either" if language != "en" or _CAPTION.search(inside) else "words"
