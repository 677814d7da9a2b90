"""results.sqlite: every per-utterance result, committed as it comes. docs/formats.md gives the tables."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from robustmix.audio import SAMPLE_RATE
from robustmix.corpus import Utterance
from robustmix.corpus.model import Columns
from robustmix.errors import InputError
from robustmix.identity import digest, require_same
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.pairing import UNKNOWN

FILE = "results.sqlite"
FORMAT = 3

BY_CHANGE = "by_change"
"""A model's fact: its references are not transcripts, but the first model's output for the clean audio."""
OWN = "own"
"""That fact's value where each model's own output is its reference."""
PARTLY_HEARD = "clean audio partly heard"
"""A model's fact: time ran out before it had said what is in every utterance, so its leakage is unknown."""
QUICK = "quick"
"""The kind of fact that holds what a quick sweep chose. Among a loaded model's facts: only those results count."""

EDITS = ["substitutions", "deletions", "insertions"]
COUNTS = [*EDITS, "length", *(f"char_{name}" for name in [*EDITS, "length"]), "words", "leaked", "followed"]
KEY = ["model", "utterance", "condition", "level_db", "set"]
COLUMNS = [*KEY, "interferers", "signature", "output", "hypothesis", *COUNTS, "played", "seconds"]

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
    """
    ALTER TABLE utterances ADD COLUMN columns TEXT;
    ALTER TABLE results ADD COLUMN played TEXT;
    ALTER TABLE results ADD COLUMN seconds REAL;
    CREATE TABLE talkers (utterance TEXT PRIMARY KEY, speaker TEXT, transcript TEXT, phones TEXT)
    """,
]
"""What leads to each format from the one before."""


def is_quick(models: Mapping[str, Mapping[str, Any]]) -> bool:
    return any(facts.get(QUICK) for facts in models.values())


@contextmanager
def opened(folder: Path, write: bool = False) -> Iterator[Store]:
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
            yield Store(folder, connection, FORMAT if write else version)
    except sqlite3.Error as error:
        raise InputError(f"cannot use {path}: {error}") from None


@lru_cache(1 << 10)
def _columns(stored: str | None) -> Columns:
    cells = json.loads(stored or "{}")
    return Columns(tuple(cells), tuple(cells.values()))


class Store:
    def __init__(self, folder: Path, connection: sqlite3.Connection, version: int) -> None:
        self.folder, self.connection, self.version = folder, connection, version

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
        rows = [(u.id, u.voice, u.sex, u.duration_s, u.text, json.dumps(dict(u.columns))) for u in utterances]
        # Other columns shape no result, so they may be added or corrected later.
        update = "ON CONFLICT (utterance) DO UPDATE SET columns = excluded.columns"
        self.connection.executemany(f"INSERT INTO utterances VALUES (?, ?, ?, ?, ?, ?) {update}", rows)
        self.put("about", digest(description), description)

    def add_transcripts(self, utterances: Sequence[Utterance]) -> None:
        """The references as the corpus gives them, from which outputs can be scored again."""
        query = "UPDATE utterances SET transcript = ? WHERE utterance = ?"
        self.connection.executemany(query, [(u.text, u.id) for u in utterances])

    def utterances(self) -> list[Utterance]:
        """Without their audio. Format 1 has no text, and format 2 no columns."""
        later = ("NULL, NULL", "transcript, NULL", "transcript, columns")[self.version - 1]
        query = f"SELECT utterance, speaker, sex, duration_s, {later} FROM utterances ORDER BY rowid"
        return [
            Utterance(
                name,
                "",
                0,
                round(s * SAMPLE_RATE),
                SAMPLE_RATE,
                text or "",
                voice,
                sex,
                columns=_columns(cells),
            )
            for name, voice, sex, s, text, cells in self.connection.execute(query)
        ]

    def add_talkers(self, talkers: Sequence[Utterance]) -> None:
        """What is said in the utterances of other corpora that are mixed in."""
        rows = [(u.id, u.voice, u.text, " ".join(u.phones)) for u in talkers]
        stored = {row[0]: row for row in self.connection.execute("SELECT * FROM talkers")}
        if other := [row[0] for row in rows if stored.get(row[0], row) != row]:
            raise InputError(
                f"{self.folder} holds another transcript of {other[0]}: use another output folder"
            )
        self.insert("talkers", [row for row in rows if row[0] not in stored])

    def talkers(self) -> list[Utterance]:
        rows = self.connection.execute("SELECT * FROM talkers ORDER BY rowid") if self.version > 2 else ()
        return [
            Utterance(name, "", 0, 0, SAMPLE_RATE, text, voice, phones=tuple(phones.split()))
            for name, voice, text, phones in rows
        ]

    def speeds(self) -> dict[str, float]:
        query = """SELECT model, sum(duration_s) / sum(seconds) FROM results JOIN utterances USING (utterance)
                   WHERE seconds > 0 GROUP BY model"""
        return dict(self.connection.execute(query)) if self.version > 2 else {}

    def tallies(self, model: str) -> dict[tuple[str, float, str], tuple[int, int]]:
        """The errors and length of all sets together, by curve, level and utterance."""
        query = f"""SELECT condition, level_db, utterance, sum({" + ".join(EDITS)}), sum(length) FROM results
                    WHERE model = ? GROUP BY utterance, condition, level_db"""
        return {row[:3]: row[3:] for row in self.connection.execute(query, [model])}

    def clean_outputs(self, model: str) -> dict[str, str]:
        query = "SELECT utterance, output FROM results WHERE model = ? AND condition = 'clean'"
        return dict(self.connection.execute(query, [model]))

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
