"""wav2vec2 and its kin: HuBERT, WavLM, MMS, w2v-BERT."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from robustmix.errors import InputError
from robustmix.files import read_json, write_json
from robustmix.models.network import Output
from robustmix.models.pretrained.base import Pretrained, relative_error
from robustmix.tensors import within

_FRAME = 320
_LM, _LM_LETTERS = "language_model", "alphabet.json"


class Letters:
    """A CTC tokenizer of transformers, in which the blank has changed places with token 0."""

    kind = "char"

    def __init__(self, hf: Any) -> None:
        self.hf = hf
        self._read()

    def _read(self) -> None:
        ids = self.hf.get_vocab()
        self.order = list(range(max(ids.values()) + 1))
        """For each token here, its ID in transformers."""
        self.order[0], self.order[self.hf.pad_token_id] = self.hf.pad_token_id, 0
        self.pieces = self.hf.convert_ids_to_tokens(self.order)
        self._tokens = {piece: token for token, piece in enumerate(self.pieces)}
        self._upper = sum(p.isupper() for p in ids if len(p) == 1) > sum(
            p.islower() for p in ids if len(p) == 1
        )

    def __len__(self) -> int:
        return len(self.pieces)

    def _spelled(self, sentence: str) -> list[str]:
        space = " " if self.hf.word_delimiter_token not in self._tokens else self.hf.word_delimiter_token
        return [
            space if letter == " " else letter for letter in (sentence.upper() if self._upper else sentence)
        ]

    def extend(self, sentences: Sequence[str]) -> None:
        self.hf.add_tokens(
            sorted({letter for s in sentences for letter in self._spelled(s)} - self._tokens.keys())
        )
        self._read()

    def encode(self, sentence: str) -> list[int]:
        return [self._tokens[letter] for letter in self._spelled(sentence) if letter in self._tokens]

    def decode(self, tokens: Sequence[int]) -> str:
        return self.hf.decode([self.order[token] for token in tokens], group_tokens=False)


class PretrainedCTC(Pretrained):
    """It imitates its teacher at the top of its lowest `imitated_layers`, by default half of them.

    That teaches far faster than the output does, where a pupil that is unsure of a letter's frame learns the blank.
    Without transcripts the layers above are not trained, nor even run. With them the convolutions stay as they are
    and the learning rate is `text_lr_factor` of the optimiser's, or CTC collapses to the blank.
    """

    def __init__(
        self,
        hf: Any,
        extractor: Any,
        tokenizer: Any,
        imitated_layers: int | None = None,
        text_lr_factor: float = 0.25,
        **options: Any,
    ) -> None:
        if not (hasattr(tokenizer, "word_delimiter_token") and hasattr(hf, "lm_head")):
            raise InputError(
                f"it is a {hf.config.model_type} model, and of CTC models only wav2vec2's kin train"
            )
        count = len(hf.base_model.encoder.layers)
        self._imitated = -(-count // 2) if imitated_layers is None else imitated_layers
        if not 0 < self._imitated <= count:
            raise InputError(f"it has {count} layers, so imitated_layers cannot be {imitated_layers}")
        super().__init__(hf, extractor, **options)
        self.config |= {"imitated_layers": self._imitated, "text_lr_factor": text_lr_factor}
        self.tokenizer = Letters(tokenizer)

    @property
    def ctc(self) -> nn.Module:  # type: ignore[override]
        return self.hf.lm_head

    def trained_layers(self) -> Sequence[nn.Module]:
        return self.hf.base_model.encoder.layers[: None if self.learns_text else self._imitated]

    def input_layers(self) -> Sequence[nn.Module]:
        names = ("feature_extractor", "feature_projection")[self.learns_text :]
        parts = (getattr(self.hf.base_model, name, None) for name in names)
        return [part for part in parts if part is not None]

    def start(self, transcripts: Sequence[str] | None, teacher_dtype: torch.dtype) -> Self:
        teacher = super().start(transcripts, teacher_dtype)
        del teacher.hf.base_model.encoder.layers[self._imitated :]
        if transcripts is not None:
            self._learn_letters(transcripts)
            self.lr_factor = self.config["text_lr_factor"]
        return teacher

    def _learn_letters(self, transcripts: Sequence[str]) -> None:
        """A new letter starts as the average of the old, so it cannot win before it has been learnt."""
        self.tokenizer.extend(transcripts)
        old = self.hf.lm_head.requires_grad_(True)
        if (added := len(self.tokenizer) - old.out_features) > 0:
            for name, weight in list(old.named_parameters()):
                mean = weight.detach().mean(0, keepdim=True).repeat_interleave(added, 0)
                setattr(old, name, nn.Parameter(torch.cat([weight.detach(), mean])))
            old.out_features = self.hf.config.vocab_size = len(self.tokenizer)

    def frames(self, lengths: Tensor) -> Tensor:
        return lengths // _FRAME - 1

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Output:
        return self._run(wavs, lengths.cpu(), whole=self.learns_text or not self.training)

    def lesson(self, wavs: Tensor, lengths: Tensor, tokens: Tensor) -> Output:
        return self._run(wavs, lengths.cpu(), whole=False)

    def _run(self, wavs: Tensor, lengths: Tensor, whole: bool) -> Output:
        """`encoded` is the output of the layer that is imitated."""
        rows = [row[:length] for row, length in zip(wavs, lengths, strict=True)]
        inputs = self.features(rows, padding=True, return_attention_mask=True)
        # A model that was trained without a mask takes its padding as silence.
        if not self.extractor.return_attention_mask:
            del inputs["attention_mask"]
        encoder, outputs = self.hf.base_model.encoder, []
        layers = encoder.layers
        with layers[self._imitated - 1].register_forward_hook(lambda _, __, output: outputs.append(output)):
            encoder.layers = layers if whole else layers[: self._imitated]
            try:
                last = self.hf.base_model(**inputs)[0]
            finally:
                encoder.layers = layers
        encoded, log_probs = outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0], None
        if whole:
            logits = self.hf.lm_head(last)
            log_probs = logits[..., self.tokenizer.order[: logits.shape[2]]].float().log_softmax(2)
        steps = (last if whole else encoded).shape[1]
        return Output(encoded, -(-lengths * steps // int(lengths.max())), log_probs)

    def imitation(self, output: Output, lesson: Output, tokens: Tensor, token_counts: Tensor) -> Tensor:
        spoken = within(lesson.frames.to(output.encoded.device), output.encoded.shape[1])
        loss = relative_error(output.encoded[spoken], lesson.encoded[spoken])
        return loss + self.loss(output, tokens, token_counts) if self.learns_text else loss

    def save(self, folder: Path, source: str) -> None:
        """MMS keeps the one language that was trained, and a language model comes along."""
        tokenizer = self.tokenizer.hf
        if language := getattr(tokenizer, "target_lang", None):
            tokenizer.vocab = {language: tokenizer.vocab[language]}
        super().save(folder, source)
        if not Path(source).is_dir() and "WithLM" in str(tokenizer.init_kwargs.get("processor_class")):
            from huggingface_hub import snapshot_download

            source = snapshot_download(source, allow_patterns=[f"{_LM}/*", _LM_LETTERS])
        if Path(source, _LM_LETTERS).exists() and Path(source, _LM).is_dir():
            shutil.copytree(Path(source, _LM), folder / _LM)
            alphabet = read_json(Path(source, _LM_LETTERS))
            added = range(len(alphabet["labels"]), self.hf.lm_head.out_features)
            alphabet["labels"] += tokenizer.convert_ids_to_tokens(list(added))
            write_json(folder / _LM_LETTERS, alphabet)
