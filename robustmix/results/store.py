"""results.sqlite: every per-utterance result, committed as it comes. docs/formats.md gives the tables."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.identity import digest, require_same
from robustmix.sweeps.curves import Condition
from robustmix.sweeps.judge import Judge

FILE = "results.sqlite"
FORMAT = 1
REPORT_FILES = ".report.json"
"""Lists the files of the report in a folder."""

EDITS = ["substitutions", "deletions", "insertions"]
COUNTS = [*EDITS, "length", *(f"char_{name}" for name in [*EDITS, "length"]), "words", "leaked", "followed"]
KEY = ["model", "utterance", "condition", "level_db", "set"]
COLUMNS = [*KEY, "interferers", "signature", "output", "hypothesis", *COUNTS]

_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (kind TEXT, name TEXT, value TEXT, PRIMARY KEY (kind, name));
CREATE TABLE utterances (utterance TEXT PRIMARY KEY, speaker TEXT, sex TEXT, duration_s REAL);
CREATE TABLE "references" (model TEXT, utterance TEXT, reference TEXT, PRIMARY KEY (model, utterance));
CREATE TABLE results (
    model TEXT, utterance TEXT, condition TEXT, level_db REAL, "set" INTEGER,
    interferers TEXT, signature REAL, output TEXT, hypothesis TEXT, {" INTEGER, ".join(COUNTS)} INTEGER,
    PRIMARY KEY (model, utterance, condition, level_db, "set"));
CREATE TABLE clips (
    utterance TEXT, condition TEXT, level_db REAL, role TEXT, mp3 BLOB,
    PRIMARY KEY (utterance, condition, level_db, role));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def refuse_foreign_report(folder: Path) -> None:
    """A report would overwrite these names, so they must be an earlier report's."""
    if not (folder / REPORT_FILES).exists():
        for name in ("report.html", "summary.csv", "differences.csv", "phone_rates.csv", "figures"):
            if (folder / name).exists():
                raise InputError(f"{folder / name} exists and would be overwritten: use another folder")


@contextmanager
def opened(folder: Path, write: bool = False) -> Iterator["Store"]:
    """Everything done within the block is one transaction."""
    path = folder / FILE
    if not write and not path.exists():
        raise InputError(f"{folder} holds no results: give the folder of a sweep or a training run")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise InputError(f"{path} was written by a newer robustmix: upgrade to open it")
            if write and not version:
                connection.executescript(_SCHEMA)
            with connection:
                yield Store(folder, connection)
    except sqlite3.Error as error:
        raise InputError(f"cannot use {path}: {error}") from None


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder, self.connection = folder, connection

    def facts(self, kind: str) -> dict[str, Any]:
        rows = self.connection.execute("SELECT name, value FROM facts WHERE kind = ? ORDER BY rowid", [kind])
        return {name: json.loads(value) for name, value in rows}

    def put(self, kind: str, name: str, value: Any) -> None:
        query = "INSERT INTO facts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value"
        self.connection.execute(query, [kind, name, json.dumps(value)])

    def pin(self, name: str, settings: dict[str, Any]) -> None:
        """Record settings, or refuse if they differ from those recorded under `name`."""
        require_same(
            self.folder, self.facts("pinned").get(name) or json.loads(json.dumps(settings)), settings
        )
        self.put("pinned", name, settings)

    def add_data(
        self, utterances: Sequence[Utterance], identity: dict[str, Any], description: dict[str, Any]
    ) -> None:
        refuse_foreign_report(self.folder)
        self.pin("data", identity)
        self.insert("utterances", [(u.id, u.voice, u.sex, u.duration_s) for u in utterances])
        self.put("about", digest(description), description)

    def add_conditions(self, conditions: Iterable[Condition]) -> None:
        for condition in {condition.name: condition for condition in conditions}.values():
            self.pin(f"condition {condition.name}", {f"set of files for {condition.name}": condition.source})
            self.put("condition", condition.name, {"sweep": condition.sweep, "sex": condition.sex})

    def add_model(self, judge: Judge) -> None:
        model, scoring = judge.model, judge.scorer.describe()
        references = digest(list(judge.references.items()))
        pinned = {f"model named {model.name}": model.fingerprint, "precision": model.precision}
        self.pin(f"model {model.name}", pinned | {"scoring": scoring, "set of references": references})
        self.put(
            "model",
            model.name,
            {**model.details, "unit": model.unit, "precision": model.precision, "scoring": scoring},
        )
        self.insert("references", [(model.name, *item) for item in judge.references.items()])

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self.connection.executemany(f'INSERT OR REPLACE INTO "{table}" VALUES ({marks})', rows)

    def outputs(self, model: str, utterance: str) -> dict[tuple[str, float, int], str]:
        query = 'SELECT condition, level_db, "set", output FROM results WHERE model = ? AND utterance = ?'
        return {
            (name, level, index): text
            for name, level, index, text in self.connection.execute(query, [model, utterance])
        }

    def finished(self) -> dict[tuple[str, str], set[tuple[str, float]]]:
        """For each model and utterance, the conditions and levels that are stored, always with all sets."""
        done = defaultdict(set)
        cells: dict[tuple[str, float], tuple[str, float]] = {}
        query = 'SELECT model, utterance, condition, level_db FROM results WHERE "set" = 0'
        for model, utterance, *cell in self.connection.execute(query):
            done[model, utterance].add(cells.setdefault(tuple(cell), tuple(cell)))
        return dict(done)
