"""Decoding with a word n-gram model, through SpeechBrain's CTC searcher and its kenlm scorer."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from robustmix import text
from robustmix.decoding.tokenizer import WORD_START
from robustmix.errors import InputError, first_line
from robustmix.files import read_text
from robustmix.models.network import BLANK, Hypotheses


def read_arpa(path: Path) -> str:
    """An ARPA model as kenlm needs it: lower case, with no prose above `\\data\\`."""
    _, marker, body = read_text(path).partition("\\data\\\n")
    if not marker:
        raise InputError(f"{path} is not an ARPA language model: it has no \\data\\ line")
    header, first, grams = body.partition("\\1-grams:")
    counts = "".join(f"ngram {''.join(line.split()[1:])}\n" for line in header.splitlines() if line.strip())
    lines, order = [], 1
    for line in grams.lower().splitlines():
        cells = line.split()
        if len(cells) > order:
            line = "\t".join([cells[0], " ".join(cells[1 : order + 1]), *cells[order + 1 :]])
        elif line.endswith("-grams:"):
            order += 1
        lines.append(line)
    return marker + counts + "\n" + first + "\n".join(lines) + "\n"


class NgramSearch:
    """`weight` scales the language model's log-probability, and `bonus` is added for each word."""

    def __init__(self, arpa: str, pieces: Sequence[str], weight: float = 0.5, bonus: float = 1.0) -> None:
        from speechbrain.decoders.ctc import CTCBeamSearcher

        self.arpa, self._pieces = arpa, pieces
        unigrams = arpa.partition("\\1-grams:")[2].partition("\n\\")[0].splitlines()
        self.words = {line.split()[1] for line in unigrams if line.strip()}
        try:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "lm")
                path.write_text(arpa, encoding="utf-8")
                self._searcher = CTCBeamSearcher(
                    blank_index=BLANK,
                    vocab_list=list(pieces),
                    kenlm_model_path=str(path),
                    unigrams=self.words,
                    beam_size=32,
                    beam_prune_logp=-14,
                    token_prune_min_logp=-8,
                )
        except ImportError:
            raise InputError("a language model needs the lm extra: pip install '.[lm]'") from None
        except OSError as error:
            raise InputError(f"kenlm cannot read the language model: {first_line(error)}") from None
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
