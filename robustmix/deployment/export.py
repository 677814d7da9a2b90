"""Writing a CTC model as ONNX, and proving that the file gives what the model gives."""

import importlib.util
import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from robustmix.corpus import open_corpus
from robustmix.deployment.graphs import graph_of
from robustmix.errors import InputError, first_line
from robustmix.files import write_json
from robustmix.identity import refuse_foreign, rewriting
from robustmix.recognizers import Model, exported
from robustmix.recognizers.exported import GRAPH, HEARD, TOKENS, Exported, load_exported

logger = logging.getLogger(__name__)

_SHAPES = (1, 7001), (3, 52_640)
"""Unlike the one that is traced, so that a size which the tracer took for a constant shows."""
_TOLERANCE = 0.02
"""Of a probability."""


def export(model: Model, folder: Path) -> Path:
    """Nothing is written in `folder`, which the caller has claimed, unless the graph passes its check."""
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise InputError("exporting needs the onnx extra: pip install '.[onnx]'")
    refuse_foreign(folder, [GRAPH, TOKENS, HEARD])
    graph, tokens = graph_of(model)
    if getattr(model.recognizer, "lm", None):
        logger.warning(
            "The language model of %s is no part of the export, which decodes greedily.", model.name
        )
    speech = np.concatenate([utterance.load() for utterance in open_corpus("demo").test()[:12]])
    with TemporaryDirectory(prefix=".", dir=folder) as temporary:
        scratch = Path(temporary)
        _trace(model, graph, torch.tensor(speech[:32_000]).view(2, -1), scratch / GRAPH)
        # Weights of over 2 GB lie in files beside the graph.
        files = sorted(path.name for path in scratch.iterdir())
        about: dict[str, object] = {
            "format": exported.FORMAT,
            "name": model.name,
            "unit": model.unit,
            "files": files,
        }
        about["language"] = model.details.get("language", "its own")
        write_json(scratch / TOKENS, about | {"tokens": tokens})
        if model.heard is not None:
            model.heard.tofile(scratch / HEARD)
        _require_same(model, graph, load_exported(scratch).recognizer, speech)  # type: ignore[arg-type]
        with rewriting(folder, [*files, HEARD, TOKENS]):
            # The folder is a model only while it has its tokens.
            for name in (TOKENS, HEARD):
                (folder / name).unlink(missing_ok=True)
            for path in sorted(scratch.iterdir(), key=lambda path: path.name == TOKENS):
                path.replace(folder / path.name)
    return folder / GRAPH


def _trace(model: Model, graph: torch.nn.Module, audio: torch.Tensor, path: Path) -> None:
    """torch's newer exporter fixes the length of a recurrent layer's input, and so the tracer does this."""
    axes = {"audio": {0: "batch", 1: "samples"}, "log_probs": {0: "batch", 1: "frames"}}
    names = {"input_names": ["audio"], "output_names": ["log_probs"], "dynamic_axes": axes}
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            torch.onnx.export(graph, (audio,), str(path), opset_version=17, dynamo=False, **names)  # type: ignore[arg-type]
    except Exception as error:  # Any layer of anyone's runs here.
        raise InputError(f"{model.name} cannot be exported: {first_line(error):.200}") from None


@torch.no_grad()
def _require_same(model: Model, graph: torch.nn.Module, copy: Exported, speech: np.ndarray) -> None:
    for rows, length in _SHAPES:
        batch = speech[: rows * length].reshape(rows, length)
        wanted = graph(torch.tensor(batch)).exp().numpy()
        try:
            got = np.exp(copy.log_probs(batch))
        except InputError:
            got = wanted[:0]
        if got.shape != wanted.shape or not np.abs(got - wanted).max() < _TOLERANCE:
            raise InputError(
                f"{model.name} cannot be exported: one of its layers holds for one length of audio only"
            )
        ours, theirs = (["".join(text.split()) for text in each(list(batch))] for each in (copy, model))
        if ours != theirs:
            raise InputError(f"{model.name} cannot be exported: its best path is not how it writes its text")
