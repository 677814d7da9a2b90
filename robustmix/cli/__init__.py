"""The robustmix command. Nothing heavy is imported until the arguments have been read."""

import json
import os
import runpy
import shlex
import sys
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NoReturn

import robustmix
from robustmix.cli.console import guarded
from robustmix.cli.parser import build_parser, training_help
from robustmix.runs import plan_runs, shipped, split_arguments


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments and arguments[0] in ("train", "study"):
        return _recipe(arguments[0], arguments[1:])
    if arguments[:1] == ["harden"]:
        # Large tensors then take huge pages, which saves an eighth of a step on a CPU. torch reads it once.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
        translated: list[str] = []
        return guarded(lambda: translated.extend(_as_training(arguments))) or _recipe("train", translated)
    return guarded(lambda: _run(arguments))


def _run(arguments: list[str]) -> bool:
    command = shlex.join(["robustmix", *arguments])
    options = vars(build_parser().parse_args(arguments))
    name = options.pop("function")

    from robustmix import api

    for module in options.pop("import_module", ()):
        robustmix.import_module(module)

    if name in ("sweep", "sweep_phones", "mix"):
        options["command"] = command
    if name == "transcribe":
        _print_transcripts(options.pop("format", "text"), api.transcribe(**options))
        return True
    result = getattr(api, name)(**options)
    if name in ("mix", "build_corpus", "prepare", "align", "check", "export"):
        print(*result if isinstance(result, list) else [result], sep="\n")
    return name != "check" or result.passed


def _as_training(arguments: list[str]) -> list[str]:
    """harden is the training recipe, with the hparams file that suits the model."""
    known, rest = build_parser().parse_known_args(arguments)
    options = vars(known)

    from robustmix.hardening.files import hparams_for

    file, model = hparams_for(options["model"])
    keys = {
        "data": "data_folder",
        "out": "output_folder",
        "test": "test_folder",
        "noise": "noise_folder",
        "rooms": "rooms_folder",
    }
    return [
        file,
        f"--init_from={model}",
        *(f"--{key}={options[flag]}" for flag, key in keys.items() if flag in options),
        *rest,
    ]


def _recipe(name: str, arguments: list[str]) -> int:
    """Run a recipe's file as Python would. Wrong arguments are named first, before it imports torch."""
    if {"-h", "--help"} & set(arguments):
        print(training_help(name))
        return 0
    if status := guarded(lambda: plan_runs(*split_arguments(arguments))):
        return status
    script, given = str(shipped("recipes") / f"{name}.py"), sys.argv
    sys.argv = [script, *arguments]
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stopped:
        return int(stopped.code or 0)
    finally:
        sys.argv = given
    return 0


def run_recipe(main: Callable[[list[Path], dict[str, list[str]], str], None]) -> NoReturn:
    """Call a recipe's `main` with the command line's files, options and text, and exit. Bad input gets one line."""
    script, *arguments = sys.argv
    name = Path(script).stem
    if {"-h", "--help"} & set(arguments):
        print(training_help("study" if name == "study" else "train"))
        sys.exit(0)
    program = (
        ["robustmix", name]
        if Path(script).resolve().parent == shipped("recipes").resolve()
        else ["python", script]
    )
    sys.exit(guarded(lambda: main(*split_arguments(arguments), shlex.join([*program, *arguments]))))


def _print_transcripts(form: str, passages: Any) -> None:
    if form == "jsonl":
        for passage in passages:
            print(json.dumps(passage._asdict(), ensure_ascii=False), flush=True)
        return
    for file, found in groupby(passages, key=lambda passage: passage.file):
        print(file, " ".join(" ".join(passage.text for passage in found).split()), sep="\t", flush=True)
