"""Phone labels: spelling them one way, and folding TIMIT's 61 to the 39 that are scored."""

from collections.abc import Iterable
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
_PAUSES = {"", "sp", "spn", "<eps>", "<sil>"}


def tidy(label: str) -> str:
    """Lower case, without ARPAbet's stress digit or Kaldi's word position. Pauses become `sil`."""
    label = label.strip()
    if label[-2:] in ("_B", "_I", "_E", "_S"):
        label = label[:-2]
    label = label.lower()
    if len(label) == 3 and label[0] in "aeiou" and label[2] in "012":
        label = label[:2]
    return SILENCE if label in _PAUSES else label.replace("ˈ", "").replace("ˌ", "").replace(" ", "_")


def fold_one(phone: str) -> str:
    """The scored class of a phone; empty for the glottal stop, which is not scored."""
    return _FOLD.get(phone, phone)


def fold(phones: Iterable[str], silence: Silence = "kept") -> list[str]:
    folded = [scored for phone in phones if (scored := fold_one(tidy(phone)))]
    if silence == "dropped":
        return [phone for phone in folded if phone != SILENCE]
    if silence == "merged":
        return [p for phone, run in groupby(folded) for p in ([phone] if phone == SILENCE else run)]
    return folded
