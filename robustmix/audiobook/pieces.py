"""Long recordings without transcripts, as utterances."""

from dataclasses import replace
from pathlib import Path

from robustmix import audio
from robustmix.audio import SAMPLE_RATE
from robustmix.audiobook import pauses
from robustmix.corpus import Utterance
from robustmix.corpus.leaks import LONG_S, PIECE_OF

SHORTEST_S = 0.5
_PAUSE_S, _WANTED_S = 2, 12


def for_a_test(utterances: list[Utterance]) -> list[Utterance]:
    """A test keeps its transcripts, so only what has none is cut."""
    return [piece for u in utterances for piece in ([u] if u.text else pieces(u))]


def pieces(utterance: Utterance) -> list[Utterance]:
    """A recording that is too long to be heard whole is cut at its pauses."""
    if utterance.duration_s <= LONG_S:
        return [utterance] * (utterance.duration_s >= SHORTEST_S or bool(utterance.text))
    bare = replace(utterance, text="", speaker=utterance.voice, phones=(), phone_ends=())
    if utterance.in_file()[:2] == (0, audio.probe(utterance.path)[0]):
        bare = replace(bare, columns={**bare.columns, PIECE_OF: utterance.id})
        power, total = pauses.loudness(Path(utterance.path), utterance.channel)
    else:
        power, total = pauses.loudness_of(utterance.load())
    found = []
    for span in pauses.cut(power, total, _PAUSE_S, _WANTED_S):
        first, last = (
            min(utterance.start + at * utterance.rate // SAMPLE_RATE, utterance.stop) for at in span
        )
        found.append(replace(bare, id=f"{utterance.id}@{span[0] / SAMPLE_RATE:.2f}", start=first, stop=last))
    return [piece for piece in found if piece.duration_s >= SHORTEST_S]
