"""CSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from robustmix.errors import InputError
from robustmix.files import read_text, replacing

_HEADER_WITHIN = 30
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.]+$))")


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], *, quoted: bool = True
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place and cells.

    `columns` maps each wanted name to the headers that may stand for it, best first. The header is
    the first line that holds all `required` names, whatever its separator and letter case.
    """
    lines = read_text(path).split("\n")
    top, delimiter, header = _find_header(path, lines, columns, required)
    found = _positions(header, columns)
    for name, position in found.items():
        if header.count(header[position]) > 1:
            raise InputError(f"{path}: the header has two {name} columns")
    rows = csv.reader(
        (line + "\n" for line in lines[top + 1 :]),
        delimiter=delimiter,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    while True:
        first = rows.line_num
        place = f"{path}, row {top + first + 2}"
        try:
            cells = [cell.strip() for cell in next(rows)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(f"{place}: {error}; is a quote left open?") from None
        swallowed = lines[top + first + 2 : top + rows.line_num + 1]
        if any(line.count(delimiter) >= len(header) - 1 for line in swallowed):
            raise InputError(f"{place}: a quote is left open and takes in the next row; close or double it")
        if any(cells[len(header) :]):
            raise InputError(f"{place} has more cells than the header: quote text that holds {delimiter!r}")
        if any(cells) and lines[top + first + 1] != lines[top]:
            cells += [""] * (len(header) - len(cells))
            yield place, {name: _unguard(cells[position]) for name, position in found.items()}


def _find_header(
    path: Path, lines: list[str], columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    closest = list(required)
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [_header_name(cell) for cell in cells]
            missing = [name for name in required if name not in _positions(header, columns)]
            if not missing:
                while not header[-1]:
                    header.pop()
                return number, delimiter, header
            closest = min(closest, missing, key=len)
    raise InputError(f"{path} has no {' or '.join(closest)} column in its header")


def _header_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _positions(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    return {
        name: header.index(alias)
        for name, aliases in columns.items()
        for alias in reversed(aliases)
        if alias in header
    }


def _guard(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_guard(cell) for cell in row] for row in rows)
