"""Reading users' text files, and writing so that a kill never leaves half a file."""

import gzip
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from robustmix.errors import InputError

PathLike = str | os.PathLike[str]


def read_text(path: Path, advice: str = "save it as UTF-8") -> str:
    """The text of a UTF-8 file, gzipped if its name says so, with plain line ends."""
    opener: Any = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: {advice}") from None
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


def file_stem(name: str) -> str:
    """A safe file name for any text. Different texts get different names."""
    safe = re.sub(r"[^\w.+-]", "_", name).lstrip(".-")[:120]
    return name if safe == name else f"{safe}-{hashlib.sha256(repr(name).encode()).hexdigest()[:6]}"


def json_items(path: Path) -> list[tuple[str, Any]]:
    """The items of a JSON list or of JSON Lines, each after its place. A lone object is one item."""
    text = read_text(path).strip()
    if re.match(r"\{.*\}\s*\n\s*\{", text):
        return [(place, parse_json(line, place)) for place, line in numbered_lines(path)]
    whole = parse_json(text, path) if text else []
    if isinstance(whole, list):
        return [(f"{path}, item {number}", item) for number, item in enumerate(whole, 1)]
    return [(str(path), whole)]
