#!/usr/bin/env python3
"""robustmix's speed over the fastest peer's, all measured in this one run.

Needs `pip install ".[benchmark]"` and sox. Real corpora are taken from ROBUSTMIX_TEST_DATA; without
it the audio is synthetic. Each of the keys mix, augment, score, train and sweep is the worst of its cases.
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from robustmix.files import write_json
from training import CASES
from workloads import make_workloads, real_data

PARTS = {
    "transforms": ("transforms", "measure"),
    "calls": ("calls", "measure"),
    "score": ("scoring", "measure"),
    "train": ("training", "measure"),
    "sweep": ("sweeping", "measure"),
    "third_party": ("sweeping", "measure_third_party"),
    "engines": ("engines", "measure"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write the ratios")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES), help="of train")
    arguments = parser.parse_args()
    print("Audio:", "AN4, LibriSpeech, recorded noises and rooms" if real_data() else "synthetic")
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        files = make_workloads(Path(folder), real_data())
        for module, function in (PARTS[part] for part in arguments.only):
            chosen = [arguments.cases] if module == "training" else []
            figures |= getattr(importlib.import_module(module), function)(files, *chosen)
            if arguments.json:
                write_json(arguments.json, {key: round(value, 2) for key, value in figures.items()})


if __name__ == "__main__":
    main()
