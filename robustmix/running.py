"""The commands that put a model to use: transcribe, export and serve."""

import dataclasses
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from robustmix import audio
from robustmix.arguments import Several, as_list, checked_language
from robustmix.audio import Samples
from robustmix.audiobook.transcription import Passage, passages
from robustmix.errors import InputError
from robustmix.files import PathLike, claimed
from robustmix.recognizers import Model, load_recognizer
from robustmix.recognizers.loading import ModelLike
from robustmix.recognizers.remote import SENT_TO, announce


def read_audio(path: PathLike) -> Samples:
    """Any audio file as mono float32 at 16 kHz."""
    return audio.read(path)


def transcribe(
    model: ModelLike,
    paths: Several[PathLike],
    *,
    device: str | None = None,
    precision: str | None = None,
    language: str | None = None,
) -> Iterator[Passage]:
    """Transcribe files or folders of any length. A file over 20 s is cut in pauses into several passages."""
    files = audio.gather(as_list(paths))
    recognizer = load_recognizer(
        model, device=device, precision=precision, language=checked_language(language)
    )
    announce_files(recognizer, files)
    return (passage for path in files for passage in passages(recognizer, path))


def announce_files(model: Model, files: list[Path]) -> None:
    if SENT_TO in model.details:
        announce(model, sum(frames / rate for frames, rate, _ in map(audio.probe, files)))


def export(model: ModelLike, out: PathLike, *, language: str | None = None, unit: str | None = None) -> Path:
    """Write a CTC model as `out`/model.onnx, with its features inside. The folder is a MODEL too."""
    from robustmix.deployment import export as onnx

    if any(
        Path(out, name).exists()
        for name in ("model.json", "config.json", "model/model.json", "model/config.json")
    ):
        raise InputError(f"{out} holds another model: export to a folder of its own")
    loaded = load_recognizer(
        model, device="cpu", precision="fp32", language=checked_language(language), unit=unit
    )
    with claimed(Path(out)):
        return onnx.export(loaded, Path(out))


def serve(
    model: ModelLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    device: str | None = None,
    precision: str | None = None,
    language: str | None = None,
) -> None:
    """Answer OpenAI's transcription API until stopped. Any address but loopback needs a key."""
    if not all(map(find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise InputError("serving needs the serve extra: pip install '.[serve]'")
    from robustmix.deployment import server

    options = {"device": device, "precision": precision, "language": checked_language(language)}

    def load() -> Model:
        """A model that takes no language is served in the one that is given."""
        loaded = load_recognizer(model, **options)
        stated = language and loaded.details.get("language") in (None, "its own")
        return (
            dataclasses.replace(loaded, details=loaded.details | {"language": language}) if stated else loaded
        )

    server.serve(load, host, port)
