"""Sweeps from a YAML file: shipped and a user's, with other talkers, without speech, and without transcripts."""

import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

import robustmix
from helpers import RATE, ROOT, WORDS, loudest, make_corpus, noise, run, say, strengths, tone
from robustmix import InputError
from robustmix.augment import NoSpeech
from robustmix.corpus import Utterance
from robustmix.recognizers import Model
from robustmix.sweeps import played
from robustmix.sweeps.condition_files import ConditionFile
from robustmix.sweeps.curves import SweepOptions
from robustmix.sweeps.judge import Judge
from robustmix.sweeps.plan import Plan, Trial


def conditions(folder, step, levels="levels: [0]"):
    path = folder / "mine.yaml"
    steps = "".join(f"            - !name:robustmix.augment.{line}\n" for line in step.split("\n"))
    path.write_text(f"curves:\n    mine:\n        {levels}\n        steps:\n{steps}")
    return path


def plan(name, data, **options):
    options = SweepOptions(**options)
    return Plan(robustmix.open_corpus(data), ConditionFile(name, options).curves, options)


def page(folder):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", (folder / "report.html").read_text())).split())


def everything(arrays):
    """A recogniser that writes every tone that there is, in order of onset."""
    found = [strengths(samples) > 0.02 for samples in arrays]
    return [" ".join(list(WORDS)[w] for w in np.argsort(f.argmax(0)) if f[:, w].sum() > 2) for f in found]


@pytest.mark.parametrize("name", [path.stem for path in ROOT.glob("hparams/conditions/*.yaml")])
def test_shipped_conditions_need_nothing_but_speech_and_all_differ(name, tones):
    made = plan(name, tones)
    mixtures = [
        clip.samples for clip, _ in made.render_all(made.utterances[0], [*made.cases(made.utterances[0])])
    ]
    assert len({samples.tobytes() for samples in mixtures}) == len(made.conditions) > 5


def test_version_1_of_the_standard_conditions_plays_what_it_always_played(tones):
    """If this fails, the scorecard needs a new version."""
    made = plan("standard", tones)
    found = [made.render(made.utterances[5], condition)[1].signature for condition in made.conditions]
    assert {condition.facts.scorecard for condition in made.conditions[1:]} == {"standard, version 1"}
    expected = [2.173, 2.066, 1.688, 1.909, 2.107, 1.785, 2.082, 1.734, 0.4, 2.173, 1.839, -0.303, 1.076]
    assert found == pytest.approx(expected, abs=2e-3)


def test_the_standard_conditions_cannot_be_bent(tones, tmp_path):
    text = (ROOT / "hparams/conditions/standard.yaml").read_text()
    (tmp_path / "standard.yaml").write_text(text.replace("[15, 5]", "[30, 25]"))
    with pytest.raises(InputError, match="is not the standard conditions"):
        robustmix.sweep(tmp_path / "standard.yaml", loudest, tones, tmp_path / "out")
    for option in ({"noise": "white"}, {"level": "active"}, {"rooms": tmp_path}):
        with pytest.raises(InputError, match="would do nothing"):
            robustmix.sweep("standard", loudest, tones, tmp_path / "out", **option)


def test_the_scorecard_is_the_capped_mean_and_its_code_follows_the_test(tones, tmp_path):
    titles = set()
    for seed in (0, 1):
        results = robustmix.sweep("standard", loudest, tones, out := tmp_path / str(seed), seed=seed)
        titles.add((out / "tables/scorecard.tex").read_text().splitlines()[0])
    rows = results.counts.query("condition != 'clean' and length > 0")
    capped = np.minimum(rows.substitutions + rows.deletions + rows.insertions, rows.length)
    card = pd.read_csv(out / "tables/scorecard.csv", index_col=0).loudest
    assert card["Mean, without clean"] == pytest.approx(100 * capped.sum() / rows.length.sum(), abs=0.05)
    assert len(card) == 15 and len(titles) == 2


def test_a_scorecard_of_other_steps_has_another_code(tones, tmp_path):
    titles = set()
    for snr in (20, -10):
        path = conditions(tmp_path, f"AddNoise {{snr_db: {snr}}}", "")
        path.write_text(f"scorecard: ours\n{path.read_text()}")
        robustmix.sweep(path, loudest, tones, tmp_path / str(snr))
        titles.add((tmp_path / str(snr) / "tables/scorecard.tex").read_text().splitlines()[0])
    assert len(titles) == 2


def test_a_file_plays_at_most_its_number_of_utterances_from_all_speakers(tones, tmp_path):
    path = conditions(tmp_path, "Speed {factor: 1.1}", "")
    path.write_text(f"utterances: 6\n{path.read_text()}")
    counts = robustmix.sweep(path, loudest, tones, tmp_path / "out").counts
    assert counts.utterance.nunique() == counts.speaker.nunique() == 6


def test_one_steps_level_does_not_move_anothers_draws(tones, tmp_path):
    made = plan(conditions(tmp_path, "PacketLoss {share: level}\nAddTalker", "levels: [0.1, 0.5]"), tones)
    first, second = (made.render(made.utterances[0], c)[0].draws for c in made.conditions[1:])
    assert first[0]["gaps"] != second[0]["gaps"]
    assert [first[1][key] for key in ("utterances", "ratio_db")] == [
        second[1][k] for k in ("utterances", "ratio_db")
    ]


@pytest.mark.parametrize("given", ["AddNoise {snr_db: level}", "AddNoise {snr_db: level, noise: FOLDER}"])
def test_a_step_takes_the_test_half_of_a_folder(given, tones, tmp_path):
    for half in ("train", "test"):
        (tmp_path / "noise" / half).mkdir(parents=True)
        soundfile.write(tmp_path / "noise" / half / f"{half}.wav", noise(), RATE)
    path = conditions(tmp_path, given.replace("FOLDER", str(tmp_path / "noise")))
    made = plan(path, tones, noise=None if "FOLDER" in given else [tmp_path / "noise"])
    assert made.render(made.utterances[0], made.conditions[1])[0].draws[0]["source"] == "test.wav"
    assert made.conditions[1].facts.ratio


@pytest.mark.parametrize(
    ("step", "levels", "message"),
    [
        ("Codec {kbps: 12}", "levels: [6, 12]", "both levels and the word level"),
        ("Codec {kbps: level}", "", "both levels and the word level"),
        ("Codec {kbps: level}", "levles: [6]", "did you mean levels"),
        ("Codec {bitrate: level}", "levels: [6]", "curve mine.*bitrate"),
        ("Codex {kbps: level}", "levels: [6]", "Codex"),
        ("PacketLoss {share: level}", "levels: [10]", "as 0.1 for 10%"),
        ("Reverb {rt60_s: level, rooms: here}", "levels: [1]", "their own RT60"),
        ("PacketLoss {concealed: no}", "", "true or false"),
        ("AddTalker {sex: female}", "", "F, M or none"),
        ("AddTalker {room: 0.5}", "", "such as a Reverb"),
        ("NoSpeech {noise: silence}\nAddNoise", "", "once the speech is gone"),
        ("BandLimit {low_hz: 3400, high_hz: 300}", "", "holds nothing"),
        ("Codec {kbps: level", "levels: [6]", r"mine.yaml, line \d"),
        ("Codec {kbps: level}", "levels: [6]\n        levels: [8]", "duplicate key"),
    ],
)
def test_a_fault_in_the_file_is_named_before_anything_is_played(step, levels, message, tones, tmp_path):
    with pytest.raises(InputError, match=message):
        robustmix.sweep(conditions(tmp_path, step, levels), loudest, tones, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_edited_file_does_not_add_to_the_old_ones_results(tones, tmp_path):
    for kbps in (12, 12):
        robustmix.sweep(conditions(tmp_path, f"Codec {{kbps: {kbps}}}", ""), loudest, tones, tmp_path / "out")
    with pytest.raises(InputError, match="other mixtures"):
        robustmix.sweep(conditions(tmp_path, "Codec {kbps: 16}", ""), loudest, tones, tmp_path / "out")


def test_only_the_words_that_were_played_can_leak():
    words = ["aa", "iy", "uw", "eh", "ow", "ey"]
    samples = np.r_[np.zeros(RATE, np.float32), say(words)]
    (shares,) = played.shares_played([samples], RATE + 3 * 3200 + 1600, 4000)
    assert played.words_within(words, shares) == ["eh", "ow"]
    texts = {"target": "s t", "other": " ".join(words), "decoy": "x y z"}
    judge = Judge(
        Model("m", list), [Utterance(k, "", 0, 1, RATE, v, k) for k, v in texts.items()], "en", False
    )
    trial = Trial("target", "talker", 0.0, 0, ("other",), 0.0, True, (shares,))
    assert [judge.row(t, "s t " + texts["other"])[-4] for t in (trial, trial._replace(played=()))] == [2, 6]


def test_talkers_from_another_corpus_leak_alike_in_a_sweep_in_files_and_when_scored_again(tones, tmp_path):
    others = make_corpus(tmp_path / "others", seed=5)
    step = f"AddTalker {{talkers: {others}, tir_db: level, overlap: 0.5}}"
    with pytest.raises(InputError, match="have the ID"):
        robustmix.sweep(conditions(tmp_path, step), everything, tones, tmp_path / "out")
    others.write_text(re.sub(r"(?m)^s", "guest", others.read_text()).replace(",s0,", ",g0,"))
    swept = robustmix.sweep(tmp_path / "mine.yaml", everything, tones, tmp_path / "out").trials
    assert (
        swept.query("condition == 'mine'").interferers.str.startswith("guest").all()
        and swept.leaked.sum() > 8
    )
    files = pd.read_csv(robustmix.mix(tmp_path / "mine.yaml", tones, tmp_path / "mixed"))
    texts = everything([robustmix.read_audio(tmp_path / "mixed" / wav) for wav in files.wav])
    (tmp_path / "t.txt").write_text("\n".join(map(" ".join, zip(files.ID, texts, strict=True))))
    scored = robustmix.score(tmp_path / "mixed", tmp_path / "t.txt")
    for again in (scored, robustmix.rescore(tmp_path / "out", tmp_path / "again")):
        assert again.counts.leaked.sum() == swept.leaked.sum()


def test_words_without_speech_are_counted_by_the_minute_and_in_no_error_rate(tones, tmp_path):
    def polite(arrays):
        return ["Thank you." * bool(samples.any()) for samples in arrays]

    results = robustmix.sweep("no_speech", polite, tones, tmp_path)
    minutes = sum(u.duration_s for u in robustmix.open_corpus(tones).test()) / 60
    table = pd.read_csv(tmp_path / "invented.csv").groupby("condition").first()
    assert table.rate.to_dict() == pytest.approx(
        {"noise alone": 48 / minutes, "distant babble": 48 / minutes, "silence": 0}, abs=1e-3
    )
    assert table.high["silence"] > 0 and (table.low <= table.rate).all()
    assert set(results.summary.condition) == {"clean", "clean F", "clean M"}
    assert set(results.trials.query("condition != 'clean'").reference) == {""}
    with pytest.raises(InputError, match="speechless=True"):
        robustmix.sweep(robustmix.Curve("hush", [0], lambda _: NoSpeech()), polite, tones, tmp_path / "own")


@pytest.fixture
def recordings(tones, tmp_path):
    for path in tones.parent.glob("*.wav"):
        (tmp_path / "calls" / path.name[:2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "calls" / path.name[:2])
    return tmp_path / "calls"


def stubborn(arrays):
    return ["aa iy"] * len(arrays)


def test_without_transcripts_each_model_is_its_own_reference_and_none_is_ranked(recordings, tones, tmp_path):
    out, options = tmp_path / "out", {"noise": "babble", "snr": [0, 20], "tir": 0}
    results = robustmix.sweep(["noise", "talkers"], [loudest, stubborn], recordings, out, **options)
    rates = results.summary.query("unit == 'word change'").groupby("model").rate.max()
    assert rates.stubborn == 0 and rates.loudest > 20
    assert results.trials.query("model == 'stubborn'").reference.eq("aa iy").all()
    assert not (out / "differences.csv").exists()
    text = page(out).replace("no error", "")
    assert "not how accurate" in text and not re.findall("[Ee]rror|WER|better|beyond chance", text)
    # It hears the clean tones rightly, so its change is its error.
    true, change = (
        robustmix.sweep(
            "noise", loudest, tones, tmp_path / str(use), use_transcripts=use, snr=[0, -20]
        ).summary
        for use in (True, False)
    )
    pd.testing.assert_frame_equal(true.drop(columns="unit"), change.drop(columns="unit"))
    with pytest.raises(InputError, match="references"):
        robustmix.load_results(tmp_path / "True", tmp_path / "False")
    pd.testing.assert_frame_equal(
        robustmix.rescore(tmp_path / "False", tmp_path / "then", data=tones).summary, true
    )
    pd.testing.assert_frame_equal(robustmix.rescore(out, tmp_path / "again").summary, results.summary)


def test_a_runaway_is_no_reference(recordings, tones, tmp_path):
    shortest = min(u.length for u in robustmix.open_corpus(recordings, untranscribed=True).test())

    def looping(arrays):
        return ["so on " * 200 if len(x) == shortest else loudest([x])[0] for x in arrays]

    results = robustmix.sweep("noise", looping, recordings, tmp_path / "out", noise="white", snr=40)
    assert results.counts.length.max() <= 6 and "is empty or runs away" in page(tmp_path / "out")
    robustmix.sweep("noise", looping, tones, tmp_path / "own", noise="white", snr=40, use_transcripts=False)
    assert "do not count" in page(tmp_path / "own")
    robustmix.rescore(tmp_path / "own", tmp_path / "transcribed", data=tones)
    assert "do not count" not in page(tmp_path / "transcribed")


def test_recordings_are_cut_resumed_and_mixed_without_transcripts(recordings, tmp_path):
    soundfile.write(recordings / "s0/long.wav", np.tile(np.r_[say(WORDS), tone(0, 3 * RATE)], 9), RATE)
    for snr in ([20], [20, 0]):
        results = robustmix.sweep("noise", loudest, recordings, tmp_path / "out", noise="white", snr=snr)
    assert (
        results.trials.query("condition == 'clean' and utterance.str.contains('long')").length.tolist()
        == [8] * 9
    )
    assert run(f"mix noise --noise white --snr 0 --data {recordings} --out {tmp_path}/mixed") == 0
    files = pd.read_csv(tmp_path / "mixed/manifest.csv", keep_default_na=False)
    files.assign(hypothesis=np.where(files.condition == "clean", "aa iy", "aa"))[["ID", "hypothesis"]].to_csv(
        tmp_path / "t.csv"
    )
    scored = robustmix.score(tmp_path / "mixed", tmp_path / "t.csv").summary.query("unit == 'word change'")
    assert scored.rate.tolist() == [0, 50]


def test_one_missing_transcript_is_still_a_fault(recordings, tmp_path):
    (recordings / "s0/s0u0.txt").write_text("aa")
    with pytest.raises(InputError, match=r"no \.txt transcript"):
        robustmix.sweep("noise", loudest, recordings, tmp_path / "out")
