"""A back-off n-gram model as an automaton."""

from bisect import bisect_left

import numpy as np

from robustmix.decoding.arpa import Grams, parse


class Backoff:
    """Each n-gram is a row of a trie, and row 0 is the empty history. Scores are log10-probabilities.

    A state is the row of the shortest history that predicts as the whole one does, so that a search can merge
    hypotheses. `source` names the model in errors.
    """

    def __init__(self, arpa: str, source: str) -> None:
        self._numbers, orders = parse(arpa, source)
        for order in range(len(orders) - 1, 1, -1):
            orders[order - 1] = _with_histories(orders[order - 1], orders[order])
        self._unknown, size = self._numbers["<unk>"], len(self._numbers)
        # A row's key is its history's row and its last word. Each order's keys exceed the last one's.
        keys, shorter = np.array([-1]), np.zeros(1, np.int32)
        scores = backoffs = np.zeros(1, np.float32)
        for grams in orders:
            histories = _rows(keys, size, grams.words[:, :-1])
            added, kept = np.unique(histories * size + grams.words[:, -1], return_index=True)
            endings = np.zeros(len(kept), np.int32)
            for dropped in range(1, grams.words.shape[1]):
                # Longer n-grams have later rows, so this keeps the longest ending that is listed.
                endings = np.maximum(endings, _rows(keys, size, grams.words[kept, dropped:]), dtype=np.int32)
            keys, shorter = np.append(keys, added), np.append(shorter, endings)
            scores = np.append(scores, grams.scores[kept])
            backoffs = np.append(backoffs, grams.backoffs[kept] * (grams is not orders[-1]))
        first = np.searchsorted(keys, np.arange(len(keys) + 1) * size).astype(np.int32)
        matters = (np.diff(first) > 0) | (backoffs != 0)
        states = np.arange(len(keys), dtype=np.int32)
        for _ in orders:
            states = np.where(matters[states], states, shorter[states])
        # Memory views give Python's numbers several times as fast as arrays do.
        self._last, self._first = (keys % size).astype(np.int32).data, first.data
        self._scores, self._backoffs = scores.data, backoffs.data
        self._states, self._shorter = states.data, shorter.data
        words = list(self._numbers)
        for row in np.flatnonzero(np.isnan(scores)):
            history, last = divmod(keys[row], size)
            scores[row] = backoffs[history] + self.after(self._shorter[history], words[last])[0]
        self.words: dict[str, float] = {word: self.after(0, word)[0] for word in self._numbers}
        """Each one's score without a history."""
        self.start = self.after(0, "<s>")[1]

    def after(self, state: int, word: str) -> tuple[float, int]:
        """The word's score, and the state that follows it."""
        number, total = self._numbers.get(word, self._unknown), 0.0
        while state:
            stop = self._first[state + 1]
            row = bisect_left(self._last, number, self._first[state], stop)
            if row < stop and self._last[row] == number:
                break
            total += self._backoffs[state]
            state = self._shorter[state]
        else:
            row = number + 1
        return total + self._scores[row], self._states[row]


def _with_histories(grams: Grams, longer: Grams) -> Grams:
    """Pruning may have taken a longer n-gram's history. Each is listed again, last, with its score left open."""
    count = len(longer.words)
    return Grams(
        np.concatenate([grams.words, longer.words[:, :-1]]),
        np.pad(grams.scores, (0, count), constant_values=np.nan),
        np.pad(grams.backoffs, (0, count)),
    )


def _rows(keys: np.ndarray, size: int, grams: np.ndarray) -> np.ndarray:
    """The row of each n-gram, or a negative number if it has none."""
    rows = np.zeros(len(grams), np.int64)
    for words in grams.T:
        wanted = rows * size + words
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        rows = np.where(keys[found] == wanted, found, -2)
    return rows
