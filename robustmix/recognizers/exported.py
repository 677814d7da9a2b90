"""The folder that robustmix export writes: an ONNX graph and its tokens."""

import os
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.corpus.marks import MARK
from robustmix.errors import InputError, first_line
from robustmix.files import read_json
from robustmix.identity import digest
from robustmix.recognizers.model import Model

FORMAT = 1
GRAPH, TOKENS, HEARD = "model.onnx", "tokens.json", "heard.bin"

_SHORTEST = SAMPLE_RATE // 10


@dataclass
class Exported:
    session: Any
    tokens: list[str]

    def log_probs(self, batch: Samples) -> Samples:
        try:
            return self.session.run(None, {"audio": batch})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class.
            seconds = batch.shape[1] / SAMPLE_RATE
            raise InputError(
                f"the exported model fails on {seconds:.1f} s of audio: {first_line(error):.200}"
            ) from None

    def __call__(self, arrays: list[Samples]) -> list[str]:
        """One clip at a time, as the graph takes no lengths, and batches gain nothing on a CPU."""
        rows = (
            self.log_probs(np.pad(array, (0, max(_SHORTEST - len(array), 0)))[None])[0] for array in arrays
        )
        return [" ".join("".join(self.tokens[t] for t, _ in groupby(row.argmax(1))).split()) for row in rows]


def load_exported(folder: Path, device: str | None = None, precision: str | None = None) -> Model:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("exported models need the onnx extra: pip install '.[onnx]'") from None
    if device not in (None, "auto", "cpu") or precision not in (None, "fp32"):
        raise InputError(f"{folder} is exported, and runs in fp32 on the CPU: leave device and precision out")
    about, options = read_json(folder / TOKENS), onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0").partition(",")[0] or 0)
    try:
        if about["format"] > FORMAT:
            raise InputError(f"{folder} was exported by a newer robustmix: upgrade to open it")
        session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        return Model(
            f"{about['name']} (ONNX)",
            Exported(session, about["tokens"]),
            about["unit"],
            digest(*(folder / name for name in about["files"]), about["tokens"]),
            "fp32",
            tuple(token.strip() for token in about["tokens"]) if about["unit"] == "phone" else None,
            {
                "decoding": "greedy CTC",
                "language": about.get("language", "its own"),
                "engine": f"ONNX Runtime {onnxruntime.__version__}",
            },
            heard=np.fromfile(folder / HEARD, MARK) if (folder / HEARD).exists() else None,
        )
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"the model in {folder} is damaged: {first_line(error)}") from None
