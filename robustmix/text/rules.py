"""The default normaliser: the spoken form, and on top of it what each language may write in several ways."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version

from rapidfuzz.distance import Levenshtein

from robustmix.identity import digest
from robustmix.text import english
from robustmix.text.equivalences import Equivalences
from robustmix.text.languages import CHINESE, UNSPACED
from robustmix.text.letters import characters, clean, one_spelling, simplifier, without_accents
from robustmix.text.numerals import Readings
from robustmix.text.spoken import parts_said, readings_of, usual_reading
from robustmix.text.tags import split_at_tags

VERSION = 2
"""Raise it with any change in this package that can change a count."""

_PLAIN = re.compile(r"""[A-Za-z ,.?!;:'"-]*""")
"""Most outputs hold no tag or numeral, and this is the quickest way to tell."""


@dataclass(slots=True)
class _Reference:
    text: str
    fillers: frozenset[str]
    swaps: list[tuple[str, str]]
    """Other ways to write stretches of it, and its own way, each between spaces."""


class Rules:
    """An output takes the reference's way of writing the same speech. The reference never changes."""

    def __init__(self, language: str | None, equivalences: Equivalences | None = None) -> None:
        self.language, self._equivalences = language, equivalences
        self._references: dict[str, _Reference] = {}

    def reference(self, text: str) -> str:
        return self._scored(usual_reading(self._parts(text)), self._fillers(text))

    def hypothesis(self, output: str, text: str) -> str:
        reference = self._references.get(text) or self._references.setdefault(text, self._prepared(text))
        if output == text:
            return reference.text
        if _PLAIN.fullmatch(output) and " '" not in output and " n'" not in output.lower():
            said = clean(output, self.language)
        else:
            said = self._closest_reading(list(self._output_parts(output, reference)), reference)
        got = self._scored(said, reference.fillers)
        if self.language == "el" and (text.isupper() or output.isupper()):
            # Greek capitals carry no accents.
            own = {without_accents(word): word for word in reference.text.split()}
            kept = set(reference.text.split())
            got = " ".join(
                word if word in kept else own.get(without_accents(word), word) for word in got.split()
            )
        return _swapped(got, reference) if reference.swaps and got != reference.text else got

    def describe(self) -> str:
        libraries = ["num2words"] if self.language == "en" else ["num2words", "unicode-rbnf", "babel"]
        tables = [version(name) for name in libraries + ["opencc"] * (self.language in CHINESE)]
        if self.language == "en":
            forgiven = "fillers, contractions or British spellings"
            tables.append(repr(sorted(english.spellings().items())))
        else:
            forgiven = "or optional marks"
        whose = f"for {self.language}" if self.language else "for an unknown language"
        own = f", with the user's equivalences ({self._equivalences.digest})" if self._equivalences else ""
        return (
            f"robustmix's rules {whose} (version {VERSION}, tables {digest(*tables)[:8]}){own}: "
            f"no errors for case, punctuation, sound tags, the writing of numerals, {forgiven}"
        )

    def _fillers(self, text: str) -> frozenset[str]:
        return english.fillers_beside(text) if self.language == "en" else frozenset()

    def _parts(self, text: str) -> Iterator[Readings]:
        if self.language == "en":
            return parts_said(english.join_clitics(text), "en")
        return map(_words_first, parts_said(text, self.language))

    def _scored(self, said: str, fillers: frozenset[str]) -> str:
        """From the spoken form to the scored one."""
        if self.language == "en":
            said = english.scored(said, fillers)
        else:
            if self.language in CHINESE:
                said = simplifier()(said.replace(" ", ""))
            said = one_spelling("zh" if self.language in CHINESE else self.language)(said)
            said = characters(said) if self.language in UNSPACED else " ".join(said.split())
        return self._equivalences(said) if self._equivalences else said

    def _prepared(self, text: str) -> _Reference:
        parts, fillers = list(self._parts(text)), self._fillers(text)
        scored = self._scored(usual_reading(parts), fillers)
        pairs = list(english.other_forms(text, scored.split())) if self.language == "en" else []
        for readings in dict.fromkeys(parts):
            if len(readings) > 1:
                own, *others = (self._scored(reading, fillers) for reading in readings)
                pairs += [(other, own) for other in others if other and other != own]
        # The longest first, so that "one hundred" does not take the start of "one hundred and five".
        pairs = sorted(dict.fromkeys(pairs), key=lambda pair: -len(pair[0]))
        return _Reference(scored, fillers, [(f" {other} ", f" {own} ") for other, own in pairs])

    def _output_parts(self, output: str, reference: _Reference) -> Iterator[Readings]:
        for piece, kind in split_at_tags(
            english.join_clitics(output) if self.language == "en" else output, self.language
        ):
            if kind == "words":
                yield from map(_words_first, readings_of(piece, self.language))
            elif words := usual_reading(readings_of(piece, self.language)):
                # A tag that shares a word with the reference by chance earns nothing.
                was_read = f" {self._scored(words, reference.fillers)} " in f" {reference.text} "
                yield ("", words) if was_read or kind == "either" else ("",)

    def _closest_reading(self, parts: list[Readings], reference: _Reference) -> str:
        """Each part in turn takes the reading that leaves the fewest errors."""
        if len(parts) == 1:
            return parts[0][0]
        wanted = reference.text.split()
        # What a runaway output holds beyond this is wrong however it is read.
        open_parts, rest = parts[: 4 * len(wanted) + 1], parts[4 * len(wanted) + 1 :]
        known = set(wanted)
        chosen = [readings[0] for readings in open_parts]
        scored = [self._scored(reading, reference.fillers).split() for reading in chosen]
        for index, readings in enumerate(open_parts):
            if len(readings) == 1:
                continue
            before, after = (
                [word for part in side for word in part] for side in (scored[:index], scored[index + 1 :])
            )
            fewest = Levenshtein.distance(wanted, before + scored[index] + after)
            for reading in readings[1:]:
                if known.isdisjoint(words := self._scored(reading, reference.fillers).split()):
                    continue
                errors = Levenshtein.distance(wanted, before + words + after, score_cutoff=fewest)
                if errors < fewest:
                    fewest, chosen[index], scored[index] = errors, reading, words
        return " ".join(filter(None, [*chosen, usual_reading(rest)]))


def _words_first(readings: Readings) -> Readings:
    """Where training text keeps digits, scoring still counts what is said."""
    if len(readings) > 1 and re.search(r"\d", readings[0]):
        return tuple(sorted(readings, key=lambda reading: bool(re.search(r"\d", reading))))
    return readings


def _swapped(got: str, reference: _Reference) -> str:
    """`got`, with the reference's own way of writing wherever that leaves fewer errors."""
    text, fewest, wanted = f" {got} ", -1, reference.text.split()
    for other, own in reference.swaps:
        at, tries = text.find(other), len(wanted)
        while at >= 0 and tries:
            if fewest < 0:
                fewest = Levenshtein.distance(wanted, text.split())
            changed = text[:at] + own + text[at + len(other) :]
            if (errors := Levenshtein.distance(wanted, changed.split(), score_cutoff=fewest)) < fewest:
                text, fewest = changed, errors
            at, tries = text.find(other, at + 1), tries - 1
    return text.strip()
