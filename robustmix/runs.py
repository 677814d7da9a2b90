"""From a command line of hparams files and overrides to the runs that it asks for."""

import re
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from robustmix import parallel
from robustmix.errors import InputError
from robustmix.files import file_stem, read_text
from robustmix.settings import KEYS, OBJECTS, Settings, converted, unknown_key

_GRID = {"curriculum": "{}", "train_fraction": "{:.0%}", "seed": "seed {}"}
"""Keys that may take several values, one run each, and how a value shows in the run's name."""


@dataclass(frozen=True)
class Run:
    """`group` is the name without the seed: runs of one group differ in nothing else."""

    name: str
    group: str
    hparams_file: Path
    overrides: dict[str, Any]
    folder: Path
    recipe: Path


def shipped(folder: str) -> Path:
    """robustmix's `hparams` or `recipes`: inside the package once installed, and beside it in a clone."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def recipe_keys(recipe: Path) -> set[str]:
    """The keys that a recipe's own code reads."""
    return set(re.findall(r"""hparams(?:\.get\(["']|\.|\[["']|,\s*["'])(\w+)""", read_text(recipe)))


def top_level(path: Path, recipe: Path) -> dict[str, str]:
    """An hparams file's keys and plain values, read without running it. Keys that nothing uses are refused."""
    text = read_text(path)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} is not an hparams file: it has no keys")
    used = set(re.findall(r"<(\w+)", text)) | recipe_keys(recipe)
    found: dict[str, str] = {}
    for key, value in root.value:
        place = f"{path}, line {key.start_mark.line + 1}"
        if key.value in found:
            raise InputError(f"{place}: {key.value} is set twice")
        if key.value not in KEYS and key.value not in used and not key.value.startswith("__"):
            raise unknown_key(place, key.value, KEYS)
        found[key.value] = value.value if isinstance(value.value, str) and "null" not in value.tag else ""
        if value.tag == "!PLACEHOLDER":
            found[key.value] = value.tag
    return found


def hparams_path(name: str) -> Path:
    """A file, or the name of one that comes with robustmix, such as crdnn or papers/las_timit."""
    folder = shipped("hparams")
    for path in (Path(name), folder / f"{name}.yaml"):
        if path.is_file():
            return path
    names = sorted(path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.yaml"))
    raise InputError(f"{name} is not an hparams file, nor one of {', '.join(names)}")


def split_arguments(arguments: Sequence[str]) -> tuple[list[Path], dict[str, list[str]]]:
    """Files, and each `--key` with the values after it."""
    files: list[Path] = []
    options: dict[str, list[str]] = {}
    values = None
    for argument in arguments:
        if argument.startswith("--"):
            key, equals, value = argument[2:].partition("=")
            values = options[key.replace("-", "_")] = [value] if equals else []
        elif values is None or (argument.endswith((".yaml", ".yml")) and (values or key != "log_config")):
            files.append(hparams_path(argument))
        else:
            values.append(argument)
    if not files:
        raise InputError("name at least one hparams file, such as hparams/crdnn.yaml")
    return files, options


def plan_runs(
    files: Sequence[Path], options: dict[str, list[str]], recipe: Path | None = None
) -> tuple[list[Run], Path]:
    """One run for each file and each combination of `_GRID` values, and the folder of their report."""
    recipe = recipe or shipped("recipes") / "train.py"
    in_files = {path: top_level(path, recipe) for path in files}
    known = {*KEYS, *(key for keys in in_files.values() for key in keys)}
    for key in options.keys() - known:
        raise unknown_key("command line", key, known)
    for key in options.keys() & OBJECTS:
        if options[key] != ["null"]:
            raise InputError(f"{key} is an object: set it in a copy of the hparams file")
    grid = {key: [_value(key, [v]) for v in options[key] or [""]] for key in _GRID if key in options}
    fixed: dict[str, Any] = {
        key: None if key in OBJECTS else _value(key, v) for key, v in options.items() if key not in grid
    }
    given = fixed.pop("output_folder", None)
    Settings(**{key: value for key, value in fixed.items() if key in KEYS})

    runs: list[Run] = []
    for path, values in product(files, product(*grid.values())):
        chosen = dict(zip(grid, values, strict=True))
        labels = {key: _GRID[key].format(value) for key, value in chosen.items()}
        name = " ".join([path.stem, *labels.values()])
        group = " ".join([path.stem, *(label for key, label in labels.items() if key != "seed")])
        if any(run.name == name for run in runs):
            raise InputError(f"two runs would be named {name}: rename a file, or give each value once")
        overrides = {k: v for k, v in (fixed | chosen).items() if k in KEYS or k in in_files[path]}
        data = overrides.get("data_folder") or in_files[path].get("data_folder")
        if lacking := [
            k for k, value in in_files[path].items() if value == "!PLACEHOLDER" and k not in overrides
        ]:
            raise InputError(f"{path} needs --{lacking[0]}")
        root = given or Path("results", Path(data or "demo").resolve().name.partition(".")[0])
        runs.append(Run(name, group, path, overrides, root / folder_name(name), recipe))
    if len(runs) > 1:
        return _debugged(runs, runs[0].folder.parent, in_files)
    stated = in_files[files[0]] | runs[0].overrides
    in_file = re.sub(r"<(\w+)>", lambda key: str(stated.get(key[1], key[1])), stated.get("output_folder", ""))
    folder = given or (Path(in_file) if in_file else runs[0].folder)
    return _debugged([replace(runs[0], folder=folder)], folder, in_files)


def _debugged(runs: list[Run], folder: Path, in_files: dict[Path, dict[str, str]]) -> tuple[list[Run], Path]:
    """A debug run never takes the real run's place. Several processes need a folder that all can name."""

    def is_set(key: str) -> bool:
        return any(converted(key, (in_files[r.hparams_file] | r.overrides).get(key, False)) for r in runs)

    if not is_set("debug"):
        return runs, folder
    kept = is_set("debug_persistently") or parallel.launched()
    aside = (
        folder / "debug" if kept else Path(tempfile.gettempdir(), f"robustmix-debug-{secrets.token_hex(6)}")
    )
    return [replace(run, folder=aside / run.folder.relative_to(folder)) for run in runs], aside


def folder_name(name: str) -> str:
    return file_stem(name.replace(" ", "-").replace("%", "pct"))


def _value(key: str, values: list[str]) -> Any:
    if len(values) == 1 and values[0].startswith("[") and key not in ("data_folder", "output_folder"):
        value = _parsed(key, values[0])
    elif key not in KEYS:
        value = _parsed(key, values[0]) if len(values) == 1 else [_parsed(key, v) for v in values]
    elif values or KEYS[key] is bool:
        value = values if len(values) > 1 else (values or ["true"])[0]
    else:
        raise InputError(f"--{key} needs a value")
    return converted(key, value) if key in KEYS else value


def _parsed(key: str, text: str) -> Any:
    try:
        return float(text) if re.fullmatch(r"-?[\d.]+e-?\d+", text) else yaml.safe_load(text)
    except yaml.YAMLError, ValueError:
        raise InputError(f"--{key}: cannot read {text!r}") from None
