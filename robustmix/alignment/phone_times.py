"""Phone times by forced alignment."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from robustmix import phones
from robustmix.alignment.boundaries import Aligner, Indices, Spelling
from robustmix.corpus import Utterance, screening
from robustmix.corpus.lexicon import can_go_without
from robustmix.corpus.model import in_arpabet
from robustmix.errors import InputError, some
from robustmix.models.features import HOP
from robustmix.recognizers import Model
from robustmix.recognizers.transcriber import Transcriber


def align(model: Model, utterances: Sequence[Utterance]) -> tuple[list[Utterance], list[str]]:
    """The utterances with phone times, and notes. One that has no phones, or is too short for them, gets none."""
    transcriber = model.recognizer
    if not isinstance(transcriber, Transcriber) or model.unit != "phone" or transcriber.network.ctc is None:
        raise InputError(f"{model.name} is not a phone CTC model: train one with --tokens phone")
    bare = [utterance.id for utterance in utterances if not utterance.phones]
    if not can_go_without(len(bare), len(utterances)):
        raise InputError(f"{some(bare, 3)} has no phones to align: give --lexicon")
    screening.refuse_longer(utterances, 120, "alignment")
    fold = partial(phones.fold_one, arpabet=in_arpabet(utterances))
    tokens = {label: index for index, label in enumerate(transcriber.tokenizer.labels)}
    for label, index in list(tokens.items()):
        tokens.setdefault(fold(label), index)
    spoken = {phone for utterance in utterances for phone in utterance.phones} - {phones.SILENCE}
    tokens |= {p: tokens[fold(p)] for p in spoken - tokens.keys() if fold(p) in tokens}
    if unknown := sorted(spoken - tokens.keys()):
        raise InputError(
            f"{model.name} does not know the phones {some(unknown)}: use the lexicon it was trained with"
        )

    numbers = {phone: index for index, phone in enumerate(sorted(spoken))}

    def spell(utterance: Utterance) -> Spelling:
        # A model that was trained with silences needs them in its target.
        return [(tokens[phone], numbers.get(phone)) for phone in utterance.phones if phone in tokens]

    known = [utterance for utterance in utterances if utterance.phones]
    found = iter(tqdm(Aligner(transcriber, spell, len(numbers))(known), "align", len(known), disable=None))
    aligned = [_timed(utterance, next(found) if utterance.phones else None) for utterance in utterances]
    if not any(utterance.phone_ends for utterance in aligned):
        raise InputError("every utterance is too short for its phones")
    short = [u.id for u in aligned if u.phones and not u.phone_ends]
    return aligned, screening.left_out(short, "too short to align")


def _timed(utterance: Utterance, units: Indices | None) -> Utterance:
    if units is None:
        return replace(utterance, phone_ends=())
    spoken = [phone for phone in utterance.phones if phone != phones.SILENCE]
    last = np.flatnonzero(np.diff(units, append=-1))
    labels = tuple(spoken[unit // 2] if unit % 2 else phones.SILENCE for unit in units[last].tolist())
    ends = [min(frame * HOP + HOP // 2, utterance.length) for frame in last[:-1].tolist()]
    return replace(utterance, phones=labels, phone_ends=(*ends, utterance.length))
