"""The page's tables as CSV and LaTeX files."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from robustmix.files import write_text
from robustmix.report.blocks import Table
from robustmix.tables import write_table

_CELL = re.compile(
    r"(?P<value>.*?)(?: \[(?P<low>[^,]*), (?P<high>.*)\])?(?: \(capped: (?P<capped>.*)\))?", re.DOTALL
)
_TEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "\n": " ",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "−": "$-$",
    "–": "--",
    "μ": r"$\mu$",
    "×": r"$\times$",
}


def table_files(tables: Sequence[Table]) -> Iterator[tuple[str, Callable[[Path], None]]]:
    """Each file's name, with what writes it. Every table learns its own name, which the page shows."""
    taken = set()
    for table in tables:
        stem = re.sub(r"[\W_]+", "_", (table.name or table.title).lower()).strip("_")[:60] or "table"
        table.name = next(name for n in count(1) if (name := stem + f"_{n}" * (n > 1)) not in taken)
        taken.add(table.name)
        header, *rows = zip(*_columns(table), strict=True)
        yield f"tables/{table.name}.csv", partial(write_table, header=header, rows=rows)
        if table.main:
            yield f"tables/{table.name}.tex", partial(write_text, text=latex(table))


def _columns(table: Table) -> Iterator[list[str]]:
    """A figure's bounds and its capped form get columns of their own, and numbers their plain signs."""
    for index, name in enumerate(table.header):
        cells = [row[index] for row in table.rows]
        if index < table.labels:
            yield [name, *(re.sub(r"^−(?=[\d.]+$)", "-", cell) for cell in cells)]
            continue
        parts = [_CELL.fullmatch(cell.replace("−", "-").replace("–", "")) for cell in cells]
        for key in _CELL.groupindex:
            values = [(part and part[key]) or "" for part in parts]
            if key == "value" or any(values):
                yield [name if key == "value" else f"{name} {key}", *(v.removeprefix("+") for v in values)]


def latex(table: Table) -> str:
    """A tabular for the booktabs package."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_TEX)) for cell in cells) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = [f"% {' '.join(table.title.split())}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    lines += [line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"
