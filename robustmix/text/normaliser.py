"""What counts as the same text in scoring."""

from collections.abc import Callable
from dataclasses import dataclass

from robustmix.files import PathLike
from robustmix.text import spoken


@dataclass(frozen=True)
class Normaliser:
    language: str | None = None

    def reference(self, text: str) -> str:
        return spoken.normalise(text, self.language or "en")

    def hypothesis(self, output: str, text: str) -> str:
        return spoken.normalise_against(output, text, self.language or "en")

    def describe(self) -> str:
        return spoken.describe(self.language or "en")


NormaliserLike = Normaliser | PathLike | Callable[[str], str] | None


def load_normaliser(spec: NormaliserLike, language: str | None) -> Normaliser:
    """`spec` is None for the default, "none", a file of equivalences, py:module:function, or a function."""
    return Normaliser(language)
