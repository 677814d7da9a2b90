"""Users' own curves, the API's keywords, and scoring stored outputs again."""

import importlib
import sqlite3

import numpy as np
import pandas as pd
import pytest

import robustmix
from helpers import RATE, loudest, run, skip_reports
from robustmix import Curve, InputError, audio, augment
from robustmix.results import store

DROPOUT = """
from dataclasses import dataclass

from robustmix.augment.clip import Range, draw


@dataclass
class CutOff:
    share: Range = (0, 0.5)

    def __call__(self, clip, rng):
        samples = clip.samples.copy()
        samples[round((1 - draw(self.share, rng)) * len(samples)) :] = 0
        return clip.after("cut off", samples)
"""


@pytest.fixture
def no_report(monkeypatch):
    skip_reports(monkeypatch)


def test_one_file_gives_a_transform_to_training_sweeps_and_mix(tones, tmp_path, monkeypatch):
    (tmp_path / "cutting.py").write_text(DROPOUT)
    monkeypatch.syspath_prepend(tmp_path)
    cut_off = importlib.import_module("cutting").CutOff
    curve = Curve("cut off", [0, 1 / 3, 1], cut_off, "Share lost")
    results = robustmix.sweep([curve, "noise"], loudest, tones, tmp_path / "swept", noise="white", snr=30)
    rates = results.summary.query("unit == 'word' and condition == 'cut off'").rate.tolist()
    assert (rates[0], 15 < rates[1] < 50, rates[2] >= 100) == (0, True, True)
    assert "Share lost" in (tmp_path / "swept/report.html").read_text()

    rows = pd.read_csv(robustmix.mix(curve, tones, tmp_path / "mixed"))
    (row,) = rows[(rows.source_id == "s0u0") & np.isclose(rows.level_db, 1 / 3, 0, 1e-12)].itertuples()
    written = audio.read(tmp_path / "mixed" / row.wav)
    assert np.flatnonzero(written)[-1] == pytest.approx(2 / 3 * len(written), abs=2)

    utterances = robustmix.open_corpus(tones).test()
    policy = augment.Policy(augment.Talkers(utterances), None, None, [cut_off()])
    transform = augment.Curriculum("shuffled", policy, 4).at(1)
    clips = [transform(augment.Clip.of(u), np.random.default_rng(i)) for i, u in enumerate(utterances)]
    assert "cut off" in {drawn["transform"] for clip in clips for drawn in clip.draws}


def test_a_curve_is_given_the_test_sets_talkers(tones, tmp_path, no_report):
    own = Curve("FM", [-20], lambda tir, talkers: augment.AddTalker(talkers, tir, "M"), sex="F", talker=True)
    ours = robustmix.sweep(
        [own, Curve("crowd", [0], augment.AddBabble)], loudest, tones, tmp_path / "a"
    ).trials
    built_in = robustmix.sweep("talkers", loudest, tones, tmp_path / "b", pairs="FM", tir=-20).trials
    mine, theirs = (t[t.condition == "FM"].reset_index(drop=True) for t in (ours, built_in))
    pd.testing.assert_frame_equal(mine, theirs)
    assert mine.leaked.sum() > 0
    crowd = ours[ours.condition == "crowd"]
    assert all(
        len({name[:2] for name in r.interferers.split()} - {r.speaker}) == 4 for r in crowd.itertuples()
    )


def test_effects_are_written_with_their_phone_times_and_scored(tones, tmp_path, no_report):
    assert run(f"mix effects --effects speed --data {tones} --out {tmp_path}") == 0
    files = {u.id: u for u in robustmix.open_corpus(tmp_path).test()}
    clean, slow = files["s0u0_clean"], files["s0u0_speed_0.8_0"]
    assert (slow.length, slow.phone_ends[1]) == (clean.length / 0.8, clean.phone_ends[1] / 0.8)
    (tmp_path / "t.txt").write_text("".join(f"{u.id} {loudest([u.load()])[0]}\n" for u in files.values()))
    robustmix.score(tmp_path, tmp_path / "t.txt")
    counts = robustmix.sweep("effects", loudest, tones, tmp_path, effects="speed").counts
    assert counts.groupby("model").size().to_dict() == {"loudest": 7 * 24, "t": 7 * 24}


def test_levels_that_share_six_digits_get_a_file_each(tones, tmp_path):
    rows = pd.read_csv(robustmix.mix("noise", tones, tmp_path, noise="white", snr=[3.3333331, 10 / 3]))
    assert (rows.wav.nunique(), rows.level_db.nunique()) == (3 * 24, 2)


@pytest.mark.parametrize(
    ("curve", "message"),
    [
        (lambda: Curve("clean F", [1], augment.Speed), "two conditions would be named"),
        (lambda: Curve("x", 3, augment.Speed), "levels must be numbers"),
        (lambda: Curve("x", [np.inf], augment.Speed), "levels must be numbers"),
        (lambda: Curve("x", [1], lambda level: level), "must return a transform"),
        (lambda: Curve("x", [1], lambda _: lambda clip, rng: clip.samples), "must return a Clip"),
        (lambda: Curve("x", [1], lambda _: lambda c, rng: c.after("x", np.full(RATE, np.nan))), "finite"),
    ],
)
def test_a_faulty_curve_is_named(tones, tmp_path, curve, message):
    with pytest.raises(InputError, match=message):
        robustmix.sweep(curve(), loudest, tones, tmp_path)


def test_no_keyword_is_ignored(tones, tmp_path):
    with pytest.raises(TypeError, match="lexikon"):
        robustmix.prepare(tones, tmp_path, lexikon="words.dic")
    with pytest.raises(TypeError, match="snrr"):
        robustmix.sweep("noise", loudest, tones, tmp_path, snrr=0)
    with pytest.raises(InputError, match="snr is an option of the noise sweep"):
        robustmix.mix("talkers", tones, tmp_path, snr=np.arange(3))
    with pytest.raises(InputError, match="open already"):
        robustmix.prepare(robustmix.open_corpus(tones), tmp_path, lexicon="words.dic")
    assert not list(tmp_path.iterdir())


def test_stored_outputs_scored_again_equal_a_sweep_with_that_normaliser(tones, tmp_path, no_report):
    def shouting(arrays):
        return [text.replace("aa", "AA") for text in loudest(arrays)]

    def sweep(out, **options):
        return robustmix.sweep(
            "talkers", shouting, tones, tmp_path / out, pairs="FM", tir=-9, **options
        ).trials

    default, raw = sweep("default"), sweep("raw", normaliser="none")
    assert raw.substitutions.sum() > default.substitutions.sum()
    with pytest.raises(InputError, match="robustmix rescore"):
        sweep("default", normaliser="none", names="second")
    for _ in range(2):
        assert run(f"rescore {tmp_path}/default --out {tmp_path}/again --normaliser none") == 0
    order = ["utterance", "condition"]
    again = robustmix.load_results(tmp_path / "again").trials
    pd.testing.assert_frame_equal(*(t.sort_values(order, ignore_index=True) for t in (again, raw)))
    with pytest.raises(InputError, match="would be overwritten"):
        robustmix.rescore(tmp_path / "default", tmp_path / "raw")
    again = robustmix.rescore(tmp_path / "raw", tmp_path / "raw").trials
    pd.testing.assert_frame_equal(*(t.sort_values(order, ignore_index=True) for t in (again, default)))


def test_storing_needs_nothing_that_sqlite_3_26_lacks(tones, tmp_path, monkeypatch, no_report):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(store.sqlite3, "connect", traced)
    for models in ([loudest], [robustmix.load_recognizer(loudest, name="a"), loudest]):
        results = robustmix.sweep("noise", models, tones, tmp_path, noise="white", snr=0)
    assert list(results.models) == ["loudest", "a"]
    newer = ("ON CONFLICT DO", "RETURNING", "DROP COLUMN", "SQLITE_SCHEMA", "IIF(", "STRICT")
    assert statements
    assert not [s for s in statements if any(word in s.upper() for word in newer)]
