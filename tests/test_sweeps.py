import json
import os
import shutil
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import robustmix
from helpers import RATE, ROOT, loudest, make_corpus, noise, power_db, run, two_processes
from robustmix import InputError, audio
from robustmix.files import claimed
from robustmix.results.analysis import Analysis
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep

MODEL = "py:helpers:loudest"


def deaf(arrays):
    return [""] * len(arrays)


def stored(models, data, out, kind="talkers", **options):
    """A sweep without its report."""
    out.mkdir(exist_ok=True)
    plan = Plan(robustmix.open_corpus(data), [kind], SweepOptions(**options))
    run_sweep(plan, [robustmix.load_recognizer(model) for model in models], out)
    return robustmix.load_results(out)


def analysed(results):
    return Analysis(results.counts, results.models, results.conditions)


def ordered(results):
    return results.trials.sort_values(
        ["model", "utterance", "condition", "level_db", "set"], ignore_index=True
    )


def test_a_sweep_from_the_command_line(tones, tmp_path, capsys):
    assert run(f"sweep talkers {MODEL} --data {tones} --out {tmp_path} --tir -20 30 --sets 2") == 0
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert list(summary) == [
        "model",
        "condition",
        "level_db",
        "unit",
        "errors",
        "length",
        "rate",
        "low",
        "high",
    ]
    words = summary[summary.unit == "word"].set_index(["condition", "level_db"])
    spoken = pd.read_csv(tones).assign(n=lambda rows: rows.wrd.str.split().str.len()).groupby("sex").n.sum()
    assert words.loc["clean"].errors.item() == 0
    for pair in ("FF", "FM", "MF", "MM"):
        assert (words.rate[pair, 30], words.length[pair, 30]) == (0, 2 * spoken[pair[0]])
        assert words.rate[pair, -20] > 70
    assert {path.suffix for path in (tmp_path / "figures").glob("talkers.*")} == {".pdf", ".png"}
    assert "too few for an interval" in capsys.readouterr().out


def test_a_model_that_follows_the_louder_talker_is_explained(tmp_path):
    corpus = make_corpus(tmp_path / "corpus", speakers=10, utterances=6)
    analysis = analysed(stored([loudest, deaf], corpus, tmp_path, tir=[-20, -6, 6, 20], pairs=["FM"], sets=2))
    assert analysis.leakage("loudest", ("FM", 20))[0] == 0
    assert analysis.leakage("loudest", ("FM", -20))[0] > 25
    assert -6 < analysis.takeover_level("loudest", "FM")[0] < 6
    assert -6 < analysis.half_error_level("loudest", "FM")[0] < 20
    assert analysis.takeover_level("deaf", "FM")[0] == -np.inf
    assert np.isnan(analysis.advantage("deaf", "loudest", "FM").value)
    assert tuple(analysis.differences().iloc[0][["difference", "low", "high"]]) == (100, 100, 100)


def test_a_known_advantage_in_decibels(tones, tmp_path):
    results = stored([loudest], tones, tmp_path, "noise", noise=["white"], snr=range(-30, 10, 5))
    shifted = results.counts.assign(model="better", level_db=results.counts.level_db - 5)
    models = results.models | {"better": results.models["loudest"]}
    analysis = Analysis(pd.concat([results.counts, shifted]), models, results.conditions)
    assert analysis.advantage("better", "loudest", "white") == pytest.approx((5, 5, 5))


def test_a_stopped_sweep_shows_nothing_partial_and_resumes(tones, tmp_path):
    calls, limit = [], 9

    def flaky(arrays):
        if len(calls) == limit:
            raise KeyboardInterrupt
        calls.append(len(arrays))
        return loudest(arrays)

    with pytest.raises(KeyboardInterrupt):
        stored([flaky], tones, tmp_path / "a", tir=[0, 6])
    with pytest.raises(InputError, match="has not finished"):
        robustmix.load_results(tmp_path / "a")
    limit = None
    resumed = stored([flaky], tones, tmp_path / "a", tir=[0, 6])
    assert calls == [5] * 9 + [2] * 9 + [5] * 15  # Between them, the model shows that it is the same.
    pd.testing.assert_frame_equal(
        ordered(resumed), ordered(stored([flaky], tones, tmp_path / "b", tir=[0, 6]))
    )
    calls.clear()
    stored([flaky], tones, tmp_path / "a", tir=[0, 3, 6])
    assert calls == [2] * 24 + [2] * 24


def test_other_settings_or_another_model_are_not_mixed_into_a_folder(tones, tmp_path):
    stored([loudest], tones, tmp_path, tir=[0])
    with pytest.raises(InputError, match=r"another seed \(0, now 1\)"):
        stored([loudest], tones, tmp_path, tir=[0], seed=1)
    with pytest.raises(InputError, match="another model named loudest"):
        stored([robustmix.load_recognizer(deaf, name="loudest")], tones, tmp_path, tir=[0])


def test_changed_audio_or_a_function_with_other_weights_is_noticed(tones, tmp_path):
    def engine(words):
        return lambda arrays: [words] * len(arrays)

    corpus = shutil.copytree(tones.parent, tmp_path / "corpus")
    stored([engine("aa")], corpus, tmp_path / "a", tir=[0])
    stored([engine("")], corpus, tmp_path / "b", tir=[0])
    with pytest.raises(InputError, match="other outputs"):
        stored([engine("")], corpus, tmp_path / "a", tir=[0])
    with pytest.raises(InputError, match="different outputs"):
        robustmix.load_results(tmp_path / "a", tmp_path / "b")
    audio.write(corpus / "s0u0.wav", audio.read(corpus / "s0u0.wav")[::-1])
    with pytest.raises(InputError, match="another data"):
        stored([engine("aa")], corpus, tmp_path / "a", tir=[0])


def test_runs_are_joined_only_if_their_mixtures_are_the_same(tones, tmp_path):
    stored([loudest], tones, tmp_path / "a", tir=[30])
    stored([deaf], tones, tmp_path / "b", tir=[0, 30])
    assert run(f"report {tmp_path}/a {tmp_path}/b --out {tmp_path}/joined") == 0
    assert set(pd.read_csv(tmp_path / "joined" / "differences.csv").level_db.dropna()) == {30}
    for name, options in {"seed": {"seed": 1}, "sets": {"sets": 2}}.items():
        stored([deaf], tones, tmp_path / name, tir=[30], **options)
        with pytest.raises(InputError, match="mixtures differ"):
            robustmix.load_results(tmp_path / "a", tmp_path / name)


def test_two_processes_give_the_results_of_one(tones, tmp_path):
    command = f"-m robustmix sweep talkers {MODEL}"
    arguments = f"{command} --data {tones} --out {tmp_path}/two --tir 0 --names loudest".split()
    subprocess.run(
        [*two_processes(), *arguments], check=True, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    )
    alone = stored([loudest], tones, tmp_path / "one", tir=[0])
    pd.testing.assert_frame_equal(ordered(robustmix.load_results(tmp_path / "two")), ordered(alone))


def written_ratio_errors(manifest):
    rows = pd.read_csv(manifest)
    clean = rows[rows.condition == "clean"].set_index("source_id")
    for row in rows[rows.condition != "clean"].itertuples():
        target = audio.read(manifest.parent / clean.wav[row.source_id]) / clean.gain[row.source_id]
        yield abs(
            power_db(target)
            - power_db(audio.read(manifest.parent / row.wav) / row.gain - target)
            - row.level_db
        )


def test_written_mixtures_hold_their_ratio_even_near_the_rounding_noise(tones, tmp_path):
    manifest = robustmix.mix(["talkers", "noise"], tones, tmp_path, tir=[-10, 30], snr=[55], noise=["pink"])
    assert max(written_ratio_errors(manifest)) < 0.01


def test_written_librispeech_mixtures_hold_their_ratio(data, tmp_path):
    corpus = robustmix.open_corpus(data / "LibriSpeech")
    some = corpus.test()[::20]
    corpus.readers, corpus._read = {"test": lambda: some}, {}
    assert max(written_ratio_errors(robustmix.mix("talkers", corpus, tmp_path, tir=[0, 30]))) < 0.01


@pytest.mark.parametrize("form", ["csv", "jsonl", "txt"])
def test_mix_then_score_equals_a_sweep(tones, tmp_path, form):
    manifest = robustmix.mix("talkers", tones, tmp_path / "mixed", tir=[-20, 30], pairs=["FM"])
    rows = pd.read_csv(manifest)
    heard = list(
        zip(rows.ID, rows.wav, loudest([audio.read(manifest.parent / wav) for wav in rows.wav]), strict=True)
    )
    lines = {
        "csv": ["Id;Text", *(f"{name};{text.upper()}" for name, _, text in heard)],
        "jsonl": [json.dumps({"file": wav, "text": text}) for _, wav, text in heard],
        "txt": [f"{name} \x1b[38;5;71m{text}\x1b[0m" for name, _, text in heard],
    }[form]
    transcripts = tmp_path / f"engine.{form}"
    transcripts.write_text("\n".join(lines[:-1]))
    with pytest.raises(InputError, match=f"no transcript for {heard[-1][0]}"):
        robustmix.score(manifest.parent, transcripts)
    transcripts.write_text("\n".join(lines))
    robustmix.score(manifest.parent, transcripts)
    stored([loudest], tones, tmp_path / "swept", tir=[-20, 30], pairs=["FM"])
    both = robustmix.load_results(manifest.parent, tmp_path / "swept").counts.groupby("model")
    totals = both[["substitutions", "length", "leaked"]].sum()
    assert totals.loc["engine"].tolist() == totals.loc["loudest"].tolist()


def test_effects_are_swept_by_strength(tones, tmp_path):
    assert run(f"sweep effects {MODEL} --data {tones} --out {tmp_path} --effects lowpass speed") == 0
    rates = (
        pd.read_csv(tmp_path / "summary.csv").query("unit == 'word' and condition == 'lowpass'").rate.tolist()
    )
    assert rates == sorted(rates, reverse=True)
    assert (rates[0] > 50, rates[-1]) == (True, 0)


def test_a_silent_utterance_is_named_and_counted(tones, tmp_path):
    shutil.copytree(tones.parent, tmp_path / "corpus")
    soundfile.write(tmp_path / "corpus" / "s1u1.wav", 0 * audio.read(tones.with_name("s1u1.wav")), RATE)
    results = stored([loudest], tmp_path / "corpus", tmp_path, tir=[0])
    assert results.notes == ["Utterances left out as silent: 1 (s1u1)."]
    assert "s1u1" not in " ".join([*results.trials.utterance, *results.trials.interferers])


def test_results_of_a_newer_format_are_refused(tones, tmp_path):
    stored([loudest], tones, tmp_path, tir=[0])
    connection = sqlite3.connect(tmp_path / "results.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(InputError, match="newer robustmix"):
        robustmix.load_results(tmp_path)


def test_a_second_run_into_a_folder_is_refused(tones, tmp_path):
    with claimed(tmp_path):
        command = [sys.executable, "-m", "robustmix", "mix", "noise", "--data", tones, "--out", tmp_path]
        second = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (second.returncode, "another run is writing" in second.stderr) == (2, True)


def test_a_users_manifest_is_never_overwritten(tones, capsys):
    before = tones.read_bytes()
    assert (
        run(f"mix noise --data {tones} --out {tones.parent}")
        == run(f"prepare {tones} --out {tones.parent}")
        == 2
    )
    assert (tones.read_bytes(), capsys.readouterr().err.count("would be overwritten")) == (before, 2)


def test_without_sex_labels_the_talker_sweep_has_one_curve(tones, tmp_path):
    table = pd.read_csv(tones).drop(columns="sex")
    table.assign(wav=[tones.parent / name for name in table.wav]).to_csv(tmp_path / "m.csv", index=False)
    trials = robustmix.sweep("talkers", loudest, tmp_path / "m.csv", tmp_path / "out", tir=[-20, 20]).trials
    mixed = trials[trials.condition != "clean"]
    assert set(mixed.condition) == {"talker"} and len(mixed) == 2 * len(table)
    assert (mixed.interferers.str[:2] != mixed.utterance.str[:2]).all()
    assert list((mixed.hypothesis == mixed.reference).groupby(mixed.level_db).mean()) == [0, 1]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["a,ok.wav,s1,,x", "b,ok.wav,s2,,x"], "--pairs FM", "labelled F or M"),
        (["a,ok.wav,,F,x", "b,ok.wav,,F,x"], "--pairs FF", "need speaker labels"),
        (["a,ok.wav,s1,F,x", "b,ok.wav,s1,F,x"], "", "one speaker only"),
        (["a,ok.wav,s1,F,x", "b,ok.wav,s2,M,x"], "--pairs FF", "pair FF cannot be made"),
        (["a,ok.wav,s1,F,x", "b,nan.wav,s2,M,x"], "", "nan.wav holds NaN"),
        (["a,ok.wav,s1,F,x", "b,cut.flac,s2,M,x"], "", "cut.flac"),
        (["a,ok.wav,s1,F,x", "b,empty.wav,s2,M,x"], "", "row 3: cannot read"),
        (["a,ok.wav,s1,F,x", "b,ok.wav,s2,M,x"], "--tirs 3", "unrecognized arguments: --tirs"),
        (["a,ok.wav,s1,F,x", "b,ok.wav,s2,M,x"], "--tir nan", "levels must be numbers"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(tmp_path, capsys, rows, options, message):
    soundfile.write(tmp_path / "ok.wav", noise(), RATE)
    soundfile.write(tmp_path / "nan.wav", np.full(100, np.nan), RATE, subtype="FLOAT")
    (tmp_path / "cut.flac").write_bytes(audio.encode(noise(), "FLAC")[:9000])
    (tmp_path / "empty.wav").touch()
    (tmp_path / "m.csv").write_text("\n".join(["ID,wav,spk_id,sex,wrd", *rows]))
    assert run(f"sweep talkers {MODEL} --data {tmp_path}/m.csv --out {tmp_path}/out {options}") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_help_loads_nothing_heavy():
    code = "import sys, robustmix.cli as c; c.main(['train', 'crdnn', '--typo', '1']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "robustmix.cli" in loaded
    assert not {"numpy", "torch", "pandas"} & set(loaded)


@pytest.mark.parametrize("command", ["prepare {data}", "mix noise --data {data} --noise white --snr 0"])
def test_a_command_run_again_spares_a_manifest_that_was_edited(command, tones, tmp_path, capsys):
    command, manifest = f"{command.format(data=tones)} --out {tmp_path}", tmp_path / "manifest.csv"
    assert (run(command), run(command)) == (0, 0)
    written = manifest.read_text()
    manifest.write_text(edited := written.replace(" aa", " corrected"))
    assert (run(command), manifest.read_text()) == (2, edited)
    assert "manifest.csv has been edited" in capsys.readouterr().err
    manifest.unlink()
    assert (run(command), manifest.read_text()) == (0, written)
