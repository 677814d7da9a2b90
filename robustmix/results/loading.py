"""Stored results, from one folder or several, as pandas tables."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustmix.corpus import Utterance
from robustmix.errors import InputError, some
from robustmix.files import PathLike
from robustmix.recognizers.model import BARE
from robustmix.results import store
from robustmix.results.pairing import same_signatures, same_sources
from robustmix.results.parts import Part, chosen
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
    rows: list[np.ndarray] = field(default_factory=list, repr=False)
    """For each folder, which of its stored rows are in `counts`."""
    utterances: list[Utterance] = field(default_factory=list, repr=False)
    """With their transcripts and other columns, and without their audio."""
    by: list[str] = field(default_factory=list)
    """The columns by which a report breaks them down."""
    levels: dict[str, dict[float, str]] = field(default_factory=dict, repr=False)
    """Those that each curve was asked to play, each with the fingerprint of its transform."""
    speeds: dict[str, float] = field(default_factory=dict)
    """Each model's seconds of audio for a second of its time, where that was recorded."""
    unfinished: list[str] = field(default_factory=list)
    """The curves, each with its model, that a stopped sweep began and that are left out."""
    is_sample: bool = False
    """A sweep ran out of time, and `counts` holds only the utterances that it played."""

    @property
    def is_quick(self) -> bool:
        """Each level has utterances of its own, and a curve in dB only the levels near its crossing."""
        return store.is_quick(self.models)

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a last column that says so, if the figures are not a whole sweep's."""
        part = " ".join(["quick"] * self.is_quick + ["sample"] * self.is_sample)
        return table.assign(part=part) if part else table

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
        table = self.counts.merge(pd.concat(texts).drop_duplicates(store.KEY), on=store.KEY)
        mute = [name for name, facts in self.conditions.items() if facts["speechless"]]
        return table.assign(reference=table.reference.mask(table.condition.isin(mute), ""))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """What summary.csv holds."""
        from robustmix.results.analysis import Analysis

        return self.marked(Analysis(self.counts, self.models, self.conditions).summary())


def load_results(*folders: PathLike) -> Results:
    """Join the folders' results. Runs whose mixtures or references differ are refused."""
    return joined(list({Path(folder).resolve(): Path(folder) for folder in folders}.values()))


def joined(paths: Sequence[Path], apart: bool = False) -> Results:
    """With `apart`, a model that two folders hold counts as two."""
    whole = Results(pd.DataFrame(), {}, {}, [], [], [], {}, [])
    tables, references, curves, owners = [], [], [], dict[str, Any]()
    utterances, part = dict[str, Utterance](), Part(paths)
    for position, folder in enumerate(paths, 1):
        with store.opened(folder) as stored:
            if "data" not in (pinned := stored.facts("pinned")):
                raise InputError(f"the sweep in {folder} has not finished: run its command again")
            names: dict[str, str] = {}
            for name, facts in stored.facts("model").items():
                # Two folders may hold different models under one name, such as two runs of one YAML file.
                known = [pinned[f"model {name}"][key] for key in (f"model named {name}", "precision")]
                clash = owners.setdefault(name, known) != known or apart
                names[name] = f"{name} ({position})" if clash else name
                facts |= {BARE: names[facts[BARE]]} if BARE in facts else {}
                whole.models[names[name]] = facts | ({"group": names[name]} if clash else {})
            whole.sources.append((folder, names))
            whole.conditions |= {name: asdict(facts) for name, facts in stored.curves().items()}
            curves += [(folder, pinned["data"], stored.sources())] if len(paths) > 1 else []
            whole.about += [about | pinned["data"] for about in stored.facts("about").values()]
            for name, counted in stored.facts("phone pairs").items():
                label = f"{name} ({position})" if name in whole.phone_pairs else name
                whole.phone_pairs[label] = PhonePairs.from_stored(counted)
            table = _complete_counts(stored, names, pinned["data"]["sets"], whole, part)
            tables.append(table.assign(folder=np.int16(position)))
            whole.clips += _clips(stored, names)
            references += [
                (whole.models[new], pinned[f"model {name}"]["set of references"], folder)
                for name, new in names.items()
            ]
            utterances |= {u.id: u for u in stored.utterances() if u.columns or u.id not in utterances}
            whole.by += [name for name in stored.facts("report").get("by", ()) if name not in whole.by]
            whole.speeds |= {names[name]: speed for name, speed in stored.speeds().items()}
            for name, sources in stored.facts("sources").items():
                whole.levels.setdefault(name, {}).update(dict(sources))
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
    whole.is_sample = bool(part.sample)
    whole.rows = [counts.row[counts.folder == n].to_numpy() for n in range(1, len(paths) + 1)]
    whole.counts, whole.utterances = counts.drop(columns=["row", "folder"]), list(utterances.values())
    present = set(whole.counts.model.unique())
    mark = {store.QUICK: True} if part.is_quick else {}
    whole.models = {name: facts | mark for name, facts in whole.models.items() if name in present}
    if not whole.models and not whole.phone_pairs:
        raise InputError(f"the sweep in {paths[0]} has not finished: run its command again")
    whole.notes = list(
        dict.fromkeys([*(note for about in whole.about for note in about["notes"]), *whole.notes])
    )
    return whole


def _complete_counts(
    stored: store.Store, names: dict[str, str], sets: int, into: Results, part: Part
) -> pd.DataFrame:
    """A stopped sweep has cells that cover some of the utterances. They would mislead, and are left out."""
    columns = ", ".join(f'"{name}"' for name in [*store.KEY, "signature", *store.COUNTS, "speaker", "sex"])
    query = f"SELECT {columns}, results.rowid AS row FROM results JOIN utterances USING (utterance)"
    chunks = pd.read_sql(
        query, stored.connection, chunksize=100_000, dtype=dict.fromkeys(store.COUNTS, "int32")
    )
    table = pd.concat(chunks, ignore_index=True)
    sexes = dict(stored.connection.execute("SELECT utterance, sex FROM utterances"))
    into.notes += part.notes(len(sexes))
    targets = {
        curve: {name for name, sex in sexes.items() if facts.sex in ("", sex)}
        for curve, facts in stored.curves().items()
    }
    kept, cut, quick = np.zeros(len(table), bool), {}, chosen(stored)
    for (model, curve, level), rows in table.groupby(CELL, sort=False).indices.items():
        if quick.get(model, {}).get((curve, level)) == []:
            continue
        wanted = part.of((curve, level), targets[curve])
        rows = rows[table.utterance.iloc[rows].isin(wanted)]
        if len(rows) == len(wanted) * (1 if curve == "clean" else sets):
            kept[rows] = True
        elif len(rows):
            cut[f"{curve} for {names[model]}"] = True
    if cut:
        into.unfinished += cut
        into.notes.append(
            f"A sweep was stopped before its end. Its unfinished conditions are left out ({some(cut)})."
        )
    return table.assign(model=table.model.map(names))[kept]


def _clips(stored: store.Store, names: dict[str, str]) -> list[StoredMixture]:
    query = """SELECT reference, hypothesis, output FROM results JOIN "references" USING (model, utterance)
               WHERE (model, utterance, condition, level_db, "set") = (?, ?, ?, ?, 0)"""
    clips, curves = [], stored.curves()
    for *place, role, mp3 in stored.connection.execute("SELECT * FROM clips ORDER BY rowid").fetchall():
        found = {
            new: stored.connection.execute(query, [name, *place]).fetchone() for name, new in names.items()
        }
        mute = curves[place[1]].speechless
        texts = {name: ("" if mute else t[0], t[1], t[2]) for name, t in found.items() if t}
        clips.append(StoredMixture(place[0], place[1], place[2], role, mp3, texts))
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
