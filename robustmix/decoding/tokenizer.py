"""Characters, word pieces and phones, all as SentencePiece models."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, Self

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

from robustmix.errors import InputError, first_line

BLANK = 0
"""CTC's blank, the speller's start and end, and the padding of targets."""

Hypotheses = list[tuple[list[int], float]]
"""Token sequences with their log-probabilities, the best first."""

WORD_START = "▁"
_MODEL_TYPES = {"char": "char", "piece": "unigram", "phone": "word"}


class Tokenizer:
    """`kind` is "char", "piece" or "phone". Token 0 is the blank and token 1 is unknown."""

    def __init__(self, proto: bytes, kind: str) -> None:
        self.proto, self.kind = proto, kind
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
        self.pieces: list[str] = self._processor.id_to_piece(list(range(len(self._processor))))

    @classmethod
    def train(cls, sentences: Iterable[str], kind: str, vocab_size: int) -> Self:
        """`vocab_size` is an upper limit, and applies to pieces only."""
        proto = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=proto,
                model_type=_MODEL_TYPES[kind],
                vocab_size=vocab_size if kind == "piece" else 20_000,
                hard_vocab_limit=False,
                character_coverage=1.0,
                use_all_vocab=kind != "piece",
                normalization_rule_name="identity",
                max_sentence_length=1 << 16,
                pad_id=BLANK,
                pad_piece="<blank>",
                unk_id=1,
                bos_id=-1,
                eos_id=-1,
                num_threads=1,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            reason = first_line(error).rpartition("] ")[2]
            raise InputError(f"cannot make {kind} tokens from the transcripts: {reason}") from None
        return cls(proto.getvalue(), kind)

    def extended(self, sentences: Sequence[str]) -> Tokenizer:
        """This tokenizer with the letters or phones that it lacks added at the end, so old IDs hold."""
        if self.kind == "phone":
            needed = {WORD_START + phone for sentence in sentences for phone in sentence.split()}
        else:
            needed = {letter for sentence in sentences for letter in sentence} - {" "}
        model: Any = sentencepiece_model_pb2.ModelProto.FromString(self.proto)  # type: ignore[attr-defined]
        rarest = min(piece.score for piece in model.pieces)
        for piece in sorted(needed - set(self.pieces)):
            model.pieces.add(piece=piece, score=rarest)
        return Tokenizer(model.SerializeToString(), self.kind)

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, sentence: str) -> list[int]:
        return self._processor.encode(sentence)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._processor.decode(list(tokens))

    @property
    def labels(self) -> list[str]:
        """The pieces without the mark of a word's start; for a phone model, its phones."""
        return [piece.removeprefix(WORD_START) for piece in self.pieces]
