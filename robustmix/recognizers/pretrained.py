"""SpeechBrain's inference classes. Their hyperparams.yaml runs code, as it does in SpeechBrain itself."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import soxr
import torch
from hyperpyyaml import load_hyperpyyaml, resolve_references
from speechbrain.dataio.encoder import CTCTextEncoder
from speechbrain.decoders.seq2seq import S2SGreedySearcher
from speechbrain.inference import ASR, enhancement, separation
from speechbrain.utils import checkpoints
from speechbrain.utils.dynamic_chunk_training import DynChunkTrainConfig
from speechbrain.utils.fetching import fetch
from torch import Tensor, nn

from robustmix import parallel
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError
from robustmix.identity import digest
from robustmix.recognizers.foreign import (
    Fed,
    Ready,
    are_whole_units,
    contents,
    load_failure,
    own_code,
    repeatable,
    require_source,
)
from robustmix.recognizers.model import Model
from robustmix.tensors import autocast, padded
from robustmix.text import language_code

_INTERFACES = (ASR.WhisperASR, ASR.StreamingASR, ASR.SpeechLLMASR, ASR.EncoderDecoderASR, ASR.EncoderASR)
_ENHANCERS = (
    enhancement.SpectralMaskEnhancement,
    enhancement.SGMSEEnhancement,
    enhancement.WaveformEnhancement,
    separation.SepformerSeparation,
)
_CHUNKS = {"chunk_size": 24, "left_context_size": 4}
"""For a streaming model whose YAML has no `dynchunktrain_config`: in frames, and in chunks."""


def load_pretrained(
    source: str, device: str, precision: str, unit: str, language: str | None = None
) -> Model:
    local, name = Path(source).is_dir(), f"speechbrain:{source}"
    require_source(name, source)
    try:
        with repeatable(device):
            interface, identity = _load(source, device, precision, _INTERFACES)
            fed, details = _ready(name, interface, precision, unit, language)
    except InputError:
        raise
    except Exception as error:  # The model's own YAML runs here, and can raise anything.
        raise load_failure(name, source, error) from None
    fingerprint = digest(identity, details["language"])
    return Model(
        Path(source).resolve().name if local else source, fed, unit, fingerprint, precision, details=details
    )


def load_enhancer(source: str, device: str | None) -> Model:
    """Its "recognizer" returns arrays. Each clip is enhanced alone, at the model's own rate."""
    name, device = f"speechbrain:{source}", parallel.device(device)
    require_source(name, source)
    try:
        with repeatable(device):
            interface, identity = _load(source, device, "fp32", _ENHANCERS)
    except InputError:
        raise
    except Exception as error:  # The model's own YAML runs here, and can raise anything.
        raise load_failure(name, source, error) from None
    if getattr(interface.hparams, "num_spks", 1) > 1:
        raise InputError(
            f"{name} separates talkers, and cannot say which is the target: choose in a py: function"
        )
    rate = int(getattr(interface.hparams, "sample_rate", SAMPLE_RATE))

    def enhanced(array: Samples) -> Samples:
        wav = torch.tensor(soxr.resample(array, SAMPLE_RATE, rate) if rate != SAMPLE_RATE else array)[None]
        with torch.no_grad(), repeatable(device):
            if isinstance(interface, separation.SepformerSeparation):
                output = interface.separate_batch(wav)
            else:
                output = interface.enhance_batch(wav, torch.ones(1, device=device))
        samples = output.float().cpu().numpy().ravel()
        return soxr.resample(samples, rate, SAMPLE_RATE) if rate != SAMPLE_RATE else samples

    enhance: Any = lambda arrays: list(map(enhanced, arrays))  # noqa: E731
    return Model(Path(source).resolve().name, enhance, fingerprint=identity)


def _ready(name: str, interface: Any, precision: str, unit: str, language: str | None) -> Ready:
    hparams = vars(interface.hparams)
    # SpeechBrain leaves dropout on in whatever is not among the YAML's `modules`, such as a language model.
    modules: list[Any] = list(nn.ModuleList([interface.mods, *_of_kind(nn.Module, hparams)]).eval().modules())
    rate = interface.audio_normalizer.sample_rate
    if "audio_normalizer" not in hparams:
        rate = int(hparams.get("sample_rate", rate))
    code = chunks = None
    if isinstance(interface, ASR.WhisperASR):
        code = _set_language(name, interface, language)
    elif isinstance(interface, ASR.StreamingASR):
        chunks = hparams.get("dynchunktrain_config") or DynChunkTrainConfig(**_CHUNKS)
    # Whisper's encoder drops all past its window, under any decoder.
    window_s = next((m.feature_extractor.chunk_length for m in modules if hasattr(m, "pad_or_trim")), None)
    batch_s = 0 if chunks or window_s or _hears_its_neighbours(interface, rate) else 100
    transcribe = _Interface(interface, precision, _is_spaced(interface, unit), code == "detected", chunks)
    fed = Fed(name, transcribe, interface.device, rate, batch_s, window_s)
    return fed, fed.details(_settle_search(interface, modules, chunks), code)


@torch.no_grad()
def _hears_its_neighbours(interface: Any, rate: int) -> bool:
    """Whether a clip's encoding changes with the rest of its batch, as it does with the batch's statistics."""
    clip = torch.randn(rate) * torch.logspace(-5, -2, rate)
    first, second = (
        interface.encode_batch(torch.stack([clip, level * torch.randn(rate)]), torch.ones(2))
        for level in (1e-3, 0.3)
    )
    return not (isinstance(first, Tensor) and torch.allclose(first[0], second[0], atol=1e-5))


def _load(source: str, device: str, precision: str, kinds: Sequence[Any]) -> tuple[Any, str]:
    """The interface that the YAML is written for, and a digest of all that was loaded."""
    with Path(fetch("hyperparams.yaml", source)).open(encoding="utf-8") as file:
        text = resolve_references(file).getvalue()
        if not re.search(r"^pretrainer:", text, re.MULTILINE):
            raise InputError(f"speechbrain:{source} has no pretrainer in its YAML: docs/models.md shows one")
        file.seek(0)
        hparams = {"savedir": None} | load_hyperpyyaml(file)
    for kind in kinds:
        if {*kind.HPARAMS_NEEDED} <= {*hparams} and {*kind.MODULES_NEEDED} <= {*hparams.get("modules", ())}:
            break
    else:
        task = "ASR" if kinds is _INTERFACES else "enhancement"
        raise InputError(
            f"speechbrain:{source} fits none of SpeechBrain's {task} classes: see docs/models.md"
        )
    pretrainer = hparams["pretrainer"]
    pretrainer.set_collect_in(None)
    for key, loadable in pretrainer.loadables.items():
        hook = checkpoints.get_default_hook(loadable, checkpoints.DEFAULT_TRANSFER_HOOKS)
        if hook is checkpoints.torch_parameter_transfer:
            pretrainer.custom_hooks.setdefault(key, _load_whole)
    files = pretrainer.collect_files(default_source=source)
    pretrainer.load_collected()
    # A YAML's own precision, which is its training's, would replace the one that is recorded.
    interface = kind(hparams["modules"], hparams, {"device": device, "precision": precision})

    named = [Path(value) for value in _of_kind(str, hparams) if len(value) < 250 and Path(value).is_file()]
    loaded = nn.ModuleList(_of_kind(nn.Module, {key: pretrainer.loadables[key] for key in files}))
    return interface, digest(
        text, contents([*map(Path, files.values()), *named]), *_fetched(interface, loaded)
    )


def _load_whole(module: nn.Module, path: str) -> None:
    """SpeechBrain's own hook leaves the weights that a checkpoint lacks as random numbers."""
    weights = checkpoints.torch_patched_state_dict_load(path)
    missing = set(module.load_state_dict(weights, strict=False).missing_keys)
    if lacking := [
        key for key, _ in module.named_parameters() if key in missing and "masked_spec" not in key
    ]:
        raise InputError(f"{path} lacks the weight {lacking[0]}: was it trained with another YAML?")


def _of_kind(kind: type, values: Mapping[str, Any]) -> Iterator[Any]:
    for value in values.values():
        if isinstance(value, Mapping):
            yield from _of_kind(kind, value)
        elif isinstance(value, kind):
            yield value


def _fetched(interface: Any, loaded: nn.Module) -> Iterator[str]:
    """Digests of what modules fetch for themselves, as wav2vec 2.0 and Whisper do from their `source`."""
    known = {id(weight) for weight in loaded.parameters()}
    for weight in interface.mods.parameters():
        if id(weight) not in known:
            yield digest(weight.detach().cpu().reshape(-1).view(torch.uint8).numpy().tobytes())
    for module in interface.mods.modules():
        if hasattr(module, "load_feature_extractor"):
            parts = module.config, getattr(module, "feature_extractor", None)
            settings = [part.to_dict().items() for part in parts if part]
            yield digest(
                [(k, v) for part in settings for k, v in sorted(part) if not re.match("_|transformers", k)]
            )
            if getattr(module, "tokenizer", None) is not None:
                yield digest(sorted(module.tokenizer.get_vocab().items()))


def _set_language(name: str, interface: Any, language: str | None) -> str:
    """The code of the language that WhisperASR will transcribe. Left alone, it takes any audio for English."""
    whisper = interface.mods.whisper
    if not whisper.is_multilingual:
        if language and language_code(language) != "en":
            raise InputError(f"{name} knows English only, and the language is {language}")
        return "en"
    vocabulary = whisper.tokenizer.get_vocab()
    codes = [code for code in whisper.all_language_codes if f"<|{code}|>" in vocabulary]
    language = language or whisper.language or interface.hparams.language
    code = own_code(name, language, codes) if language else None
    whisper.set_language_token(code or "en")
    # This also makes the search build its prompt again.
    interface.mods.decoder.set_task("transcribe")
    return code or "detected"


def _is_spaced(interface: Any, unit: str) -> bool:
    encoder = getattr(interface, "tokenizer", None)
    if not isinstance(encoder, CTCTextEncoder):
        return False
    labels = list(map(str, encoder.lab2ind))
    return not any("▁" in label for label in labels) and are_whole_units(labels, " ", unit)


def _settle_search(interface: Any, modules: list[Any], chunks: Any) -> str:
    """Keep the model's search, less what is random or would end an output early, and describe it."""
    sampled = ""
    for module in modules:
        if isinstance(module, S2SGreedySearcher) and vars(module).get("temperature"):
            module.temperature, sampled = 0, " in place of sampling"
    if chunks:
        return f"streaming in chunks of {chunks.chunk_size} frames, left context {chunks.left_context_size}"
    if isinstance(interface, ASR.EncoderASR):
        search = interface.decoding_function
    else:
        search = interface.mods["searcher" if isinstance(interface, ASR.SpeechLLMASR) else "decoder"]
    if isinstance(interface, ASR.WhisperASR):
        search.max_decode_ratio = 1.0
    if isinstance(search, partial):
        return "greedy CTC" if search.func.__name__ == "ctc_greedy_decode" else search.func.__name__
    if not (hasattr(search, "beam_size") or isinstance(search, S2SGreedySearcher)):
        return type(search).__name__
    beams = getattr(search, "beam_size", 1)
    scorers = [
        key for key, weight in getattr(getattr(search, "scorer", None), "weights", {}).items() if weight
    ]
    if getattr(search, "lm", None) is not None and vars(search).get("lm_weight") != 0:
        scorers.append("a language model")
    said = "greedy" + sampled if beams <= 1 else f"beam search of {beams}"
    return said + (f" with {' and '.join(scorers)}" if scorers else "")


@dataclass
class _Interface:
    """A batch of equal lengths in, its texts out."""

    interface: Any
    precision: str
    spaced: bool
    detects_language: bool
    chunks: Any

    def __call__(self, clips: list[Samples]) -> list[str]:
        wavs = padded(clips)[0].to(self.interface.device)
        with autocast(self.interface.device, self.precision):
            if self.chunks:
                return [self._stream(wavs)]
            if self.detects_language:
                self.interface.mods.decoder.set_lang_tokens(self._languages(wavs))
            texts, found = self.interface.transcribe_batch(wavs, torch.ones(len(clips)))
        if self.spaced and isinstance(self.interface.decoding_function, partial):
            texts = self.interface.tokenizer.decode_ndim(found)
        return [text if isinstance(text, str) else " ".join(text) for text in texts]

    def _languages(self, wavs: Tensor) -> Tensor:
        """One token for each beam of each clip."""
        tokens = self.interface.detect_language_batch(wavs)[0]
        return tokens.repeat_interleave(getattr(self.interface.mods.decoder, "beam_size", 1))

    def _stream(self, wav: Tensor) -> str:
        """Chunk by chunk, with silence at the end to bring out the last words."""
        size = self.interface.get_chunk_size_frames(self.chunks)
        last = self.interface.hparams.fea_streaming_extractor.get_recommended_final_chunk_count(size)
        context = self.interface.make_streaming_context(self.chunks)
        chunks = [*wav.split(size, dim=1), *[wav.new_zeros(1, size)] * last]
        return "".join(self.interface.transcribe_chunk(context, chunk)[0] for chunk in chunks)
