"""Checks that need the samples themselves, made before any long work."""

import logging
import zlib
from collections.abc import Sequence

from tqdm import tqdm

from robustmix.corpus.model import AudioCache, Utterance
from robustmix.errors import InputError, some

logger = logging.getLogger(__name__)


def refuse_longer(utterances: Sequence[Utterance], limit_s: float, purpose: str) -> None:
    if too_long := [f"{u.id} ({u.duration_s:.0f} s)" for u in utterances if u.duration_s > limit_s]:
        raise InputError(
            f"{purpose} takes utterances of up to {limit_s:g} s, not {some(too_long, 3)}: "
            "give start and stop, or cut them with robustmix audiobook"
        )


def sounding(utterances: Sequence[Utterance], load: AudioCache) -> tuple[list[Utterance], list[str], int]:
    """Decode everything, which finds damaged files. Returns those with sound, notes, and a checksum."""
    progress = tqdm(utterances, "checking audio", unit="utt", leave=False, disable=None, delay=1)
    silent, checksum = dict[str, None](), 0
    for utterance in progress:
        if (samples := load(utterance)).any():
            checksum = zlib.crc32(samples.data, checksum)
        else:
            silent[utterance.id] = None
    if len(silent) == len(utterances):
        raise InputError(f"all the audio is silent: {some(silent)}")
    return [u for u in utterances if u.id not in silent], left_out(list(silent), "silent"), checksum


def left_out(names: Sequence[str], reason: str) -> list[str]:
    """Say which utterances are left out, and return the same as a note for the report."""
    if not names:
        return []
    logger.warning("Left out as %s (%d): %s", reason, len(names), some(names, 20))
    return [f"Utterances left out as {reason}: {len(names)} ({some(names)})."]


def not_read(names: Sequence[object], reason: str) -> list[str]:
    """Like `left_out`, for files and folders that a reader passes over."""
    if not names:
        return []
    logger.warning("Not read, as %s (%d): %s", reason, len(names), some(names, 20))
    return [f"Files not read, as {reason}: {len(names)} ({some(names)})."]
