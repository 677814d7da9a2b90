"""From a model's output for one mixture to its row of counts."""

from collections.abc import Sequence

from robustmix.corpus import Utterance
from robustmix.corpus.splits import by_voice
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.scoring.counts import edits
from robustmix.scoring.leakage import words_from
from robustmix.scoring.scorer import phone_scorer, word_scorer
from robustmix.seeding import stable_hash
from robustmix.sweeps.plan import Trial
from robustmix.text import NormaliserLike


class Judge:
    def __init__(
        self,
        model: Model,
        utterances: Sequence[Utterance],
        language: str | None,
        merge_silence: bool,
        normaliser: NormaliserLike = None,
    ) -> None:
        self.model = model
        if model.unit == "phone":
            if bare := [utterance.id for utterance in utterances if not utterance.phones]:
                raise InputError(f"{model.name} outputs phones, and {bare[0]} has none: give --lexicon")
            self.scorer = phone_scorer(utterances, merge_silence, model.inventory)
        else:
            self.scorer = word_scorer(utterances, language, normaliser)
        self._by_character = self.scorer.by_character
        self._utterances = {utterance.id: utterance for utterance in utterances}
        self._everyone, self._by_voice = utterances, by_voice(utterances)
        self.references = {u.id: self.scorer.reference(self.scorer.spoken(u)) for u in utterances}
        if not any(self.references.values()):
            raise InputError("the data has no transcripts to score against")

    def row(self, trial: Trial, output: str) -> tuple[object, ...]:
        """The values of `store.COLUMNS`."""
        reference = self.references[trial.utterance]
        hypothesis = self.scorer.hypothesis(output, self.scorer.spoken(self._utterances[trial.utterance]))
        wanted, got = reference.split(), hypothesis.split()
        letters = ("".join(wanted), "".join(got)) if self._by_character else (reference, hypothesis)
        chars = (*edits(*letters), len(letters[0])) if self.model.unit == "word" else (0,) * 4
        leaked = followed = 0
        if trial.talker:
            other = [word for name in trial.heard for word in self.references[name].split()]
            leaked = words_from(got, other, wanted, self._decoy(trial.heard[0], trial, len(other)))
            followed = words_from(got, wanted, other, self._decoy(trial.utterance, trial, len(wanted)))
        place = self.model.name, trial.utterance, trial.condition, trial.level, trial.set
        played = " ".join(trial.heard), trial.signature, output, hypothesis
        return *place, *played, *edits(wanted, got), len(wanted), *chars, len(got), leaked, followed

    def _decoy(self, like: str, trial: Trial, length: int) -> list[str]:
        """Words that were not played, by the speaker of `like` if possible, who shares its vocabulary."""
        words: list[str] = []
        own = self._by_voice[self._utterances[like].voice]
        first = stable_hash(trial.utterance, trial.set, like)
        for pool in (own, self._everyone):
            for step in range(len(pool)):
                if len(words) >= length:
                    return words
                name = pool[(first + step) % len(pool)].id
                if name != trial.utterance and name not in trial.heard:
                    words += self.references[name].split()
        return words
