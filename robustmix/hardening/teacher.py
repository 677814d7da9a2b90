"""A teacher's transcripts of clean audio, where the corpus has none."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

from robustmix import parallel, text
from robustmix.corpus import AudioCache, Utterance, screening
from robustmix.errors import InputError
from robustmix.files import claimed
from robustmix.identity import digest
from robustmix.recognizers import Model
from robustmix.recognizers.remote import announce
from robustmix.scoring.doubt import is_doubtful

_AT_ONCE = 16
_MOSTLY = 0.8


@dataclass(frozen=True)
class Teacher:
    """Transcripts are kept in the run's `folder` as they come, each under its audio's digest, so a run resumes."""

    model: Model
    load: AudioCache
    folder: Path

    def __post_init__(self) -> None:
        if self.model.unit != "word":
            raise InputError(f"the teacher {self.model.name} outputs phones, and hardening needs words")

    def require_speech(self, sample: Sequence[Utterance], corpus: str) -> None:
        announce(self.model, sum(utterance.duration_s for utterance in sample))
        heard = self.model([self.load(utterance) for utterance in sample])
        if sum(map(is_doubtful, heard, (u.duration_s for u in sample), strict=True)) > _MOSTLY * len(sample):
            raise InputError(
                f"{self.model.name} hears next to no speech in {corpus}: is it speech, in a language that it knows?"
            )

    def labelled(self, utterances: Sequence[Utterance], split: str) -> tuple[list[Utterance], list[str]]:
        """The utterances with what was heard where they have no text, and a note on those left out as doubtful."""
        bare = [utterance for utterance in utterances if not utterance.text]
        announce(self.model, sum(utterance.duration_s for utterance in bare))
        heard = {u.id: said for u, said in zip(bare, self._heard(bare), strict=True)}
        doubtful = [u.id for u in bare if is_doubtful(heard[u.id], u.duration_s)]
        if len(doubtful) == len(utterances):
            raise InputError(f"{self.model.name} hears no plausible speech in the {split} split")
        gone = set(doubtful)
        kept = [
            replace(u, text=u.text or " ".join(heard[u.id].split())) for u in utterances if u.id not in gone
        ]
        return kept, screening.left_out(
            doubtful, f"doubtful in the teacher's transcripts of the {split} split"
        )

    def styled(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """Transcripts that are all in one letter case get the case and punctuation that the model would write."""
        plain = [u for u in utterances if u.text.isupper() or u.text.islower()]
        heard = {u.id: in_style_of(said, u.text) for u, said in zip(plain, self._heard(plain), strict=True)}
        return [replace(u, text=heard.get(u.id, u.text)) for u in utterances]

    def _heard(self, utterances: Sequence[Utterance]) -> list[str]:
        return parallel.from_leader(lambda: self._transcribe(utterances)) if utterances else []

    def _transcribe(self, utterances: Sequence[Utterance]) -> list[str]:
        path = self.folder / "teacher" / f"{digest(self.model.fingerprint, self.model.precision)}.jsonl"
        with claimed(path.parent), path.open("a+b") as file:
            file.seek(0)
            whole = file.read().rpartition(b"\n")[0].splitlines()
            file.truncate(sum(len(line) + 1 for line in whole))
            known, texts = dict(map(json.loads, whole)), []
            for start in tqdm(
                range(0, len(utterances), _AT_ONCE), "teacher", leave=False, disable=None, delay=1
            ):
                sounds = [self.load(utterance) for utterance in utterances[start : start + _AT_ONCE]]
                keys = [digest(sound.tobytes()) for sound in sounds]
                new = {key: sound for key, sound in zip(keys, sounds, strict=True) if key not in known}
                for key, said in zip(new, self.model(list(new.values())) if new else (), strict=True):
                    known[key] = said
                    file.write(json.dumps([key, said]).encode() + b"\n")
                file.flush()
                texts += [known[key] for key in keys]
        return texts


def in_style_of(heard: str, transcript: str) -> str:
    """The transcript's words, with the letter case and punctuation that the model gave those which it heard."""
    words, written = transcript.lower().split(), heard.split()
    styled = list(words)
    for tag, start, stop, other_start, other_stop in Levenshtein.opcodes(
        [text.clean(word) for word in words], [text.clean(word) for word in written]
    ):
        if tag == "equal":
            styled[start:stop] = written[other_start:other_stop]
    return " ".join(styled)
