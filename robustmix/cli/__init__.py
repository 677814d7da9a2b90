"""The robustmix command. Nothing heavy is imported until the arguments have been read."""

import importlib
import json
import shlex
import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from robustmix.cli.console import guarded
from robustmix.cli.parser import build_parser, training_help
from robustmix.runs import plan_runs, split_arguments


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    return guarded(lambda: _run(arguments))


def _run(arguments: list[str]) -> None:
    command = shlex.join(["robustmix", *arguments])
    if arguments and arguments[0] in ("train", "study"):
        _recipe(arguments[0], arguments[1:], command)
        return
    options = vars(build_parser().parse_args(arguments))
    name = options.pop("function")

    from robustmix import api

    if name in ("sweep", "sweep_phones", "mix"):
        options["command"] = command
    if name == "transcribe":
        _print_transcripts(options.pop("format", "text"), api.transcribe(**options))
        return
    result = getattr(api, name)(**options)
    if name in ("mix", "build_corpus", "prepare", "align"):
        print(*result if isinstance(result, list) else [result], sep="\n")


def _recipe(name: str, arguments: list[str], command: str) -> None:
    if {"-h", "--help"} & set(arguments):
        print(training_help(name))
        return
    files, options = split_arguments(arguments)
    plan_runs(files, options)
    importlib.import_module(f"robustmix.recipes.{name}").main(files, options, command)


def _print_transcripts(form: str, passages: Any) -> None:
    if form == "jsonl":
        for passage in passages:
            print(json.dumps(passage._asdict(), ensure_ascii=False), flush=True)
        return
    for file, found in groupby(passages, key=lambda passage: passage.file):
        print(file, " ".join(" ".join(passage.text for passage in found).split()), sep="\t", flush=True)
