"""Finding numerals, and the ways to say one."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

from robustmix.text import english_numerals
from robustmix.text.letters import clean
from robustmix.text.number_patterns import FRACTION, MINUS, fraction_of
from robustmix.text.number_words import CURRENCY_SIGNS, forms, locale_of, minus, usual, with_sign

Readings = tuple[str, ...]
"""Clean texts, any of which may have been said. The usual one is first."""

_ANY = re.compile(r"[\d¼-¾⅐-⅞]")
_LONGEST = 24
_SIGN_FORMS = str.maketrans(
    {"％": "%", "٪": "%", "￥": "¥", "＄": "$", "℃": "°c", " ": None, "\xa0": None, "\u202f": None}
)
_DOTTED_ORDINALS = (
    "de",
    "fi",
    "da",
    "no",
    "nn",
    "is",
    "et",
    "lv",
    "cs",
    "sk",
    "pl",
    "sl",
    "hr",
    "sr",
    "hu",
    "tr",
)
# Letters after a number that pick one of its forms, as in 1er and 3:ssa.
_ENDINGS = {
    **dict.fromkeys(("fi", "sv"), r":[a-zäö]{1,6}\b"),
    **dict.fromkeys(("ru", "uk", "be", "bg"), r"-[а-яіїє]{1,3}\b"),
    **dict.fromkeys(("es", "it", "pt"), r"\.?[ºª]"),
    "fr": r"(?:er|ère|re|ème|e)\b",
    "nl": r"(?:ste|de|e)\b",
    "tr": r"['’][^\W\d]{1,8}\b",
    "ko": "[가-힣]{1,6}",
    **dict.fromkeys(("zh", "yue"), "年"),
}
_AND_A_HALF = {
    "de": "{}einhalb",
    "nl": "{} en een half",
    "sv": "{} och en halv",
    "fi": "{} ja puoli",
    "tr": "{} buçuk",
    "fr": "{} et demi",
    "es": "{} y medio",
    "it": "{} e mezzo",
    "pt": "{} e meio",
    "ru": "{} с половиной",
}
_GERMAN_ENDING = {
    **dict.fromkeys(("am", "im", "vom", "zum", "zur", "beim", "dem", "den", "des"), "n"),
    **dict.fromkeys(("der", "die", "das"), ""),
}


def split_at_numerals(text: str, language: str | None) -> Iterator[Readings]:
    """The text in order: what lies between numerals has one reading."""
    done = 0
    if _ANY.search(text):
        for found in _pattern(language).finditer(text):
            yield (clean(text[done : found.start()], language),)
            numeral, done = found[0], found.end()
            if len(numeral) > _LONGEST:
                yield (clean(numeral, language),)
            else:
                yield _readings(numeral, language, _ordinal(found, language) if numeral[-1] == "." else None)
    yield (clean(text[done:], language),)


@cache
def _decimal_mark(language: str | None) -> str:
    from babel.numbers import get_decimal_symbol

    return get_decimal_symbol(locale) if (locale := locale_of(language)) else "."


@cache
def _pattern(language: str | None) -> re.Pattern[str]:
    if language == "en":
        return re.compile(english_numerals.NUMERAL, re.IGNORECASE)
    group = "[ .'’\xa0\u202f]" if _decimal_mark(language) == "," else "[,，٬\xa0\u202f]"
    # India groups in twos above the thousand.
    grouped = rf"\d{{1,3}}(?:{group}\d{{3}}){{1,8}}(?!\d)|\d\d?(?:[,](?=\d\d,)\d\d){{1,4}},\d{{3}}(?!\d)"
    signs = f"[%％٪{CURRENCY_SIGNS}￥＄]"
    ending = _ENDINGS.get(language or "", "(?!)") + (
        r"|\.(?= ?[^\W\d])" if language in _DOTTED_ORDINALS else ""
    )
    return re.compile(
        rf"(?:{FRACTION})(?: ?%)?|(?P<minus>{MINUS})?(?P<before>{signs})?(?P<whole>{grouped}|\d+)"
        rf"(?:(?P<mark>[.,٫．])(?P<decimals>\d+)(?![.,]?\d))?"
        rf"(?:(?P<after>[ \xa0\u202f]?(?:{signs}(?!\d)|° ?c\b|[°℃]))|(?P<ending>{ending}))?",
        re.IGNORECASE,
    )


def _ordinal(found: re.Match[str], language: str | None) -> str | None:
    """The ending of the ordinal that a number and a dot stand for, or None if they more likely end a sentence."""
    before = found.string[max(found.start() - 10, 0) : found.start()].lower().split() or [""]
    after = (found.string[found.end() : found.end() + 20].split() or [""])[0]
    if len(found[0]) > 4:
        return None
    # A dot without a space is more likely in a file's name or an address.
    continues = found.string[found.end()] == " " and after[:1].islower()
    if language == "de" and before[-1] in _GERMAN_ENDING:
        return _GERMAN_ENDING[before[-1]]
    months = (month.lower() for month in locale_of(language).months["format"]["wide"].values())
    return ("r" if language == "de" else "") if continues or clean(after, language) in months else None


@lru_cache(maxsize=4096)
def _readings(numeral: str, language: str | None, ordinal: str | None) -> Readings:
    if language == "en":
        return tuple(dict.fromkeys(map(clean, english_numerals.readings(numeral))))
    if parts := fraction_of(numeral.rstrip(" %")):
        patterns = with_sign("%", "2", language) if numeral[-1] == "%" else ["{}"]
        said = [
            pattern.format(words) for pattern in patterns or ["{}"] for words in _fraction(*parts, language)
        ]
        sign = "" if patterns else "%"
    elif found := _pattern(language).match(f"{numeral} x"):
        said, sign = _number(found, language, ordinal)
    else:
        said, sign = [numeral], ""
    # CLDR marks with soft hyphens where a long number word may be written apart.
    said += [words.replace("\xad", " ") for words in said]
    return tuple(dict.fromkeys(f"{clean(words, language)} {sign}".strip() for words in said))


def _number(found: re.Match[str], language: str | None, ordinal: str | None) -> tuple[list[str], str]:
    """The readings, and any signs for which no word is known."""
    whole, decimals = _ascii(found["whole"]), _ascii(found["decimals"] or "")
    number = f"{whole}.{decimals}" if decimals else whole
    said = _cardinals(number, language)
    if decimals and found["mark"] in ".," and found["mark"] != _decimal_mark(language):
        # A time, a version or a list, unless it is another country's number.
        said.insert(0, " ".join(_cardinals(part, language)[0] for part in (whole, decimals)))
    if decimals and len(decimals) == 3 and found["mark"] == "," and language == "es" and int(whole):
        said += _cardinals(whole + decimals, language)
    if ending := found["ending"]:
        said = _with_ending(said, number, ending, language, ordinal)

    unsaid = []
    if sign := (found["before"] or found["after"] or "").lower().translate(_SIGN_FORMS):
        patterns = with_sign(sign, number, language)
        said = [*forms(number, language, "cardinal-masculine")[:1], *said] if number == "1" else said
        said = [pattern.format(words) for pattern in patterns for words in said] or said
        if patterns and sign in CURRENCY_SIGNS and len(decimals) == 2:
            cents = _cardinals(decimals, language)[0] if int(decimals) else ""
            units = [*forms(whole, language, "cardinal-masculine")[:1], *_cardinals(whole, language)]
            pattern = with_sign(sign, whole, language)[0]
            said = [f"{pattern.format(words)} {cents}" for words in units] + said
        unsaid += [] if patterns else [sign]
    if found["minus"]:
        said = [f"{minus(language)} {words}" for words in said]
        unsaid += ["−"] if minus(language) == "−" else []
    return said, " ".join(unsaid)


def _ascii(written: str) -> str:
    return "".join(str(unicodedata.decimal(digit)) for digit in written if digit.isdecimal())


def _cardinals(number: str, language: str | None) -> list[str]:
    said = [usual(number, language) or number, *forms(number, language), number]
    if "." not in number:
        if 1100 <= int(number) < 2000 and language not in ("zh", "yue", "ja"):
            said += forms(number, language, "numbering-year")
        said += [_one_by_one(number, language)]
    if language == "de":
        said += [re.sub(r"^ein\xad?(?=hundert|tausend)", "", words) for words in said]
    return said


def _one_by_one(digits: str, language: str | None) -> str:
    return " ".join(usual(digit, language) or [*forms(digit, language), digit][0] for digit in digits)


def _with_ending(
    said: list[str], number: str, ending: str, language: str | None, ordinal: str | None
) -> list[str]:
    ordinals = (
        [*filter(None, [usual(number, language, "ordinal")]), *forms(number, language, "ordinal")]
        if "." not in number
        else []
    )
    if ending == ".":
        return (
            said + ordinals if ordinal is None or not ordinals else [ordinals[0] + ordinal, *ordinals, *said]
        )
    letters = clean(ending, language)
    apart = [f"{words} {letters}" for words in said]
    if language in ("tr", "ko", "zh", "yue"):
        if letters == "年" and len(number) == 4 and number.isdecimal():
            apart.insert(1, f"{_one_by_one(number, language)} 年")
        joined = [words + letters for words in said]
        return joined + apart if language == "tr" else apart + joined
    picked = [words for words in ordinals + said if words.endswith(letters)]
    if language == "fi" and number.isdecimal():
        # Case endings fit cardinals and ordinals alike, and an ordinal's is written out further, as in 3:nnessa.
        picked.sort(key=lambda words: words not in said)
    return picked + apart


def _fraction(whole: str, above: int, below: int, language: str | None) -> list[str]:
    decimals = f"{above / below:.3f}".rstrip("0")[2:]
    said = _cardinals(f"{_ascii(whole) or 0}.{decimals}", language)
    if not whole:
        return [*said, " ".join(_cardinals(str(part), language)[0] for part in (above, below))]
    if below == 2 and language in _AND_A_HALF:
        wholes = _cardinals(_ascii(whole), language)
        wholes = ["ein"] if (language, whole) == ("de", "1") else wholes
        return [_AND_A_HALF[language].format(words) for words in wholes] + said
    return said
