"""Compare the phone boundaries that `robustmix align` found with known ones.

python scripts/measure_alignment.py DATA ALIGNED [SPEAKER ...]
"""

import sys
from itertools import pairwise

import numpy as np

from robustmix import open_corpus, phones
from robustmix.corpus import Utterance


def boundaries_ms(utterance: Utterance) -> list[list[float]]:
    """The start and end of each phone, pauses aside."""
    spans = zip(utterance.phones, pairwise((0, *utterance.phone_ends)), strict=True)
    return [
        [start / 16, stop / 16] for phone, (start, stop) in spans if phones.fold_one(phone) != phones.SILENCE
    ]


def main(data: str, aligned: str, *speakers: str) -> None:
    found = {utterance.id: utterance for utterance in open_corpus(aligned).test() if utterance.phone_ends}
    known = [u for u in open_corpus(data).test() if u.id in found and (not speakers or u.speaker in speakers)]
    errors = np.abs(
        np.concatenate([np.subtract(boundaries_ms(u), boundaries_ms(found[u.id])) for u in known])
    )
    print(
        f"{errors.size} boundaries in {len(known)} utterances: mean error {errors.mean():.1f} ms, median "
        f"{np.median(errors):.1f} ms, {100 * np.mean(errors <= 20):.0f}% within 20 ms, "
        f"{100 * np.mean(errors <= 50):.0f}% within 50 ms"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
