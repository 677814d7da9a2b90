"""What a corpus is, whatever layout it came in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError

WHOLE = "all"
"""The name of the only split of a corpus that has none."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """A span of an audio file and what is said in it.

    `start` and `stop` count the file's own samples. `phone_ends` count samples at 16 kHz from `start`.
    `speaker` and `sex` ("F" or "M") are empty when unknown.
    """

    id: str
    path: str
    start: int
    stop: int
    rate: int
    text: str = ""
    speaker: str = ""
    sex: str = ""
    channel: int | None = None
    phones: tuple[str, ...] = ()
    phone_ends: tuple[int, ...] = ()

    @property
    def duration_s(self) -> float:
        return (self.stop - self.start) / self.rate

    @property
    def length(self) -> int:
        """Samples at 16 kHz."""
        return round(self.duration_s * SAMPLE_RATE)

    @property
    def voice(self) -> str:
        """The speaker; an utterance without one stands for itself."""
        return self.speaker or self.id

    def load(self) -> Samples:
        return audio.read(self.path, self.start, self.stop, self.channel)


@dataclass
class Corpus:
    """Named splits that are read when first asked for, so that a sweep never scans the training set."""

    name: str
    readers: Mapping[str, Callable[[], list[Utterance]]]
    language: str | None = None
    synthetic: bool = False
    merge_silence: bool = False
    _read: dict[str, list[Utterance]] = field(default_factory=dict, repr=False)

    def split(self, name: str) -> list[Utterance]:
        if name not in self.readers:
            raise InputError(f"{self.name} has no {name} split, only {', '.join(self.readers)}")
        if name not in self._read:
            self._read[name] = self.readers[name]()
        if not self._read[name]:
            what = self.name if name == WHOLE else f"the {name} split of {self.name}"
            raise InputError(f"{what} is empty")
        return self._read[name]

    def test(self) -> list[Utterance]:
        """The test split, or everything where there are no splits."""
        return self.split(WHOLE if WHOLE in self.readers else "test")


class AudioCache:
    """The most recently used audio, up to a fixed size. Arrays are shared, and so read-only."""

    def __init__(self, megabytes: int = 256) -> None:
        self._megabytes = megabytes
        self._held: LRUCache[Any, Samples] = LRUCache(megabytes << 20, getsizeof=lambda x: x.nbytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return AudioCache, (self._megabytes,)

    def clear(self) -> None:
        self._held.clear()

    def get(self, key: Any, load: Callable[[], Samples]) -> Samples:
        try:
            return self._held[key]
        except KeyError:
            samples = load()
            samples.flags.writeable = False
            if samples.nbytes <= self._held.maxsize:
                self._held[key] = samples
            return samples

    def __call__(self, utterance: Utterance) -> Samples:
        return self.get((utterance.path, utterance.start, utterance.stop, utterance.channel), utterance.load)
