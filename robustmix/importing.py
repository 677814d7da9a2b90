"""Finding the function that py:module:function names."""

import importlib
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any

from robustmix.errors import InputError, first_line


def imported(spec: str) -> Any:
    module, _, function = spec.removeprefix("py:").rpartition(":")
    if not module:
        raise InputError(f"{spec} must be py:module:function")
    # A console script, unlike python itself, does not look in the working directory.
    sys.path.append(str(Path.cwd()))
    try:
        return attrgetter(function)(importlib.import_module(module))
    except Exception as error:
        raise InputError(f"cannot load {spec}: {first_line(error)}") from error
