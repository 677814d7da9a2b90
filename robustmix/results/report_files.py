"""The files of a report. They replace an earlier report's, and never one that the user made or edited."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from robustmix.errors import InputError
from robustmix.files import file_stem, read_json, write_json
from robustmix.identity import refuse_foreign, rewriting

_LIST = ".report.json"
"""Names the files of the report in a folder."""

_TABLES = ("summary", "differences", "thresholds", "sex_gap")
_UNCAPPED = ("phone_rates", "slices", "confusions", "invented")
_FOLDERS = ("figures", "capped", "tables")
_FIGURES = ("overview", "clean_by_sex", "leakage", "training", "phone_rates", "phone_accuracy")
_WRITING_S = 1.0


def figure_name(family: str) -> str:
    """The name of the figure of a family of curves, which is never that of another figure."""
    return file_stem(f"curves-{family}" if family.lower().startswith((*_FIGURES, "curves-")) else family)


def figure_files(name: str) -> list[str]:
    return [f"figures/{name}.{kind}" for kind in ("pdf", "png")]


def refuse_foreign_report(folder: Path, families: Iterable[str] = ("talkers", "noise", "effects")) -> None:
    """Stop now if a report on curves of these `families` would later meet a file of the user's."""
    figures = [name for stem in (*_FIGURES, *map(figure_name, families)) for name in figure_files(stem)]
    tables = [f"{prefix}{name}.csv" for prefix in ("", "capped/") for name in _TABLES]
    tables += [f"{name}.csv" for name in _UNCAPPED]
    _refuse_files_for_folders(folder)
    refuse_foreign(folder, ["report.html", *tables, *figures, *_listed(folder)], _untouched(folder))


def replace_report(folder: Path, files: Mapping[str, Callable[[Path], None]]) -> None:
    """Write each file with its function, and remove those of an earlier report that this one lacks."""
    _refuse_files_for_folders(folder)
    stale = [name for name in _listed(folder) if name not in files]
    with rewriting(folder, [*files, *stale], _untouched(folder)):
        for name in stale:
            (folder / name).unlink(missing_ok=True)
        write_json(folder / _LIST, list(files))
        for name, write in files.items():
            write(folder / name)


def _refuse_files_for_folders(folder: Path) -> None:
    for path in (folder / name for name in _FOLDERS):
        if path.is_file():
            raise InputError(f"{path} exists and would be overwritten: move it away, or use another folder")


def _listed(folder: Path) -> list[str]:
    names = read_json(folder / _LIST) if (folder / _LIST).exists() else []
    return [name for name in names if re.fullmatch(r"(figures/|capped/|tables/)?\w[\w.+-]*", name)]


def _untouched(folder: Path) -> list[str]:
    """Version 0.2.0 kept no digests. It wrote its list last, so a later file has been edited."""
    return [
        name
        for name in _listed(folder)
        if (folder / name).is_file()
        and (folder / name).stat().st_mtime < (folder / _LIST).stat().st_mtime + _WRITING_S
    ]
