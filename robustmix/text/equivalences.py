"""A user's file of words and phrases that count as the same."""

import re
from collections.abc import Callable
from pathlib import Path

from robustmix.errors import InputError
from robustmix.files import numbered_lines
from robustmix.identity import digest


class Equivalences:
    """Lines such as "wifi = wi fi". All forms become the first, or nothing if one is empty."""

    def __init__(self, path: Path, scored: Callable[[str], str]) -> None:
        """`scored` brings each form to the shape in which text will be given."""
        groups: dict[str, list[str]] = {}
        for place, line in numbered_lines(path):
            if line.startswith("#"):
                continue
            written = [form.strip() for form in re.split("=>?|＝", line.partition(" #")[0])]
            if len(written) < 2 or not any(written):
                raise InputError(
                    f"{place} is not an equivalence: put = between the forms, as in 'wifi = wi fi'"
                )
            forms = [scored(form) for form in written]
            lost = [form for form, left in zip(written, forms, strict=True) if form and not left]
            if lost and all(written) and any(forms):
                raise InputError(
                    f"{place}: {lost[0]} is never scored, so it cannot stand for a word: remove it"
                )
            # Lines that share a form are one group.
            group = groups.setdefault(forms[0], [forms[0]])
            for form in forms[1:]:
                if (other := groups.get(form, [form])) is not group:
                    group += other
                    groups |= dict.fromkeys(other, group)
        self._table = {
            form: group[0] if groups.get("") is not group else "" for form, group in groups.items() if form
        }
        self._longest: dict[str, int] = {}
        for first, *rest in map(str.split, self._table):
            self._longest[first] = max(self._longest.get(first, 0), len(rest) + 1)
        self.digest = digest(sorted(self._table.items()))[:8]

    def __call__(self, text: str) -> str:
        """From left to right, the longest form wins."""
        words, done, result = text.split(), 0, []
        while done < len(words):
            new, taken = words[done], 1
            for length in range(min(self._longest.get(new, 0), len(words) - done), 0, -1):
                if (form := " ".join(words[done : done + length])) in self._table:
                    new, taken = self._table[form], length
                    break
            result.append(new)
            done += taken
        return " ".join(filter(None, result))
