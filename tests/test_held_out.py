"""Nothing that a model was trained or chosen on is played to it."""

import dataclasses
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import robustmix
from helpers import RATE, loudest, make_corpus, noise, skip_reports
from robustmix import Curve, InputError, augment
from robustmix.augment.rooms import simulated_room
from robustmix.corpus.marks import marked_recordings, marks, recording_marks
from robustmix.corpus.splits import training_splits
from robustmix.recognizers import Model
from robustmix.sweeps.phone_pairs import PhoneOptions, run_phone_pairs
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep

WHITE = {"noise": ["white"], "snr": [0]}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    skip_reports(monkeypatch)


def having_heard(manifest, *prefixes, unit="word", **details):
    """It knows the recordings at half their volume, and not by name."""
    known = marks(u.load() / 2 for u in robustmix.open_corpus(manifest).test() if u.id.startswith(prefixes))
    return Model(prefixes[0], loudest, unit, "1", details=details, heard=known)


def test_what_any_model_heard_is_neither_target_nor_interferer(tones, tmp_path):
    models = [having_heard(tones, "s0u1"), having_heard(tones, "s1u2", **{"training speakers": ["s1", "s2"]})]
    results = robustmix.sweep(["talkers", "noise"], models, tones, tmp_path, tir=0, noise="babble", snr=0)
    played = set(" ".join([*results.trials.utterance, *results.trials.interferers]).split())
    assert set(pd.read_csv(tones).ID) - played == {f"s{s}u{u}" for s in (0, 1) for u in range(4)}
    assert any("chosen on: 8 (s0u0, s0u1" in note for note in results.notes)
    assert any("1 of these speakers bear the names" in note for note in results.notes)


def test_mixtures_of_what_a_moved_model_heard_are_no_test(tones, tmp_path):
    mixed = robustmix.mix("noise", tones, tmp_path / "mixed", **WHITE)
    results = robustmix.sweep("noise", having_heard(tones, "s0"), mixed, tmp_path / "out", **WHITE)
    assert set(results.counts.speaker) == set(pd.read_csv(tones).spk_id) - {"s0"}


def test_a_test_of_nothing_but_training_data_is_refused(tones, tmp_path):
    with pytest.raises(InputError, match="every utterance"):
        robustmix.sweep("noise", having_heard(tones, "s"), tones, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_plan_is_not_played_to_a_model_that_heard_it(tones, tmp_path):
    corpus, model = robustmix.open_corpus(tones), having_heard(tones, "s0", unit="phone")
    plan = Plan(corpus, ["noise"], SweepOptions(**WHITE))
    with pytest.raises(InputError, match="chosen on s0u0"):
        run_sweep(plan, [model], tmp_path)
    with pytest.raises(InputError, match="chosen on s0u0"):
        run_phone_pairs(plan, model, PhoneOptions(), tmp_path)
    run_sweep(plan, [model], tmp_path, held_out=False)
    assert "are no test" in robustmix.load_results(tmp_path).notes[0]


def test_a_curves_own_talkers_must_not_have_been_heard(tones, training_tones, tmp_path):
    pool = augment.Talkers(robustmix.open_corpus(training_tones).test())
    curve = Curve("own pool", [0], lambda tir: augment.AddTalker(pool, tir))
    with pytest.raises(InputError, match=r"s11u0.*a curve would mix in"):
        robustmix.sweep(curve, having_heard(training_tones, "s11"), tones, tmp_path)


def test_phone_pairs_leave_out_what_was_heard(tones, tmp_path):
    results = robustmix.sweep_phones(having_heard(tones, "s0", unit="phone"), tones, tmp_path, mixtures=2)
    spoken = " ".join(pd.read_csv(tones).query("spk_id != 's0'").wrd).split()
    assert sum(counts.segments for counts in results.phone_pairs["s0"].segments.values()) == len(spoken)


def test_training_noises_and_rooms_are_not_played_under_other_names(tones, tmp_path):
    (tmp_path / "sounds").mkdir()
    response = np.convolve(noise(4000), [0.5, 0.5], "same") * 0.998 ** np.arange(4000)
    soundfile.write(tmp_path / "trained.wav", response, RATE)
    copy = soxr.resample(robustmix.read_audio(tmp_path / "trained.wav") / 2, RATE, 44_100)
    soundfile.write(tmp_path / "sounds/other.flac", copy, 44_100)
    model = Model("m", loudest, heard=recording_marks([tmp_path / "trained.wav"]))
    chain = Curve("chain", [0], lambda snr: augment.Chain([augment.AddNoise(tmp_path / "sounds", snr)]))
    for kind, options in (("noise", "noise"), ("effects", "rooms"), (chain, None)):
        with pytest.raises(InputError, match=r"trained on .*other\.flac"):
            robustmix.sweep(
                kind, model, tones, tmp_path / "out", **{options: tmp_path / "sounds"} if options else {}
            )


def test_dry_rooms_of_one_length_are_told_apart_and_a_long_noise_is_known_by_its_start(tmp_path):
    rng = np.random.default_rng(0)
    sounds = [simulated_room(0.2, 0.1, rng) / 2 for _ in range(20)] + [noise(61 * RATE), noise(62 * RATE)]
    paths = [tmp_path / f"{index}.wav" for index in range(len(sounds))]
    for path, sound in zip(paths, sounds, strict=True):
        soundfile.write(path, sound, RATE)
    assert list(marked_recordings(paths, recording_marks(paths[::2]))) == [*paths[::2], paths[-1]]


def test_a_folder_of_both_gives_its_rooms_alone_and_its_noise_with_a_note(tones, tmp_path):
    soundfile.write(tmp_path / "hall_rir.wav", simulated_room(0.3, 1, np.random.default_rng(0)) / 2, RATE)
    soundfile.write(tmp_path / "fan.wav", noise(), RATE)
    options = SweepOptions(noise=[tmp_path], effects=["rooms"], rooms=tmp_path)
    plan = Plan(robustmix.open_corpus(tones), ["noise", "effects"], options)
    assert list(plan.curves) == [tmp_path.name, "rooms"]
    assert "room responses: 1 (hall_rir.wav)" in plan.notes[0] and "1 (fan.wav)" in plan.notes[1]


def test_a_report_says_what_unlabelled_speakers_may_hide(tones, tmp_path):
    corpus = robustmix.open_corpus(tones)
    for label in (lambda u: "", lambda u: u.id):
        utterances = [dataclasses.replace(u, speaker=label(u)) for u in corpus.test()]
        (note,) = Plan(corpus, ["noise"], SweepOptions(**WHITE), utterances).notes
        assert "may share a voice" in note


@pytest.mark.parametrize("labelled", [True, False])
def test_a_run_without_marks_is_known_by_its_record(tmp_path, labelled):
    own, namesake = (
        make_corpus(tmp_path / name, 12, 2, seed) for seed, name in enumerate(["own", "namesake"])
    )
    for manifest in () if labelled else (own, namesake):
        pd.read_csv(manifest).drop(columns=["spk_id", "sex"]).to_csv(manifest, index=False)
    splits = training_splits(corpus := robustmix.open_corpus(own))
    details = {
        "training corpus": "manifest",
        "training speakers": sorted({u.speaker for u in splits.train} - {""}),
        "training hours": round(sum(u.duration_s for u in splits.train) / 3600, 3),
        "source": str(tmp_path / "run"),
    }
    model = Model("old", loudest, fingerprint="1", details=details)

    def swept(data, out):
        return set(robustmix.sweep("noise", model, data, tmp_path / out, **WHITE).counts.utterance)

    assert swept(own, "without its results") == {u.id for u in splits.test}
    (tmp_path / "run/model").mkdir(parents=True)
    run_sweep(Plan(corpus, ["noise"], SweepOptions(**WHITE), splits.test), [model], tmp_path / "run")
    assert swept(shutil.copytree(own.parent, tmp_path / "renamed"), "a") == {u.id for u in splits.test}
    assert len(swept(namesake, "b")) == 24


def test_a_test_speaker_whose_utterance_bears_their_name_is_refused_in_training():
    def said(name, speaker):
        return robustmix.corpus.Utterance(name, f"{name}.wav", 0, 16_000, 16_000, "aa", speaker)

    splits = {"train": [said("a2", "ann")], "valid": [said("b1", "bob")], "test": [said("ann", "ann")]}
    corpus = robustmix.corpus.Corpus("talks", {name: split.copy for name, split in splits.items()})
    with pytest.raises(robustmix.InputError, match="speaker ann in both its training and test"):
        training_splits(corpus)
