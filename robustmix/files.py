"""Reading users' text files, and writing so that a kill never leaves half a file."""

import gzip
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from robustmix.errors import InputError

PathLike = str | os.PathLike[str]

_WRITTEN = ".written.json"


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, gzipped if its name says so, with plain line ends."""
    opener: Any = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (OSError, EOFError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, stripped, after its place for messages."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


def parse_json(text: str, place: object) -> Any:
    """Parse JSON, refusing a repeated key, which would silently drop an utterance."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"{place}: duplicate key {key}")
            found[key] = value
        return found

    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(f"{place} is not valid JSON: {error}") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or folder; it becomes `path` only when whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    _remove(partial)
    try:
        yield partial
        if partial.is_dir() and path.is_dir():
            stale = path.with_name(f".{path.name}.stale")
            _remove(stale)
            _remove(path.rename(stale))
        partial.replace(path)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Create an output folder and keep other processes out of it. A kill releases it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / ".lock", timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {folder}: wait for it, or use another folder") from None
    try:
        yield
    finally:
        lock.release()


def require_same(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to continue work in `folder` that was started with other settings."""
    wanted = json.loads(json.dumps(wanted))
    for key in {**wanted, **stored}:
        old, new = stored.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            require_same(folder, old, new)
        elif old != new:
            raise InputError(
                f"{folder} holds a run with another {key} ({old}, now {new}): use another output folder"
            )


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


def refuse_edited(folder: Path) -> None:
    """Stop a command that would write again what the user has changed since `rewriting` left it."""
    for name, left in (read_json(folder / _WRITTEN) if (folder / _WRITTEN).exists() else {}).items():
        if (folder / name).is_file() and digest(folder / name) != left:
            raise InputError(f"{folder / name} has been edited and would be overwritten: move it away first")


@contextmanager
def rewriting(folder: Path, names: Iterable[str]) -> Iterator[None]:
    """A block that writes `names`, which users may edit, unless they have."""
    refuse_edited(folder)
    # Otherwise a kill within the block would look like an edit.
    (folder / _WRITTEN).unlink(missing_ok=True)
    yield
    write_json(folder / _WRITTEN, {name: digest(folder / name) for name in names if (folder / name).exists()})


def digest(*parts: object) -> str:
    """A short fingerprint of values and of the contents of paths."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(part if isinstance(part, bytes) else repr(part).encode())
    return total.hexdigest()[:16]


def file_stem(name: str) -> str:
    """A safe file name for any text. Different texts get different names."""
    safe = re.sub(r"[^\w.+-]", "_", name).lstrip(".-")[:120]
    return name if safe == name else f"{safe}-{digest(name)[:6]}"


def json_items(path: Path) -> list[tuple[str, Any]]:
    """The items of a JSON list or of JSON Lines, each after its place. A lone object is one item."""
    text = read_text(path).strip()
    if re.match(r"\{.*\}\s*\n\s*\{", text):
        return [(place, parse_json(line, place)) for place, line in numbered_lines(path)]
    whole = parse_json(text, path) if text else []
    if isinstance(whole, list):
        return [(f"{path}, item {number}", item) for number, item in enumerate(whole, 1)]
    return [(str(path), whole)]
