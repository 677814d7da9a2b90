"""Make a client's corpus, to measure fine-tuning on: a few speakers through one room and a telephone.

python scripts/make_client.py DATA ROOM.flac OUT
"""

import sys
from dataclasses import replace
from pathlib import Path

from robustmix import audio, open_corpus
from robustmix.augment import Chain, Clip, Reverb, Telephone
from robustmix.corpus import write_manifest
from robustmix.corpus.splits import hold_out
from robustmix.seeding import generator


def main(data: str, room: str, out: str) -> None:
    corpus, channel = open_corpus(data), Chain([Reverb(room), Telephone()])
    for split, utterances in (("train", hold_out(corpus.split("train"), 0.16)[1]), ("test", corpus.test())):
        shifted = []
        for utterance in utterances:
            path = Path(out, "audio", f"{utterance.id}.flac").absolute()
            samples = channel(Clip.of(utterance), generator(utterance.id)).samples
            audio.write(path, samples)
            shifted.append(
                replace(utterance, path=str(path), start=0, stop=len(samples), rate=audio.SAMPLE_RATE)
            )
        write_manifest(Path(out, f"{split}.csv"), shifted)
        print(f"{split}: {sum(utterance.duration_s for utterance in shifted) / 60:.1f} min")


if __name__ == "__main__":
    main(*sys.argv[1:])
