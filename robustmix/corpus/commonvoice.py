"""Mozilla Common Voice: a language's folder, or one of its TSV files."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from robustmix.corpus.entries import Entry, check, parse_sex
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.tables import read_table

_COLUMNS = {name: [name] for name in ("client_id", "path", "sentence", "gender", "locale")}
_SPLITS = {"train": "train.tsv", "valid": "dev.tsv", "test": "test.tsv"}


def find(path: Path) -> Corpus | None:
    folder = path if path.is_dir() else path.parent
    if not (folder / "clips").is_dir():
        return None
    if path.is_dir():
        tables = {split: folder / name for split, name in _SPLITS.items() if (folder / name).exists()}
        tables = tables or {WHOLE: folder / "validated.tsv"}
    else:
        tables = {WHOLE: path}
    last = list(tables.values())[-1]
    if last.suffix.lower() != ".tsv" or not last.exists():
        return None
    locale = next((row.get("locale", "") for _, row in _rows(last)), "")
    readers = {split: partial(_read, table) for split, table in tables.items()}
    return Corpus(folder.name, readers, locale.partition("-")[0] or None)


def _rows(table: Path) -> Iterator[tuple[str, dict[str, str]]]:
    # Releases differ on quoting, and a sentence may open a quote that it never closes.
    for place, row in read_table(table, _COLUMNS, ["client_id", "path", "sentence"], quoted=False):
        yield place, {name: _unquoted(cell) for name, cell in row.items()}


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"')
    return cell


def _read(table: Path) -> list[Utterance]:
    rows = list(_rows(table))
    stated = defaultdict(set)
    for _, row in rows:
        stated[row["client_id"]].add(parse_sex(row.get("gender", "")))
    return check(
        Entry(
            place,
            id=Path(row["path"]).stem,
            path=str(table.parent / "clips" / row["path"]),
            text=row["sentence"],
            speaker=row["client_id"],
            # Contributors can change their profile; one who has stated both is left unknown.
            sex="" if {"F", "M"} <= stated[row["client_id"]] else row.get("gender", ""),
        )
        for place, row in rows
    )
