"""Loading a speech-to-text model of transformers, and knowing it by its contents."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from robustmix.errors import InputError
from robustmix.files import read_json
from robustmix.identity import digest
from robustmix.recognizers.foreign import contents, load_failure, require_source
from robustmix.recognizers.model import Model
from robustmix.tensors import DTYPES

_HEADS = ("CTC", "TDT", "RNNT", "SpeechSeq2Seq")
_HEADS_OF_LANGUAGE_MODELS = ("Seq2SeqLM", "MultimodalLM")
_SETTINGS = (
    *("config.json", "generation_config.json", "preprocessor_config.json", "processor_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("chat_template.jinja", "chat_template.json", "tekken.json"),
)
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""In the order in which transformers looks for them."""


def load_huggingface(name: str, device: str, precision: str | None, language: str | None, unit: str) -> Model:
    require_source(f"hf:{name}", name)
    try:
        import transformers
    except ImportError:
        raise InputError("hf: models need the hf extra: pip install '.[hf]'") from None
    from robustmix.recognizers import cpu, hf_decoding

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    int8 = precision == "int8"
    try:
        network, processor, head = _load(name, "fp32" if int8 else precision)
        if int8:
            cpu.require_int8(name, network, device)
        network.to(device).eval()
        if head == "CTC":
            recognizer, details = hf_decoding.ctc(name, network, language, unit, int8)
        elif network.config.model_type == "whisper":
            recognizer, details = hf_decoding.whisper(name, network, processor, language, int8)
        else:
            recognizer, details = hf_decoding.generative(
                name, network, processor, language, head in ("TDT", "RNNT")
            )
        files = _files(name, network, recognizer.transcribe.tokenizer)  # type: ignore[attr-defined]
    except InputError:
        raise
    except Exception as error:  # A damaged file fails in any of several libraries, each in its own way.
        raise load_failure(f"hf:{name}", name, error) from None
    return Model(
        name=name if not Path(name).is_dir() else Path(name).resolve().name,
        recognizer=recognizer,
        unit=unit,
        fingerprint=digest(contents(files), details["language"]),
        precision="int8" if int8 else {dtype: short for short, dtype in DTYPES.items()}[network.dtype],
        details=details,
    )


def _load(name: str, precision: str | None) -> tuple[Any, Any, str]:
    """The network, its processor (which a CTC model can do without), and the kind of its head."""
    import transformers

    if _found(name, ["adapter_config.json"]):
        raise InputError(f"hf:{name} is a PEFT adapter: save the model that its merge_and_unload() gives")
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    kinds = {
        head: getattr(transformers, f"AutoModelFor{head}", None)
        for head in _HEADS + _HEADS_OF_LANGUAGE_MODELS
    }
    head = next((head for head, kind in kinds.items() if kind and type(config) in kind._model_mapping), "")
    processor = None
    if head not in ("", "CTC"):
        processor = transformers.AutoProcessor.from_pretrained(name, trust_remote_code=False)
    if head not in _HEADS and not hasattr(processor, "apply_transcription_request"):
        raise InputError(
            f"hf:{name} is a {config.model_type} model, which transformers does not transcribe with"
        )
    network, loading = kinds[head].from_pretrained(  # type: ignore[union-attr]
        name,
        dtype=DTYPES[precision] if precision else "auto",
        output_loading_info=True,
        trust_remote_code=False,
        weights_only=True,
    )
    # This one weight serves pre-training only, and many checkpoints lack it.
    if missing := [key for key in loading["missing_keys"] if not key.endswith("masked_spec_embed")]:
        raise InputError(
            f"hf:{name} lacks the weight {min(missing)}: is it fine-tuned for speech recognition?"
        )
    return network, processor, head


def _files(name: str, network: Any, tokenizer: Any) -> list[Path]:
    """Those that shape the output, and no others: a model card or a training log may change."""
    chosen = getattr(network.config, "transformers_weights", None)
    weights = _first(name, [chosen] if chosen else _WEIGHTS)
    if weights[0].suffix == ".json":
        weights = _found(name, sorted(set(read_json(weights[0])["weight_map"].values())))
    if adapter := getattr(network, "target_lang", None):
        weights += _first(name, [f"adapter.{adapter}.safetensors", f"adapter.{adapter}.bin"])
    vocabulary = getattr(tokenizer, "vocab_files_names", {}).values()
    return weights + _found(name, sorted({*_SETTINGS, *vocabulary}))


def _first(name: str, files: Iterable[str]) -> list[Path]:
    """Later ones are not sought, as that would download them."""
    return next(found for file in files if (found := _found(name, [file])))


def _found(name: str, files: Iterable[str]) -> list[Path]:
    from transformers.utils import cached_file

    lenient = {
        "_raise_exceptions_for_missing_entries": False,
        "_raise_exceptions_for_connection_errors": False,
    }
    return [Path(path) for file in files if (path := cached_file(name, file, **lenient))]
