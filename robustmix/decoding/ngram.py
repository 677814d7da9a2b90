"""Decoding with a word n-gram model, through SpeechBrain's CTC searcher and its kenlm scorer."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from robustmix import text
from robustmix.decoding.tokenizer import BLANK, WORD_START, Hypotheses
from robustmix.errors import InputError, first_line
from robustmix.files import read_text

_NEWEST_PYTHON = (3, 12)
"""That kenlm 0.3.0 compiles on."""


def read_arpa(path: Path) -> str:
    """An ARPA model as kenlm needs it: with no prose above `\\data\\`, and in the lower case that models output.

    Words that differ only in case stay apart, so every probability is the one that kenlm reads in the file.
    """
    _, marker, body = read_text(path).partition("\\data\\\n")
    if not marker:
        raise InputError(f"{path} is not an ARPA language model: it has no \\data\\ line")
    header, first, grams = body.partition("\\1-grams:")
    counts = "".join(f"ngram {''.join(line.split()[1:])}\n" for line in header.splitlines() if line.strip())
    try:
        lowered = _lowered({word: float(score) for score, word, *_ in _unigrams(body)})
    except ValueError:
        raise InputError(f"{path} has a 1-gram that is not a log-probability and a word") from None
    lines, order = [], 1
    for line in grams.split("\n"):
        cells = _cells(line)
        if len(cells) > order:
            words = cells[1 : order + 1]
            line = "\t".join([cells[0], " ".join(map(lowered.get, words, words)), *cells[order + 1 :]])
        elif (line := line.strip().lower()).endswith("-grams:"):
            order += 1
        lines.append(line)
    return marker + counts + "\n" + first + "\n".join(lines).rstrip("\n") + "\n"


def _cells(line: str) -> list[str]:
    """As kenlm splits a line: any other kind of space is a part of its word."""
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _unigrams(arpa: str) -> Iterator[list[str]]:
    start = arpa.find("\\1-grams:")
    return filter(None, map(_cells, arpa[start : arpa.find("\n\\", start)].split("\n")[1:]))


def _lowered(scores: dict[str, float]) -> dict[str, str]:
    """Where the vocabulary lacks a word in lower case, its likeliest spelling takes that place."""
    likeliest = {word.lower(): word for word in sorted(scores, key=scores.__getitem__)}
    return {word: lower for lower, word in likeliest.items() if lower not in scores}


def _scorer(arpa: str, words: set[str]) -> Any:
    """The searcher would load kenlm itself, but with a banner and a progress bar."""
    try:
        import kenlm
        from speechbrain.integrations.decoders.kenlm_scorer import KenlmScorer
    except ImportError:
        where = (
            " on Python 3.11 or 3.12, where kenlm compiles" if sys.version_info[:2] > _NEWEST_PYTHON else ""
        )
        raise InputError(f"a language model needs the lm extra{where}: pip install '.[lm]'") from None
    quiet = kenlm.Config()
    quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "lm")
            path.write_text(arpa, encoding="utf-8")
            return KenlmScorer(kenlm.Model(str(path), quiet), words)
    except OSError as error:
        raise InputError(f"kenlm cannot read the language model: {first_line(error)}") from None


class NgramSearch:
    """`weight` scales the language model's log-probability, and `bonus` is added for each word."""

    def __init__(self, arpa: str, pieces: Sequence[str], weight: float = 0.5, bonus: float = 1.0) -> None:
        from speechbrain.decoders.ctc import CTCBeamSearcher

        self.arpa, self._pieces = arpa, pieces
        self.words = {word for cells in _unigrams(arpa) for word in cells[1:2]}
        self._searcher = CTCBeamSearcher(
            blank_index=BLANK,
            vocab_list=list(pieces),
            beam_size=32,
            beam_prune_logp=-14,
            token_prune_min_logp=-8,
        )
        self._searcher.lm = _scorer(arpa, self.words)
        self.set_weights(weight, bonus)

    def set_weights(self, weight: float, bonus: float) -> None:
        self.weight, self.bonus = weight, bonus
        self._searcher.lm.alpha, self._searcher.lm.beta = weight, bonus

    def __call__(self, alternatives: Tensor | Hypotheses) -> str:
        """The best transcript among one utterance's `Network.alternatives`."""
        if isinstance(alternatives, Tensor):
            best = self._searcher.decode_log_probs(alternatives.numpy(), len(alternatives))[0].text
        else:
            spelled = (
                ("".join(self._pieces[token] for token in tokens).replace(WORD_START, " "), score)
                for tokens, score in alternatives
            )
            best, _ = max(spelled, key=lambda found: found[1] + self._score(found[0].split()))
        return text.clean(best.replace("<unk>", ""))

    def _score(self, words: list[str]) -> float:
        """Weighted, and with the same price for an unknown word as in the CTC search."""
        scorer = self._searcher.lm
        total, state = -self.bonus, scorer.get_start_state()
        for word in [*words, "</s>"]:
            score, state = scorer.score(state, word)
            total += score
        return total
