"""SpeechBrain's pretrained classes. Their hyperparams.yaml runs code, as it does in SpeechBrain itself."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from speechbrain.inference.ASR import EncoderASR, EncoderDecoderASR, WhisperASR
from speechbrain.utils.fetching import fetch

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError, first_line
from robustmix.files import read_text
from robustmix.identity import digest
from robustmix.recognizers.model import Model
from robustmix.tensors import autocast, batches, padded


def load_pretrained(source: str, device: str, precision: str, unit: str) -> Model:
    local = Path(source).is_dir()
    if not local and not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise InputError(f"speechbrain:{source} is neither a folder nor a hub name")
    try:
        hyperparams = read_text(Path(fetch("hyperparams.yaml", source)))
        keys = set(re.findall(r"^\s*(\w+):", hyperparams, re.MULTILINE))
        kind = EncoderDecoderASR if "decoder" in keys else EncoderASR
        kind = WhisperASR if "whisper" in keys else kind
        interface = kind.from_hparams(source, run_opts={"device": device})
    except Exception as error:  # The model's own YAML runs here, and can raise anything.
        where = "" if local else " (no such folder, so it was sought on the hub)"
        raise InputError(f"cannot load speechbrain:{source}{where}: {first_line(error)}") from None
    if (rate := interface.audio_normalizer.sample_rate) != SAMPLE_RATE:
        raise InputError(f"speechbrain:{source} takes audio at {rate} Hz: wrap it in a py: function")
    weights = sorted(Path(source).glob("*.ckpt")) if local else []
    name = Path(source).resolve().name if local else source
    return Model(
        name, _Pretrained(interface, device, precision), unit, digest(hyperparams, *weights), precision
    )


@dataclass
class _Pretrained:
    """Batches hold equal lengths only, since padding changes what many SpeechBrain models output."""

    interface: Any
    device: str
    precision: str

    def __call__(self, arrays: list[Samples]) -> list[str]:
        lengths = [len(array) for array in arrays]
        if isinstance(self.interface, WhisperASR) and max(lengths) > 30 * SAMPLE_RATE:
            raise InputError("SpeechBrain's WhisperASR would cut audio over 30 s: use the model through hf:")
        texts: dict[int, str] = {}
        for indices in batches(lengths, 100 * SAMPLE_RATE, equal=True):
            with autocast(self.device, self.precision):
                wavs = padded([arrays[index] for index in indices])[0]
                words = self.interface.transcribe_batch(wavs, torch.ones(len(indices)))[0]
            texts.update(zip(indices, (w if isinstance(w, str) else " ".join(w) for w in words), strict=True))
        return [texts[index] for index in range(len(arrays))]
