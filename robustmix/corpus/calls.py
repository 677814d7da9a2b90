"""Utterances in files of several channels, where the manifest names none.

Averaging is right for ordinary stereo. For a call it would put a second talker into the clean audio.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from robustmix import audio, sides
from robustmix.corpus.model import Utterance
from robustmix.corpus.screening import left_out
from robustmix.errors import InputError

_SAMPLED = 200
"""Hearing a file takes far longer than reading its header, so a corpus with no call among this many has none."""


def one_side_each(
    utterances: list[Utterance], unnamed: Mapping[str, str], notes: list[str]
) -> list[Utterance]:
    """Give each span of a call the side that talks in it. `unnamed` has the places of those in doubt, by ID."""
    paths = list(dict.fromkeys(u.path for u in utterances if u.id in unnamed)) if unnamed else []
    sides_of = cache(sides.sides)
    if not any(map(sides_of, paths[:: len(paths) // _SAMPLED + 1])):
        return utterances
    kept, unclear = [], []
    for utterance in utterances:
        if utterance.id in unnamed and (found := sides_of(utterance.path)):
            start, stop, _ = utterance.in_file()
            # The transcript of a whole call may be either side's, or both's.
            is_part = stop - start < audio.probe(utterance.path)[0]
            side = sides.talking(utterance.path, start, stop, found) if is_part else None
            if side is None:
                unclear.append(utterance)
                continue
            utterance = replace(utterance, channel=side)
        kept.append(utterance)
    if len(unclear) >= len(kept):
        raise InputError(
            f"{unnamed[unclear[0].id]}: the channels of {unclear[0].path} hold different talkers, as the sides of "
            "a call do: give a manifest with a channel column of 0, 1 or both"
        )
    notes += left_out([u.id for u in unclear], "having a talker on each channel, and no channel named")
    return kept
