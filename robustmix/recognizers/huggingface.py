"""Hugging Face CTC and Whisper models."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError, first_line
from robustmix.identity import digest
from robustmix.recognizers.model import Model
from robustmix.tensors import DTYPES, batches

_WHISPER_WINDOW = 30 * SAMPLE_RATE
_WHISPER_BATCH = 16
_SHORTEST = 1600


def load_huggingface(name: str, device: str, precision: str | None, language: str | None, unit: str) -> Model:
    try:
        import transformers
    except ImportError:
        raise InputError("hf: models need the hf extra: pip install '.[hf]'") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        whisper = config.model_type == "whisper"
        kind = transformers.AutoModelForSpeechSeq2Seq if whisper else transformers.AutoModelForCTC
        dtype = DTYPES[precision] if precision else "auto"
        network, loading = kind.from_pretrained(name, dtype=dtype, output_loading_info=True)
        processor = transformers.AutoProcessor.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load hf:{name} as a CTC or Whisper model: {first_line(error)}") from None
    # This one weight serves pre-training only, and many checkpoints lack it.
    if missing := [key for key in loading["missing_keys"] if not key.endswith("masked_spec_embed")]:
        raise InputError(
            f"hf:{name} lacks the weight {min(missing)}: is it fine-tuned for speech recognition?"
        )
    network.to(device).eval()

    options = _whisper_options(name, network.generation_config, language) if whisper else {}
    weights = sorted(Path(name).glob("*.safetensors")) + sorted(Path(name).glob("*.bin"))
    return Model(
        name=name if not Path(name).is_dir() else Path(name).resolve().name,
        recognizer=_Whisper(network, processor, options) if whisper else _CTC(network, processor),
        unit=unit,
        fingerprint=digest(getattr(config, "_commit_hash", None), options, *weights),
        precision={dtype: short for short, dtype in DTYPES.items()}[network.dtype],
        details={"language": options.get("language", "detected")} if options else {},
    )


def _whisper_options(name: str, generation: Any, language: str | None) -> dict[str, str]:
    if not getattr(generation, "is_multilingual", False):
        if language not in (None, "en"):
            raise InputError(f"hf:{name} knows English only, and the language is {language}")
        return {}
    if language and f"<|{language}|>" not in generation.lang_to_id:
        raise InputError(f"hf:{name} has no language {language}: give a code such as en or fi")
    return {"task": "transcribe"} | ({"language": language} if language else {})


@dataclass
class _CTC:
    """Batches hold equal lengths only, since padding changes what models like wav2vec2-base output."""

    network: Any
    processor: Any

    @torch.inference_mode()
    def __call__(self, arrays: list[Samples]) -> list[str]:
        arrays = [np.pad(array, (0, max(_SHORTEST - len(array), 0))) for array in arrays]
        # Large batches gain nothing on a CPU, where they overflow the cache.
        limit = SAMPLE_RATE * (10 if self.network.device.type == "cpu" else 400)
        texts: dict[int, str] = {}
        for indices in batches([len(array) for array in arrays], limit, equal=True):
            inputs = self.processor(
                [arrays[i] for i in indices], sampling_rate=SAMPLE_RATE, return_tensors="pt"
            )
            logits = self.network(**inputs.to(self.network.device, self.network.dtype)).logits
            texts.update(zip(indices, self.processor.tokenizer.batch_decode(logits.argmax(-1)), strict=True))
        return [texts[index] for index in range(len(arrays))]


@dataclass
class _Whisper:
    """Greedy search. Audio over 30 s goes through Whisper's own sequential long-form decoding."""

    network: Any
    processor: Any
    options: dict[str, str]

    def __call__(self, arrays: list[Samples]) -> list[str]:
        short = [index for index, array in enumerate(arrays) if len(array) <= _WHISPER_WINDOW]
        groups = [short[start : start + _WHISPER_BATCH] for start in range(0, len(short), _WHISPER_BATCH)]
        groups += [[index] for index, array in enumerate(arrays) if len(array) > _WHISPER_WINDOW]
        texts: dict[int, str] = {}
        for indices in groups:
            texts.update(zip(indices, self._transcribe([arrays[index] for index in indices]), strict=True))
        return [texts[index].strip() for index in range(len(arrays))]

    @torch.inference_mode()
    def _transcribe(self, arrays: list[Samples]) -> list[str]:
        long = len(arrays[0]) > _WHISPER_WINDOW
        inputs = self.processor(
            arrays,
            sampling_rate=SAMPLE_RATE,
            return_tensors="pt",
            return_attention_mask=True,
            truncation=False,
            padding="longest" if long else "max_length",
        ).to(self.network.device, self.network.dtype)
        tokens = self.network.generate(**inputs, **self.options, return_timestamps=long)
        return self.processor.batch_decode(tokens, skip_special_tokens=True)
