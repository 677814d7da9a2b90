"""Whisper. Its decoder stays as it is, and with it the punctuation, the timestamps and the other languages."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError
from robustmix.models.pretrained.base import Pretrained, relative_error

_FRAMES_A_SECOND = 50
_TOKENS_A_SECOND = 25
_PROMPT = 4
_TIMED_SHARE = 1 / 3
_NOTHING_WEIGHT = 0.1
"""Of a window of noise alone, beside the windows of speech in its batch."""
_IGNORED = -100


class Heard(NamedTuple):
    """The encoder's output, with a row for each window. `said` holds a window's tokens, or None for noise alone."""

    encoded: Tensor
    frames: Tensor
    said: list[list[int] | None]

    @property
    def speech(self) -> list[int]:
        return [index for index, tokens in enumerate(self.said) if tokens is not None]


class Words:
    """Whisper's tokenizer, with each token one higher, so that 0 can be the padding."""

    kind = "verbatim"

    def __init__(self, hf: Any) -> None:
        self.hf, self.pieces = hf, sorted(ids := hf.get_vocab())
        self.nothing = [ids.get("<|nospeech|>", ids.get("<|nocaptions|>")) + 1]
        """The transcript of noise alone."""

    def encode(self, sentence: str) -> list[int]:
        spaced = f" {sentence}".rstrip()
        return [
            token + 1 for token in self.hf.encode(spaced, add_special_tokens=False, split_special_tokens=True)
        ]

    def decode(self, tokens: Sequence[int]) -> str:
        return self.hf.decode([token - 1 for token in tokens], skip_special_tokens=True)


class PretrainedWhisper(Pretrained):
    """A window costs the same however little it holds, so in training a batch's rows are laid end to end."""

    def __init__(self, hf: Any, extractor: Any, tokenizer: Any, **options: Any) -> None:
        if hf.config.model_type != "whisper":
            raise InputError(f"it is a {hf.config.model_type} model, and not Whisper")
        super().__init__(hf, extractor, **options)
        self.tokenizer, self._window = Words(tokenizer), extractor.n_samples
        self._room, self._end = hf.config.max_target_positions - _PROMPT, tokenizer.eos_token_id
        self.config["multilingual"] = hf.generation_config.is_multilingual
        _let_say_nothing(hf.generation_config, self._end)

    def settle_language(self, clips: Sequence[Samples]) -> None:
        """A transcript is learnt under a language's token: the one given, or else that of most of the clips."""
        generation = self.hf.generation_config
        if generation.is_multilingual and not generation.language:
            found = [
                int(self.hf.detect_language(self.features([torch.tensor(clip)]).input_features))
                for clip in clips
            ]
            generation.language = self.tokenizer.hf.convert_ids_to_tokens(Counter(found).most_common(1)[0][0])

    def trained_layers(self) -> Sequence[nn.Module]:
        return self.hf.model.encoder.layers

    def input_layers(self) -> Sequence[nn.Module]:
        return [self.hf.model.encoder.conv1, self.hf.model.encoder.conv2]

    def frames(self, lengths: Tensor) -> Tensor:
        """The tokens that there is room for."""
        return torch.where(lengths <= self._window, self._room, 0)

    def forward(
        self, wavs: Tensor, lengths: Tensor, tokens: Tensor | None = None, progress: float = 0.0
    ) -> Any:
        sizes = lengths.tolist()
        given = [[]] * len(sizes) if tokens is None else [[t for t in row if t] for row in tokens.tolist()]
        rows = [None if row == self.tokenizer.nothing else [token - 1 for token in row] for row in given]
        windows = self._packed(sizes, rows) if self.training else [[index] for index in range(len(sizes))]
        sounds = [torch.cat([wavs[index, : sizes[index]] for index in window]) for window in windows]
        return Heard(
            self.hf.model.encoder(self.features(sounds).input_features)[0],
            torch.tensor([len(sound) * _FRAMES_A_SECOND // SAMPLE_RATE for sound in sounds]),
            [None if rows[w[0]] is None else [t for index in w for t in rows[index] or ()] for w in windows],
        )

    def _packed(self, sizes: list[int], rows: list[list[int] | None]) -> list[list[int]]:
        """Each row goes in the first window with room. Noise alone keeps to windows of its own."""

        def fits(window: list[int]) -> bool:
            return (
                sum(sizes[index] for index in window) <= self._window
                and sum(len(rows[index] or ()) for index in window) <= self._room
                and len({rows[index] is None for index in window}) == 1
            )

        windows: list[list[int]] = []
        for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
            if window := next((window for window in windows if fits([*window, index])), None):
                window.append(index)
            else:
                windows.append([index])
        return windows

    def loss(self, output: Any, tokens: Tensor, token_counts: Tensor) -> Tensor:
        prompt = self._prompt(timed=False)
        said = [output.said[index][: self._room] for index in output.speech]
        pairs = [(prompt + row, [_IGNORED] * (len(prompt) - 1) + [*row, self._end]) for row in said]
        return self._entropy(output.encoded[output.speech], pairs)

    def lesson(self, wavs: Tensor, lengths: Tensor, tokens: Tensor) -> Tensor:
        heard = self(wavs, lengths, tokens)
        return heard.encoded[heard.speech]

    def imitation(self, output: Any, lesson: Tensor, tokens: Tensor, token_counts: Tensor) -> Tensor:
        """The decoder reads timestamps and other languages from the encoding too, so that stays near the teacher's."""
        loss = self.loss(output, tokens, token_counts) + self._for_saying_something(output)
        encoded = output.encoded[output.speech]
        return loss + relative_error(encoded, lesson) if len(lesson) else loss

    def _for_saying_something(self, output: Heard) -> Tensor:
        """In the windows of noise alone, Whisper should mark that there is no speech, and end at once."""
        noise = [index for index, tokens in enumerate(output.said) if tokens is None]
        prompt = self._prompt(timed=self.training and bool(torch.rand(()) < _TIMED_SHARE))
        labels = [self.tokenizer.nothing[0] - 1, *[_IGNORED] * (len(prompt) - 2), self._end]
        return _NOTHING_WEIGHT * self._entropy(output.encoded[noise], [(prompt, labels)] * len(noise))

    def _prompt(self, timed: bool) -> list[int]:
        """With timestamps, it runs up to the first of them."""
        generation, prompt = self.hf.generation_config, [self.hf.config.decoder_start_token_id]
        if generation.is_multilingual:
            prompt += [
                generation.lang_to_id[generation.language],
                generation.task_to_id["transcribe"],
            ]
        return [*prompt, generation.no_timestamps_token_id + timed]

    def _entropy(self, encoded: Tensor, pairs: list[tuple[list[int], list[int]]]) -> Tensor:
        """Each pair is a window's input to the decoder, and its labels."""
        if not pairs:
            return encoded.sum()
        given, labels = (
            pad_sequence(list(map(torch.tensor, side)), True, padding).to(encoded.device)
            for side, padding in zip(zip(*pairs, strict=True), (self._end, _IGNORED), strict=True)
        )
        places = labels != _IGNORED
        hidden = self.hf.model.decoder(given, encoder_hidden_states=encoded, use_cache=False)[0]
        return nn.functional.cross_entropy(self.hf.proj_out(hidden[places]).float(), labels[places])

    def decode(self, output: Any, quick: bool = False) -> list[list[int]]:
        from transformers.modeling_outputs import BaseModelOutput

        found = self.hf.generate(
            encoder_outputs=BaseModelOutput(output.encoded),
            max_new_tokens=min(
                8 + _TOKENS_A_SECOND * int(output.frames.max()) // _FRAMES_A_SECOND, self._room
            ),
            num_beams=1,
            return_timestamps=False,
            force_unique_generate_call=True,
        )
        return (found + 1).tolist()

    def save(self, folder: Path, source: str) -> None:
        """Training fixed a language and a search, which are no part of the model."""
        generation = self.hf.generation_config
        generation.language = None
        with suppress(OSError):
            self.hf.generation_config = _let_say_nothing(type(generation).from_pretrained(source), self._end)
        self.hf.config.begin_suppress_tokens = self.hf.generation_config.begin_suppress_tokens
        super().save(folder, source)


def _let_say_nothing(generation: Any, end: int) -> Any:
    """Whisper's search is forbidden to end at once, which makes it invent a word for any noise."""
    generation.begin_suppress_tokens = [t for t in generation.begin_suppress_tokens or () if t != end] or None
    return generation
