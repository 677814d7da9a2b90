"""Training speed and peak memory, each case in a process of its own. The first epoch warms up."""

import math
import resource
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from workloads import Figures, Workloads, duration_s, over_fastest_peer

_FULL_SIZE = "papers/deepspeech2_librispeech --train_fraction 1 --batch_seconds 45 --number_of_epochs 2"
CASES = {
    "CRDNN": ("short", "crdnn --number_of_epochs 3"),
    "full-size DeepSpeech2": ("medium", _FULL_SIZE),
    "LAS": ("short", "las --number_of_epochs 2"),
}
_AS_STOCK = "--precision fp32 --optimizer adamw"


def _train(build: str, arguments: str, manifest: Path) -> tuple[float, float]:
    """Seconds of audio a second, and peak memory in MB."""
    import speechbrain as sb

    import recipe
    import stock_build

    class Timed(recipe.ASR):
        def on_stage_start(self, stage: sb.Stage, epoch: int) -> None:
            super().on_stage_start(stage, epoch)
            self.began = time.perf_counter()

        def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int) -> None:
            if stage == sb.Stage.TRAIN:
                times.append(time.perf_counter() - self.began)

    times: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        places = ["--data_folder", str(manifest), "--output_folder", folder]
        hparams, data, model = recipe.loaded([*arguments.split(), "--noprogressbar", *places])
        if build == "robustmix":
            brain = recipe.make_brain(hparams, data, model, Timed)
            if brain.splicer:
                # A network this young knows no utterance well enough, and splicing would have no work to do.
                brain.splicer.most_cost = math.inf
            brain.fit(brain.epoch_counter, recipe.dataio_prepare(hparams, data, brain)[0])
        else:
            tokenizer = model.tokenizer
            del model
            data.load.clear()
            times = stock_build.epoch_seconds(hparams, data, tokenizer, packed=build == "stock")
    return duration_s(data.train) / min(times[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _apart(build: str, arguments: str, manifest: Path) -> tuple[float, float]:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_train, build, arguments, manifest).result()


def measure(files: Workloads, cases: Sequence[str] = tuple(CASES)) -> Figures:
    figures = {}
    for name in cases:
        length, arguments = CASES[name]
        manifest, clean = files.manifest(length), f"{arguments} --curriculum clean --spliced_share 0"
        stock, stock_mb = _apart("stock", clean, manifest)
        for variant, options in (("equal precision", _AS_STOCK), ("defaults", "")):
            ours, ours_mb = _apart("robustmix", f"{clean} {options}", manifest)
            key = f"train {name}, {variant}"
            figures[key] = over_fastest_peer(key, {"robustmix": ours, "stock": stock})
            figures[f"{key}, memory over stock"] = ours_mb / stock_mb
            print(f"    peak memory {ours_mb:,.0f} MB, stock {stock_mb:,.0f} MB")
        if name == "CRDNN":
            key = "train CRDNN, defaults, over stock that ignores lengths"
            figures[key] = over_fastest_peer(
                key, {"robustmix": ours, "stock": _apart("unpacked", clean, manifest)[0]}
            )
            # Shuffled, so that each timed epoch has the share of augmentation that a whole default run has.
            sources = f"--noise_folder {files.folder / 'noise'} --rooms_folder {files.folder / 'rooms'}"
            slowdown = 100 * (
                ours / _apart("robustmix", f"{arguments} {sources} --curriculum shuffled", manifest)[0] - 1
            )
            figures["train, percent slower with augmentation"] = slowdown
            print(f"the default augmentation makes training {slowdown:.0f}% slower")
    return figures | {"train": min(figures[f"train {name}, equal precision"] for name in cases)}
