"""A run's utterances: divided by speaker, checked, and kept apart from those that it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from robustmix import text
from robustmix.corpus import AudioCache, Corpus, Utterance, open_corpus, screening
from robustmix.corpus.leaks import shared_audio
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import at_most, by_voice, fraction_of, training_splits
from robustmix.errors import InputError, some
from robustmix.settings import Settings

LONGEST_S = 120

_DECODED_FIRST_S = 5 * 3600
"""Up to this much training audio is decoded before training; of more, only the headers are checked."""
_HELD_MB = 2048
"""Training audio that fits in this, which is nine hours, is decoded only once."""


@dataclass(frozen=True)
class Data:
    """`tokens` is the kind that the model outputs. `notes` say what was left out."""

    corpus: Corpus
    test_corpus: Corpus
    train: list[Utterance]
    valid: list[Utterance]
    test: list[Utterance]
    load: AudioCache
    tokens: str
    notes: tuple[str, ...]
    checksums: tuple[int, ...]
    """Of the splits that were decoded."""
    taught_by: dict[str, object] | None = None
    """In hardening, what stands in for transcripts."""
    crop_s: float | None = None
    """A network that imitates another needs no whole sentences, and learns from excerpts of this length."""
    test_notes: tuple[str, ...] = ()
    """Those that hold for this run's test, and not for the model wherever it is measured."""
    test_is_transcribed: bool = True
    """If not, its text is what the original model hears in the clean audio."""

    def target(self, utterance: Utterance) -> str:
        """What the model should output."""
        if self.tokens == "verbatim":
            return utterance.text
        return (
            " ".join(utterance.phones)
            if self.tokens == "phone"
            else text.normalise(utterance.text, self.corpus.language)
        )

    def without(self, names: Sequence[str], reason: str) -> Data:
        """Leave training utterances out, and say so."""
        gone, notes = set(names), screening.left_out(names, reason)
        return replace(self, train=[u for u in self.train if u.id not in gone], notes=(*self.notes, *notes))


def open_data(data: str | None, hparams: Settings, untranscribed: bool = False) -> Corpus:
    options = {key: hparams[key] for key in ("lexicon", "timings", "timit_protocol")}
    return open_corpus(data, **options, untranscribed=untranscribed)


def read_data(
    hparams: Settings, corpus: Corpus | None = None, tested: Corpus | None = None, untranscribed: bool = False
) -> Data:
    """`corpus` and `tested` are `data_folder` and `test_folder`, if the caller has opened them."""
    corpus = corpus or open_data(hparams.data_folder, hparams)
    if hparams.test_folder:
        tested = tested or open_data(hparams.test_folder, hparams)
        # A corpus that calls itself a test set may be what the user has to train on.
        own = {"train" if name == WHOLE else name: read for name, read in corpus.readers.items()}
        own = own if own.keys() != {"test"} else {"train": own["test"]}
        corpus = replace(corpus, readers=own | {"test": tested.test}, notes_on={}, _read={})
    tested = tested or corpus
    for one, other in ((corpus, tested), (tested, corpus)):
        one.language = (
            text.language_code(hparams.language) if hparams.language else one.language or other.language
        )
    splits = training_splits(corpus, hparams.valid_share)
    train, valid = fraction_of(splits.train, hparams.train_fraction), splits.valid
    load = AudioCache().holding([*train, *valid], _HELD_MB)
    test = at_most(splits.test, hparams.test_minutes and 60 * hparams.test_minutes)
    notes: list[str] = []
    checksums: list[int] = []
    shortened = f"Of {len(splits.test)} test utterances, {len(test)} are played: test_minutes sets how many."
    test_notes = (shortened,) * (len(test) < len(splits.test))
    if hparams.debug:
        train, valid, test = _few(train, 10, 10), _few(valid, 3, 2), _few(test, 3, 2)
        notes.append("This is a debug run on a few utterances. Its figures mean nothing.")

    def usable(utterances: list[Utterance]) -> list[Utterance]:
        screening.refuse_longer(utterances, LONGEST_S, "training")
        is_phone = hparams.tokens == "phone"
        if not (labelled := [u for u in utterances if untranscribed or (u.phones if is_phone else u.text)]):
            fix = "phones: give --lexicon, or a phn column" if is_phone else "transcripts to train on"
            raise InputError(f"{corpus.name} has no {fix}")
        blank = {u.id for u in utterances} - {u.id for u in labelled}
        notes.extend(
            screening.left_out(
                sorted(blank), f"having no {'phones' if is_phone else 'transcript'} to train on"
            )
        )
        if sum(utterance.duration_s for utterance in labelled) <= _DECODED_FIRST_S:
            labelled, silent, checksum = screening.sounding(labelled, load)
            notes.extend(silent)
            checksums.append(checksum)
        return labelled

    def apart(
        heard: list[Utterance], held: list[Utterance], names: tuple[str, str], given: bool
    ) -> list[Utterance]:
        """Splits that the user gave must share no audio. Of those made here, the held-out one keeps it."""
        pairs = shared_audio(heard, held, load)
        if pairs and (given or len(pairs) == len(heard)):
            examples = some((f"{one.id} and {other.id}" for one, other in pairs), 3)
            raise InputError(
                f"{corpus.name} has the same audio in both its {' and '.join(names)} splits: {examples}"
            )
        notes.extend(screening.left_out([u.id for u, _ in pairs], f"copies of {names[1]} audio"))
        copied = {u.id for u, _ in pairs}
        return [u for u in heard if u.id not in copied]

    train, valid = usable(train), usable(valid)
    train = apart(train, test, ("training", "test"), "test" in corpus.readers)
    valid = apart(valid, test, ("validation", "test"), "test" in corpus.readers)
    train = apart(train, valid, ("training", "validation"), "valid" in corpus.readers)
    if shared := {u.speaker for u in train} & {u.speaker for u in valid} - {""}:
        notes.append(
            f"Validation speakers who are in training too, which flatters the validation error: {len(shared)}."
        )
    of_training = (note for note in corpus.notes if note not in corpus.notes_on.get("test", ()))
    found = hparams.tokens, (*of_training, *notes), tuple(checksums)
    return Data(corpus, tested, train, valid, test, load, *found, test_notes=test_notes)


def _few(utterances: list[Utterance], speakers_of_a_sex: int, each: int) -> list[Utterance]:
    groups = by_voice(utterances).values()
    chosen = (g for sex in ("F", "M", "") for g in [g for g in groups if g[0].sex == sex][:speakers_of_a_sex])
    return [utterance for group in chosen for utterance in group[:each]]
