"""Which hparams file hardens a model."""

from pathlib import Path

from robustmix.errors import InputError
from robustmix.recognizers.folder import find_model
from robustmix.recognizers.foreign import load_failure, require_source


def hparams_for(model: str) -> tuple[str, str]:
    """The file's name, and the model as `init_from` takes it."""
    for folder in (Path(model) / "model", Path(model)):
        if (folder / "config.json").is_file():
            model = f"hf:{folder}"
    kind, _, name = model.partition(":")
    if kind in ("py", "speechbrain", "api"):
        raise InputError(f"{model} cannot be trained: give hf:NAME, or a folder of robustmix's own")
    if kind != "hf":
        find_model(Path(model))
        return "pretrained/own", model
    require_source(model, name)
    try:
        import transformers
    except ImportError:
        raise InputError("hf: models need the hf extra: pip install '.[hf]'") from None
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise load_failure(model, name, error) from None
    return "pretrained/whisper" if config.model_type == "whisper" else "pretrained/ctc", model
