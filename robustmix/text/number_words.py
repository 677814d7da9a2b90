"""Words for numbers and signs in languages other than English, from num2words and Unicode's CLDR."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache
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

    whole, _, fraction = number.partition(".")
    # In some languages num2words fails or never returns on large numbers.
    if language not in CONVERTER_CLASSES or len(whole) > 6:
        return None
    # In some it rounds to two decimals, or loses their leading zero.
    if (len(fraction) > 2 or (fraction[:1] == "0" and int(fraction))) and (exact := forms(number, language)):
        return exact[0]
    with suppress(TypeError, LookupError, ValueError, NotImplementedError, ArithmeticError):
        return num2words(float(number) if fraction else int(whole), lang=language, to=to)
    return None


def forms(number: str, language: str | None, kind: str = "cardinal") -> list[str]:
    """Every gender and case of a number. `kind` is the start of the names of CLDR's rules."""
    said = []
    for engine in _engines(language):
        for name in engine.rulesets:
            if (
                name.startswith(f"spellout-{kind}")
                and "financial" not in name
                and not engine.rulesets[name].is_private
            ):
                with suppress(Exception):  # Its errors for a number that has no rule share no base.
                    said.append(
                        "".join(
                            engine.iter_format_number(Decimal(number) if "." in number else int(number), name)
                        )
                    )
    return list(dict.fromkeys(said))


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

    said = [_SAID[sign][language]] if language in _SAID.get(sign, ()) else []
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
