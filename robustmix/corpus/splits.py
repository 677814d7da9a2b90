"""Dividing a corpus by speaker. No seed enters, so every run on a corpus gets the same division."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from robustmix.corpus.leaks import PIECE_OF
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.errors import InputError, some
from robustmix.seeding import stable_hash


@dataclass(frozen=True)
class Splits:
    train: list[Utterance]
    valid: list[Utterance]
    test: list[Utterance]


def by_voice(utterances: Sequence[Utterance]) -> dict[str, list[Utterance]]:
    groups = defaultdict(list)
    for utterance in utterances:
        groups[utterance.voice].append(utterance)
    return dict(groups)


def hold_out(
    utterances: Sequence[Utterance], share: float, at_least: int = 1
) -> tuple[list[Utterance], list[Utterance]]:
    """(kept, held): `share` of the speakers of each sex are held, or `at_least` if that is at most a third."""
    sexes = {voice: max(u.sex for u in spoken) for voice, spoken in by_voice(utterances).items()}
    held: set[str] = set()
    for sex in set(sexes.values()):
        voices = sorted((voice for voice in sexes if sexes[voice] == sex), key=stable_hash)
        held.update(voices[: max(round(share * len(voices)), min(at_least, len(voices) // 3))])
    held = held if 0 < len(held) < len(sexes) else {min(sexes, key=stable_hash)}
    return [u for u in utterances if u.voice not in held], [u for u in utterances if u.voice in held]


def training_splits(corpus: Corpus, valid_share: float = 0.08, test_share: float = 0.15) -> Splits:
    """The corpus's own splits; those it lacks are made of held-out training speakers."""
    train = corpus.split(WHOLE if WHOLE in corpus.readers else "train")
    made = {}
    # Two test speakers of a sex are the fewest that a same-sex mixture needs.
    for name, share, at_least in (("test", test_share, 2), ("valid", valid_share, 1)):
        if name in corpus.readers:
            made[name] = corpus.split(name)
            continue
        if len(by_voice(train)) < 2:
            raise InputError(
                f"{corpus.name} has too few speakers to hold one out for its {name} split: add speakers"
            )
        train, made[name] = hold_out(train, share, at_least)
    for name, other in (("training", train), ("validation", made["valid"])):
        require_other_speakers(corpus, name, other, made["test"])
    return Splits(train, made["valid"], made["test"])


def require_other_speakers(
    corpus: Corpus, split: str, heard: Sequence[Utterance], tested: Sequence[Utterance]
) -> None:
    if shared := sorted(_speakers(heard) & _speakers(tested)):
        raise InputError(f"{corpus.name} has {some(shared, 3)} in both its {split} and test splits")


def _speakers(utterances: Sequence[Utterance]) -> set[str]:
    """Untranscribed audio may be labelled with its file's name, which says nothing of a file of that name elsewhere."""
    return {
        f"speaker {u.speaker}"
        for u in utterances
        if u.speaker and (u.text or u.phones or u.speaker not in (u.id, u.columns.get(PIECE_OF)))
    }


def at_most(utterances: Sequence[Utterance], seconds: float | None) -> list[Utterance]:
    """About that much speech, from every speaker alike."""
    return fraction_of(utterances, min(seconds / sum(u.duration_s for u in utterances), 1) if seconds else 1)


def fraction_of(utterances: Sequence[Utterance], fraction: float) -> list[Utterance]:
    """That share of every speaker's utterances. A smaller fraction lies inside a larger one."""
    if fraction == 1:
        return list(utterances)
    chosen = {u.id for u in in_fair_order(utterances)[: math.ceil(round(fraction * len(utterances), 6))]}
    return [utterance for utterance in utterances if utterance.id in chosen]


def in_fair_order(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Any first part of it holds the same share of every speaker's utterances."""
    rank = {}
    for voice, spoken in by_voice(utterances).items():
        phase = stable_hash("phase", voice) / 2**64
        for index, utterance in enumerate(sorted(spoken, key=lambda u: stable_hash(u.id))):
            rank[utterance.id] = (index + phase) / len(spoken)
    return sorted(utterances, key=lambda utterance: rank[utterance.id])
