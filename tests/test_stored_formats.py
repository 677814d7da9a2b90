"""What a released version stored must open in every later one. Never regenerate tests/stored."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import robustmix
from helpers import RATE, ROOT, WORDS, loudest, make_corpus, noise, say, tone
from robustmix import InputError
from robustmix.recognizers import Model
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep

STORED = ROOT / "tests" / "stored" / "format1"


@pytest.mark.parametrize("folder", [STORED, STORED.with_name("conformer_0_5_0")], ids=lambda path: path.name)
def test_a_stored_model_hears_what_it_heard(folder):
    model = robustmix.load_recognizer(folder / "model", device="cpu")
    expected = json.loads((folder / "expected.json").read_text())
    clips = [say(["aa", "s", "uw"])]
    assert model(clips) == expected["transcripts"]
    np.testing.assert_allclose(model.embed(clips)[0], expected["embedding"], atol=1e-3)


def test_results_of_format_1_give_the_same_counts_and_a_report(tmp_path):
    results = robustmix.write_report([STORED], tmp_path)
    expected = json.loads((STORED / "expected.json").read_text())
    summary = results.summary.query("condition not in ['clean F', 'clean M']")
    assert summary[["errors", "length"]].to_numpy().tolist() == expected["counts"]
    assert len(results.trials) == expected["trials"]
    assert "<audio" in (tmp_path / "report.html").read_text()


def test_results_and_mixtures_of_format_2_open_and_are_scored_again(tmp_path):
    folder = shutil.copytree(STORED.with_name("format2"), tmp_path / "mixed")
    results = robustmix.load_results(folder)
    totals = results.counts.groupby("condition")[["insertions", "length"]].sum()
    assert totals.T.to_dict("list") == {"FM": [1, 6], "clean": [2, 10], "fast": [2, 10]}
    assert results.conditions["fast"]["axis"] == "Speed factor"
    assert robustmix.rescore(folder, folder, normaliser="none").counts.substitutions.sum() == 26
    (tmp_path / "deaf.txt").write_text("\n".join(pd.read_csv(folder / "manifest.csv").ID))
    assert robustmix.score(folder, tmp_path / "deaf.txt", normaliser="none").counts.deletions.sum() == 26


def test_results_and_mixtures_of_format_3_keep_their_groups_talkers_and_own_references(tmp_path):
    folder = shutil.copytree(STORED.with_name("format3"), tmp_path / "mixed")
    for results in (robustmix.load_results(folder), robustmix.rescore(folder, folder)):
        totals = results.counts.groupby("condition")[["deletions", "length", "leaked"]].sum()
        assert totals.T.to_dict("list") == {"clean": [0, 6, 0], "cut in": [2, 6, 1], "hush": [0, 0, 0]}
    assert set(pd.read_csv(folder / "slices.csv").value) == {"car", "desk"}
    assert pd.read_csv(folder / "invented.csv").words.tolist() == [4]
    files = pd.read_csv(folder / "manifest.csv")
    files.assign(hypothesis=np.where(files.condition == "clean", "s", "s ow"))[["ID", "hypothesis"]].to_csv(
        tmp_path / "other.csv"
    )
    assert robustmix.score(folder, tmp_path / "other.csv").counts.query("model == 'other'").leaked.sum() == 2


def test_a_quick_sweep_of_format_3_keeps_its_choice_and_leaves_its_pilot_out():
    results = robustmix.load_results(STORED.with_name("format3") / "quick")
    assert results.counts.groupby("level_db").length.sum().to_dict() == {-20: 74, 0: 72, np.inf: 74}
    assert results.is_quick and not results.unfinished


ENGINE = Model("engine", lambda arrays: [f"um {text}" for text in loudest(arrays)], fingerprint="its weights")
ASKED = {"pairs": ["FM"], "tir": [0], "noise": ["rumble", "babble"], "snr": [20]}


@pytest.fixture
def released(tmp_path, monkeypatch):
    """In the working directory: a sweep of `ASKED` and a mix, as 0.2.0 left them, and what they were made from."""
    shutil.copytree(STORED.with_name("release_0_2_0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    make_corpus(tmp_path / "data", speakers=4, utterances=1)
    (tmp_path / "rumble").mkdir()
    soundfile.write("rumble/n.wav", noise(3 * RATE, 0.03) + tone(6, 3 * RATE, 0.2), RATE)
    return tmp_path


def swept(folder, model=ENGINE, kinds=("talkers", "noise"), renew=False, **options):
    folder.mkdir(exist_ok=True)
    plan = Plan(robustmix.open_corpus("data"), kinds, SweepOptions(**ASKED | options))
    run_sweep(plan, [model], folder, renew=renew)
    return robustmix.load_results(folder)


def clean_insertions(results):
    return results.counts.query("condition == 'clean'").groupby("model").insertions.sum().to_dict()


def test_mixtures_that_are_still_the_same_take_another_model_under_one_normaliser(released):
    assert clean_insertions(robustmix.load_results("sweep")) == {"engine": 4}
    second = robustmix.load_recognizer(ENGINE, name="second")
    results = swept(released / "sweep", second, noise=["babble"])
    assert clean_insertions(results) == {"engine": 0, "second": 0}
    assert set(results.counts.query("model == 'engine'").condition) == {"clean", "FM", "babble", "rumble"}


def test_a_replay_settles_a_model_whose_fingerprint_was_its_name(released):
    with pytest.raises(InputError, match="other outputs of a model named engine"):
        swept(released / "sweep", Model("engine", loudest, fingerprint="other weights"), ["talkers"])
    results = swept(released / "sweep", kinds=["talkers"], tir=[0, 6])
    assert set(results.counts.query("condition == 'FM'").level_db) == {0, 6}


@pytest.mark.parametrize("snr", [20, 40])
def test_mixtures_with_rumble_never_share_a_curve_with_those_without(released, snr):
    before = (released / "sweep/results.sqlite").read_bytes()
    with pytest.raises(InputError, match="other mixtures under the name rumble"):
        swept(released / "sweep", snr=[snr])
    assert (released / "sweep/results.sqlite").read_bytes() == before
    swept(released / "new", kinds=["noise"], noise=["rumble"], snr=[snr])
    with pytest.raises(InputError, match=r"mixtures differ \(rumble"):
        robustmix.load_results("sweep", "new")


def test_a_training_run_sets_outdated_results_aside_once(released):
    before = robustmix.load_results("sweep").trials
    for _ in range(2):
        results = swept(released / "sweep", renew=True)
    pd.testing.assert_frame_equal(results.trials, swept(released / "new").trials)
    (aside,) = released.glob("sweep/earlier*")
    pd.testing.assert_frame_equal(robustmix.load_results(aside).trials, before)
    with pytest.raises(InputError, match="another seed"):
        swept(released / "sweep", renew=True, seed=1)


def test_old_outputs_join_new_ones_once_they_are_scored_again(released):
    swept(released / "new", robustmix.load_recognizer(ENGINE, name="second"), ["talkers"])
    with pytest.raises(InputError, match="robustmix rescore"):
        robustmix.load_results("sweep", "new")
    with pytest.raises(InputError, match="give the corpus as --data"):
        robustmix.rescore("sweep", "again")
    robustmix.rescore("sweep", "again", data="data")
    assert clean_insertions(robustmix.load_results("again", "new")) == {"engine": 0, "second": 0}
    assert clean_insertions(robustmix.load_results("sweep")) == {"engine": 4}


def test_old_mixtures_are_scored_and_not_added_to(released):
    rows = pd.read_csv("mixed/manifest.csv")
    (released / "t.txt").write_text("".join(f"{row.ID} {row.wrd} extra\n" for row in rows.itertuples()))
    counts = robustmix.score("mixed", "t.txt").counts
    assert counts.groupby("level_db").insertions.sum().to_dict() == {10 / 3: 4, np.inf: 4}
    (gone := next(released.glob("mixed/audio/rumble*/*.wav"))).unlink()
    with pytest.raises(InputError, match="use another output folder"):
        robustmix.mix("noise", "data", "mixed", noise="rumble", snr=10 / 3)
    assert not gone.exists()


def test_a_hardened_run_of_format_2_opens_with_its_name_and_its_marks():
    pytest.importorskip("transformers")
    model = robustmix.load_recognizer(STORED.with_name("format2") / "hardened", device="cpu")
    assert (model.name, len(model.heard)) == ("untrained0 hardened clean hardened", 119)
    assert model([say(list(WORDS)[:4])])[0].lower().split() == list(WORDS)[:4]
