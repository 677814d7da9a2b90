"""wav2vec2 beside ONNX Runtime, and Whisper beside faster-whisper, on one thread.

Every side gets the same arrays and searches greedily, in English. The sides take turns, and are timed in CPU
seconds. Getting ready, which is loading, any conversion and a first clip, is timed apart.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ctranslate2
import faster_whisper
import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic

from robustmix import load_recognizer, text
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.corpus import Utterance
from robustmix.recognizers.model import Recognizer
from robustmix.scoring import score
from workloads import Figures, Workloads, duration_s

WAV2VEC2, WHISPER = "facebook/wav2vec2-base-960h", "openai/whisper-tiny"
_COUNTS = {"short": 32, "long": 16}
_TURN = 8

Sides = dict[tuple[str, str], Recognizer]
"""By engine and precision."""


def _robustmix(name: str) -> Sides:
    load = partial(load_recognizer, f"hf:{name}", device="cpu", language="en")
    return {("robustmix", precision): load(precision=precision) for precision in ("fp32", "int8")}


def _onnx_runtime(folder: Path) -> Sides:
    processor = transformers.AutoProcessor.from_pretrained(WAV2VEC2)
    network = transformers.AutoModelForCTC.from_pretrained(WAV2VEC2)
    paths = {precision: str(folder / f"{precision}.onnx") for precision in ("fp32", "int8")}
    names: Any = {"input_names": ["audio"], "dynamic_axes": {"audio": {1: "samples"}}}
    torch.onnx.export(network, (torch.randn(1, SAMPLE_RATE),), paths["fp32"], dynamo=False, **names)
    # Its convolutions are slower in int8. Without reduce_range, its sums overflow where there is no VNNI.
    quantize_dynamic(*paths.values(), op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def transcribe(session: Any, arrays: list[Samples]) -> list[str]:
        inputs = (processor(x, sampling_rate=SAMPLE_RATE, return_tensors="np").input_values for x in arrays)
        return [processor.decode(session.run(None, {"audio": x})[0][0].argmax(1)) for x in inputs]

    return {
        ("ONNX Runtime", precision): partial(transcribe, onnxruntime.InferenceSession(path, options))
        for precision, path in paths.items()
    }


def _faster_whisper(folder: Path) -> Sides:
    """Its batched pipeline takes one recording, so the clips are laid end to end, with their times."""
    copied = ["tokenizer.json", "preprocessor_config.json"]
    path = ctranslate2.converters.TransformersConverter(WHISPER, copy_files=copied).convert(
        str(folder / "ct2")
    )
    greedy = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}

    def singly(model: Any, arrays: list[Samples]) -> list[str]:
        return ["".join(part.text for part in model.transcribe(x, **greedy)[0]) for x in arrays]

    def batched(model: Any, arrays: list[Samples]) -> list[str]:
        ends = np.cumsum([len(x) for x in arrays]) / SAMPLE_RATE
        times = [{"start": start, "end": end} for start, end in zip([0, *ends], ends, strict=False)]
        pipeline, texts = faster_whisper.BatchedInferencePipeline(model), [""] * len(arrays)
        for part in pipeline.transcribe(np.concatenate(arrays), clip_timestamps=times, **greedy)[0]:
            texts[np.searchsorted(ends, part.start + 0.01)] += part.text
        return texts

    sides: Sides = {}
    for precision, kind in (("fp32", "float32"), ("int8", "int8")):
        model = faster_whisper.WhisperModel(path, "cpu", compute_type=kind, cpu_threads=1)
        sides["faster-whisper", precision] = partial(singly, model)
        sides["faster-whisper in batches", precision] = partial(batched, model)
    return sides


def _race(title: str, sides: Sides, utterances: Sequence[Utterance]) -> Figures:
    spent, heard = dict.fromkeys(sides, 0.0), {side: list[str]() for side in sides}
    for first in range(0, len(utterances), _TURN):
        arrays = [utterance.load() for utterance in utterances[first : first + _TURN]]
        for side, transcribe in sides.items():
            start, texts = time.process_time(), transcribe(arrays)
            spent[side] += time.process_time() - start
            heard[side] += map(text.normalise, texts)
    said = [text.normalise(utterance.text) for utterance in utterances]
    print(f"{title}: {len(said)} utterances, {len(' '.join(said).split())} words")
    for side, texts in heard.items():
        same = sum(a == b for a, b in zip(texts, heard["robustmix", "fp32"], strict=True))
        print(
            f"  {', '.join(side)}: {duration_s(utterances) / spent[side]:.2f}× real time, "
            f"WER {score(said, texts).rate:.1f}, {same} transcripts as robustmix's in fp32"
        )

    def ratio(ours: str, theirs: str) -> float:
        peers = (
            spent[name, precision] for name, precision in sides if name != "robustmix" and precision == theirs
        )
        print(
            f"  {ours} over the fastest peer's {theirs}: {(found := min(peers) / spent['robustmix', ours]):.2f}×",
            flush=True,
        )
        return found

    pairs = ("fp32", "fp32"), ("int8", "int8"), ("int8", "fp32")
    return {f"{title}, {ours} over {theirs}": ratio(ours, theirs) for ours, theirs in pairs}


def measure(files: Workloads) -> Figures:
    warnings.simplefilter("ignore")
    threads, figures = torch.get_num_threads(), dict[str, float]()
    torch.set_num_threads(1)
    peers: dict[str, Callable[[Path], Sides]] = {WAV2VEC2: _onnx_runtime, WHISPER: _faster_whisper}
    for name, converted in peers.items():
        sides: Sides = {}
        for make in (partial(_robustmix, name), partial(converted, files.folder)):
            start, made = time.process_time(), make()
            for transcribe in made.values():
                transcribe([files.utterances("short")[-1].load()])
            (engine, _), *_ = made
            print(f"{name}: {engine} is ready in both precisions after {time.process_time() - start:.1f} s")
            sides |= made
        for length, count in _COUNTS.items():
            utterances = [u for u in files.utterances(length) if u.duration_s <= 30]
            figures |= _race(
                f"{Path(name).name}, {length}", sides, utterances[:: len(utterances) // count][:count]
            )
    torch.set_num_threads(threads)
    return figures
