"""A sweep's mixtures as audio files for another engine, and the scoring of that engine's transcripts."""

import dataclasses
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from robustmix import audio
from robustmix.audio import FULL_SCALE, SAMPLE_RATE, Samples
from robustmix.augment.clip import fit_peak
from robustmix.corpus import Utterance, open_corpus, write_manifest
from robustmix.corpus.formats import FACTS, facts
from robustmix.corpus.kaldi import read_pairs
from robustmix.errors import InputError, some
from robustmix.files import file_stem, json_items, read_json, read_text, write_json
from robustmix.identity import digest, pin_settings, refuse_foreign, rewriting
from robustmix.levels import mean_power
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.sweeps.curves import CLEAN, Condition
from robustmix.sweeps.examples import add_examples
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.plan import Plan, Trial
from robustmix.tables import read_table

_SETTINGS, _ABOUT = "mix.json", "about.json"
_COLUMNS = ["source_id", "interferer_id", "condition", "level_db", "set", "signature"]
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ID_KEYS = ["id", "utt_id", "utterance", "audio", "audio_filepath", "wav", "path", "file", "filename"]
_TEXT_KEYS = [
    "pred_text",
    "hypothesis",
    "hyp",
    "prediction",
    "output",
    "text",
    "transcript",
    "transcription",
    "wrd",
]


def write_mixtures(plan: Plan, folder: Path, command: str = "") -> Path:
    """Write each mixture, and each clean utterance, as 16-bit WAV. The manifest comes last."""
    cells = [[c.sweep, c.name, None if c is CLEAN else c.level, c.sex, c.source] for c in plan.conditions]
    pin_settings(
        folder / _SETTINGS,
        plan.identity() | {"list of conditions": digest(cells)},
        ("manifest.csv", "audio", FACTS, _ABOUT),
    )
    refuse_foreign(folder, ["manifest.csv"])
    written, extra = [], []
    for source in tqdm(plan.utterances, "mix", unit="utt", disable=None):
        for condition, index in plan.cases(source):
            clip, trial = plan.render(source, condition, index)
            label = "clean" if condition is CLEAN else f"{condition.name}_{condition.level:g}dB_{index}"
            path = folder.absolute() / "audio" / file_stem(label) / f"{file_stem(f'{source.id}_{label}')}.wav"
            samples, gain = clip.samples.copy(), clip.draws[-1]["gain"] if clip.draws else 1.0
            gain *= fit_peak(samples)
            if not path.exists():
                audio.write(path, _exact_in_16_bits(samples, plan.load(source) * np.float32(gain)))
            span = {"start": 0, "stop": len(samples), "rate": SAMPLE_RATE, "channel": None}
            written.append(dataclasses.replace(source, id=path.stem, path=str(path), **span))
            level = "" if condition is CLEAN else f"{condition.level:g}"
            values = source.id, " ".join(trial.heard), condition.name, level, index, trial.signature
            extra.append(dict(zip(_COLUMNS, values, strict=True)) | {"gain": gain})
    write_json(folder / FACTS, facts(plan.corpus))
    about = plan.description(command)
    write_json(folder / _ABOUT, {"about": about, "identity": plan.identity(), "conditions": cells})
    with rewriting(folder, ["manifest.csv"]):
        write_manifest(folder / "manifest.csv", written, extra)
    return folder / "manifest.csv"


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
    folder: Path, transcripts: Path, name: str | None = None, unit: str = "word", language: str | None = None
) -> None:
    """Store another engine's results in the folder that `write_mixtures` filled."""
    if not (folder / _ABOUT).exists() or not (folder / "manifest.csv").exists():
        raise InputError(f"{folder} is not a finished folder of robustmix mix")
    made, corpus = read_json(folder / _ABOUT), open_corpus(folder / "manifest.csv")
    conditions = {
        (c[1], c[2]): Condition(c[0], c[1], math.inf if c[2] is None else c[2], *c[3:])
        for c in made["conditions"]
    }
    files = {utterance.id: utterance for utterance in corpus.test()}
    columns = {column: [column] for column in ["id", *_COLUMNS]}
    rows = {row["id"]: row for _, row in read_table(folder / "manifest.csv", columns, list(columns))}
    sources = [
        dataclasses.replace(files[i], id=row["source_id"]) for i, row in rows.items() if not row["level_db"]
    ]
    known = {source.id for source in sources}
    trials = {}
    for key, row in rows.items():
        condition = conditions[row["condition"], float(row["level_db"]) if row["level_db"] else None]
        place = row["source_id"], condition.sweep, condition.name, condition.level, int(row["set"])
        heard = tuple(_split_ids(row["interferer_id"], known))
        trials[key] = Trial(*place, heard, float(row["signature"]), condition.sweep == "talkers")

    outputs = _read_transcripts(transcripts, set(trials))
    if all(outputs[key] == files[key].text for key in trials) and transcripts.suffix.lower() == ".csv":
        raise InputError(
            f"{transcripts} holds the references themselves: name the engine's column hypothesis"
        )
    model = Model(name or transcripts.stem, lambda _: [], unit, digest(sorted(outputs.items())))
    judge = Judge(model, sources, language or corpus.language, corpus.merge_silence)
    first_set = {(t.utterance, t.condition, t.level): files[key] for key, t in trials.items() if not t.set}

    def written(utterance: Utterance, condition: Condition) -> Samples:
        return first_set[utterance.id, condition.name, condition.level].load()

    with store.opened(folder, write=True) as results:
        if (
            pinned := results.facts("pinned").get(f"model {model.name}")
        ) and model.fingerprint not in pinned.values():
            raise InputError(f"{folder} holds other transcripts named {model.name}: give these a --name")
        results.add_data(sources, made["identity"], made["about"])
        results.add_conditions(conditions.values())
        results.add_model(judge)
        results.insert("results", [judge.row(trial, outputs[key]) for key, trial in trials.items()])
        add_examples(results, sources, list(conditions.values()), written)


def _split_ids(joined: str, known: set[str]) -> Iterator[str]:
    """IDs are joined with spaces, and may hold spaces themselves."""
    words = joined.split(" ") if joined else []
    while words:
        count = next((n for n in range(len(words), 0, -1) if " ".join(words[:n]) in known), 0)
        if not count:
            raise InputError(f"manifest.csv names an interferer that it does not hold: {joined}")
        yield " ".join(words[:count])
        words = words[count:]


def _read_transcripts(path: Path, wanted: set[str]) -> dict[str, str]:
    outputs: dict[str, str] = {}
    for place, label, text in _transcript_rows(path):
        key = label if label in wanted else Path(label.replace("\\", "/")).name.removesuffix(".wav")
        if key not in wanted:
            raise InputError(f"{place}: {label} is not one of the mixtures")
        if key in outputs:
            raise InputError(f"{place}: duplicate ID {key}")
        outputs[key] = _TERMINAL_COLOUR.sub("", text)
    if missing := sorted(wanted - outputs.keys()):
        raise InputError(
            f"{path} has no transcript for {some(missing, 3)}; an empty one is a row with no words"
        )
    return outputs


def _transcript_rows(path: Path) -> Iterator[tuple[str, str, str]]:
    """A folder of .txt files, JSON Lines, a table with a header, or Kaldi's lines of an ID and words."""
    if path.is_dir():
        yield from ((str(file), file.stem, read_text(file)) for file in sorted(path.rglob("*.txt")))
    elif path.suffix.lower() in (".json", ".jsonl"):
        for place, item in json_items(path):
            fields = {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {}
            label, text = (
                next((fields[k] for k in keys if k in fields), None) for keys in (_ID_KEYS, _TEXT_KEYS)
            )
            if not (isinstance(label, str) and isinstance(text, str)):
                raise InputError(f"{place} needs an id and a text")
            yield place, label, text
    elif path.suffix.lower() in (".csv", ".tsv"):
        columns = {"ID": _ID_KEYS, "text": _TEXT_KEYS}
        for place, row in read_table(path, columns, list(columns), quoted=path.suffix.lower() == ".csv"):
            yield place, row["ID"], row["text"]
    else:
        yield from ((place, label, text) for label, (place, text) in read_pairs(path).items())
