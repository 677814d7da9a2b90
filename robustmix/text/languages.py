"""Which language is meant."""

from contextlib import suppress
from functools import cache

from robustmix.errors import InputError

# Bokmål is what corpora and models mean by Norwegian. kz, Kazakhstan's code, is a common one for Kazakh.
_ALSO = {"nb": "no", "kz": "kk"}


@cache
def language_code(spelling: str) -> str:
    """One code for every spelling of a language: en-US, en_GB, EN, eng and English all give "en".

    It is BCP 47's, without script or region. A macrolanguage stands for its main member, as zh does for cmn.
    """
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
