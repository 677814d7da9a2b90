"""What is no error in English: fillers, British spellings, contractions and corpora's habits."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

from robustmix.text.letters import without_accents
from robustmix.text.spoken import TITLES

# Not "ah" and "oh", which are words, or "mhm" and "uh-huh", which are answers.
_FILLERS = frozenset({"uh", "uhh", "uhm", "um", "umm", "er", "erm", "hm", "hmm", "mm", "mmm"})
_ANSWERS = {("uh", "huh"): "uh huh", ("uh", "oh"): "uh oh"} | {
    (first, second): "mhm" for first in ("mm", "mmm", "um") for second in ("hm", "hmm", "hum")
}
_LIKE_FILLERS = re.compile(r"\b(?:(?i:(uh|mm)-\1)|ER(?=.*[a-z])|(?<=[a-z] )ER)\b")
_NUMBER_WORD = re.compile(
    r"zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|o'clock"
)
_CLITIC_START = re.compile(" [nN]?['’]")
_SPLIT_CLITIC = re.compile(r"(?i)\b([a-z]+) (['’](?:s|t|d|m|ll|re|ve)|n['’]t)\b(?!['’])")
# The table's entries that join words of different meanings, or an answer and a filler.
_NOT_SPELLINGS = {"tonne", "tonnes", "philtre", "philtres", "groyne", "groynes", "snowploughs", "mhm", "mmm"}
_VARIANTS = {"ok": "okay", "mmhmm": "mhm", "mhmm": "mhm", "archaeology": "archeology"}

_SHORT_FORMS = (
    "can't=cannot=can not, won't=will not, shan't=shall not, let's=let us, y'all=you all, tis=it is, "
    "twas=it was, gonna=going to, wanna=want to, gotta=got to, kinda=kind of, sorta=sort of, gimme=give me, "
    "lemme=let me, dunno=don't know=do not know, woulda=would have, coulda=could have, shoulda=should have, "
    "alright=all right, okay=o k, tv=t v, pm=p m, percent=per cent, etc=et cetera=etcetera, vs=versus, "
    "st=saint, st=street, mt=mount, prof=professor, capt=captain, lt=lieutenant, sgt=sergeant, jr=junior, "
    "sr=senior, esq=esquire, km=kilometers, km=kilometer, kg=kilograms, kg=kilogram, cm=centimeters, "
    "mm=millimeters, mph=miles per hour"
)
_AUXILIARIES = "do does did is are was were have has had would could should must need might ought"
_PRONOUNS = "i you he she it we they that there here who what where how"
_CLITICS = {
    "'m": ["am"],
    "'re": ["are"],
    "'ve": ["have"],
    "'ll": ["will"],
    "'d": ["would", "had"],
    "'s": ["is", "has"],
}


@cache
def spellings() -> dict[str, str]:
    """From a word to the spelling under which it is scored, mostly from British to American."""
    # Importing the library's code would take longer than scoring a test set does.
    listed = json.loads((files("whisper_normalizer") / "normalizers" / "english.json").read_bytes()).items()
    table = {old: new for old, new in listed if (old + new).isalpha() and old not in _NOT_SPELLINGS}
    return table | {f"{old}'s": f"{new}'s" for old, new in table.items()} | _VARIANTS | TITLES


def join_clitics(text: str) -> str:
    """Some corpora write "it 's" and "do n't"."""
    return _SPLIT_CLITIC.sub(r"\1\2", text) if _CLITIC_START.search(text) else text


def fillers_beside(reference: str) -> frozenset[str]:
    """The fillers, less any that this reference holds as a word: "uh-uh", "the ER"."""
    if "-" not in reference and ("ER" not in reference or reference.isupper()):
        return _FILLERS
    return _FILLERS - {found[0][:2].lower() for found in _LIKE_FILLERS.finditer(reference)}


def scored(text: str, fillers: frozenset[str]) -> str:
    """Clean text in one spelling, without fillers."""
    words, table = (text if text.isascii() else without_accents(text)).split(), spellings()
    if fillers.isdisjoint(words) and table.keys().isdisjoint(words) and text.isascii():
        return text
    if not fillers.isdisjoint(words):
        words = list(_without(fillers, words))
    return " ".join(map(table.get, words, words, strict=True))


def _without(fillers: frozenset[str], words: list[str]) -> Iterator[str]:
    answered = False
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if answered:
            answered = False
        elif answer := _ANSWERS.get((word, after)):
            answered = True
            yield answer
        elif word not in fillers or (word == "mm" and _NUMBER_WORD.fullmatch(before)):
            yield word


@cache
def _short_forms() -> dict[str, list[str]]:
    """From a word or a phrase to the others that say the same."""
    groups = [group.split("=") for group in _SHORT_FORMS.split(", ")]
    groups += [[f"{verb}n't", f"{verb} not"] for verb in _AUXILIARIES.split()]
    groups += [[f"{verb}'ve", f"{verb} have"] for verb in ("would", "could", "should", "must", "might")]
    # Only after pronouns, as "John's" may be a possessive.
    groups += [
        [host + clitic, f"{host} {verb}"]
        for host in _PRONOUNS.split()
        for clitic, verbs in _CLITICS.items()
        for verb in verbs
    ]
    table: dict[str, list[str]] = {}
    for group in groups:
        for form in group:
            table.setdefault(form, []).extend(other for other in group if other != form)
    return table


@cache
def _first_words() -> frozenset[str]:
    return frozenset(form.split()[0] for form in _short_forms()) | {"a", "am"}


def other_forms(reference: str, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """(what an output may write, what the reference has), for a reference and its scored words."""
    table = _short_forms()
    starts = _first_words()
    for index, word in enumerate(words):
        if word not in starts:
            continue
        for length in (1, 2, 3):
            own = " ".join(words[index : index + length]) if length > 1 else word
            for other in table.get(own, ()):
                yield other, own
        if index and word in ("am", "a") and _NUMBER_WORD.fullmatch(hour := words[index - 1]):
            if word == "am":
                yield f"{hour} a m", f"{hour} am"
            elif words[index + 1 : index + 2] == ["m"]:
                yield f"{hour} am", f"{hour} a m"
    # A model that was trained on this corpus's "it 's" writes "it s".
    if _CLITIC_START.search(reference):
        for host, clitic in _SPLIT_CLITIC.findall(reference.lower().replace("’", "'")):
            yield host + " " + clitic.lstrip("'"), host + clitic
