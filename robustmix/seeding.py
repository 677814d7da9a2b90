"""Randomness as a pure function of a key, so that any draw can be made again anywhere."""

import hashlib

import numpy as np


def stable_hash(*key: object) -> int:
    """64 bits that depend on the key's text alone, not on the process or the platform."""
    return int.from_bytes(hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=8).digest())


def generator(*key: object) -> np.random.Generator:
    """The generator for a key such as (seed, epoch, utterance id)."""
    return np.random.default_rng(stable_hash(*key))
