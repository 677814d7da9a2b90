"""A sweep's mixtures as audio files for another engine, and the scoring of that engine's transcripts."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from robustmix import audio
from robustmix.audio import FULL_SCALE, SAMPLE_RATE, Samples
from robustmix.augment.clip import fit_peak
from robustmix.corpus import Utterance, open_corpus, write_manifest
from robustmix.corpus.formats import FACTS, facts
from robustmix.corpus.model import Columns
from robustmix.errors import InputError
from robustmix.files import file_stem, read_json, write_json
from robustmix.identity import digest, refuse_foreign, rewriting
from robustmix.levels import mean_power
from robustmix.preparing import start_corpus
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.results.curve_facts import CurveFacts
from robustmix.results.groups import require_columns
from robustmix.results.pairing import UNKNOWN, same_signatures, same_sources
from robustmix.results.report_files import refuse_foreign_report
from robustmix.sweeps import played
from robustmix.sweeps.conditions import CLEAN, Condition
from robustmix.sweeps.examples import add_examples
from robustmix.sweeps.judge import Judge, judges_of_change
from robustmix.sweeps.plan import Plan, Trial
from robustmix.sweeps.rescoring import add_models, stored_trial
from robustmix.sweeps.resuming import add_curve, other_mixtures
from robustmix.tables import read_table
from robustmix.text import NormaliserLike
from robustmix.transcripts import read_transcripts

FORMAT = 3

_SETTINGS, _ABOUT, _MANIFEST = "mix.json", "about.json", "manifest.csv"
_COLUMNS = ["source_id", "interferer_id", "condition", "level_db", "set", "signature"]
_PLAYED = "interferer_part"
_ROUNDING = 2.5 / FULL_SCALE
"""By which a sample that another machine wrote may differ."""

Curves = dict[str, tuple[CurveFacts, dict[float, str]]]
"""Each curve's facts, and the fingerprint of the source of each of its levels."""


def write_mixtures(plan: Plan, folder: Path, command: str = "") -> Path:
    """Write each mixture, and each clean utterance, as 16-bit WAV. The manifest comes last."""
    curves = {
        name: {
            "facts": dataclasses.asdict(curve.facts),
            "sources": list(plan.sources(plan.at(name, curve.levels)).items()),
        }
        for name, curve in plan.curves.items()
    }
    talkers = [[u.id, u.voice, u.text, u.phones] for u in plan.talkers]
    cells = [
        [c.facts.family, c.name, None if c is CLEAN else c.level, c.facts.sex, ""] for c in plan.conditions
    ]
    settings = plan.identity() | {"list of conditions": digest(cells)}
    start_corpus(folder / _SETTINGS, settings, (_MANIFEST, "audio", FACTS, _ABOUT))
    known = [
        _ABOUT,
        *[FACTS] * ((folder / FACTS).exists() and read_json(folder / FACTS) == facts(plan.corpus)),
    ]
    refuse_foreign(folder, [_MANIFEST, FACTS, _ABOUT], known)

    labels = _labels(plan.conditions)
    cases = {}
    for source in plan.utterances:
        for condition, index in plan.cases(source):
            label = "clean" if condition is CLEAN else f"{labels[condition]}_{index}"
            path = folder.absolute() / "audio" / file_stem(label) / f"{file_stem(f'{source.id}_{label}')}.wav"
            cases[path] = source, condition, index
    names = Counter(path.name.casefold() for path in cases)
    if len(names) < sum(1 for source in plan.utterances for _ in plan.cases(source)):
        raise InputError(
            "two mixtures would have one file name: make IDs and curves' names differ in more than case"
        )
    # What is there already is checked before anything joins it.
    order = sorted(cases, key=lambda path: not path.exists())
    rows = {path: _write(plan, path, *cases[path]) for path in tqdm(order, "mix", unit="file", disable=None)}
    with rewriting(folder, [_MANIFEST, FACTS, _ABOUT], known):
        write_json(folder / FACTS, facts(plan.corpus))
        made = {"format": FORMAT, "about": plan.description(command), "identity": plan.identity()}
        write_json(folder / _ABOUT, made | {"curves": curves, "talkers": talkers})
        write_manifest(
            folder / _MANIFEST, [rows[path][0] for path in cases], [rows[path][1] for path in cases]
        )
    return folder / _MANIFEST


def _exact(level: float) -> str:
    return f"{level:g}" if float(f"{level:g}") == level else repr(level)


def _labels(conditions: Sequence[Condition]) -> dict[Condition, str]:
    """A file's name has six digits of its level, and all of them where two levels share six."""
    short = Counter((c.name, f"{c.level:g}") for c in conditions)
    digits = {
        c: f"{c.level:g}" if short[c.name, f"{c.level:g}"] == 1 else _exact(c.level) for c in conditions
    }
    return {c: f"{c.name}_{digits[c]}{'dB' * c.facts.ratio}" for c in conditions}


def _write(
    plan: Plan, path: Path, source: Utterance, condition: Condition, index: int
) -> tuple[Utterance, dict[str, object]]:
    """Write one mixture, or check the file that is there. Returns it, and its other cells in the manifest."""
    clip, trial = plan.render(source, condition, index)
    samples, target = clip.samples.copy(), plan.load(source)
    gain = math.prod(drawn.get("gain", 1.0) for drawn in clip.draws) * fit_peak(samples)
    if condition.facts.ratio and len(samples) == len(target):
        samples = _exact_in_16_bits(samples, target * np.float32(gain))
    if not path.exists():
        audio.write(path, samples)
    elif len(there := audio.read(path)) != len(samples) or np.abs(there - samples).max() > _ROUNDING:
        raise other_mixtures(path.parents[2], condition.name)
    written = dataclasses.replace(
        source,
        id=path.stem,
        path=str(path),
        start=0,
        stop=len(samples),
        rate=SAMPLE_RATE,
        channel=None,
        phones=clip.phones or source.phones,
        phone_ends=clip.phone_ends,
    )
    level = "" if condition is CLEAN else _exact(condition.level)
    values = source.id, " ".join(trial.heard), condition.name, level, index, trial.signature
    return written, dict(zip(_COLUMNS, values, strict=True)) | {
        "gain": gain,
        _PLAYED: played.as_text(trial.played),
    }


def _exact_in_16_bits(mixture: Samples, target: Samples) -> Samples:
    """Rounding adds noise, which at high ratios on quiet speech shifts the ratio. Leave room for it."""
    added = mixture - target
    wanted = mean_power(added)
    for _ in range(3):
        written = mean_power(np.divide(audio.to_pcm16(target + added), FULL_SCALE, dtype=np.float32) - target)
        if not (wanted and written) or abs(written / wanted - 1) < 1e-4:
            break
        added *= math.sqrt(wanted / written)
    return target + added


def score_transcripts(
    folder: Path,
    transcripts: Path,
    name: str | None = None,
    unit: str = "word",
    language: str | None = None,
    normaliser: NormaliserLike = None,
    by: Sequence[str] = (),
) -> None:
    """Store another engine's results in the folder that `write_mixtures` filled."""
    if not all((folder / file).exists() for file in (_SETTINGS, _ABOUT, _MANIFEST)):
        raise InputError(f"{folder} is not a finished folder of robustmix mix")
    made, corpus = read_json(folder / _ABOUT), open_corpus(folder / _MANIFEST, untranscribed=True)
    curves = _curves(made, folder)
    refuse_foreign_report(folder, {curve.family for curve, _ in curves.values()})
    files = {utterance.id: utterance for utterance in corpus.test()}
    columns = {column: [column] for column in ["id", *_COLUMNS]}
    rows = list(read_table(folder / _MANIFEST, columns | {_PLAYED: [_PLAYED]}, list(columns)))
    sources = {
        row["source_id"]: _as_it_came(files[row["id"]], row["source_id"])
        for _, row in rows
        if row["condition"] == CLEAN.name
    }
    talkers = [
        Utterance(key, "", 0, 0, SAMPLE_RATE, said, voice, phones=tuple(phones))
        for key, voice, said, phones in made.get("talkers", ())
    ]
    known = {talker.id: talker for talker in talkers} | sources
    trials = {row["id"]: _trial(place, row, curves, known) for place, row in rows}

    outputs = read_transcripts(transcripts, set(trials), {key: files[key].text for key in trials})
    model = Model(name or transcripts.stem, lambda _: [], unit, digest(sorted(outputs.items())))
    utterances, language = list(sources.values()), language or corpus.language
    require_columns(utterances, by)
    if any(utterance.text or utterance.phones for utterance in utterances):
        judge = Judge(model, utterances, language, corpus.merge_silence, normaliser, talkers)
    else:
        clean = {t.utterance: outputs[key] for key, t in trials.items() if t.condition == CLEAN.name}
        (judge,) = judges_of_change([model], {model.name: clean}, utterances, language, normaliser, talkers)
    first_set = {(t.utterance, t.condition, t.level): files[key] for key, t in trials.items() if not t.set}

    def written(utterance: Utterance, condition: Condition) -> Samples:
        return first_set[utterance.id, condition.name, condition.level].load()

    with store.opened(folder, write=True) as results:
        if (
            pinned := results.facts("pinned").get(f"model {model.name}")
        ) and model.fingerprint not in pinned.values():
            raise InputError(f"{folder} holds other transcripts named {model.name}: give these a --name")
        results.add_data(utterances, made["identity"], made["about"])
        _add_curves(results, curves, list(trials.values()))
        add_models(results, [judge], utterances, language)
        results.add_talkers(talkers)
        if by:
            results.put("report", "by", list(by))
        results.insert("results", [judge.row(trial, outputs[key]) for key, trial in trials.items()])
        conditions = [Condition(c, level, curve) for c, (curve, levels) in curves.items() for level in levels]
        add_examples(results, utterances, conditions, written)


def _as_it_came(clean: Utterance, name: str) -> Utterance:
    columns = {key: cell for key, cell in clean.columns.items() if key not in (*_COLUMNS, _PLAYED, "gain")}
    return dataclasses.replace(clean, id=name, columns=Columns(tuple(columns), tuple(columns.values())))


def _curves(made: dict[str, Any], folder: Path) -> Curves:
    if made.get("format", 1) > FORMAT:
        raise InputError(f"{folder} was mixed by a newer robustmix: upgrade to score it")
    curves: Curves = {CLEAN.name: (CLEAN.facts, {CLEAN.level: UNKNOWN})}
    for name, curve in made.get("curves", {}).items():
        curves[name] = CurveFacts(**curve["facts"]), dict(curve["sources"])
    # Format 1 listed conditions, with the clean one first.
    for sweep, name, level, sex, _ in made.get("conditions", ())[1:]:
        stored = CurveFacts.from_stored(name, {"sweep": sweep, "sex": sex})
        curves.setdefault(name, (stored, {}))[1][level] = UNKNOWN
    return curves


def _trial(place: str, row: Mapping[str, str], curves: Curves, sources: Mapping[str, Utterance]) -> Trial:
    try:
        (curve, levels), source = curves[row["condition"]], sources[row["source_id"]]
        # Format 1 and spreadsheets keep only some of a level's digits.
        level = given = float(row["level_db"] or "inf")
        if given not in levels:
            (level,) = (x for x in levels if math.isclose(x, given, rel_tol=1e-5))
        index, signature, parts = int(row["set"]), float(row["signature"]), row.get(_PLAYED)
        played.from_text(parts)
    except KeyError, ValueError:
        raise InputError(
            f"{place} is not as robustmix mix wrote it, or its clean row is gone: mix again"
        ) from None
    where = source.id, row["condition"], level, index
    return stored_trial(where, row["interferer_id"], signature, parts, curve, sources)


def _add_curves(results: store.Store, curves: Curves, trials: Sequence[Trial]) -> None:
    """Results that the folder has already must be of these very mixtures."""
    ours, gaps = {(t.utterance, t.condition, t.level, t.set): t.signature for t in trials}, defaultdict(list)
    for row in results.connection.execute(
        'SELECT utterance, condition, level_db, "set", signature FROM results'
    ):
        if row[:4] in ours:
            gaps[row[1:3]].append(ours[row[:4]] - row[4])
    stored = results.sources()
    for name, (curve, sources) in curves.items():
        same = all(same_signatures(gaps[name, level]) for level in sources)
        if not (same and same_sources(sources, stored.get(name, {}))):
            raise other_mixtures(results.folder, name)
        add_curve(results, name, curve, sources)
