"""Letters: their case, the marks that writers may leave out, and characters as units."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

_LONE_APOSTROPHE = re.compile(r"(?<!\w)'|'(?!\w)")
_TURKIC = ("tr", "az")


class _Letters(dict[int, str]):
    """A table for `str.translate` that keeps letters, marks and digits of every script."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = chr(code) if category[0] in "LMN" else "" if category == "Cf" else " "
        return self[code]


_LETTERS = _Letters({ord(apostrophe): "'" for apostrophe in "'’‘ʼ`"})


def clean(text: str, language: str | None = None) -> str:
    """Lower case, without punctuation. Accents, digits and apostrophes inside words stay."""
    text = unicodedata.normalize("NFKC", text.replace("´", "'"))
    if language in _TURKIC:
        text = text.replace("İ", "i").replace("I", "ı")
    elif language == "he":
        text = text.replace("׳", "'")
    text = text.lower().translate(_LETTERS)
    return " ".join((_LONE_APOSTROPHE.sub(" ", text) if "'" in text else text).split())


def without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))


def characters(text: str) -> str:
    """Each letter, with its marks, as a word."""
    import regex

    return " ".join(regex.findall(r"\X", text.replace(" ", "")))


# In any language: Arabic's vowel marks and tatweel, Cyrillic stress, variation selectors, the dot left by İ.
_ALWAYS_OPTIONAL = (
    "[\u0610-\u061a\u0640\u064b-\u0652\u0670\u06d6-\u06dc\u06df-\u06e4\ufe00-\ufe0f\U000e0100-\U000e01ef]"
    "|(?<=[а-яёіїє])[\u0300\u0301]|(?<=i)\u0307"
)
_PERSIAN_LETTERS = [("[يى]", "ی"), ("ك", "ک")]
_DEVANAGARI = [
    ("(?<=[कखगजफ])\u093c", ""),
    ("\u0901|ङ्(?=[कखगघ])|ञ्(?=[चछजझ])|ण्(?=[टठडढ])|न्(?=[तथदध])|म्(?=[पफबभ])", "\u0902"),
]
_VARIANTS = {
    "ar": [("[أإآٱ]", "ا")],
    "de": [("ß", "ss")],
    "el": [(r"σ\b", "ς")],
    "fa": [*_PERSIAN_LETTERS, ("ۀ|ه\u0654", "ه"), (r"\b(ن?می) ", r"\1"), (r" (ها|های|هایی)\b", r"\1")],
    "fr": [("œ", "oe"), ("æ", "ae"), (r"\b([cdjlmnst]|\w*qu) (?=[aàâeéèêiîoôuyh]\w|[aày]\b)", r"\1'")],
    "he": [("[\u0591-\u05c7]", "")],
    "hi": _DEVANAGARI,
    "it": [(r"(?<=\w)é\b", "è"), (r"\b([cdl]|(?:de|a|da|ne|su|que)ll|quest) (?=[aeèiouh]\w|è)", r"\1'")],
    "mr": _DEVANAGARI,
    "ro": [("ş", "ș"), ("ţ", "ț")],
    "ru": [("ё", "е")],
    "th": [("เเ", "แ"), ("\u0e4d([\u0e48-\u0e4b])", "\\1\u0e4d")],
    "tr": [("'", "")],
    "ur": _PERSIAN_LETTERS,
    "zh": [("〇", "零")],
}
# Words that would become other words.
_KEPT = {"de": {"maße", "maßen", "buße", "bußen"}, "hi": {"राज\u093c", "हँस", "सज\u093cा"}}


@cache
def one_spelling(language: str | None) -> Callable[[str], str]:
    """A function that takes clean text to one of the ways in which that language writes it."""
    rules = [
        (re.compile(old), new) for old, new in [(_ALWAYS_OPTIONAL, ""), *_VARIANTS.get(language or "", [])]
    ]
    kept = _KEPT.get(language or "", set())

    def respell(text: str) -> str:
        for pattern, new in rules:
            text = pattern.sub(new, text)
        return text

    def respell_most(text: str) -> str:
        if kept.isdisjoint(words := text.split()):
            return respell(text)
        return " ".join(word if word in kept else respell(word) for word in words)

    return respell_most if kept else respell


@cache
def simplifier() -> Callable[[str], str]:
    """From traditional Chinese characters to simplified ones."""
    from opencc import OpenCC

    return OpenCC("t2s").convert
