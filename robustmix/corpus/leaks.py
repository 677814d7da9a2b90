"""Finding the audio that two sets of utterances share, whatever it is called in each."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import compress

import numpy as np

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.corpus.marks import LENGTH_SLACK, OPENING_S, Marks, copies, marks
from robustmix.corpus.model import Utterance

LONG_S = 30
"""A longer recording is learnt in pieces."""
PIECE_OF = "piece of"
"""The column of a piece that names the recording it was cut from."""

_MOST_DECODED_S = 5 * 3600

Pair = tuple[Utterance, Utterance]


def shared_audio(
    trained: Sequence[Utterance],
    held: Sequence[Utterance],
    load: Callable[[Utterance], Samples] = Utterance.load,
) -> list[Pair]:
    """Each of `trained` that is a copy of one of `held`, or covers most of one in the same file, with that one."""
    found = dict(_overlapping(trained, held))
    suspects = _as_long_as([u for u in trained if u not in found], held)
    if sum(u.duration_s for u in suspects) > _MOST_DECODED_S:
        # In a large corpus every length is common. A copy says the same, too.
        said = {_letters(u.text) for u in held}
        suspects = [u for u in suspects if _letters(u.text) in said]
    held = _as_long_as(held, suspects)
    matches = copies(marks(map(load, suspects)), marks(map(load, held))).tolist()
    return [
        *found.items(),
        *((u, held[index]) for u, index in zip(suspects, matches, strict=True) if index >= 0),
    ]


def uncut_marks(utterances: Sequence[Utterance]) -> Marks:
    """Marks of the recordings that pieces among `utterances` were cut from. No piece's own mark would match those."""
    return marks(map(Utterance.load, _openings([u for u in utterances if PIECE_OF in u.columns]).values()))


def within_marked(
    utterances: Sequence[Utterance], among: Marks, load: Callable[[Utterance], Samples] = Utterance.load
) -> list[Utterance]:
    """Those that are all or a span of a recording whose `uncut_marks` are in `among`."""
    if not (among["length"] > LONG_S * SAMPLE_RATE).any():
        return []
    suspects = [u for u in utterances if PIECE_OF not in u.columns]
    openings = _openings([u for u in suspects if u.start or u.duration_s > LONG_S])
    found = set(compress(openings, copies(marks(map(load, openings.values())), among) >= 0))
    return [u for u in suspects if (u.path, u.channel) in found]


def _openings(utterances: Sequence[Utterance]) -> dict[tuple[str, int | None], Utterance]:
    """The first minute of each file and channel."""
    found = {}
    for path, channel in dict.fromkeys((u.path, u.channel) for u in utterances):
        frames, rate, _ = audio.probe(path)
        found[path, channel] = Utterance(path, path, 0, min(frames, OPENING_S * rate), rate, channel=channel)
    return found


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _as_long_as(utterances: Sequence[Utterance], others: Sequence[Utterance]) -> list[Utterance]:
    lengths = np.add.outer([u.length for u in others], range(-LENGTH_SLACK, LENGTH_SLACK + 1))
    near = set(lengths.ravel().tolist())
    return [utterance for utterance in utterances if utterance.length in near]


def _overlapping(trained: Sequence[Utterance], held: Sequence[Utterance]) -> Iterator[Pair]:
    real, names = cache(os.path.realpath), {os.path.basename(u.path) for u in held}  # noqa: PTH119
    by_file = defaultdict(list)
    for utterance in held:
        by_file[real(utterance.path)].append(utterance)
    for one in (u for u in trained if os.path.basename(u.path) in names):  # noqa: PTH119
        for other in by_file.get(real(one.path), ()):
            both = min(one.stop, other.stop) - max(one.start, other.start)
            shorter = min(one.stop - one.start, other.stop - other.start)
            if 2 * both > shorter and (one.channel == other.channel or None in (one.channel, other.channel)):
                yield one, other
                break
