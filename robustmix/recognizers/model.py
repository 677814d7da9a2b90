"""A recogniser, and what results record about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from robustmix.audio import Samples
from robustmix.corpus.marks import Marks
from robustmix.errors import InputError

BARE = "without its enhancer"
"""Among the details of a model behind an enhancer: the name of the same model alone."""


class Recognizer(Protocol):
    def __call__(self, arrays: list[Samples], /) -> Sequence[str]:
        """One transcript for each mono float32 array at 16 kHz."""


@dataclass(frozen=True)
class Model:
    """`fingerprint` changes when the model does, unless it is `opaque`.

    `inventory` lists a phone model's phones, and `heard` marks the recordings that it was trained or chosen on,
    if they are known.
    """

    name: str
    recognizer: Recognizer
    unit: str = "word"
    fingerprint: str = ""
    precision: str = "its own"
    inventory: tuple[str, ...] | None = None
    details: dict[str, Any] = field(default_factory=dict)
    opaque: bool = False
    heard: Marks | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.unit not in ("word", "phone"):
            raise InputError(f"unit must be word or phone, not {self.unit!r}")

    def __call__(self, arrays: list[Samples]) -> list[str]:
        texts = self.recognizer(arrays)
        if not isinstance(texts, list | tuple) or [isinstance(t, str) for t in texts] != [True] * len(arrays):
            raise InputError(
                f"{self.name} must return a list with one string for each of {len(arrays)} arrays"
            )
        return list(texts)

    def embed(self, arrays: list[Samples]) -> Samples:
        """[utterances, size]: the encoder's output, averaged over time."""
        if not hasattr(self.recognizer, "embed"):
            raise InputError(f"{self.name} gives no embeddings: only robustmix's own models do")
        return self.recognizer.embed(arrays)


def trained_on(name: str, details: Mapping[str, Any], speakers: Iterable[str]) -> list[str]:
    """A caution, if the model with these `details` may have been trained on some of the test's speakers."""
    shared = set(speakers) & set(details.get("training speakers", ()))
    return (
        [f"{len(shared)} of these speakers bear the names of speakers that {name} was trained on."]
        if shared
        else []
    )
