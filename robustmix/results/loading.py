"""Stored results, from one folder or several, as pandas tables."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.results import store
from robustmix.results.pairing import same_signatures, same_sources
from robustmix.results.phone_counts import PhonePairs

CELL = ["model", "condition", "level_db"]


@dataclass
class StoredMixture:
    """A mixture to listen to, with each model's (reference, hypothesis, raw output)."""

    utterance: str
    condition: str
    level_db: float
    role: str
    mp3: bytes
    transcripts: dict[str, tuple[str, str, str]]


@dataclass
class Results:
    """`counts` has a row for each model and mixture, in which a clean utterance's `level_db` is infinite."""

    counts: pd.DataFrame
    models: dict[str, dict[str, Any]]
    conditions: dict[str, dict[str, Any]]
    """The fields of each curve's `CurveFacts`."""
    about: list[dict[str, Any]]
    notes: list[str]
    clips: list[StoredMixture]
    phone_pairs: dict[str, PhonePairs]
    sources: list[tuple[Path, dict[str, str]]] = field(repr=False)
    """Each folder, with the name that each of its models has here."""

    @cached_property
    def trials(self) -> pd.DataFrame:
        """`counts` with the reference, the model's output, its normalised form and the interferers' IDs."""
        query = """SELECT model, utterance, condition, level_db, "set", interferers, reference, output, hypothesis
                   FROM results JOIN "references" USING (model, utterance)"""
        texts = []
        for folder, names in self.sources:
            with store.opened(folder) as stored:
                table = pd.read_sql(query, stored.connection)
            texts.append(table.assign(model=table.model.map(names)))
        return self.counts.merge(pd.concat(texts).drop_duplicates(store.KEY), on=store.KEY)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """What summary.csv holds."""
        from robustmix.results.analysis import Analysis

        return Analysis(self.counts, self.models, self.conditions).summary()


def load_results(*folders: PathLike) -> Results:
    """Join the folders' results. Runs whose mixtures or references differ are refused."""
    joined = Results(pd.DataFrame(), {}, {}, [], [], [], {}, [])
    tables, references, curves, owners = [], [], [], dict[str, Any]()
    paths = list({Path(folder).resolve(): Path(folder) for folder in folders}.values())
    for position, folder in enumerate(paths, 1):
        with store.opened(folder) as stored:
            if "data" not in (pinned := stored.facts("pinned")):
                raise InputError(f"the sweep in {folder} has not finished: run its command again")
            names = {}
            for name, facts in stored.facts("model").items():
                # Two folders may hold different models under one name, such as two runs of one YAML file.
                known = [pinned[f"model {name}"][key] for key in (f"model named {name}", "precision")]
                clash = owners.setdefault(name, known) != known
                names[name] = f"{name} ({position})" if clash else name
                joined.models[names[name]] = facts | ({"group": names[name]} if clash else {})
            joined.sources.append((folder, names))
            joined.conditions |= {name: asdict(facts) for name, facts in stored.curves().items()}
            curves += [(folder, pinned["data"], stored.sources())] if len(paths) > 1 else []
            joined.about += [about | pinned["data"] for about in stored.facts("about").values()]
            for name, whole in stored.facts("phone pairs").items():
                label = f"{name} ({position})" if name in joined.phone_pairs else name
                joined.phone_pairs[label] = PhonePairs.from_stored(whole)
            tables.append(_complete_counts(stored, names, pinned["data"]["sets"], joined.notes))
            joined.clips += _clips(stored, names)
            references += [
                (joined.models[new], pinned[f"model {name}"]["set of references"], folder)
                for name, new in names.items()
            ]
    _require_paired(paths, tables)
    _require_same_curves(curves)
    _require_same_scoring(references)
    counts = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    if len(tables) > 1:
        counts = counts.drop_duplicates([*store.KEY, *store.EDITS])
        if len(twice := counts.model[counts.duplicated(store.KEY)]):
            raise InputError(
                f"two models with different outputs are named {twice.iloc[0]}: sweep them with --names"
            )
    joined.counts = counts
    present = set(joined.counts.model.unique())
    joined.models = {name: facts for name, facts in joined.models.items() if name in present}
    if not joined.models and not joined.phone_pairs:
        raise InputError(f"the sweep in {paths[0]} has not finished: run its command again")
    joined.notes = list(
        dict.fromkeys([*(note for about in joined.about for note in about["notes"]), *joined.notes])
    )
    return joined


def _complete_counts(stored: store.Store, names: dict[str, str], sets: int, notes: list[str]) -> pd.DataFrame:
    """A stopped sweep has cells that cover some of the utterances. They would mislead, and are left out."""
    columns = ", ".join(f'"{name}"' for name in [*store.KEY, "signature", *store.COUNTS, "speaker", "sex"])
    query = f"SELECT {columns} FROM results JOIN utterances USING (utterance)"
    chunks = pd.read_sql(
        query, stored.connection, chunksize=100_000, dtype=dict.fromkeys(store.COUNTS, "int32")
    )
    table = pd.concat(chunks, ignore_index=True)
    table["model"] = table.model.map(names)
    sexes = pd.read_sql("SELECT sex FROM utterances", stored.connection).sex
    expected = {
        name: (int((sexes == facts.sex).sum()) if facts.sex else len(sexes))
        * (1 if name == "clean" else sets)
        for name, facts in stored.curves().items()
    }
    whole = table.groupby(CELL)["set"].transform("size") == table.condition.map(expected)
    if not whole.all():
        notes.append("A sweep was stopped before its end. Its unfinished conditions are left out.")
    return table[whole]


def _clips(stored: store.Store, names: dict[str, str]) -> list[StoredMixture]:
    query = """SELECT reference, hypothesis, output FROM results JOIN "references" USING (model, utterance)
               WHERE (model, utterance, condition, level_db, "set") = (?, ?, ?, ?, 0)"""
    clips = []
    for *place, role, mp3 in stored.connection.execute("SELECT * FROM clips ORDER BY rowid").fetchall():
        found = {
            new: stored.connection.execute(query, [name, *place]).fetchone() for name, new in names.items()
        }
        clips.append(
            StoredMixture(
                place[0], place[1], place[2], role, mp3, {name: t for name, t in found.items() if t}
            )
        )
    return clips


def _require_paired(folders: Sequence[Path], tables: Sequence[pd.DataFrame]) -> None:
    seen: dict[tuple[str, float], tuple[Path, pd.DataFrame]] = {}
    for folder, table in zip(folders, tables, strict=True) if len(folders) > 1 else ():
        for cell, rows in table.drop_duplicates(store.KEY[1:]).groupby(["condition", "level_db"]):
            rows = rows.set_index(["utterance", "set"]).sort_index()[["signature", "speaker", "sex"]]
            other, theirs = seen.setdefault(cell, (folder, rows))
            where = cell[0] + (f" at {cell[1]:g}" if math.isfinite(cell[1]) else "")
            if not rows[["speaker", "sex"]].equals(theirs[["speaker", "sex"]]):
                cause = "utterances, speakers or sets"
            elif not same_signatures(rows.signature - theirs.signature):
                cause = "audio, seed, meter or version of robustmix"
            else:
                continue
            raise InputError(
                f"{other} and {folder} cannot be paired: their mixtures differ ({where}: other {cause})"
            )


def _require_same_curves(curves: Sequence[tuple[Path, dict[str, Any], dict[str, dict[float, str]]]]) -> None:
    """Signatures see only part of a mixture, and only the levels that two folders share."""
    for (first, settings, ours), (second, others, theirs) in combinations(curves, 2):
        for name in ours.keys() & theirs.keys():
            shared = ours[name].keys() & theirs[name].keys()
            alike = all(settings.get(key) == others.get(key) for key in ("seed", "sets", "level"))
            if not (same_sources(ours[name], theirs[name]) and (shared or alike)):
                raise InputError(
                    f"{first} and {second} cannot be paired: their mixtures differ "
                    f"({name}: other files, code, settings or version of robustmix)"
                )


def _require_same_scoring(references: Sequence[tuple[dict[str, Any], str, Path]]) -> None:
    firsts: dict[str, tuple[str, str, Path]] = {}
    for facts, digest, folder in references:
        # Phone models that treat silence differently are shown side by side, and never subtracted.
        kind = "word" if facts["unit"] == "word" else facts["scoring"]
        scoring, expected, other = firsts.setdefault(kind, (facts["scoring"], digest, folder))
        if facts["scoring"] != scoring:
            raise InputError(
                f"{other} and {folder} cannot be paired: their normalisers or languages differ; "
                "bring them to one with robustmix rescore"
            )
        if digest != expected:
            raise InputError(f"{other} and {folder} cannot be paired: their references or languages differ")
