"""What a corpus is, whatever layout it came in."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from robustmix import audio, phones
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError
from robustmix.tables import header_name

WHOLE = "all"
"""The name of the only split of a corpus that has none."""


class Columns(Mapping[str, str]):
    """A row's other cells, by their headers as written. A look-up ignores letter case, as the readers do.

    The rows of a manifest share one tuple of names, which a dict for each row could not.
    """

    __slots__ = ("_cells", "_names")

    def __init__(self, names: tuple[str, ...] = (), cells: tuple[str, ...] = ()) -> None:
        self._names, self._cells = names, cells

    def __getitem__(self, name: str) -> str:
        if name in self._names:
            return self._cells[self._names.index(name)]
        for written, cell in zip(self._names, self._cells, strict=True):
            if header_name(written) == header_name(name):
                return cell
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Columns, (self._names, self._cells)

    def __repr__(self) -> str:
        return repr(dict(self))


NO_COLUMNS = Columns()


@dataclass(frozen=True, slots=True)
class Utterance:
    """A span of an audio file and what is said in it.

    `start` and `stop` count the file's own samples. `phone_ends` count samples at 16 kHz from `start`.
    `speaker` and `sex` ("F" or "M") are empty when unknown. `columns` is whatever else its corpus says of it,
    such as an age or an accent, as text.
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
    columns: Mapping[str, str] = field(default=NO_COLUMNS, hash=False)
    lowered_from: int = 0
    """The file's rate, where the corpus resamples it to a `rate` under 16 kHz. Spans then count at `rate`."""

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
        return audio.read(self.path, *self.in_file()[:2], self.channel, self.rate)

    def in_file(self) -> tuple[int, int, int]:
        """`start`, `stop` and `rate` as the file itself counts them."""
        if self.lowered_from and self.rate < SAMPLE_RATE:
            start, stop = (at * self.lowered_from // self.rate for at in (self.start, self.stop))
            return start, stop, self.lowered_from
        return self.start, self.stop, self.rate


def in_arpabet(utterances: Iterable[Utterance]) -> bool:
    """Whether a corpus's phones are ARPAbet's or TIMIT's, the only ones that are folded."""
    return phones.is_arpabet(phone for utterance in utterances for phone in utterance.phones)


@dataclass
class Corpus:
    """Named splits that are read when first asked for, so that a sweep never scans the training set."""

    name: str
    readers: Mapping[str, Callable[[], list[Utterance]]]
    language: str | None = None
    synthetic: bool = False
    merge_silence: bool = False
    notes: list[str] = field(default_factory=list)
    """Sentences that name and count what the readers left out. It grows as splits are read."""
    notes_on: dict[str, list[str]] = field(default_factory=dict)
    """Those that each split added."""
    _read: dict[str, list[Utterance]] = field(default_factory=dict, repr=False)

    def split(self, name: str) -> list[Utterance]:
        if name not in self.readers:
            raise InputError(f"{self.name} has no {name} split, only {', '.join(self.readers)}")
        if name not in self._read:
            earlier = len(self.notes)
            self._read[name] = self.readers[name]()
            self.notes_on[name] = self.notes[earlier:]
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

    def holding(self, utterances: Iterable[Utterance], most_megabytes: int) -> AudioCache:
        """A larger cache, with room for all of them, unless that takes more than `most_megabytes`."""
        needed = (4 * sum(utterance.length for utterance in utterances) >> 20) + 1
        return AudioCache(needed) if self._megabytes < needed <= most_megabytes else self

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
        key = utterance.path, utterance.start, utterance.stop, utterance.channel, utterance.rate
        return self.get(key, utterance.load)
