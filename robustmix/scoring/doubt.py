"""Telling from its text alone that a model's output is no transcript."""

import zlib

from robustmix import text

_LETTERS_A_SECOND = (1.5, 35)
_REPETITIVE = 2.4
"""Text that compresses by more than this is a loop, by Whisper's own rule."""


def runs_away(said: str, duration_s: float) -> bool:
    """It loops, or is more than anyone says in that time."""
    plain = text.normalise(said, None)
    loops = len(plain.encode()) > _REPETITIVE * len(zlib.compress(plain.encode()))
    return loops or len(plain.replace(" ", "")) > _LETTERS_A_SECOND[1] * duration_s


def is_doubtful(said: str, duration_s: float) -> bool:
    """Too little for its audio, as Whisper's "Thank you." for a noise is; or a runaway."""
    letters = len(text.normalise(said, None).replace(" ", ""))
    return letters < _LETTERS_A_SECOND[0] * duration_s or runs_away(said, duration_s)
