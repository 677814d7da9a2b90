"""Is this the same run, and whose file is this? Every command asks here, and the answers come from contents."""

import hashlib
import inspect
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from robustmix.errors import InputError
from robustmix.files import PathLike, read_json, write_json

_WRITTEN = ".written.json"
"""In each output folder: the digest of each file as robustmix left it, or null while it is being written."""

_READ_WHOLE = 1 << 30
_BLOCK = 4096
_DEEPEST = 12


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


def describe(thing: Any, _within: tuple[int, ...] = ()) -> Any:
    """Any object as plain values that change when its arguments, its files or a user's code do.

    An object that holds caches or names files says what it is with an `identity` method. Call this before
    the object is used, as a user's may keep state.
    """
    if thing is None or isinstance(thing, bool | str):
        return thing
    if isinstance(thing, int | float):
        return float(thing) if abs(thing) < 2**53 else repr(thing)
    if id(thing) in _within or len(_within) > _DEEPEST:
        return "..."
    inner = partial(describe, _within=(*_within, id(thing)))
    if isinstance(thing, os.PathLike):
        return _contents(Path(thing))
    if hasattr(thing, "detach") and hasattr(thing, "shape") and not isinstance(thing, type):
        thing = thing.detach().cpu().double().numpy()
    if hasattr(thing, "tobytes") and hasattr(thing, "shape") and not isinstance(thing, type):
        plain = thing.size <= 8 or thing.dtype.hasobject
        return inner(thing.tolist()) if plain else digest(thing.shape, thing.tobytes())
    if isinstance(thing, bytes):
        return digest(thing)
    if isinstance(thing, Mapping):
        return {str(key): inner(value) for key, value in thing.items()}
    if isinstance(thing, Set):
        return sorted(map(inner, thing), key=repr)
    if isinstance(thing, list | tuple | range):
        return [inner(item) for item in thing]
    if isinstance(thing, partial):
        return {"code": inner(thing.func), "arguments": inner(thing.args), **inner(thing.keywords)}
    if inspect.ismethod(thing):
        return {"code": inner(thing.__func__), "object": inner(thing.__self__)}
    if isinstance(thing, type) or inspect.isroutine(thing):
        return _code(thing, inner)
    if inspect.ismodule(thing):
        return thing.__name__
    if inspect.ismethod(getattr(thing, "identity", None)):
        return {"code": inner(type(thing)), **inner(thing.identity())}
    return {"code": inner(type(thing)), **inner(_state(thing))}


def _state(thing: object) -> dict[str, Any]:
    slots = [name for kind in type(thing).__mro__ for name in getattr(kind, "__slots__", ())]
    state = {name: getattr(thing, name, None) for name in slots if not name.startswith("__")}
    state |= getattr(thing, "__dict__", {})
    if not (state or hasattr(thing, "__dict__")):
        return {"value": re.sub(r" at 0x\w+", "", repr(thing))}
    return state if _is_ours(type(thing)) else _with_paths(state)


def _with_paths(values: Mapping[str, Any]) -> dict[str, Any]:
    """In a user's object, text that names a file or a folder stands for its contents."""

    def names_a_path(value: object) -> bool:
        return isinstance(value, str) and bool(value.strip("./\\")) and os.path.exists(value)  # noqa: PTH110

    return {key: Path(value) if names_a_path(value) else value for key, value in values.items()}


def _contents(path: Path) -> str:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return recordings_digest([file for file in files if file.is_file() and not file.name.startswith(".")])


def _is_ours(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] == "robustmix"


def _code(code: Any, inner: Any) -> Any:
    """Installed code is known by its name, so that an upgrade strands no run, and a user's by its text."""
    name = getattr(code, "__qualname__", type(code).__name__)
    used: dict[str, Any] = {}
    if inspect.isfunction(code):
        with suppress(ValueError):
            used |= inspect.getclosurevars(code).nonlocals
    try:
        place, source = inspect.getfile(code), inspect.getsource(code)
    except (OSError, TypeError):
        place, source = "", ""
    if _is_ours(code) or "-packages" in place or place.startswith(str(Path(os.__file__).parent)):
        return {"name": name, **inner(used)} if used else name
    functions = [
        f for f in (vars(code).values() if isinstance(code, type) else [code]) if inspect.isfunction(f)
    ]
    for function in functions:
        names = function.__code__.co_names
        used |= {key: function.__globals__[key] for key in names if key in function.__globals__}
        if defaults := (function.__defaults__ or function.__kwdefaults__):
            used[f"defaults of {function.__name__}"] = defaults, function.__kwdefaults__
    if not source:
        # Typed at a prompt, so only its compiled form is left.
        compiled = [(f.__code__.co_code, f.__code__.co_names, f.__code__.co_consts) for f in functions]
        source = re.sub(r"<code object .*?>", "", repr(compiled))
    if isinstance(code, type) and code.__bases__ != (object,):
        used["bases"] = code.__bases__
    return {"name": name, "text": digest(source), **inner(_with_paths(used))} if functions or used else name


def fingerprint(*things: object) -> str:
    """`describe`, as a digest."""
    return digest(json.dumps(describe(things), sort_keys=True))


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
        if written.get(name) and digest(path) != written[name]:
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
