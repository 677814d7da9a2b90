"""The ways to say a numeral in English."""

import re
from itertools import product

from robustmix.text.letters import clean
from robustmix.text.number_patterns import FRACTION, MINUS, fraction_of

_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_NUMBER = (
    rf"({MINUS})?([$£€¥₹]?)(\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:([.:])(\d+))?(?:['’]?(st|nd|rd|th|s)\b)?"
    r"( (?:thousand|[mb]illion|trillion)\b)?( ?%| ?°(?: ?[cf]\b)?| ?[$£€¢](?! ?\d))?([-–](?=[$£€]?\d))?"
)
_DATE = rf"\b({_MONTH}) ({_DAY})\b(?![.,:/]\d|[-–'’⁄]| ?[%°$£€¢¼-¾]| (?:thousand|\w+illion))|\b({_DAY}) ({_MONTH})\b"
NUMERAL = f"{_DATE}|(?:{FRACTION})(?: ?%)?|{_NUMBER}"

_CURRENCIES = {
    "$": ("dollar", "cents"),
    "£": ("pound", "pence"),
    "€": ("euro", "cents"),
    "¢": ("cent", ""),
    "¥": ("yen", "sen"),
    "₹": ("rupee", "paise"),
}
_SIGNS = {
    "%": ["percent", "per cent"],
    "°": ["degrees"],
    "°c": ["degrees celsius"],
    "°f": ["degrees fahrenheit"],
}


def readings(numeral: str) -> list[str]:
    """For a match of `NUMERAL`, with the usual reading first."""
    numeral = numeral.lower()
    if found := re.fullmatch(_DATE, numeral):
        return _date(*found.groups())
    if parts := fraction_of(numeral.rstrip(" %")):
        return [" ".join(words) for words in product(_fraction(*parts), _SIGNS.get(numeral[-1], [""]))]
    found = re.fullmatch(_NUMBER, numeral.rstrip("-–"))
    if not found:
        return [numeral]
    minus, currency, whole, mark, fraction, suffix, scale, sign, _ = found.groups("")
    sign = sign.replace(" ", "")
    if sign in _CURRENCIES:
        currency, sign = sign, ""
    numbers = _whole(whole.replace(",", ""), suffix, may_be_year="," not in whole and not currency)
    unit, coin = _CURRENCIES.get(currency, ("", ""))
    unit = f"{scale} {unit}{'s' if unit not in ('', 'yen') and (scale or whole != '1') else ''}"
    endings = [unit]
    if fraction:
        endings = [f"point {_digits(fraction)} {unit}"]
        endings += [words.replace("zero", "oh") for words in endings]
        if not int(fraction):
            endings.append(unit)
        if currency and not scale and len(fraction) == 2:
            numbers, endings = _price(numbers, int(whole.replace(",", "")), fraction, unit, coin, endings)
        elif mark == ":":
            endings = _minutes(fraction)
        elif len(fraction) == 2 and not (scale or sign):
            endings += _minutes(fraction)
    starts = ["minus", "negative"] if minus else [""]
    ends = ["", "to"] if numeral[-1] in "-–" else [""]
    return [" ".join(words) for words in product(starts, numbers, endings, _SIGNS.get(sign, [""]), ends)]


def _spelled(number: int | str, to: str = "cardinal") -> str:
    from num2words import num2words

    return clean(num2words(int(number), to=to))


def _digits(digits: str) -> str:
    return " ".join(map(_spelled, digits))


def _whole(digits: str, suffix: str = "", may_be_year: bool = False) -> list[str]:
    number = int(digits)
    cardinal = _spelled(number, "ordinal" if suffix not in ("", "s") else "cardinal")
    said = [cardinal.replace(" and ", " "), cardinal]
    said += [f"a {words[4:]}" for words in said if words.startswith("one ")]
    if suffix in ("", "s"):
        if 100 < number < 10_000:
            said.insert(0 if may_be_year and 1100 <= number < 2100 else len(said), _spelled(number, "year"))
        one_by_one = [_digits(digits), _digits(digits).replace("zero", "oh")]
        said = one_by_one + said if digits[0] == "0" else said + one_by_one
    if suffix == "s":
        said = [f"{words[:-1]}ies" if words[-1] == "y" else f"{words}s" for words in said]
    return said


def _minutes(digits: str) -> list[str]:
    if not int(digits):
        return ["", "o'clock"]
    return _whole(digits)[:2] if digits[0] == "0" else _whole(digits)


def _price(
    numbers: list[str], whole: int, cents: str, unit: str, coin: str, decimals: list[str]
) -> tuple[list[str], list[str]]:
    """The readings before the decimal point, and those after it."""
    coins = f"{_spelled(cents)} {coin}"
    if not whole:
        return [""], [coins]
    if not int(cents):
        return numbers, [unit, *decimals]
    short = _whole(cents)
    return numbers, [
        *(f"{unit} {words}" for words in short),
        f"{unit} {coins}",
        f"{unit} and {coins}",
        *short,
        *decimals,
    ]


def _date(month: str | None, day: str | None, day_first: str | None, month_last: str | None) -> list[str]:
    written = day or day_first or ""
    digits = written.rstrip("stndrh")
    usual, ordinal = _whole(digits, written[len(digits) :]), _spelled(digits, "ordinal")
    if month:
        return [f"{month} {words}" for words in (*usual, ordinal, f"the {ordinal}")]
    return [f"{words} {month_last}" for words in (*usual, ordinal, f"{ordinal} of", f"the {ordinal} of")]


def _fraction(whole: str, above: int, below: int) -> list[str]:
    names = {2: ["half"], 4: ["quarter", "fourth"]}.get(below) or [_spelled(below, "ordinal")]
    counts = (
        [_spelled(above)]
        if above > 1
        else ["a", "one"]
        if whole and below != 8
        else ["one", "an" if below == 8 else "a"]
    )
    parts = [f"{count} {name}{'s' * (above > 1)}" for name in names for count in counts]
    if whole:
        return [f"{number} and {part}" for number in _whole(whole) for part in parts]
    return [*parts, *["half"] * (below == 2), f"{_spelled(above)} {_spelled(below)}"]
