"""How a corpus's references and a model's outputs are brought to one form before counting."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from robustmix import phones, text
from robustmix.corpus import Utterance


@dataclass(frozen=True)
class Scorer:
    """`unit` is "word" or "phone". `silence` applies to phones and `language` to words."""

    unit: str = "word"
    language: str = "en"
    silence: phones.Silence = "kept"

    def spoken(self, utterance: Utterance) -> str:
        """The reference as the corpus gives it."""
        return " ".join(utterance.phones) if self.unit == "phone" else utterance.text

    def reference(self, spoken: str) -> str:
        if self.unit == "phone":
            return " ".join(phones.fold(spoken.split(), self.silence))
        return text.normalise(spoken, self.language)

    def hypothesis(self, output: str, spoken: str) -> str:
        if self.unit == "phone":
            return self.reference(output)
        return text.normalise_against(output, spoken, self.language)

    def describe(self) -> str:
        if self.unit == "phone":
            return f"phones folded to the 39-phone set, silence {self.silence}"
        return text.describe(self.language)


def phone_scorer(utterances: Sequence[Utterance], merge: bool, inventory: Collection[str] | None) -> Scorer:
    """Silence is scored only if the references mark it and the model, as far as is known, can output it."""
    marked = any(phones.SILENCE in phones.fold(utterance.phones) for utterance in utterances)
    if not marked or (inventory is not None and phones.SILENCE not in inventory):
        return Scorer("phone", silence="dropped")
    return Scorer("phone", silence="merged" if merge else "kept")
