"""Any recordings as a corpus: with or without transcripts or speakers, and of any length."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from robustmix import audio
from robustmix.audio import SAMPLE_RATE
from robustmix.audiobook import pauses
from robustmix.corpus import Corpus, Utterance
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import by_voice
from robustmix.errors import InputError, some
from robustmix.settings import Settings
from robustmix.training.data import open_data

LONGEST_S = 30
LEAST_S = 60

_PAUSE_S, _WANTED_S, _SHORTEST_S = 2, 12, 0.5
_STRETCHES = 12


def open_recordings(hparams: Settings) -> tuple[Corpus, Corpus | None]:
    """The recordings to learn from, and those of `test_folder`."""
    corpus, tested = open_data(hparams.data_folder, hparams, untranscribed=True), None
    if hparams.test_folder:
        tested = open_data(hparams.test_folder, hparams, untranscribed=True)
        tested = _of(tested, {WHOLE: _test_pieces(tested.test())})
    names = [name for name in corpus.readers if not (name == "test" and tested)]
    trained = WHOLE if WHOLE in names else "train"
    if trained in names:
        whole = {name: corpus.split(name) for name in names}
    else:
        # A corpus that calls itself a test set, given as the recordings to learn from.
        trained, whole = WHOLE, {WHOLE: [u for name in corpus.readers for u in corpus.split(name)]}
    splits = {
        name: _test_pieces(utterances)
        if name == "test"
        else [piece for u in utterances for piece in _pieces(u)]
        for name, utterances in whole.items()
    }
    if long := [
        u.id for name in whole.keys() - {"test"} for u in whole[name] if u.text and u.duration_s > LONGEST_S
    ]:
        corpus.notes.append(
            f"Recordings that are over {LONGEST_S} s, and are used in pieces without their transcripts: "
            f"{len(long)} ({some(sorted(long))})."
        )
    if (seconds := sum(utterance.duration_s for utterance in splits[trained])) < LEAST_S:
        raise InputError(
            f"{corpus.name} has {seconds:.0f} s of sound, and hardening needs {LEAST_S}: add recordings"
        )
    # Two to train on, so that one can talk over the other; a test takes two of at least six.
    voices = 6 if not tested and "test" not in splits else 2 + ("valid" not in splits)
    if len(by_voice(splits[trained])) < voices:
        splits[trained] = _in_stretches(splits[trained])
        corpus.notes.append(
            "There are too few speakers or recordings to hold some out, so stretches of them stand for speakers. "
            "Figures from these hold for these voices, and say nothing of others."
        )
    return _of(corpus, splits), tested


def _of(corpus: Corpus, splits: dict[str, list[Utterance]]) -> Corpus:
    return replace(corpus, readers={name: utterances.copy for name, utterances in splits.items()}, _read={})


def _test_pieces(utterances: list[Utterance]) -> list[Utterance]:
    """A test keeps its transcripts, so only what has none is cut."""
    return [piece for u in utterances for piece in ([u] if u.text else _pieces(u))]


def _pieces(utterance: Utterance) -> list[Utterance]:
    """A recording that is too long to be heard whole is cut at its pauses."""
    if utterance.duration_s <= LONGEST_S:
        return [utterance] * (utterance.duration_s >= _SHORTEST_S or bool(utterance.text))
    if utterance.in_file()[:2] == (0, audio.probe(utterance.path)[0]):
        power, total = pauses.loudness(Path(utterance.path), utterance.channel)
    else:
        samples = utterance.load()
        total = len(samples) // pauses.FRAME * pauses.FRAME
        power = np.var(samples[:total].reshape(-1, pauses.FRAME), axis=1)
    bare = replace(utterance, text="", speaker=utterance.voice, phones=(), phone_ends=())
    pieces = []
    for span in pauses.cut(power, total, _PAUSE_S, _WANTED_S):
        first, last = (
            min(utterance.start + at * utterance.rate // SAMPLE_RATE, utterance.stop) for at in span
        )
        pieces.append(replace(bare, id=f"{utterance.id}@{span[0] / SAMPLE_RATE:.2f}", start=first, stop=last))
    return [piece for piece in pieces if piece.duration_s >= _SHORTEST_S]


def _in_stretches(utterances: list[Utterance]) -> list[Utterance]:
    return [
        replace(u, speaker=f"stretch {1 + index * _STRETCHES // len(utterances)}", sex="")
        for index, u in enumerate(utterances)
    ]
