"""Identity comes from contents: whatever can change a stored number brings a refusal or a fresh result."""

import dataclasses
import importlib
import json
import sys
import tracemalloc
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import robustmix
from helpers import RATE, WORDS, loudest, make_corpus, noise, say, skip_reports
from robustmix import Curve, InputError, audio, augment, identity
from robustmix.alignment import phone_times
from robustmix.identity import describe, fingerprint
from robustmix.recognizers import Model
from robustmix.results import store
from robustmix.sweeps import playing
from test_audiobook import make_book

USERS_CODE = """
import functools, logging
import shared

LOG, DEPTH = logging.getLogger("mine"), 3

@functools.cache
def table():
    return [DEPTH * step for step in range(4)]

class Base:
    FLOOR = 0.25

class Mine(Base):
    def __init__(self, files, gain=2):
        self.files, self.gain, self.me = files, gain, self

    @staticmethod
    def shape(x):
        return x + 1  # a comment

    def __call__(self, clip, rng):
        LOG.debug("called")
        return [shared.scale(x) * table()[1] for x in clip]

first, second = (lambda x: x + 10), (lambda x: x + 20)
made = Mine(["hum.bin"]), first
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "same"),
    [
        ("mine.py", "# a comment", "# another", True),
        ("mine.py", "x + 20", "x + 30", True),
        ("mine.py", "]), first", "]), second", False),
        ("mine.py", '"mine"), 3', '"mine"), 4', False),
        ("mine.py", "range(4)", "range(5)", False),
        ("mine.py", "0.25", "0.5", False),
        ("mine.py", "x + 1 ", "x + 2 ", False),
        ("mine.py", '"])', '"], 3)', False),
        ("shared.py", "x * 2", "x * 3", False),
        ("hum.bin", "hum", "hiss", False),
    ],
)
def test_a_users_object_is_known_by_what_it_does(tmp_path, monkeypatch, file, old, new, same):
    files = {"mine.py": USERS_CODE, "shared.py": "def scale(x):\n    return x * 2\n", "hum.bin": "hum"}
    found = []
    for index, texts in enumerate([files, files | {file: files[file].replace(old, new)}]):
        (folder := tmp_path / str(index)).mkdir()
        for name, text in texts.items():
            (folder / name).write_text(text)
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        found.append(fingerprint(importlib.import_module("mine").made))
        del sys.modules["mine"], sys.modules["shared"]
    assert texts != files
    assert (found[0] == found[1]) == same


def test_arguments_are_described_by_value():
    assert describe(augment.Speed([1, np.int64(2)])) == describe(augment.Speed((1.0, np.float32(2))))
    deep = [augment.Speed(1.1), augment.Speed(1.2)]
    for _ in range(8):
        deep = [augment.Chain([inner]) for inner in deep]
    different = [
        *deep,
        *(partial(kind, lr=lr) for kind in (torch.optim.Adam, torch.optim.AdamW) for lr in (1e-3, 1e-4)),
        *(
            make(np.r_[np.zeros(999), x, np.zeros(999)])
            for make in (torch.tensor, pd.DataFrame)
            for x in (1, 2)
        ),
        np.sin,
        np.cos,
        float("nan"),
    ]
    assert len(set(map(fingerprint, different))) == len(different)
    identity.require_same(
        Path(), json.loads(json.dumps({"all": describe(different)})), {"all": describe(different)}
    )


def test_a_large_collection_is_known_by_samples_of_each_file(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_READ_WHOLE", 1000)
    found = []
    for name, seed in (("a.wav", 0), ("b.wav", 0), ("a.wav", 1)):
        audio.write(tmp_path / name, noise(seed=seed))
        found.append(identity.recordings_digest([tmp_path / name]))
    assert found[0] == found[1] != found[2]


def touchy(weights):
    """A recogniser whose output changes with any sample, and with its weights."""

    def engine(arrays):
        seeds = [zlib.crc32(audio.to_pcm16(x / 2).tobytes(), weights) for x in arrays]
        return [" ".join([*np.random.default_rng(seed).choice(list(WORDS), 3), "2", "AA"]) for seed in seeds]

    return engine


def rewrite(path, change):
    soundfile.write(path, change(audio.read(path)), RATE)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def fade(gain):
    """It changes only the volume, which no signature shows."""
    return Curve("fade", [1], lambda level: lambda clip, rng: clip.after("fade", clip.samples * gain * level))


def results_of(results):
    order = ["model", "utterance", "condition", "level_db", "set"]
    return results.trials.sort_values(order).to_csv(index=False) + repr(
        [facts["precision"] for facts in results.models.values()]
    )


def files_of(folder):
    return {
        path.relative_to(folder): path.read_bytes().replace(bytes(Path(folder).resolve()), b"")
        for pattern in ("*.csv", "train.txt", "corpus.json", "audio/*/*.wav")
        for path in Path(folder).glob(pattern)
    }


def sweep(out, kind="noise", model=None, **options):
    options |= {"snr": 0, "noise": "sounds"} if kind == "noise" else {}
    return results_of(robustmix.sweep(kind, model or touchy(0), "data", out, **options))


def sweep_phones(out, model=None, **options):
    def touchy_phones(arrays):
        return [f"{loudest([np.pad(x, 800)])[0]} {('t', 'ey')[int(1e6 * x.std()) % 2]}" for x in arrays]

    options = {"unit": "phone", "mixtures": 4, "phones": ["aa", "s"], **options}
    pairs = robustmix.sweep_phones(model or touchy_phones, "data", out, **options).phone_pairs
    with store.opened(Path(out)) as stored:
        return repr([*map(stored.facts, (f"phone work {name}" for name in pairs))])


def mix(out, kind="noise", **options):
    robustmix.mix(kind, "data", out, **options, **{"snr": 0, "noise": "sounds"} if kind == "noise" else {})
    return files_of(out)


def score(out, said="aa 2", **options):
    if not Path(out).exists():
        mix(out)
    Path("t.txt").write_text("".join(f"{name} {said} AA\n" for name in pd.read_csv(f"{out}/manifest.csv").ID))
    return results_of(robustmix.score(out, "t.txt", **options))


def prepare(out, **options):
    robustmix.prepare("data", out, **options)
    return files_of(out)


def align(out, model="1", **options):
    robustmix.align(Model("aligner", loudest, "phone", model), "data", out, **options)
    return files_of(out)


def audiobook(out, model=loudest, **options):
    robustmix.build_corpus("book", "book/book.txt", model, out, **options)
    return files_of(out)


def named(function, **fields):
    return Model("engine", function, **{"fingerprint": "1", **fields})


def with_weights(weights):
    """A function whose text stays the same."""
    return lambda arrays: [f"{text} {weights}" for text in loudest(arrays)]


def phones_with(weights):
    return lambda arrays: [f"{text} {weights}" for text in loudest([np.pad(x, 800) for x in arrays])]


DATA = {
    "audio": lambda: rewrite("data/s0u0.wav", lambda x: x[::-1]),
    "transcript": lambda: edit("data/manifest.csv", ",F,aa ", ",F,iy "),
    "speaker": lambda: edit("data/manifest.csv", ",s0,", ",s2,"),
    "sex": lambda: edit("data/manifest.csv", ",s0,F", ",s0,M"),
    "utterances": lambda: pd.read_csv("data/manifest.csv")[1:].to_csv("data/manifest.csv", index=False),
}
MIXING = {
    "noise": ({}, lambda: rewrite("sounds/b/1.wav", lambda x: x[::-1])),
    "classes": ({}, lambda: Path("sounds/a/2.wav").rename("sounds/b/0.wav")),
    "rooms": (
        {"kind": "effects", "effects": "telephone", "rooms": "rooms"},
        lambda: rewrite("rooms/1.wav", lambda x: x * 0.999 ** np.arange(len(x))),
    ),
    "seed": ({}, {"seed": 1}),
    "sets": ({}, {"sets": 2}),
    "meter": ({}, {"level": "active"}),
    "own transform": ({"kind": fade(0.5)}, {"kind": fade(0.25)}),
}
SCORING = {"language": ({}, {"language": "fi"}), "normaliser": ({}, {"normaliser": "none"})}
LEXICON = {"lexicon": "lexicon"}, lambda: edit("lexicon", "AA aa", "AA iy")
INPUTS = {
    **{(command, name): ({}, change) for command in (sweep, mix, prepare) for name, change in DATA.items()},
    **{(command, name): case for command in (sweep, mix) for name, case in MIXING.items()},
    **{(command, name): case for command in (sweep, score) for name, case in SCORING.items()},
    (sweep, "function's weights"): ({}, {"model": touchy(1)}),
    (sweep, "model"): ({"model": named(touchy(0))}, {"model": named(touchy(1), fingerprint="2")}),
    (sweep, "precision"): ({"model": named(touchy(0))}, {"model": named(touchy(0), precision="bf16")}),
    (sweep, "unit"): ({}, {"unit": "phone"}),
    (sweep, "lexicon"): (LEXICON[0] | {"unit": "phone"}, LEXICON[1]),
    (sweep, "equivalences"): ({"normaliser": "same.txt"}, lambda: edit("same.txt", "iy", "uw")),
    (sweep_phones, "audio"): ({}, lambda: rewrite("data/s0u0.wav", lambda x: x[::-1])),
    (sweep_phones, "phone times"): ({}, lambda: edit("data/manifest.csv", "800 3200", "2900 3200")),
    (sweep_phones, "function's weights"): ({"model": phones_with("t")}, {"model": phones_with("ey")}),
    (sweep_phones, "model"): (
        {"model": named(phones_with("t"), unit="phone")},
        {"model": named(phones_with("ey"), unit="phone", fingerprint="2")},
    ),
    **{
        (sweep_phones, key): ({}, {key: value})
        for key, value in {"seed": 1, "tir": 9, "mixtures": 5, "phones": ["aa", "uw"]}.items()
    },
    (mix, "lexicon"): LEXICON,
    (score, "transcripts"): ({}, {"said": "iy"}),
    (score, "unit"): ({}, {"unit": "phone"}),
    (prepare, "language"): SCORING["language"],
    (prepare, "lexicon"): LEXICON,
    (align, "model"): ({}, {"model": "2"}),
    (align, "lexicon"): LEXICON,
    (align, "audio"): ({}, DATA["audio"]),
    (audiobook, "function's weights"): ({"model": with_weights("")}, {"model": with_weights("iyy")}),
    (audiobook, "model"): ({"model": named(loudest)}, {"model": named(with_weights("iyy"), fingerprint="2")}),
    (audiobook, "book"): ({}, lambda: edit("book/book.txt", " iy ", " iyy ")),
    (audiobook, "speaker"): ({}, {"speaker": "Ann", "sex": "F"}),
    (audiobook, "language"): SCORING["language"],
}
del INPUTS[prepare, "audio"]


def changed(options, change):
    """A change is other options, or a function that edits files."""
    if callable(change):
        change()
    return options if callable(change) else options | change


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    def timed(model, utterances):
        ends = [int(model.fingerprint) + np.abs(u.load()).argmax() % 99 for u in utterances]
        ends = [range(end, end + len(u.phones)) for end, u in zip(ends, utterances, strict=True)]
        return [
            dataclasses.replace(u, phone_ends=tuple(e)) for u, e in zip(utterances, ends, strict=True)
        ], []

    monkeypatch.setattr(phone_times, "align", timed)
    skip_reports(monkeypatch)
    monkeypatch.setattr(playing, "store_examples", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    make_corpus(Path("data"), speakers=4, utterances=5)
    for seed, name in enumerate(["a/1", "a/2", "b/1"]):
        audio.write(Path(f"sounds/{name}.wav"), noise(seed=seed))
    audio.write(Path("rooms/1.wav"), noise(4000) * 0.998 ** np.arange(4000))
    Path("lexicon").write_text("".join(f"{word.upper()} {word}\n" for word in WORDS))
    Path("same.txt").write_text("aa = iy\n")


@pytest.mark.parametrize(("command", "name"), INPUTS, ids=lambda part: getattr(part, "__name__", part))
def test_a_changed_input_brings_a_refusal_or_a_fresh_result(inputs, command, name):
    options, change = INPUTS[command, name]
    if command is audiobook:
        make_book(Path("book"), 0)
    before = command("out", **options)
    options = changed(options, change)
    fresh = command("fresh", **options)
    assert fresh != before
    try:
        assert command("out", **options) == fresh
    except InputError as refusal:
        assert "out" in str(refusal)


@pytest.mark.parametrize("name", [*DATA, *MIXING, *SCORING, "function's weights"])
def test_results_are_not_joined_across_a_changed_input(inputs, name):
    options, change = INPUTS[sweep, name]
    sweep("first", **options)
    sweep("second", **changed(options, change))
    with pytest.raises(InputError, match=r"cannot be paired|different outputs"):
        robustmix.load_results("first", "second")


def test_levels_of_other_noise_never_make_one_curve(inputs):
    def swept(out, snr):
        robustmix.sweep("noise", loudest, "data", out, noise="sounds", snr=snr)

    swept("first", 0)
    swept("same", 10)
    assert robustmix.load_results("first", "same").counts.level_db.nunique() == 3
    MIXING["noise"][1]()
    swept("other", 10)
    with pytest.raises(InputError, match="mixtures differ"):
        robustmix.load_results("first", "other")
    with pytest.raises(InputError, match="other mixtures"):
        swept("first", 10)


def test_a_function_that_changed_for_the_last_utterance_alone_is_noticed(inputs):
    def deaf_beyond(length):
        return lambda arrays: ["aa" * (len(x) < length) for x in arrays]

    audio.write(Path("data/s3u4.wav"), say(["aa"] * 9))
    pd.read_csv("data/manifest.csv").drop(columns="duration").to_csv("data/manifest.csv", index=False)
    sweep("out", model=deaf_beyond(10 * RATE))
    with pytest.raises(InputError, match="other outputs"):
        sweep("out", model=deaf_beyond(1.5 * RATE))


def test_a_replay_of_a_long_utterance_takes_no_more_memory_than_the_sweep(inputs):
    audio.write(Path("long/u.wav"), noise(290 * RATE))
    Path("long/u.txt").write_text("aa")
    peaks = []
    for _ in range(2):
        tracemalloc.start()
        robustmix.sweep("noise", lambda arrays: ["aa"] * len(arrays), "long", "out", noise="white")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] <= peaks[0]
