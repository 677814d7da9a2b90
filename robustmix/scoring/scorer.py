"""How a corpus's references and a model's outputs are brought to one form before counting."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from robustmix import phones, text
from robustmix.corpus import Utterance
from robustmix.corpus.model import in_arpabet
from robustmix.text.languages import apparent_language

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scorer:
    """`unit` is "word" or "phone". `language` and `normaliser` apply to words, and the others to phones."""

    unit: str = "word"
    language: str | None = "en"
    silence: phones.Silence = "kept"
    normaliser: text.NormaliserLike = None
    arpabet: bool = True
    """Whether the phones are ARPAbet's or TIMIT's, the only ones that are folded."""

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
            return " ".join(phones.fold(spoken.split(), self.silence, self.arpabet))
        return self._words.reference(spoken)

    def hypothesis(self, output: str, spoken: str) -> str:
        if self.unit == "phone":
            return self.reference(output)
        return self._words.hypothesis(output, spoken)

    def describe(self) -> str:
        if self.unit == "phone":
            kept = "folded to the 39-phone set" if self.arpabet else "as written"
            return f"phones {kept}, silence {self.silence}"
        return self._words.describe()


def word_scorer(
    utterances: Sequence[Utterance], language: str | None, normaliser: text.NormaliserLike = None
) -> Scorer:
    """Without a language, the references say which rules apply."""
    if not language and isinstance(normaliser, text.Normaliser):
        language = normaliser.language
    if not language:
        language = apparent_language(utterance.text for utterance in utterances)
    if not language:
        logger.warning("The language is unknown, so a numeral and its words will differ: give --language")
    return Scorer(language=language, normaliser=normaliser)


def phone_scorer(utterances: Sequence[Utterance], merge: bool, inventory: Collection[str] | None) -> Scorer:
    """Silence is scored only if the references mark it and the model, as far as is known, can output it."""
    arpabet, labels = in_arpabet(utterances), {label for u in utterances for label in u.phones}
    if any(phones.SILENCE not in phones.fold(own, arpabet=arpabet) for own in (labels, inventory or labels)):
        return Scorer("phone", silence="dropped", arpabet=arpabet)
    return Scorer("phone", silence="merged" if merge else "kept", arpabet=arpabet)
