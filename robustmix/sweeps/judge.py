"""From a model's output for one mixture to its row of counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from robustmix.corpus import Utterance
from robustmix.corpus.splits import by_voice
from robustmix.errors import InputError, some
from robustmix.recognizers import Model
from robustmix.recognizers.model import BARE
from robustmix.results import store
from robustmix.scoring.counts import edits
from robustmix.scoring.doubt import runs_away
from robustmix.scoring.leakage import words_from
from robustmix.scoring.scorer import phone_scorer, word_scorer
from robustmix.seeding import stable_hash
from robustmix.sweeps import played
from robustmix.sweeps.plan import Trial
from robustmix.text import NormaliserLike, normalise
from robustmix.text.languages import apparent_language

Rows = list[tuple[object, ...]]

_VOID = "Utterances that do not count for"


class Judge:
    """`talkers` are the utterances of other corpora that a curve mixes in.

    Those in `void` count for nothing, and those in `unheard` have no reference yet.
    """

    def __init__(
        self,
        model: Model,
        utterances: Sequence[Utterance],
        language: str | None,
        merge_silence: bool,
        normaliser: NormaliserLike = None,
        talkers: Sequence[Utterance] = (),
    ) -> None:
        self.model, self.void, self.unheard = model, set[str](), set[str]()
        if model.unit == "phone":
            if bare := [utterance.id for utterance in utterances if not utterance.phones]:
                raise InputError(f"{model.name} outputs phones, and {bare[0]} has none: give --lexicon")
            self.scorer = phone_scorer(utterances, merge_silence, model.inventory)
        else:
            self.scorer = word_scorer(utterances, language, normaliser)
        self._by_character = self.scorer.by_character
        self.known = {utterance.id: utterance for utterance in (*talkers, *utterances)}
        self._everyone, self._by_voice = utterances, by_voice(list(self.known.values()))
        self.references = {u.id: self.scorer.reference(self.scorer.spoken(u)) for u in utterances}
        self._said = {name: reference.split() for name, reference in self.references.items()}
        if not any(self.references.values()):
            raise InputError(
                f"{model.name} hears no speech in the data, which has no transcripts"
                if self.by_own_output
                else "the data has no transcripts to score against"
            )

    @property
    def by_own_output(self) -> bool:
        return self.model.details.get(store.BY_CHANGE) == store.OWN

    def row(self, trial: Trial, output: str, seconds: float | None = None) -> tuple[object, ...]:
        """The values of `store.COLUMNS`."""
        reference, spoken = self.references[trial.utterance], self.scorer.spoken(self.known[trial.utterance])
        if trial.speechless:
            reference, hypothesis = "", self.scorer.hypothesis(output, "")
        elif trial.utterance in self.void or (self.by_own_output and output == spoken):
            hypothesis = reference
        else:
            hypothesis = self.scorer.hypothesis(output, spoken)
        wanted, got = reference.split(), hypothesis.split()
        letters = ("".join(wanted), "".join(got)) if self._by_character else (reference, hypothesis)
        chars = (*edits(*letters), len(letters[0])) if self.model.unit == "word" else (0,) * 4
        leaked = followed = 0
        if trial.talker:
            spans = zip(trial.heard, trial.played or [played.WHOLE] * len(trial.heard), strict=True)
            other = [
                word for name, shares in spans for word in played.words_within(self._words(name), shares)
            ]
            leaked = words_from(got, other, wanted, self._decoy(trial.heard[0], trial, len(other)))
            followed = words_from(got, wanted, other, self._decoy(trial.utterance, trial, len(wanted)))
        place = self.model.name, trial.utterance, trial.condition, trial.level, trial.set
        mixture = " ".join(trial.heard), trial.signature, output, hypothesis
        counts = *edits(wanted, got), len(wanted), *chars, len(got), leaked, followed
        return *place, *mixture, *counts, played.as_text(trial.played), seconds

    def _words(self, name: str) -> list[str]:
        if name not in self._said:
            self._said[name] = self.scorer.reference(self.scorer.spoken(self.known[name])).split()
        return self._said[name]

    def _decoy(self, like: str, trial: Trial, length: int) -> list[str]:
        """Words that were not played, by the speaker of `like` if possible, who shares its vocabulary."""
        words: list[str] = []
        own = self._by_voice[self.known[like].voice]
        first = stable_hash(trial.utterance, trial.set, like)
        for pool in (own, self._everyone):
            for step in range(len(pool)):
                if len(words) >= length:
                    return words
                name = pool[(first + step) % len(pool)].id
                if name != trial.utterance and name not in trial.heard:
                    words += self._words(name)
        return words


def without_change(details: Mapping[str, Any]) -> dict[str, Any]:
    """A model's details, less all that held only while its own clean outputs were the references."""
    kept = {
        key: value
        for key, value in details.items()
        if key not in (store.BY_CHANGE, store.PARTLY_HEARD, "notes")
    }
    notes = [note for note in details.get("notes", ()) if not note.startswith(_VOID)]
    return kept | ({"notes": notes} if notes else {})


def judges_of_change(
    models: Sequence[Model],
    clean: Mapping[str, Mapping[str, str]],
    utterances: Sequence[Utterance],
    language: str | None,
    normaliser: NormaliserLike = None,
    talkers: Sequence[Utterance] = (),
) -> list[Judge]:
    """Without transcripts, each model's reference is its `clean` output, or behind an enhancer the bare model's.

    An empty output or a runaway is no reference, and its utterance does not count for that model.
    """
    language = language or apparent_language(next(iter(clean.values())).values())
    judges = []
    for model in models:
        if model.unit != "word":
            raise InputError(f"{model.name} outputs phones, and the data has none to score them against")
        said = clean[model.details.get(BARE, model.name)]
        known = [u for u in utterances if u.id in said]
        void = [u.id for u in known if not normalise(said[u.id], None) or runs_away(said[u.id], u.duration_s)]
        details = without_change(model.details) | {store.BY_CHANGE: store.OWN}
        if void:
            note = f"{_VOID} {model.name}, whose clean output is empty or runs away: {len(void)}"
            of_all = f" of the {len(known)} whose clean audio it has heard" * (len(known) < len(utterances))
            details["notes"] = [*details.get("notes", ()), f"{note}{of_all} ({some(void)})."]
        gone, unheard = set(void), {u.id for u in utterances if u.id not in said}
        details |= {store.PARTLY_HEARD: True} if unheard else {}
        heard = [replace(u, text="" if u.id in gone else said.get(u.id, "")) for u in utterances]
        judges.append(Judge(replace(model, details=details), heard, language, False, normaliser, talkers))
        judges[-1].void, judges[-1].unheard = gone, unheard
    return judges
