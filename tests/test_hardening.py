"""Whole runs of harden, on a tiny w2v-BERT that learns the language of tones."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import robustmix
from helpers import RATE, WORDS, make_corpus, noise, peak_hz, run, say, two_processes
from robustmix import hardening
from robustmix.augment import Speed
from robustmix.corpus import AudioCache
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.hardening.recordings import open_recordings
from robustmix.hardening.teacher import in_style_of
from robustmix.runs import plan_runs, split_arguments
from robustmix.scoring.doubt import is_doubtful
from robustmix.training import SharedEpochCounter
from robustmix.training.batching import Examples
from robustmix.training.data import read_data
from robustmix.training.hparams import load_hparams

tf = pytest.importorskip("transformers")
import tiny_transformers as tiny  # noqa: E402

QUICK = "--batch_seconds 8 --tir 6 --snr 20 --precision fp32 --device cpu"
SHORT = "--number_of_epochs 2 --steps_per_epoch 40 --lr 0.003 --augmentations noise --max_clean_loss 10"


def command(model, data, out, options=SHORT):
    return f"harden {model} --data {data} --out {out} {QUICK} {options}"


def rates(folder):
    summary = pd.read_csv(folder / "summary.csv").query("unit in ['word', 'word change']")
    return summary.pivot_table("rate", "condition", "model", sort=False).set_axis(["before", "after"], axis=1)


def weights(folder):
    return load_file(folder / "model" / "model.safetensors")


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """It lacks the letters of half the words."""
    folder = tmp_path_factory.mktemp("untrained")
    tokenizer = tiny.ctc_tokenizer(folder, tiny.labelled("AEIOUXYZ"))
    shape = {"hidden_size": 32, "output_hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = tf.Wav2Vec2BertConfig(
        vocab_size=len(tokenizer), num_hidden_layers=2, conv_depthwise_kernel_size=7, **shape
    )
    torch.manual_seed(0)
    for part in (tf.Wav2Vec2BertForCTC(config), tf.SeamlessM4TFeatureExtractor(), tokenizer):
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def general(untrained, training_tones, tmp_path_factory):
    """The run in which it learnt clean tones from their transcripts."""
    out = tmp_path_factory.mktemp("general")
    options = "--curriculum clean --number_of_epochs 1 --steps_per_epoch 400 --lr 0.04 --batch_seconds 4"
    assert run(command(f"hf:{untrained}", training_tones, out, options)) == 0
    return out


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("client"), speakers=12, utterances=6, seed=5)


@pytest.fixture(scope="module")
def recordings(client, tmp_path_factory):
    """The client's audio alone."""
    folder = tmp_path_factory.mktemp("recordings")
    for path in client.parent.glob("*.wav"):
        shutil.copy(path, folder)
    return folder


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    manifest = make_corpus(tmp_path_factory.mktemp("other"), seed=9)
    manifest.write_text(manifest.read_text().replace(",s0,", ",t0,"))
    return manifest


@pytest.fixture(scope="module")
def hardened(general, recordings, other, tmp_path_factory):
    out = tmp_path_factory.mktemp("hardened")
    assert run(command(general, recordings, out, f"{SHORT} --test {other}")) == 0
    return out


def test_transcripts_teach_a_new_alphabet(general):
    assert rates(general).before["clean"] > 90 and rates(general).after["clean"] < 10
    assert {"W", "H", "S", "T"} <= set(tf.AutoTokenizer.from_pretrained(general / "model").get_vocab())


def test_without_transcripts_it_errs_less_in_noise_and_no_more_on_clean_speech(hardened):
    found = rates(hardened)
    assert found.after["white"] < found.before["white"] - 10
    assert found.after["clean"] <= found.before["clean"] + 5
    assert not (hardened / "model" / "model.json").exists()


def test_the_card_has_the_reports_figures_and_nothing_private(hardened, recordings):
    card, found = (hardened / "model" / "README.md").read_text(), rates(hardened)
    row = next(line for line in card.splitlines() if line.startswith("| white")).split("|")
    assert [float(cell.split()[0]) for cell in row[3:5]] == pytest.approx(list(found.loc["white"]), abs=0.051)
    for path in (hardened / "model").glob("*.[jm]*[nd]"):
        assert str(recordings.parent) not in path.read_text() and "s0u0" not in path.read_text()


def test_the_model_opens_in_a_pipeline_without_robustmix(hardened, other):
    code = (
        "import sys, soundfile, transformers; sys.modules['robustmix'] = None; "
        f"heard = transformers.pipeline('automatic-speech-recognition', {str(hardened / 'model')!r}, device='cpu'); "
        f"print(heard(soundfile.read({str(other.parent / 's0u0.wav')!r}, dtype='float32')[0])['text'])"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    trials = robustmix.load_results(hardened).trials.query("utterance == 's0u0' and condition == 'clean'")
    assert said.split() == trials[trials.model.str.endswith("clean hardened")].output.item().split() != []


def test_a_moved_model_is_not_tested_on_its_recordings(hardened, client, tmp_path):
    moved = shutil.copytree(hardened / "model", tmp_path / "moved")
    for model in (moved, f"hf:{moved}"):
        with pytest.raises(robustmix.InputError, match="trained or chosen on every"):
            robustmix.sweep("noise", model, client, tmp_path / "out")


def test_a_finished_run_keeps_its_model_and_an_edited_card(
    hardened, general, recordings, other, tmp_path, capsys
):
    out = shutil.copytree(hardened, tmp_path / "out")
    (out / "model" / "README.md").write_text("mine")
    written = (out / "model" / "model.safetensors").stat().st_mtime_ns
    assert run(command(general, recordings, out, f"{SHORT} --test {other}")) == 0
    assert (out / "model" / "model.safetensors").stat().st_mtime_ns == written
    assert (out / "model" / "README.md").read_text() == "mine"
    for change in (
        "--imitated_layers 2",
        "--crop_seconds 0.5",
        "--steps_per_epoch 9",
        "--max_clean_loss 0",
        "--teacher py:helpers:loudest",
    ):
        assert run(command(general, recordings, out, f"{SHORT} --test {other} {change}")) == 2
        assert "holds a run with another" in capsys.readouterr().err


def test_a_killed_run_resumes_to_the_same_weights(hardened, general, recordings, other, tmp_path):
    line = command(general, recordings, tmp_path, f"{SHORT} --test {other} --ckpt_interval_steps 3")
    process = subprocess.Popen([sys.executable, "-m", "robustmix", *line.split()])
    while not ((tmp_path / "train_log.csv").exists() and any(tmp_path.glob("save/*during*"))):
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert not (tmp_path / "model").exists()
    assert run(line) == 0
    torch.testing.assert_close(weights(tmp_path), weights(hardened), atol=0, rtol=0)


def test_two_processes_train_lora_with_checkpointing_and_accumulation(general, recordings, other, tmp_path):
    keys = "--lora_rank 4 --imitated_layers 2 --frozen_layers 0 --gradient_checkpointing true"
    keys += " --grad_accumulation_factor 2 --valid_share 0.25 --train_snr_db 15 25"
    line = command(
        general, recordings, tmp_path, f"{SHORT} --test {other} {keys} --lr 0.02 --batch_seconds 2"
    )
    subprocess.run([*two_processes(), "-m", "robustmix", *line.split()], check=True)
    before, after = weights(general), weights(tmp_path)
    changed = {
        name: after[name] - before[name] for name in before if not torch.equal(before[name], after[name])
    }
    assert before.keys() == after.keys() and changed
    ranks = [
        torch.linalg.matrix_rank(step, atol=1e-4) for name, step in changed.items() if ".layers." in name
    ]
    assert 0 < max(ranks) <= 4
    assert all(".layers." in name or ".feature_projection." in name for name in changed)


def talk(path, sentences, seed):
    """Sentences with long pauses between them: 3.4 s for each."""
    rng = np.random.default_rng(seed)
    said = [say(rng.choice(list(WORDS), 6, replace=False), rng.uniform(0.05, 0.3)) for _ in range(sentences)]
    sound = np.concatenate([part for one in said for part in (one, np.zeros(35_000, np.float32))])
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound + noise(len(sound), 1e-3), RATE)
    return path


def test_one_long_recording_is_enough_and_the_report_speaks_of_change(general, other, tmp_path, capsys):
    recording, out = talk(tmp_path / "talk.flac", 72, 3), tmp_path / "out"
    options = f"{SHORT} --lr 0.01 --train_snr_db 10 20 --max_clean_loss 30 --test_minutes 0.17"
    assert run(command(general, recording, out, options)) == 0
    for shown in (capsys.readouterr().out, (out / "model" / "README.md").read_text()):
        assert "no error rate" in shown and "word change" in shown.lower() and "WER" not in shown
        assert "say nothing of others" in shown
    found = rates(out)
    assert found.before["clean"] == 0 < found.before["white"]
    assert "talker" in found.index and "are played" in (out / "report.html").read_text()

    robustmix.sweep("noise", out, other, tmp_path / "larger", noise=["white"], snr=[20])
    page = (tmp_path / "larger" / "report.html").read_text()
    assert "are played" not in page and "stretches" not in page

    shutil.copy(recording, tmp_path / "renamed.flac")
    for rows in ("renamed.flac,,,aa", "renamed.flac,100,104,aa"):
        (tmp_path / "same.csv").write_text(f"wav,start_s,stop_s,wrd\n{rows}\n")
        with pytest.raises(robustmix.InputError, match="trained or chosen on every"):
            robustmix.sweep("noise", out, tmp_path / "same.csv", tmp_path / "leaked", noise=["white"])


def divided(data, options=""):
    line = f"pretrained/ctc --init_from hf:any --data_folder {data} {options}"
    hparams = load_hparams(plan_runs(*split_arguments(line.split()))[0][0])
    return read_data(hparams, *open_recordings(hparams), untranscribed=True)


def test_long_recordings_are_told_apart_by_their_sound_and_their_speakers(tmp_path):
    for index in range(3):
        talk(tmp_path / "ours" / f"call{index}.wav", 15, index)
        talk(tmp_path / "theirs" / f"call{index}.wav", 10, 10 + index)
    assert divided(tmp_path / "ours", f"--test_folder {tmp_path}/theirs").test

    shutil.copy(tmp_path / "ours" / "call1.wav", tmp_path / "theirs" / "copy.wav")
    (tmp_path / "theirs" / "copy.txt").write_text("aa iy")
    with pytest.raises(robustmix.InputError, match=r"the same audio .*: copy"):
        divided(tmp_path / "ours", f"--test_folder {tmp_path}/theirs")

    talk(tmp_path / "few" / "ann" / "first.wav", 45, 20)
    talk(tmp_path / "again" / "ann" / "second.wav", 5, 21)
    with pytest.raises(robustmix.InputError, match="speaker ann in both"):
        divided(tmp_path / "few", f"--test_folder {tmp_path}/again")


def test_without_a_training_split_the_test_split_stays_the_test(client, tmp_path):
    shutil.copytree(client.parent, tmp_path, dirs_exist_ok=True)
    rows = pd.read_csv(tmp_path / client.name)
    (tmp_path / client.name).unlink()
    held = rows.spk_id.isin(["s1"])
    rows[held].to_csv(tmp_path / "test.csv", index=False)
    rows[~held].to_csv(tmp_path / "dev.csv", index=False)
    data = divided(tmp_path)
    assert {u.id for u in data.test} == set(rows.ID[held])
    assert {u.id for u in data.train + data.valid} == set(rows.ID[~held])


@pytest.mark.parametrize("columns", [["wav", "spk_id"], ["duration", "sex"]])
def test_a_spreadsheet_needs_no_transcripts_and_an_unrelated_one_is_no_manifest(
    columns, client, recordings, tmp_path
):
    shutil.copytree(recordings, tmp_path, dirs_exist_ok=True)
    pd.read_csv(client).reindex(columns=columns).to_csv(tmp_path / "log.csv", index=False)
    data = divided(tmp_path)
    found = data.train + data.valid + data.test
    assert len(found) >= 70 and len({u.voice for u in found}) == (12 if "spk_id" in columns else len(found))


def test_a_lone_test_speaker_is_tested_in_noise(general, recordings, other, tmp_path):
    rows = pd.read_csv(other).query("spk_id == 't0'")
    rows.assign(wav=[other.parent / name for name in rows.wav]).to_csv(tmp_path / "one.csv", index=False)
    line = command(general, recordings, tmp_path / "out", f"{SHORT} --test {tmp_path}/one.csv")
    assert run(line) == 0
    assert {name for name in rates(tmp_path / "out").index if "clean" not in name} == {"white"}


def wayward(arrays):
    """A teacher that is right, but runs away on a third of the utterances."""
    from helpers import loudest

    return [
        "aa " * 60 if len(array) % 3 == 0 else text
        for array, text in zip(arrays, loudest(arrays), strict=True)
    ]


def test_a_stronger_teacher_is_learnt_and_its_runaways_are_not(untrained, recordings, other, tmp_path):
    options = f"--teacher py:test_hardening:wayward --test {other} --curriculum clean --steps_per_epoch 400"
    assert (
        run(
            command(
                f"hf:{untrained}",
                recordings,
                tmp_path,
                f"{options} --number_of_epochs 1 --lr 0.04 --batch_seconds 4",
            )
        )
        == 0
    )
    assert rates(tmp_path).after["clean"] < 15
    assert any("doubtful" in note for note in json.loads((tmp_path / "training.json").read_text())["notes"])


def test_robustmixs_own_model_is_hardened_without_transcripts(trained, recordings, other, tmp_path):
    assert run(command(trained, recordings, tmp_path, f"{SHORT} --snr 0 --test {other}")) == 0
    assert rates(tmp_path).after["white"] < rates(tmp_path).before["white"] - 10
    assert robustmix.load_recognizer(tmp_path).name == "crdnn clean hardened"


def test_nothing_is_exported_where_training_does_not_help(general, client, tmp_path, capsys):
    assert run(command(general, client, tmp_path, "--number_of_epochs 1 --steps_per_epoch 2 --lr 1e-12")) == 2
    assert "nothing is exported" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()


def test_training_that_harms_clean_speech_is_taken_back_until_it_does_not(
    general, client, tmp_path, monkeypatch
):
    keep = hardening.keep_harmless

    def overshot(brain, teaching, *others):
        with torch.no_grad():
            for name, weight in brain.network.named_parameters():
                if name in teaching.start:
                    weight.add_(weight - teaching.start[name], alpha=19)
        return keep(brain, teaching, *others)

    monkeypatch.setattr(hardening, "keep_harmless", overshot)
    monkeypatch.setattr(hardening.harmless, "_SHARES", (1.0, 0.05))
    assert run(command(general, client, tmp_path, f"{SHORT} --valid_share 0.25")) == 0
    chosen = json.loads((tmp_path / "training.json").read_text())["validation"]
    assert chosen["share kept"] < 1 and chosen["clean after"] <= chosen["clean before"] + 10


def silent(arrays):
    return [""] * len(arrays)


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        ("py:helpers:loudest", "{recordings}", "", "cannot be trained"),
        ("hf:{moonshine}", "{recordings}", "", "cannot be trained"),
        ("{general}", "{other}", "", "hardening needs 60"),
        ("{general}", "{recordings}", "--teacher py:test_hardening:silent", "next to no speech"),
        ("{general}", "{recordings}", "--frozen_layers 1", "frozen_layers cannot be 1"),
        ("{general}", "{recordings}", "--curriculum stock", "use a policy"),
        ("{general}", "{client}", "--test {client}", "in both its"),
        ("{general}", "{recordings}", "--test {client}", "the same audio"),
    ],
)
def test_what_cannot_work_gets_one_line_and_no_training(
    model, data, options, message, general, recordings, client, other, tmp_path, capsys
):
    places = {"general": general, "recordings": recordings, "client": client, "other": other}
    places["moonshine"] = tiny.moonshine(tmp_path / "moonshine")
    capsys.readouterr()
    assert run(command(model, data, tmp_path / "out", options).format(**places)) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out" / "save").exists()


@pytest.mark.parametrize(
    ("said", "seconds", "doubtful"),
    [
        ("Yes.", 1, False),
        ("he hoped there would be stew for dinner, turnips and carrots", 4, False),
        ("今天天气很好我们去公园吧", 4, False),
        ("Thank you.", 12, True),
        ("[music playing]", 2, True),
        ("and then he said, " * 12, 14, True),
        ("he hoped there would be stew for dinner, turnips and carrots", 1, True),
    ],
)
def test_doubt(said, seconds, doubtful):
    assert is_doubtful(said, seconds) == doubtful


def test_a_plain_transcript_takes_the_models_style_and_keeps_its_own_words():
    assert (
        in_style_of("Well, Mister Quilter is hear.", "WELL MISTER QUILTER IS HERE")
        == "Well, Mister Quilter is here"
    )


def test_an_excerpt_is_cut_from_the_varied_speech_that_the_teacher_hears_too(tones):
    utterance, words = robustmix.open_corpus(tones).test()[0], Tokenizer.train(["a"], "char", 0)
    examples = Examples(words, AudioCache(), None, SharedEpochCounter(1), 0, 0.5, Speed(0.5))
    clip, _ = examples(utterance, "", utterance.id)
    assert len(clip.samples) == 8000
    assert min(abs(peak_hz(clip.samples) - WORDS[word] / 2) for word in utterance.text.split()) < 5
