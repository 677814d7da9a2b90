"""Finding the function that py:module:function names, and what a function takes."""

import importlib
import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

from robustmix.errors import InputError, first_line


def look_in(*folders: Path) -> None:
    """A console script, unlike python itself, does not look for modules in the working directory."""
    sys.path += [str(folder) for folder in (Path.cwd(), *folders) if str(folder) not in sys.path]


def imported(spec: str) -> Any:
    module, _, function = spec.removeprefix("py:").rpartition(":")
    if not module:
        raise InputError(f"{spec} must be py:module:function")
    look_in()
    try:
        return attrgetter(function)(importlib.import_module(module))
    except Exception as error:
        raise InputError(f"cannot load {spec}: {first_line(error)}") from error


def signature_of(function: Callable) -> inspect.Signature:
    """A user's annotations may hold names that are imported only for type checking."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
