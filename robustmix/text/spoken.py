"""The one text normaliser, applied to references and to every model's output."""

import re
import unicodedata
from functools import lru_cache
from itertools import product

from num2words import CONVERTER_CLASSES, num2words
from rapidfuzz.distance import Levenshtein

_ENGLISH_NUMERAL = re.compile(
    r"([$£€]?)(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:[.:](\d+))?(?:['’]?(st|nd|rd|th|s)\b)?"
    r"( (?:thousand|[mb]illion|trillion)\b)?( ?%)?"
)
_OTHER_NUMERAL = re.compile(r"(\d{1,3}(?:[ .\xa0\u202f]\d{3})+(?!\d)|\d+)(?:,(\d+))?( ?%)?")
_PERCENT = {"fi": "prosenttia", "sv": "procent", "de": "prozent", "fr": "pour cent", "es": "por ciento"}
_TAG = re.compile(r"<[a-z_-]+>|\[[a-z_-]+\]")
_LONE_APOSTROPHE = re.compile(r"(?<!\w)'|'(?!\w)")
_PLAIN = re.compile(r"[a-z ]*")
_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor"}
_CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}
_LONGEST_NUMBER = 24


class _Letters(dict[int, str]):
    """A table for `str.translate` that keeps letters, marks and digits of every script."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = chr(code) if category[0] in "LMN" else "" if category == "Cf" else " "
        return self[code]


_LETTERS = _Letters({ord(apostrophe): "'" for apostrophe in "'’‘ʼ`"})


def clean(text: str) -> str:
    """Lower case, without punctuation. Accents, digits and apostrophes inside words stay."""
    text = unicodedata.normalize("NFKC", text.replace("´", "'")).lower().translate(_LETTERS)
    return " ".join(_LONE_APOSTROPHE.sub(" ", text).split())


def normalise(text: str, language: str | None = "en") -> str:
    """`clean`, without tags such as [noise], and with numerals spelled out where the language is known."""
    text = text.lower()
    if not _PLAIN.fullmatch(text):
        text = _TAG.sub(" ", text.replace("&", " and ") if language == "en" else text)
        text = clean(_numerals(language).sub(lambda found: f" {_readings(found[0], language)[0]} ", text))
    words = text.split()
    return " ".join([_TITLES.get(word, word) for word in words] if language == "en" else words)


def normalise_against(hypothesis: str, reference: str, language: str | None = "en") -> str:
    """Normalise a hypothesis so that how it writes a number is not an error.

    "1905" may have been said in several ways. A numeral in the hypothesis takes the reading closest
    to the reference, and any reading of a numeral in the reference takes the reference's own. The
    reference never changes, so all models are scored against the same words.
    """
    parts: list[tuple[str, ...]] = []
    hypothesis, done = hypothesis.lower(), 0
    for found in _numerals(language).finditer(hypothesis):
        parts += [(normalise(hypothesis[done : found.start()], language),), _readings(found[0], language)]
        done = found.end()
    parts.append((normalise(hypothesis[done:], language),))
    numerals = [found[0] for found in _numerals(language).finditer(reference.lower())]
    if len(parts) == 1 and not numerals:
        return parts[0][0]

    wanted = normalise(reference, language).split()

    def distance(text: str) -> int:
        return Levenshtein.distance(wanted, text.split())

    chosen = [readings[0] for readings in parts]
    for index, readings in enumerate(parts[: 4 * len(wanted)]):
        if len(readings) > 1:
            before, after = " ".join(chosen[:index]), " ".join(chosen[index + 1 :])
            chosen[index] = min(readings, key=lambda reading: distance(f"{before} {reading} {after}"))
    text = f" {' '.join(' '.join(chosen).split())} "
    for numeral in numerals:
        usual, *others = _readings(numeral, language)
        text = min([text, *(text.replace(f" {other} ", f" {usual} ") for other in others)], key=distance)
    return text.strip()


def describe(language: str) -> str:
    """The normaliser in a sentence, for reports."""
    numerals = f"numerals spelled out ({language})" if language in CONVERTER_CLASSES else "numerals kept"
    titles = ", Mr, Mrs and Dr written in full" if language == "en" else ""
    always = "Unicode NFKC, lower case, no tags such as [noise], no punctuation but apostrophes inside words"
    return f"{always}, {numerals}{titles}"


def _numerals(language: str | None) -> re.Pattern[str]:
    return _ENGLISH_NUMERAL if language == "en" else _OTHER_NUMERAL


@lru_cache(maxsize=4096)
def _readings(numeral: str, language: str | None) -> tuple[str, ...]:
    """The ways to say a numeral, the usual one first."""
    found = _numerals(language).fullmatch(numeral)
    if not found or language not in CONVERTER_CLASSES or len(numeral) > _LONGEST_NUMBER:
        return (clean(numeral),)
    if language != "en":
        whole, fraction, percent = found.groups()
        spelled = _cardinal(re.sub(r"\D", "", whole), fraction, language)
        return (clean(f"{spelled} {_PERCENT.get(language or '', '') if percent else ''}"),)

    currency, whole, fraction, suffix, scale, percent = found.groups()
    readings = _english(whole.replace(",", ""), suffix, may_be_year="," not in whole and not currency)
    unit, coin = _CURRENCIES.get(currency, ("", ""))
    unit = f"{scale or ''} {unit}{'s' if unit and (scale or whole != '1') else ''}".strip()
    if fraction:
        decimals = [f"point {' '.join(num2words(int(d)) for d in fraction)} {unit}"]
        pair = [f"{unit} {words}" for words in _english(fraction, None, may_be_year=False)]
        if currency and not scale:
            pair += [f"{unit} {link} {num2words(int(fraction))} {coin}" for link in ("", "and")]
        if not int(fraction):
            pair = [unit, "o'clock", *pair]
        endings = pair + decimals if (currency and not scale) or ":" in numeral else decimals + pair
    else:
        endings = [unit]
    if currency and fraction and not scale and not int(whole):
        readings, endings = [""], [f"{num2words(int(fraction))} {coin}"]
    signs = ["percent", "per cent"] if percent else [""]
    return tuple(dict.fromkeys(clean(" ".join(words)) for words in product(readings, endings, signs)))


def _cardinal(whole: str, fraction: str | None, language: str | None) -> str:
    """Large numbers stay digits: in some languages num2words fails or never returns on them."""
    written = f"{whole}.{fraction}" if fraction else whole
    try:
        return (
            num2words(float(written) if fraction else int(whole), lang=language)
            if len(whole) <= 6
            else written
        )
    except (TypeError, KeyError, IndexError, ValueError, NotImplementedError):
        return written


def _english(digits: str, suffix: str | None, may_be_year: bool) -> list[str]:
    number = int(digits)
    cardinal = clean(num2words(number, to="ordinal" if suffix and suffix != "s" else "cardinal"))
    readings = [cardinal.replace(" and ", " "), cardinal]
    readings += [f"a {words[4:]}" for words in readings if words.startswith("one ")]
    if suffix in (None, "s"):
        if 100 < number < 10_000:
            year = clean(num2words(number, to="year"))
            readings.insert(0 if may_be_year and 1100 <= number < 2100 else len(readings), year)
        one_by_one = " ".join(num2words(int(digit)) for digit in digits)
        spoken = [one_by_one, one_by_one.replace("zero", "oh")]
        readings = spoken + readings if digits[0] == "0" else readings + spoken
    if suffix == "s":
        readings = [f"{words[:-1]}ies" if words[-1] == "y" else f"{words}s" for words in readings]
    return readings
