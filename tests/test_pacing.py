from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustmix
from helpers import RATE, loudest, skip_reports
from robustmix.corpus import Utterance
from robustmix.recognizers import Model, remote
from robustmix.results.store import KEY
from robustmix.sweeps import pacing


def spoken(sizes):
    return [
        Utterance(f"{s}-{n}", "", 0, 1, RATE, speaker=str(s))
        for s, size in enumerate(sizes)
        for n in range(size)
    ]


@given(st.lists(st.integers(1, 60), min_size=2, max_size=30), st.floats(0, 1))
def test_any_first_part_holds_about_the_same_share_of_each_speaker(sizes, share):
    part = Counter(u.speaker for u in pacing.playing_order(spoken(sizes))[: round(share * sum(sizes))])
    least = max((part[str(s)] - 1) / size for s, size in enumerate(sizes))
    assert all(part[str(s)] + 1 >= least * size for s, size in enumerate(sizes))


def test_forty_utterances_are_by_forty_speakers():
    assert len({u.speaker for u in pacing.playing_order(spoken(range(30, 110, 2)))[:40]}) == 40


def test_a_sweep_that_runs_out_of_time_reports_what_it_played_and_goes_on(
    tones, tmp_path, monkeypatch, caplog
):
    options = {"tir": 0, "noise": "white", "snr": 0}

    def sweep(out, **more):
        return robustmix.sweep(["talkers", "noise"], slow, tones, tmp_path / out, **options, **more)

    def slow(arrays):
        clock[0] += 10 * sum(map(len, arrays)) / RATE
        return loudest(arrays)

    clock = [0.0]
    monkeypatch.setattr(pacing.time, "monotonic", lambda: clock[0])
    caplog.set_level("INFO", "robustmix")
    part = sweep("timed", minutes=5)
    assert 4 * 60 < clock[0] <= 5 * 60 and part.counts.speaker.nunique() == 6
    played = part.counts.utterance.nunique()
    assert f"for {played} of 24 utterances" in (tmp_path / "timed/report.html").read_text()

    began, whole = clock[0], sweep("whole")
    said = int(caplog.text.rpartition("will take about ")[2].split()[0])
    assert said == pytest.approx((clock[0] - began) / 60, abs=1.5)
    same = whole.trials[whole.trials.utterance.isin(part.counts.utterance)].reset_index(drop=True)
    pd.testing.assert_frame_equal(part.trials, same)
    assert robustmix.load_results(tmp_path / "timed", tmp_path / "whole").counts.utterance.nunique() == played
    assert "only a sample" in str(robustmix.check(tmp_path / "timed", limits=100))
    robustmix.sweep("noise", slow, tones, tmp_path / "timed", noise="pink", snr=0)
    with pytest.raises(robustmix.InputError, match=r"has not finished \w+ for slow"):
        robustmix.check(tmp_path / "timed", limits=100)
    robustmix.sweep("noise", slow, tones, tmp_path / "whole", noise="pink", snr=0)
    whole = robustmix.load_results(tmp_path / "whole")
    pd.testing.assert_frame_equal(sweep("timed", minutes=60).summary, whole.summary)


def test_without_transcripts_a_sweep_keeps_to_its_time_and_ends_as_one_that_had_no_limit(
    tones, tmp_path, monkeypatch
):
    def sweep(out, **more):
        options = {"pairs": ["FM", "MF"], "tir": [-9, -3, 3, 9], "use_transcripts": False}
        return robustmix.sweep("talkers", model, tones, tmp_path / out, **options, **more)

    def slow(arrays):
        clock[0] += 10 * sum(map(len, arrays)) / RATE
        return loudest(arrays)

    clock, model = [0.0], Model("slow", slow, fingerprint="its weights")
    monkeypatch.setattr(pacing.time, "monotonic", lambda: clock[0])
    part = sweep("timed", minutes=6)
    assert 5 * 60 < clock[0] <= 6 * 60 and part.counts.speaker.nunique() == 5
    assert set(pd.read_csv(tmp_path / "timed/summary.csv").part) == {"sample"}
    assert not (tmp_path / "timed/figures/leakage.png").exists()

    skip_reports(monkeypatch)
    pd.testing.assert_frame_equal(
        robustmix.rescore(tmp_path / "timed", tmp_path / "again").summary, part.summary
    )
    whole, resumed = (sweep(out).trials.sort_values(KEY, ignore_index=True) for out in ("whole", "timed"))
    pd.testing.assert_frame_equal(resumed, whole)
    same = part.trials.merge(whole, on=[*KEY, "reference", "hypothesis"])
    assert len(same) == len(part.trials) and same.leaked_x.sum() < same.leaked_y.sum()


def test_an_engine_that_fails_is_not_waited_for_past_the_deadline(tones, tmp_path, monkeypatch):
    httpx = pytest.importorskip("httpx")
    answers = iter([httpx.Response(200, json={"text": "aa"})] * 12)
    monkeypatch.setattr(httpx.Client, "post", lambda *_, **__: next(answers, httpx.Response(503)))
    skip_reports(monkeypatch)
    monkeypatch.setattr(pacing, "GRACE_S", 1)
    monkeypatch.setattr(remote, "PATIENCE_S", 20)
    monkeypatch.setattr(pacing.Pace, "allows", lambda *_: True)
    results = robustmix.sweep(
        "noise", "api:engine@http://127.0.0.1:1/v1", tones, tmp_path, noise="white", snr=0, minutes=0.001
    )
    assert results.is_sample and results.trials.output.tolist() == ["aa"] * 12
