"""CSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path

from robustmix.errors import InputError
from robustmix.files import read_text, replacing

_HEADER_WITHIN = 30
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d.]+$))")


class Table:
    """A header, and the rows under it.

    `columns` maps each wanted name to the headers that may stand for it, best first. The header is the first
    line that holds all the names of `required`, whatever its separator and letter case. If several lists of
    names are given, each is tried in turn. Unless `quoted`, a cell between tabs may open a quote and not close it.
    """

    def __init__(
        self, path: Path, columns: Mapping[str, Sequence[str]], *required: Sequence[str], quoted: bool = True
    ) -> None:
        if path.suffix.lower() in _WORKBOOKS:
            raise InputError(f"{path} is a workbook: save it as CSV in UTF-8")
        self.path, self._quoted, self._lines = path, quoted, read_text(path).split("\n")
        self._top, self._delimiter, self.header = _find_header(path, self._lines, columns, required)
        names = [header_name(cell) for cell in self.header]
        self.found = positions(names, columns)
        for name, position in self.found.items():
            if names.count(names[position]) > 1:
                raise InputError(f"{path}: the header has two {name} columns")

    def __iter__(self) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, and a cell for each column."""
        lines, top, delimiter, width = self._lines, self._top, self._delimiter, len(self.header)
        quoted = self._quoted or delimiter != "\t"
        rows = csv.reader(
            (line + "\n" for line in islice(lines, top + 1, None)),
            delimiter=delimiter,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        before = f"{self.path}, row "
        while True:
            first = rows.line_num
            place = f"{before}{top + first + 2}"
            try:
                cells = list(map(str.strip, next(rows)))
            except StopIteration:
                return
            except csv.Error as error:
                raise InputError(f"{place}: {error}; is a quote left open?") from None
            line, swallowed = lines[top + first + 1], lines[top + first + 2 : top + rows.line_num + 1]
            if swallowed and any(other.count(delimiter) >= width - 1 for other in swallowed):
                raise InputError(
                    f"{place}: a quote is left open and takes in the next row; close or double it"
                )
            if len(cells) != width:
                if any(cells[width:]):
                    raise InputError(
                        f"{place} has more cells than the header: quote text that holds {delimiter!r}"
                    )
                cells = (cells + [""] * width)[:width]
            if not quoted and '"' in line:
                cells = list(map(_unquoted, cells))
            if any(cells) and line != lines[top]:
                yield place, list(map(_unguard, cells)) if "'" in line else cells


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], *, quoted: bool = True
) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each row's place, and its cells in those of `columns` that the `Table` has."""
    table = Table(path, columns, required, quoted=quoted)
    for place, cells in table:
        yield place, {name: cells[position] for name, position in table.found.items()}


def _find_header(
    path: Path, lines: list[str], columns: Mapping[str, Sequence[str]], choices: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    closest = list(choices[-1])
    for required, (number, line), delimiter in product(choices, enumerate(lines[:_HEADER_WITHIN]), ",;\t|"):
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        found = positions(list(map(header_name, cells)), columns)
        if not (missing := [name for name in required if name not in found]):
            while not cells[-1].strip():
                cells.pop()
            return number, delimiter, [_unguard(cell.strip()) for cell in cells]
        closest = min(closest, missing, key=len)
    raise InputError(f"{path} has no {' or '.join(closest)} column in its header")


def header_name(cell: str) -> str:
    """One spelling of a column's name: "Start (s)" is `start_s`."""
    return re.sub(r"[\s_()\[\]-]+", "_", cell.lower()).strip("_")


def positions(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    return {
        name: header.index(alias)
        for name, aliases in columns.items()
        for alias in reversed(aliases)
        if alias in header
    }


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"')
    return cell


def _guard(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_guard, header))
        writer.writerows([_guard(cell) for cell in row] for row in rows)
