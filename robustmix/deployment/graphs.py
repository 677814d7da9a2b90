"""Each kind of CTC model as one module from audio to log-probabilities, with its tokens as plain text."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.audio import SAMPLE_RATE
from robustmix.decoding.tokenizer import WORD_START
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.transcriber import Transcriber


def graph_of(model: Model) -> tuple[nn.Module, list[str]]:
    """The module, and the text of each of its outputs. That of the blank is empty."""
    if isinstance(own := model.recognizer, Transcriber):
        if getattr(own.network, "speller", None):
            raise InputError(f"{model.name} spells with attention, and only CTC models are exported")
        letters = [piece.replace(WORD_START, " ") for piece in own.tokenizer.pieces[2:]]
        return _Own(own.network).eval(), ["", own.tokenizer.decode([1]), *letters]
    parts: Any = getattr(model.recognizer, "transcribe", None)
    if not (str(model.details.get("decoding")).startswith("greedy CTC") and hasattr(parts, "extractor")):
        raise InputError(
            f"{model.name} is no CTC model of robustmix or of transformers, and only those are exported"
        )
    kind, tokenizer = type(parts.extractor).__name__, parts.tokenizer
    fronts = {"Wav2Vec2FeatureExtractor": _Waveform, "SeamlessM4TFeatureExtractor": _KaldiBanks}
    if (rate := parts.extractor.sampling_rate) != SAMPLE_RATE:
        raise InputError(f"{model.name} takes audio at {rate} Hz, and an export takes 16 kHz")
    if kind not in fronts:
        raise InputError(f"{model.name} takes the features of {kind}, which are not exported")
    tokens = tokenizer.convert_ids_to_tokens(list(range(parts.network.config.vocab_size)))
    after = " " * bool(parts.options.get("spaces_between_special_tokens"))
    plain = {tokenizer.pad_token: "", getattr(tokenizer, "word_delimiter_token", None): " "}
    tokens = [plain.get(token, f"{token}{after}") for token in tokens]
    tokens = [token.lower() for token in tokens] if getattr(tokenizer, "do_lower_case", False) else tokens
    return _Pretrained(fronts[kind](parts.extractor), parts.network).eval(), tokens


class _Own(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, audio: Tensor) -> Tensor:
        lengths = torch.ones_like(audio, dtype=torch.long).sum(1)
        output = self.network(audio, lengths)
        # The features are padded to whole blocks of frames.
        return output.ctc_log_probs[:, : output.frames[0]]


class _Pretrained(nn.Module):
    def __init__(self, front: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.front, self.network = front, network

    def forward(self, audio: Tensor) -> Tensor:
        return self.network(*self.front(audio)).logits.log_softmax(2)


def _standardised(values: Tensor, correction: int) -> Tensor:
    centred = values - values.mean(1, keepdim=True)
    return centred / (centred.square().sum(1, keepdim=True) / (values.shape[1] - correction) + 1e-7).sqrt()


class _Waveform(nn.Module):
    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.normalises = extractor.do_normalize

    def forward(self, audio: Tensor) -> tuple[Tensor]:
        return (_standardised(audio, 0) if self.normalises else audio,)


class _KaldiBanks(nn.Module):
    """w2v-BERT's. All that Kaldi does to a frame before squaring is linear, and so one convolution."""

    kernels: Tensor
    banks: Tensor

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        frame = np.eye(width := len(extractor.window)) - 1 / width
        frame = (frame - 0.97 * np.c_[frame[:, :1], frame[:, :-1]]) * extractor.window * 2**15
        spectra = np.fft.rfft(frame, 512).T
        self.register_buffer("kernels", torch.tensor(np.r_[spectra.real, spectra.imag][:, None]).float())
        self.register_buffer("banks", torch.tensor(np.tile(extractor.mel_filters, (2, 1))).float())
        self.stacked, self.padding = extractor.stride, float(extractor.padding_value)

    def forward(self, audio: Tensor) -> tuple[Tensor, Tensor]:
        """With their mask. An odd frame at the end is stacked with padding, and masked."""
        power = functional.conv1d(audio[:, None], self.kernels, stride=160).transpose(1, 2).square()
        features = _standardised((power @ self.banks).clamp(min=torch.finfo(torch.float32).eps).log(), 1)
        frames = features.shape[1]
        firsts = torch.arange((frames + 1) // 2 * 2 // self.stacked) * self.stacked
        padded = functional.pad(features, (0, 0, 0, 1), value=self.padding)
        stacked = torch.cat([padded[:, firsts + step] for step in range(self.stacked)], 2)
        return stacked, (firsts + 1 < frames).long() * torch.ones_like(stacked[..., 0], dtype=torch.long)
