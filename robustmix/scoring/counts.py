"""Edit distance, split into substitutions, deletions and insertions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein


@dataclass(frozen=True, slots=True)
class ErrorCounts:
    """`length` is the reference's. Counts add up, which pools them."""

    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    length: int = 0

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float:
        """Percent; not a number when there is no reference."""
        return 100 * self.errors / self.length if self.length else math.nan

    def __add__(self, other: ErrorCounts) -> ErrorCounts:
        return ErrorCounts(
            self.substitutions + other.substitutions,
            self.deletions + other.deletions,
            self.insertions + other.insertions,
            self.length + other.length,
        )


def edits(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[int, int, int]:
    """Substitutions, deletions and insertions between lists of words, or between strings of characters."""
    if reference == hypothesis:
        return 0, 0, 0
    operations = Levenshtein.editops(reference, hypothesis)
    tags = [operation[0] for operation in operations.as_list()]
    deletions = tags.count("delete")
    insertions = deletions + len(hypothesis) - len(reference)
    return len(tags) - deletions - insertions, deletions, insertions


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> ErrorCounts:
    return ErrorCounts(*edits(reference, hypothesis), len(reference))


def score(references: Iterable[str], hypotheses: Iterable[str], unit: str = "word") -> ErrorCounts:
    """Pooled counts for texts that are already normalised. Spaces count as characters."""
    substitutions = deletions = insertions = length = 0
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        wanted, got = (reference, hypothesis) if unit == "char" else (reference.split(), hypothesis.split())
        s, d, i = edits(wanted, got)
        substitutions, deletions, insertions = substitutions + s, deletions + d, insertions + i
        length += len(wanted)
    return ErrorCounts(substitutions, deletions, insertions, length)


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str, str, str]]:
    """(kind, reference word, hypothesis word) in order; kind is equal, replace, delete or insert."""
    steps = []
    for tag, start, stop, other_start, other_stop in Levenshtein.opcodes(reference, hypothesis):
        wanted, got = reference[start:stop], hypothesis[other_start:other_stop]
        steps += [
            (tag, wanted[index] if wanted else "", got[index] if got else "")
            for index in range(max(len(wanted), len(got)))
        ]
    return steps
