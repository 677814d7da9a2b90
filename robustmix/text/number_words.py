"""Words for numbers and signs in languages other than English, from num2words and Unicode's CLDR."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from itertools import starmap
from typing import Any

_REGIONS = {"fr": ("fr_BE", "fr_CH"), "pt": ("pt_PT",), "sr": ("sr_Latn",), "zh": ("zh_Hant",)}
# CLDR names a currency with its country. The word that two countries' names share is the one that is said.
_CURRENCIES = {
    "€": ("EUR", "EUR"),
    "$": ("USD", "CAD"),
    "£": ("GBP", "EGP"),
    "¥": ("JPY", "JPY"),
    "₹": ("INR", "PKR"),
    "₽": ("RUB", "BYN"),
    "₩": ("KRW", "KPW"),
    "₺": ("TRY", "ITL"),
}
_UNITS = {"%": "concentr-percent", "°": "temperature-generic", "°c": "temperature-celsius"}
# Where CLDR has no word, or not the one that people say.
_SAID = {
    "%": {
        "it": "{} per cento",
        "zh": "百分之{}",
        "yue": "百分之{}",
        "ko": "{} 퍼센트",
        "vi": "{} phần trăm",
        "ar": "{} بالمئة",
    },
    "°": {
        "zh": "{}度",
        "yue": "{}度",
        "pt": "{} graus",
        "nl": "{} graden",
        "th": "{} องศา",
        "hi": "{} डिग्री",
    },
    "$": {"tr": "{} dolar", "ja": "{}ドル", "th": "{} ดอลลาร์"},
    "¥": {"zh": "{}元"},
    "₺": {"tr": "{} lira"},
}
CURRENCY_SIGNS = "".join(_CURRENCIES)


@cache
def locale_of(language: str | None) -> Any:
    """CLDR's facts about the language, or None."""
    from babel import Locale, localedata

    return Locale.parse(language) if language and localedata.exists(language) else None


def usual(number: str, language: str | None, to: str = "cardinal") -> str | None:
    """The form that training text takes, for digits with an optional decimal point."""
    from num2words import CONVERTER_CLASSES, num2words

    whole, _, decimals = number.partition(".")
    said = None
    # In some languages num2words fails or never returns on large numbers.
    if language in CONVERTER_CLASSES and len(whole) <= 6:
        said = _exactly(number, lambda n: num2words(float(n) if decimals else int(n), lang=language, to=to))
    if said and decimals[:1] == "0" and int(decimals):
        # In some it says 3.05 as others say 3.5.
        tenfold = [words.replace(" ", "") for words in forms(f"{whole}.{int(decimals)}", language)]
        said = None if said.replace(" ", "") in tenfold else said
    # A whole number may stay digits, but a decimal would lose its point.
    return said or (next(iter(forms(number, language)), None) if decimals else None)


def forms(number: str, language: str | None, kind: str = "cardinal") -> list[str]:
    """Every gender and case of a number. `kind` is the start of the names of CLDR's rules."""
    said = [
        _exactly(number, partial(_by_rules, engine, name))
        for engine in _engines(language)
        for name, rules in engine.rulesets.items()
        if name.startswith(f"spellout-{kind}") and "financial" not in name and not rules.is_private
    ]
    return list(dict.fromkeys(filter(None, said)))


def _by_rules(engine: Any, name: str, number: str) -> str:
    return "".join(engine.iter_format_number(Decimal(number) if "." in number else int(number), name))


def _exactly(number: str, spell: Callable[[str], str]) -> str | None:
    """`spell(number)`, unless it drops a part, as both libraries do in some languages, and so says another number."""

    def alike(*pair: str) -> bool:
        return pair[0] != pair[1] and len({re.sub(r"[\s,\xad]", "", spell(one)) for one in pair}) == 1

    # Neither library's errors for a number that it cannot spell have a common base.
    with suppress(Exception):
        said = spell(number)
        is_exact = not any(starmap(alike, _confusable(number)))
        return said if is_exact and not ("." in number and re.search("[,・]", said)) else None
    return None


def _confusable(number: str) -> Iterator[tuple[str, str]]:
    """Pairs of numbers that are spelled alike if a part of `number` is lost."""
    whole, _, decimals = number.partition(".")
    if digits := decimals.rstrip("0"):
        yield number, f"{whole}.{digits[:-1]}{2 if digits[-1] == '1' else 1}"
        yield number, f"{whole}.{decimals.lstrip('0')}"
        if len(digits) > 2:
            yield number, f"{float(number):.2f}"
    if int(whole) >= 1000:
        yield whole, whole[:-2]
        groups = [int(group) for group in f"{int(whole):,}".split(",")]
        # The word for thousand or million may be missing, or may not show where its multiplier ends.
        for place, group in enumerate(groups[-2::-1], 1):
            if group:
                yield str(group * 1000**place), str(group)
                yield whole, str(int(whole) + groups[-1] * (1000**place - 1))


@cache
def _engines(language: str | None) -> list[Any]:
    from unicode_rbnf import RbnfEngine

    names = [language, *_REGIONS.get(language or "", ())]
    return [RbnfEngine.for_language(name) for name in names if name in RbnfEngine.get_supported_languages()]


def minus(language: str | None) -> str:
    """The word before a negative number, or the sign if none is known."""
    for negative, positive in zip(forms("-7", language), forms("7", language), strict=False):
        return negative.replace(positive, "")
    return "−"


def with_sign(sign: str, number: str, language: str | None) -> list[str]:
    """Patterns such as "{} euros" for a sign beside that number; none if no word is known."""
    from babel.numbers import get_currency_name
    from babel.units import format_unit

    said = [_SAID[sign][language]] if language and language in _SAID.get(sign, ()) else []
    if not (locale := locale_of(language)):
        return said
    if sign in _CURRENCIES:
        own, other = (get_currency_name(code, Decimal(number), locale).lower() for code in _CURRENCIES[sign])
        shared = [word for word in re.split(r"[\s-]", own) if word in re.split(r"[\s-]", other)]
        return said + [
            f"{{}} {name}" for name in (" ".join(shared), own) if name and own != _CURRENCIES[sign][0].lower()
        ]
    pattern = re.sub(
        r"\d(?:[\d.,'’\s]*\d)?", "{}", format_unit(Decimal(number), _UNITS[sign], "long", locale=locale)
    )
    return said + [pattern] * ("{}" in pattern and not re.search("[%٪°]", pattern))
