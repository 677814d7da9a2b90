"""results.sqlite: every per-utterance result, committed as it comes. docs/formats.md gives the tables."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from robustmix.audio import SAMPLE_RATE
from robustmix.corpus import Utterance
from robustmix.errors import InputError
from robustmix.identity import digest, require_same
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.pairing import UNKNOWN

FILE = "results.sqlite"
FORMAT = 2

BY_CHANGE = "by_change"
"""A model's fact: its references are not transcripts, but the first model's output for the clean audio."""

EDITS = ["substitutions", "deletions", "insertions"]
COUNTS = [*EDITS, "length", *(f"char_{name}" for name in [*EDITS, "length"]), "words", "leaked", "followed"]
KEY = ["model", "utterance", "condition", "level_db", "set"]
COLUMNS = [*KEY, "interferers", "signature", "output", "hypothesis", *COUNTS]

_TABLES = {"facts", "utterances", "references", "results", "clips"}
_STEPS = [
    f"""
    CREATE TABLE facts (kind TEXT, name TEXT, value TEXT, PRIMARY KEY (kind, name));
    CREATE TABLE utterances (utterance TEXT PRIMARY KEY, speaker TEXT, sex TEXT, duration_s REAL);
    CREATE TABLE "references" (model TEXT, utterance TEXT, reference TEXT, PRIMARY KEY (model, utterance));
    CREATE TABLE results (
        model TEXT, utterance TEXT, condition TEXT, level_db REAL, "set" INTEGER,
        interferers TEXT, signature REAL, output TEXT, hypothesis TEXT, {" INTEGER, ".join(COUNTS)} INTEGER,
        PRIMARY KEY (model, utterance, condition, level_db, "set"));
    CREATE TABLE clips (
        utterance TEXT, condition TEXT, level_db REAL, role TEXT, mp3 BLOB,
        PRIMARY KEY (utterance, condition, level_db, role))
    """,
    "ALTER TABLE utterances ADD COLUMN transcript TEXT",
]
"""What leads to each format from the one before."""


@contextmanager
def opened(folder: Path, write: bool = False) -> Iterator["Store"]:
    """Everything done within the block is one transaction. Writing brings an older format up to date."""
    path = folder / FILE
    if not write and not path.exists():
        raise InputError(f"{folder} holds no results: give the folder of a sweep or a training run")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if version > FORMAT and "facts" in tables:
                raise InputError(f"{path} was written by a newer robustmix: upgrade to open it")
            if not (tables >= _TABLES if version else not tables):
                raise InputError(f"{path} was not written by robustmix: move it away, or use another folder")
            if not (version or write):
                raise InputError(f"the sweep in {folder} has not finished: run its command again")
            if write and version < FORMAT:
                connection.execute("BEGIN")
                for statement in ";".join([*_STEPS[version:], f"PRAGMA user_version = {FORMAT}"]).split(";"):
                    connection.execute(statement)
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
        """A fact that is put again keeps its place, since the first model is the baseline."""
        values = [json.dumps(value), kind, name]
        update = "UPDATE facts SET value = ? WHERE kind = ? AND name = ?"
        if not self.connection.execute(update, values).rowcount:
            self.connection.execute("INSERT INTO facts (value, kind, name) VALUES (?, ?, ?)", values)

    def pin(self, name: str, settings: dict[str, Any]) -> None:
        """Record settings, or refuse if they differ from those recorded under `name`."""
        if stored := self.facts("pinned").get(name):
            require_same(self.folder, stored, settings)
        self.put("pinned", name, settings)

    def add_data(
        self, utterances: Sequence[Utterance], identity: dict[str, Any], description: dict[str, Any]
    ) -> None:
        (count,) = self.connection.execute("SELECT count(*) FROM utterances").fetchone()
        if count not in (0, len(utterances)):
            raise InputError(
                f"{self.folder} holds a run with another data set ({count} utterances, now {len(utterances)}): "
                "use another output folder"
            )
        self.pin("data", identity)
        rows = [(u.id, u.voice, u.sex, u.duration_s, u.text) for u in utterances]
        self.connection.executemany("INSERT OR IGNORE INTO utterances VALUES (?, ?, ?, ?, ?)", rows)
        self.put("about", digest(description), description)

    def add_transcripts(self, utterances: Sequence[Utterance]) -> None:
        """The references as the corpus gives them, from which outputs can be scored again."""
        query = "UPDATE utterances SET transcript = ? WHERE utterance = ?"
        self.connection.executemany(query, [(u.text, u.id) for u in utterances])

    def utterances(self) -> list[Utterance]:
        """Without their audio, and in format 1 without their text."""
        rows = self.connection.execute("SELECT * FROM utterances ORDER BY rowid")
        return [
            Utterance(
                name, "", 0, round(s * SAMPLE_RATE), SAMPLE_RATE, "".join(filter(None, text)), voice, sex
            )
            for name, voice, sex, s, *text in rows
        ]

    def curves(self) -> dict[str, CurveFacts]:
        return {name: CurveFacts.from_stored(name, facts) for name, facts in self.facts("condition").items()}

    def add_curve(self, name: str, facts: CurveFacts, sources: Mapping[float, str]) -> None:
        known = dict(self.facts("sources").get(name, ())) | {x: s for x, s in sources.items() if s != UNKNOWN}
        self.put("condition", name, asdict(facts))
        self.put("sources", name, list(known.items()))

    def sources(self) -> dict[str, dict[float, str]]:
        """For each curve, the levels that have results, each with the fingerprint of what made its mixtures."""
        known = {name: dict(pairs) for name, pairs in self.facts("sources").items()}
        found: dict[str, dict[float, str]] = defaultdict(dict)
        for name, level in self.connection.execute("SELECT DISTINCT condition, level_db FROM results"):
            found[name][level] = known.get(name, {}).get(level, UNKNOWN)
        return found

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self.connection.executemany(f'INSERT OR REPLACE INTO "{table}" VALUES ({marks})', rows)

    def column(self, name: str, model: str, utterance: str) -> dict[tuple[str, float, int], Any]:
        """One of `COLUMNS` for each condition, level and set of an utterance."""
        query = f'SELECT condition, level_db, "set", {name} FROM results WHERE model = ? AND utterance = ?'
        return {row[:3]: row[3] for row in self.connection.execute(query, [model, utterance])}

    def finished(self) -> dict[tuple[str, str], set[tuple[str, float]]]:
        """For each model and utterance, the conditions and levels that are stored, always with all sets."""
        done = defaultdict(set)
        cells: dict[tuple[str, float], tuple[str, float]] = {}
        query = 'SELECT model, utterance, condition, level_db FROM results WHERE "set" = 0'
        for model, utterance, *cell in self.connection.execute(query):
            done[model, utterance].add(cells.setdefault(tuple(cell), tuple(cell)))
        return dict(done)
