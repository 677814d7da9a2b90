"""Phone labels: spelling them one way, and folding TIMIT's 61 to the 39 that are scored."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import Literal

SILENCE = "sil"

Silence = Literal["kept", "merged", "dropped"]

_FOLD = {
    "ao": "aa",
    "ax": "ah",
    "ax-h": "ah",
    "axr": "er",
    "hv": "hh",
    "ix": "ih",
    "el": "l",
    "em": "m",
    "en": "n",
    "nx": "n",
    "eng": "ng",
    "zh": "sh",
    "ux": "uw",
    "q": "",
    **dict.fromkeys(["bcl", "dcl", "gcl", "pcl", "tcl", "kcl", "cl", "vcl", "h#", "pau", "epi"], SILENCE),
}
_PAUSES = {"", SILENCE, "sp", "spn", "<eps>", "<sil>", "<p:>"}
_ARPABET = {
    *_FOLD,
    *"aa ae ah aw ay ch dh dx eh er ey hh ih iy jh ng ow oy sh th uh uw".split(),  # noqa: SIM905
    *"bdfgklmnprstvwyz",
    SILENCE,
}


@lru_cache(maxsize=4096)
def tidy(label: str, arpabet: bool = True) -> str:
    """Without stress marks or Kaldi's word position. Pauses become `sil`.

    ARPAbet goes to lower case and loses its stress digits. In other sets, capitals and digits tell phones apart.
    """
    label = label.strip()
    if label[-2:] in ("_B", "_I", "_E", "_S"):
        label = label[:-2]
    if label.lower() in _PAUSES:
        return SILENCE
    if arpabet:
        label = label.lower()
        if len(label) == 3 and label[0] in "aeiou" and label[2] in "012":
            label = label[:2]
    return label.replace("ˈ", "").replace("ˌ", "").replace(" ", "_")


def is_arpabet(labels: Iterable[str]) -> bool:
    """Whether labels are ARPAbet or TIMIT's, and not IPA, SAMPA or pinyin. The more labels, the surer.

    All sets share single consonants, so those with a spelling of ARPAbet's own are weighed against strangers.
    """
    phones = {tidy(label) for label in set(labels)}
    strangers = sum(phone[:1] not in "<[+" for phone in phones - _ARPABET)
    return 2 * strangers <= sum(len(phone) > 1 for phone in phones & _ARPABET - {SILENCE})


def fold_one(phone: str, arpabet: bool = True) -> str:
    """The scored class of a phone; empty for TIMIT's glottal stop, which is not scored. Only ARPAbet folds."""
    return _FOLD.get(phone, phone) if arpabet else phone


def fold(phones: Iterable[str], silence: Silence = "kept", arpabet: bool = True) -> list[str]:
    """The phones as they are scored. `arpabet` is their corpus's, since a few phones cannot show their set."""
    folded = [scored for phone in phones if (scored := fold_one(tidy(phone, arpabet), arpabet))]
    if silence == "dropped":
        return [phone for phone in folded if phone != SILENCE]
    if silence == "merged":
        return [p for phone, run in groupby(folded) for p in ([phone] if phone == SILENCE else run)]
    return folded
