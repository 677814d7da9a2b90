"""What numerals look like in every language."""

import re
import unicodedata

MINUS = r"(?<![^\s(])[-−]"
# With a plain slash, only what can hardly be a date or a score.
FRACTION = (
    r"(?:\d{1,6} ?)?[¼-¾⅐-⅞]|(?<![\d/])(?:\d{1,6} )?(?:1[/⁄][2-58]|2[/⁄]3|3[/⁄][48]|[57][/⁄]8)(?![\d/])"
)


def fraction_of(numeral: str) -> tuple[str, int, int] | None:
    """The digits of the whole part, the numerator and the denominator, if it is a fraction."""
    if not re.fullmatch(FRACTION, numeral):
        return None
    spaced = re.sub("(?=[¼-¾⅐-⅞])", " ", numeral)
    *whole, above, below = re.findall(r"\d+", unicodedata.normalize("NFKC", spaced))
    return "".join(whole), int(above), int(below)
