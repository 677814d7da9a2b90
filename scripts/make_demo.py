"""Synthesise the demo corpus into robustmix/demo. Needs eSpeak NG's library (Debian: libespeak-ng1)."""

import ctypes
import ctypes.util
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.random import Generator

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.corpus import Utterance, write_manifest
from robustmix.corpus.formats import FACTS
from robustmix.files import write_json, write_text
from robustmix.seeding import generator

FOLDER = Path(__file__).resolve().parents[1] / "robustmix" / "demo"
VOICES = {
    "train": {
        "F": ["f1", "f2", "f4", "Annie", "Alicia", "anika", "aunty", "belinda", "grandma"],
        "M": ["m1", "m2", "m4", "m5", "m8", "Andy", "Denis", "Gene", "robert"],
    },
    "test": {"F": ["f3", "f5", "Andrea", "steph"], "M": ["m3", "m6", "m7", "Michael"]},
}
UTTERANCES = {"train": 32, "test": 16}
WORDS = (
    "go stop open close left right up down red green blue yellow east west south slow fast window "
    "one two three five six seven eight nine"
)
ARPABET = {
    "oU": "ow",
    "E": "eh",
    "aI": "ay",
    "V": "ah",
    "@": "ah",
    "aU": "aw",
    "0": "aa",
    "A:": "aa",
    "i:": "iy",
    "u:": "uw",
    "I": "ih",
    "eI": "ey",
    "aa": "ae",
    "a": "ae",
    "T": "th",
    "j": "y",
    "t2": "t",
    "t#": "t",
    **{letter: letter for letter in "bdfgklmnprstvwz"},
}
PHONEME_EVENT, RATE, PITCH = 7, 1, 3


class Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("type", "id", "text_position", "length", "ms", "sample")),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


class Synthesiser:
    def __init__(self) -> None:
        self.library = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
        self.rate = self.library.espeak_Initialize(2, 0, None, 1)  # Synchronous, with phoneme events.
        signature = ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(Event)
        self._callback = ctypes.CFUNCTYPE(*signature)(self._receive)
        self.library.espeak_SetSynthCallback(self._callback)

    def _receive(self, samples: Any, count: int, events: Any) -> int:
        self._samples += samples[:count] if samples else []
        for event in events:
            if not event.type:
                break
            if event.type == PHONEME_EVENT:
                self._starts.append((event.name.decode(), event.sample))
        return 0

    def say(self, text: str, voice: str, rng: Generator) -> tuple[Samples, list[str], list[int]]:
        """The audio with a pause at each end, its phones, and their ends."""
        self._samples: list[int] = []
        self._starts: list[tuple[str, int]] = []
        if self.library.espeak_SetVoiceByName(f"en-us+{voice}".encode()):
            raise SystemExit(f"eSpeak NG has no voice {voice}")
        self.library.espeak_SetParameter(RATE, int(rng.integers(140, 190)), 0)
        self.library.espeak_SetParameter(PITCH, int(rng.integers(40, 61)), 0)
        self.library.espeak_Synth(text.encode(), len(text) + 1, 0, 1, 0, 1, None, None)

        lead, tail = rng.integers(1600, 4000, 2).tolist()
        speech = soxr.resample(np.array(self._samples, np.float32) / 65536, self.rate, SAMPLE_RATE)
        samples = np.pad(speech, (lead, tail))
        phones, starts = ["sil"], []
        for name, sample in self._starts:
            phone = "sil" if name.startswith("_") else ARPABET.get(name)
            # Names without an ARPAbet phone are glides that eSpeak puts between two vowels.
            if phone and not phone == phones[-1] == "sil":
                phones.append(phone)
                starts.append(lead + round(sample * SAMPLE_RATE / self.rate))
        return samples + rng.normal(0, 3e-4, len(samples)).astype(np.float32), phones, [*starts, len(samples)]


def main() -> None:
    synthesiser, words = Synthesiser(), WORDS.split()
    for split, by_sex in VOICES.items():
        utterances = []
        for sex, voice in ((sex, voice) for sex, voices in by_sex.items() for voice in voices):
            path, rng, recording, start = FOLDER / f"{voice.lower()}.opus", generator(voice), [], 0
            for index in range(UTTERANCES[split]):
                text = " ".join(rng.choice(words, rng.integers(3, 6), replace=False))
                samples, phones, ends = synthesiser.say(text, voice, rng)
                span = str(path), start, start + len(samples), SAMPLE_RATE
                utterance = Utterance(f"{path.stem}-{index:02d}", *span, text, path.stem, sex)
                utterances.append(replace(utterance, phones=tuple(phones), phone_ends=tuple(ends)))
                recording.append(samples)
                start += len(samples)
            options = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.95}
            soundfile.write(path, np.concatenate(recording), SAMPLE_RATE, **options)
        write_manifest(FOLDER / f"{split}.csv", utterances)
    spoken = {word: synthesiser.say(word, "m1", generator(word))[1] for word in sorted(words)}
    lines = (f"{word} {' '.join(p for p in phones if p != 'sil')}\n" for word, phones in spoken.items())
    write_text(FOLDER / "lexicon.dic", "".join(lines))
    write_json(FOLDER / FACTS, {"name": "demo", "language": "en", "synthetic": True})


if __name__ == "__main__":
    main()
