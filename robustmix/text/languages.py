"""Which language is meant, by a code or a name, or by a corpus that gives neither."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from robustmix.errors import InputError
from robustmix.text.letters import clean

CHINESE = frozenset({"zh", "yue", "wuu", "nan", "hak", "gan", "hsn", "cjy", "cdo", "lzh"})
UNSPACED = CHINESE | {"ja", "th", "tts", "nod", "sou", "lo", "km", "my", "shn", "mnw", "bo", "dz"}
"""Languages that are written without spaces between words."""

# Bokmål is what corpora and models mean by Norwegian. kz, Kazakhstan's code, is often given for Kazakh.
_ALSO = {"nb": "no", "kz": "kk"}
_BY_SCRIPT = {
    "CJK": "zh",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "HANGUL": "ko",
    "THAI": "th",
    "LAO": "lo",
    "KHMER": "km",
    "MYANMAR": "my",
    "TIBETAN": "bo",
    "GREEK": "el",
    "HEBREW": "he",
}
# Frequent in English prose, commands and digit strings, and rare in other languages.
_ENGLISH_WORDS = (
    "the and that this with you your they she his it from have has were what which would there not are "
    "yes please hello good mister one two three four five seven eight nine zero twenty thirty hundred"
)
_ENOUGH_WORDS = 50


@cache
def language_code(spelling: str) -> str:
    """One code for every spelling of a language: en-US, en_GB, EN, eng and English all give "en".

    It is BCP 47's, without script or region. A macrolanguage stands for its main member, as zh does for cmn.
    """
    if spelling == "en":
        return spelling
    import langcodes

    # A locale's name ends in its encoding, as in en_US.UTF-8.
    tag = str(spelling).strip().partition(".")[0]
    tag = _ALSO.get(tag.lower(), tag)
    with suppress(LookupError, ValueError):
        found = langcodes.Language.get(tag) if langcodes.tag_is_valid(tag) else langcodes.find(tag)
        if code := found.prefer_macrolanguage().language:
            return _ALSO.get(code, code)
    raise InputError(
        f"{spelling!r} is not a known language: give its code or name, such as en, fi or Finnish"
    )


def apparent_language(texts: Iterable[str]) -> str | None:
    """The language that the texts' script implies, or English if their words do, or else None."""
    words: Counter[str] = Counter()
    for text in texts:
        words.update(clean(text).split())
    scripts: Counter[str] = Counter()
    for word, count in words.items():
        for letter in word if not word.isascii() else word[0]:
            if letter.isalpha():
                scripts[unicodedata.name(letter, "?").split()[0]] += count
    script = max(scripts, key=scripts.__getitem__, default="LATIN")
    if script == "CJK" and scripts["HIRAGANA"] + scripts["KATAKANA"] > scripts["CJK"] / 20:
        return "ja"
    if script != "LATIN":
        return _BY_SCRIPT.get(script)
    # Spelled letters belong to no language, and a few words show none: then only accents speak against English.
    total = sum(count for word, count in words.items() if len(word) > 1)
    english = sum(words[word] for word in _ENGLISH_WORDS.split())
    too_few = sum(len(word) > 1 for word in words) < _ENOUGH_WORDS
    return "en" if english > total / 20 or (too_few and all(map(str.isascii, words))) else None
