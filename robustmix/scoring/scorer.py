"""How a corpus's references and a model's outputs are brought to one form before counting."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from robustmix import phones, text
from robustmix.corpus import Utterance
from robustmix.text.languages import apparent_language


@dataclass(frozen=True)
class Scorer:
    """`unit` is "word" or "phone". `silence` applies to phones and the others to words."""

    unit: str = "word"
    language: str | None = "en"
    silence: phones.Silence = "kept"
    normaliser: text.NormaliserLike = None

    @cached_property
    def _words(self) -> text.Normaliser:
        return text.load_normaliser(self.normaliser, self.language)

    @property
    def by_character(self) -> bool:
        """Whether a "word" is a character, as in languages that are written without spaces."""
        return self.unit == "word" and self._words.by_character

    def spoken(self, utterance: Utterance) -> str:
        """The reference as the corpus gives it."""
        return " ".join(utterance.phones) if self.unit == "phone" else utterance.text

    def reference(self, spoken: str) -> str:
        if self.unit == "phone":
            return " ".join(phones.fold(spoken.split(), self.silence))
        return self._words.reference(spoken)

    def hypothesis(self, output: str, spoken: str) -> str:
        if self.unit == "phone":
            return self.reference(output)
        return self._words.hypothesis(output, spoken)

    def describe(self) -> str:
        if self.unit == "phone":
            return f"phones folded to the 39-phone set, silence {self.silence}"
        return self._words.describe()


def word_scorer(
    utterances: Sequence[Utterance], language: str | None, normaliser: text.NormaliserLike = None
) -> Scorer:
    """Without a language, the references say which rules apply."""
    if not language and isinstance(normaliser, text.Normaliser):
        language = normaliser.language
    if not language:
        language = apparent_language(utterance.text for utterance in utterances)
    return Scorer(language=language, normaliser=normaliser)


def phone_scorer(utterances: Sequence[Utterance], merge: bool, inventory: Collection[str] | None) -> Scorer:
    """Silence is scored only if the references mark it and the model, as far as is known, can output it."""
    marked = any(phones.SILENCE in phones.fold(utterance.phones) for utterance in utterances)
    if not marked or (inventory is not None and phones.SILENCE not in inventory):
        return Scorer("phone", silence="dropped")
    return Scorer("phone", silence="merged" if merge else "kept")
