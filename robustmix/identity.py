"""Is this the same run, and whose file is this? Every command asks here, and the answers come from contents."""

import ast
import hashlib
import inspect
import json
import os
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cache, partial
from logging import Logger
from pathlib import Path
from types import CodeType
from typing import Any

from robustmix.errors import InputError
from robustmix.files import PathLike, read_json, read_text, write_json

_WRITTEN = ".written.json"
"""In each output folder: the digest of each file as robustmix left it, or null while it is being written."""

_READ_WHOLE = 1 << 30
_BLOCK = 4096
_DEEPEST = 60


def digest(*parts: object) -> str:
    """A short fingerprint of plain values and of the whole contents of paths."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(part if isinstance(part, bytes) else repr(part).encode())
    return total.hexdigest()[:16]


def recordings_digest(paths: Sequence[PathLike]) -> str:
    """A fingerprint of recordings in that order, whatever their names.

    Past a gigabyte in all, each is known by its size and by blocks from its middle and its end.
    """
    sizes = [os.stat(path).st_size for path in paths]  # noqa: PTH116
    if sum(sizes) <= _READ_WHOLE:
        return digest(*map(Path, paths))
    total = hashlib.sha256(repr(sizes).encode())
    for path, size in zip(paths, sizes, strict=True):
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            for start in (size // 2, max(size - _BLOCK, 0)):
                file.seek(start)
                total.update(file.read(_BLOCK))
    return total.hexdigest()[:16]


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items at even steps from the first to the last: the sample that a replay takes."""
    if len(items) <= count:
        return list(items)
    return [items[step * (len(items) - 1) // (count - 1)] for step in range(count)]


def describe(thing: Any) -> Any:
    """Any object as plain values that change when its arguments, its files or a user's code do.

    An object that holds caches or names files says what it is with an `identity` method. Call this before
    the object is used, as a user's may keep state.
    """
    return _Describer()(thing)


def fingerprint(*things: object) -> str:
    """`describe`, as a digest."""
    return fingerprints([things])[0]


def fingerprints(things: Iterable[object]) -> list[str]:
    """A digest of each. Files that they share are read once."""
    contents = cache(_contents)
    return [digest(json.dumps(_Describer(contents)(thing), sort_keys=True)) for thing in things]


def parts_of(thing: object, kinds: tuple[type, ...]) -> list[Any]:
    """The objects of those kinds that `thing` is made of, at any depth."""
    describer = _Describer(str, kinds)
    describer(thing)
    return describer.parts


def _contents(path: Path) -> str:
    """Of a file, or of the files in a folder that are not hidden, and how its subfolders divide them."""
    if not path.is_dir():
        return recordings_digest([path]) if path.is_file() else path.name
    inside = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    files = [file for file in inside if not any(part.startswith((".", "__pycache__")) for part in file.parts)]
    sizes = Counter(file.parent for file in files).values()
    return digest(recordings_digest([path / file for file in files]), list(sizes))


class _Describer:
    def __init__(self, contents: Callable[[Path], str] = _contents, kinds: tuple[type, ...] = ()) -> None:
        self.contents, self.kinds = contents, kinds
        self.parts: list[Any] = []
        self._depth = 0
        # Each object is kept, or a later one could take its id.
        self._seen: dict[int, tuple[object, Any]] = {}

    def __call__(self, thing: Any) -> Any:
        if thing is None or isinstance(thing, bool | str):
            return thing
        if isinstance(thing, int | float):
            return float(thing) if abs(thing) < 2**53 else str(thing)
        if id(thing) not in self._seen:
            # What an object that holds itself finds there.
            self._seen[id(thing)] = thing, "..."
            if isinstance(thing, self.kinds):
                self.parts.append(thing)
            elif self._depth < _DEEPEST:
                self._depth += 1
                self._seen[id(thing)] = thing, self._compound(thing)
                self._depth -= 1
        return self._seen[id(thing)][1]

    def _compound(self, thing: Any) -> Any:
        if isinstance(thing, type) or inspect.isfunction(thing):
            return self._code(thing)
        if inspect.ismodule(thing):
            return thing.__name__
        if isinstance(thing, Enum | Logger):
            return thing.name
        if isinstance(thing, os.PathLike):
            return self.contents(Path(thing))
        if isinstance(thing, bytes):
            return digest(thing)
        if isinstance(thing, Mapping):
            return {str(key): self(value) for key, value in thing.items()}
        if isinstance(thing, Set):
            return sorted(map(self, thing), key=repr)
        if isinstance(thing, list | tuple | range):
            return [self(item) for item in thing]
        if isinstance(thing, partial):
            given = {"arguments": thing.args, **thing.keywords}
            return {"code": self(thing.func), **self(given if _installed(thing.func) else _with_paths(given))}
        if inspect.ismethod(thing):
            return {"code": self(thing.__func__), "object": self(thing.__self__)}
        if inspect.isroutine(thing):
            return self(getattr(thing, "__wrapped__", None) or getattr(thing, "__qualname__", type(thing)))
        if hasattr(type(thing), "__array__"):
            array = (thing.detach().cpu().double() if hasattr(thing, "detach") else thing).__array__()
            plain = array.size <= 8 or array.dtype.hasobject
            return self(array.tolist()) if plain else digest(array.shape, array.tobytes())
        if inspect.ismethod(getattr(thing, "identity", None)) and not self.kinds:
            return {"code": self(type(thing)), **self(thing.identity())}
        return {"code": self(type(thing)), **self(_state(thing))}

    def _code(self, code: Any) -> Any:
        """Installed code is known by its name, so that an upgrade strands no run, and a user's by its text."""
        used: dict[str, Any] = {}
        if inspect.isfunction(code):
            for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
                with suppress(ValueError):
                    used[name] = cell.cell_contents
        if _installed(code):
            package = "" if _is_ours(code) else f"{str(code.__module__).partition('.')[0]} "
            name = package + code.__qualname__
            return {"name": name, **self(used)} if used else name
        if isinstance(code, type):
            members = {
                key: getattr(value, "fget", None) or getattr(value, "func", None) or value
                for key, value in vars(code).items()
                if not key.startswith(("__", "_abc_")) or key in ("__init__", "__post_init__", "__call__")
            }
            return {"name": code.__name__, **self(_with_paths({"bases": code.__bases__, **members}))}
        names = _names(code.__code__)
        used |= {key: code.__globals__[key] for key in names if key in code.__globals__}
        for key, module in list(used.items()):
            if inspect.ismodule(module) and not _installed(module):
                used[key] = {name: vars(module)[name] for name in names if name in vars(module)}
        if code.__defaults__ or code.__kwdefaults__:
            used["defaults"] = [*(code.__defaults__ or ()), *(code.__kwdefaults__ or {}).values()]
        return {"text of its code": digest(_text(code)), **self(_with_paths(used))}


def _state(thing: object) -> dict[str, Any]:
    slots = [name for kind in type(thing).__mro__ for name in getattr(kind, "__slots__", ())]
    state = {name: getattr(thing, name, None) for name in slots if not name.startswith("__")}
    state |= getattr(thing, "__dict__", {})
    if not (state or hasattr(thing, "__dict__")):
        return {"value": re.sub(r" at 0x\w+", "", repr(thing))}
    return state if _installed(type(thing)) else _with_paths(state)


def _with_paths(value: Any) -> Any:
    """In a user's objects and code, text that names a file or a folder stands for its contents."""
    if type(value) is dict:
        return {key: item if type(item) is dict else _with_paths(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_with_paths(item) if isinstance(item, str) else item for item in value]
    names_a_path = isinstance(value, str) and value.strip("./\\") and os.path.exists(value)  # noqa: PTH110
    return Path(value) if names_a_path else value


def _is_ours(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] == "robustmix"


def _installed(code: Any) -> bool:
    """Whether a module, class or function is robustmix's, Python's or a library's, and not the user's own."""
    name = code.__name__ if inspect.ismodule(code) else str(getattr(code, "__module__", ""))
    place = getattr(sys.modules.get(name), "__file__", None) or ""
    package = name.partition(".")[0]
    return package == "robustmix" or package in sys.stdlib_module_names or "-packages" in place


def _names(code: CodeType) -> list[str]:
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return [*code.co_names, *inner]


def _text(function: Any) -> str:
    """Without comments or layout. A lambda shares its line, and what was typed at a prompt has none."""
    if function.__name__ != "<lambda>":
        with suppress(OSError, SyntaxError):
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    return _compiled(function.__code__)


def _compiled(part: object) -> str:
    if isinstance(part, CodeType):
        return repr((part.co_code, part.co_names, list(map(_compiled, part.co_consts))))
    return repr(sorted(map(repr, part)) if isinstance(part, frozenset) else part)


def script_digest(script: Path) -> str:
    """Of a script's code, and of the modules beside it or in the working directory that it imports, at any depth."""
    texts, files, homes = [], [script], list(dict.fromkeys([script.parent, Path.cwd()]))
    for file in files:
        tree = ast.parse(read_text(file))
        texts.append(ast.unparse(tree))
        for node in ast.walk(tree):
            for found in _imported_files(node, file, homes):
                files += [found] * (found not in files)
    return digest(*texts)


def _imported_files(node: ast.AST, file: Path, homes: list[Path]) -> Iterator[Path]:
    if isinstance(node, ast.ImportFrom):
        names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
        homes = [file.resolve().parents[node.level - 1]] if node.level else homes
    else:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
    # A clone of either library is no part of the user's recipe.
    for parts in (
        name.split(".") for name in names if name.partition(".")[0] not in ("robustmix", "speechbrain")
    ):
        for place in (home.joinpath(*parts[: depth + 1]) for home in homes for depth in range(len(parts))):
            yield from (
                path.resolve() for path in (place.with_suffix(".py"), place / "__init__.py") if path.is_file()
            )


def require_same(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to continue work in `folder` that was started with other settings."""
    if found := _difference("", stored, json.loads(json.dumps(wanted))):
        key, old, new = found
        raise InputError(
            f"{folder} holds a run with another {key} ({old!s:.60}, now {new!s:.60}): use another output folder"
        )


def _difference(key: str, old: Any, new: Any) -> tuple[str, Any, Any] | None:
    """The innermost named value that differs."""
    parts: Iterable[tuple[str, Any, Any]]
    if isinstance(old, dict) and isinstance(new, dict):
        parts = ((name, old.get(name), new.get(name)) for name in {**new, **old})
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and dict in map(type, old):
        parts = ((key, *pair) for pair in zip(old, new, strict=True))
    else:
        return None if old == new else (key, old, new)
    return next(filter(None, (_difference(*part) for part in parts)), None)


def check_settings(path: Path, settings: dict[str, Any], outputs: tuple[str, ...] = ()) -> None:
    """Check a job's settings against their record in `path`, if the job has been started before.

    `outputs` are names that the job will write beside `path`; someone else's files there are refused.
    """
    if path.exists():
        require_same(path.parent, read_json(path), settings)
        return
    for name in outputs:
        if (path.parent / name).exists():
            raise InputError(f"{path.parent / name} exists and would be overwritten: use another folder")


def pin_settings(path: Path, settings: dict[str, Any], outputs: tuple[str, ...] = ()) -> None:
    """`check_settings`, and then record them."""
    check_settings(path, settings, outputs)
    write_json(path, settings)


def _written(folder: Path) -> dict[str, str | None]:
    return read_json(folder / _WRITTEN) if (folder / _WRITTEN).exists() else {}


def refuse_foreign(folder: Path, names: Iterable[str], known: Collection[str] = ()) -> None:
    """Stop a command that would replace a file which the user made, or has edited since robustmix did.

    `known` are names that another record in the folder shows to be robustmix's.
    """
    written = _written(folder)
    for name in names:
        if not (path := folder / name).exists():
            continue
        if name not in written and name not in known:
            raise InputError(f"{path} exists and would be overwritten: move it away, or use another folder")
        if written.get(name) and not (path.is_file() and digest(path) == written[name]):
            raise InputError(f"{path} has been edited and would be overwritten: move it away first")


@contextmanager
def rewriting(folder: Path, names: Collection[str], known: Collection[str] = ()) -> Iterator[None]:
    """A block that writes or removes the files `names` in `folder`, unless one is the user's."""
    refuse_foreign(folder, names, known)
    # Otherwise a kill within the block would look like an edit.
    write_json(folder / _WRITTEN, _written(folder) | dict.fromkeys(names))
    yield
    others = {name: left for name, left in _written(folder).items() if name not in names}
    write_json(folder / _WRITTEN, others | {n: digest(folder / n) for n in names if (folder / n).is_file()})
