"""Choosing what counts as the same text: the default rules, a user's additions to them, a function, or nothing."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from robustmix.errors import InputError, first_line
from robustmix.files import PathLike
from robustmix.identity import fingerprint
from robustmix.importing import imported
from robustmix.text.equivalences import Equivalences
from robustmix.text.languages import UNSPACED, language_code
from robustmix.text.letters import characters
from robustmix.text.rules import Rules


class Normaliser:
    """Brings references and outputs to the form in which they are counted: units, with spaces between."""

    def __init__(self, spec: NormaliserLike, language: str | None, method: Rules | _Function) -> None:
        self.spec, self.language, self._method = spec, language, method
        self.by_character = language in UNSPACED
        self.reference: Callable[[str], str] = method.reference
        self.hypothesis: Callable[[str, str], str] = method.hypothesis
        """Takes an output, and the reference as the corpus gives it."""

    def describe(self) -> str:
        """A sentence that differs between any two normalisers whose results could."""
        return self._method.describe() + ("; each character counts as a word" if self.by_character else "")

    def identity(self) -> dict[str, str]:
        return {"normaliser": self.describe()}


NormaliserLike = Normaliser | PathLike | Callable[[str], str] | None


def load_normaliser(spec: NormaliserLike = None, language: str | None = None) -> Normaliser:
    """`spec` is None for the default, "none", a file of equivalences, py:module:function, or a function."""
    language = language_code(language) if language else None
    if isinstance(spec, Normaliser):
        return spec if language in (None, spec.language) else load_normaliser(spec.spec, language)
    method: Rules | _Function
    if spec is None or spec == "default":
        method = Rules(language)
    elif not isinstance(spec, str | os.PathLike):
        method = _Function(spec, language)
    elif isinstance(spec, str) and spec.lower() == "none":
        method = _Function(None, language)
    elif isinstance(spec, str) and spec.startswith("py:"):
        method = _Function(imported(spec), language)
    elif (path := Path(spec).expanduser()).is_file():
        method = Rules(language, Equivalences(path, Rules(language).reference))
    else:
        raise InputError(
            f"there is no normaliser {spec}: give none, a file of equivalences or py:module:function"
        )
    return Normaliser(spec, language, method)


class _Function:
    """A user's function, for references and outputs alike, in place of the rules. None leaves text as it is."""

    def __init__(self, function: Callable[[str], str] | None, language: str | None) -> None:
        self._function, self._split = function, language in UNSPACED
        self._sentence = "no normaliser: case and punctuation count"
        if function is None:
            return
        self._name = getattr(function, "__name__", type(function).__name__)
        if not callable(function):
            raise InputError(f"the normaliser {function!r:.40} is not a function from text to text")
        if isinstance(function, type):
            self._function = self._called(function)
        # Installed code is otherwise known by its name alone, and an upgrade may change what it forgives.
        source = getattr(inspect.getmodule(function), "__file__", None) or ""
        code = fingerprint(self._function, Path(source) if "-packages" in source else None)
        self._sentence = f"the user's normaliser {self._name} ({code[:8]})"

    def _called(self, function: Callable[..., Any], *arguments: str) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            given = "".join(f" on {text!r:.60}" for text in arguments)
            raise InputError(f"the normaliser {self._name} failed{given}: {first_line(error)}") from error

    def reference(self, text: str) -> str:
        if self._function is not None and not isinstance(text := self._called(self._function, text), str):
            raise InputError(
                f"the normaliser {self._name} returned {type(text).__name__}: it must return text"
            )
        text = " ".join(text.split())
        return characters(text) if self._split else text

    def hypothesis(self, output: str, _reference: str) -> str:
        return self.reference(output)

    def describe(self) -> str:
        return self._sentence
