"""A run's record is true, its test is unheard, and nothing of the user's is lost."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st

import robustmix
from helpers import RATE, ROOT, SMALL, make_corpus, noise, run, train, write_arpa
from robustmix import audio
from robustmix.corpus.marks import copies, marks
from robustmix.training import data as training_data

SHORT = "--number_of_epochs 2 --augmented_share 0.5 --sweeps noise --noise white"
CRDNN = (ROOT / "hparams" / "crdnn.yaml").read_text()
STORED = ROOT / "tests" / "stored"


def room(seed):
    return noise(4000, seed=seed) * 0.998 ** np.arange(4000, dtype=np.float32)


@pytest.fixture(scope="module")
def finished(training_tones, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    shutil.copytree(training_tones.parent, folder / "corpus")
    audio.write(folder / "noise" / "a.wav", noise())
    audio.write(folder / "rooms" / "a.wav", room(0))
    (folder / "own.yaml").write_text(
        CRDNN + "augmentations: [noise, reverb, !new:robustmix.augment.Clipping [5]]\n"
    )
    assert again(folder) == 0
    return folder


def again(folder, options=""):
    sources = f"--data_folder {folder}/corpus --noise_folder {folder}/noise --rooms_folder {folder}/rooms"
    return run(f"train {folder}/own.yaml {sources} --output_folder {folder}/out {SMALL} {SHORT} {options}")


def edited(name, old, new):
    def edit(folder):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))

    return edit


def heard_speaker(folder):
    return json.loads((folder / "out" / "training.json").read_text())["training speakers"][0]


CHANGES = {
    **{
        option: option
        for option in "--seed 2,--precision bf16,--eval_precision bf16,--lr 0.1,--weight_decay 0,--optimizer adamw,"  # noqa: SIM905
        "--lr_schedule constant,--max_grad_norm 1,--batch_seconds 9,--number_of_epochs 3,--checkpoints_averaged 2,"
        "--grad_accumulation_factor 2,--optimizer_step_limit 3,--remove_vector_weight_decay,--dropout 0,"
        "--freeze encoder.cnn,--vocab_size 14,--train_fraction 0.5,--valid_share 0.5,--curriculum shuffled,"
        "--augmented_share 1,--train_snr_db 0 5,--spliced_share 0.1,--augmentations noise,--sets 2,--level active,"
        "--skip_nonfinite_grads false,--rooms_folder null".split(",")
    },
    "noise": lambda folder: audio.write(folder / "noise" / "a.wav", noise(seed=1)),
    "room": lambda folder: audio.write(folder / "rooms" / "a.wav", room(1)),
    "speech": lambda f: audio.write(p := f / "corpus" / f"{heard_speaker(f)}u0.wav", audio.read(p)[::-1]),
    "transcript": edited("corpus/manifest.csv", " aa ", " iy "),
    "own transform": edited("own.yaml", "Clipping [5]", "Clipping [6]"),
    "probability": edited("own.yaml", "probability: 0.85", "probability: 0.8"),
    "features": edited("own.yaml", "normalise: level", "normalise: utterance"),
    "schedule": edited("own.yaml", "warm_up: 0.1", "warm_up: 0.2"),
    "modules": edited("own.yaml", "seed: 1", "seed: 1\nmodules: {extra: !new:torch.nn.Linear [2, 2]}"),
    "wav_augment": edited(
        "own.yaml", "seed: 1", "seed: 1\nwav_augment: !new:speechbrain.augment.augmenter.Augmenter"
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_whatever_shapes_a_number_is_refused_when_it_changes(name, finished, tmp_path, capsys):
    folder, change = shutil.copytree(finished, tmp_path / "copy"), CHANGES[name]
    assert again(folder, change if isinstance(change, str) else change(folder) or "") == 2
    assert "holds a run with another" in capsys.readouterr().err
    assert (folder / "out" / "training.json").read_text() == (finished / "out" / "training.json").read_text()


def test_a_moved_model_is_not_tested_in_the_noise_or_rooms_that_it_trained_in(finished, tmp_path):
    model = shutil.copytree(finished / "out" / "model", tmp_path / "model")
    for kind, options in (
        ("noise", {"noise": finished / "noise"}),
        ("effects", {"rooms": finished / "rooms"}),
    ):
        with pytest.raises(robustmix.InputError, match="trained on"):
            robustmix.sweep(kind, model, finished / "corpus", tmp_path / kind, **options)


def test_a_large_corpus_that_is_not_decoded_first_is_still_known_by_its_audio(
    finished, tmp_path, monkeypatch
):
    monkeypatch.setattr(training_data, "_DECODED_FIRST_S", 0)
    folder = shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns("out"))
    assert again(folder) == 0
    CHANGES["speech"](folder)
    assert again(folder) == 2


def test_an_edited_record_is_refused_before_a_language_model_is_tuned(
    finished, tmp_path, monkeypatch, capsys
):
    folder = shutil.copytree(finished, tmp_path / "copy")
    write_arpa(folder / "lm.arpa")
    edited("out/training.json", '"fp32"', '"bf16"')(folder)
    monkeypatch.setattr("robustmix.training.export.tune_lm", lambda *_: pytest.fail("it was tuned first"))
    assert again(folder, f"--lm {folder}/lm.arpa") == 2
    assert "training.json has been edited" in capsys.readouterr().err


def test_a_finished_run_keeps_its_record_its_language_model_and_the_users_files(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "moved")
    write_arpa(folder / "lm.arpa")
    mine = [folder / "out" / name for name in ("model/LICENSE", "model/old.ckpt", "save/notes.txt")]
    for path in mine:
        path.write_text("mine")
    assert again(folder, f"--lm {folder}/lm.arpa") == 0
    record = (folder / "out" / "training.json").read_text()
    shutil.rmtree(folder / "out" / "save" / "CKPT+epoch-2")
    assert again(folder, "--precision auto --lanes 1") == 0
    assert (folder / "out" / "training.json").read_text() == record
    assert json.loads(record)["training precision"] == "fp32"
    assert robustmix.load_recognizer(folder / "out").recognizer.lm is not None
    assert [path.read_text() for path in mine] == ["mine"] * 3


@pytest.mark.parametrize(
    "name", ["train_log.csv", "train_log.txt", "run.json", "model/model.json", "thresholds.csv"]
)
def test_a_users_file_under_one_of_a_runs_names_is_kept(name, training_tones, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("[1]")
    assert run(f"train crdnn --data_folder {training_tones} --output_folder {tmp_path} {SMALL} {SHORT}") == 2
    assert (tmp_path / name).read_text() == "[1]"


def test_an_edited_model_is_not_exported_over(finished, tmp_path, capsys):
    folder = shutil.copytree(finished, tmp_path / "copy")
    edited("out/model/model.json", '"language": null', '"language": "fi"')(folder)
    assert again(folder) == 2
    assert "model.json has been edited" in capsys.readouterr().err


@given(st.integers(2000, 200_000), st.floats(0.05, 3), st.integers(0, 99))
def test_a_recording_is_known_again_at_any_volume_and_no_other_is(length, gain, seed):
    sound, other = noise(length, seed=seed), noise(length, seed=seed + 100)
    rounded = audio.to_pcm16(sound * gain) / np.float32(32768)
    assert copies(marks([rounded, other]), marks([noise(50), sound])).tolist() == [1, -1]


def test_real_speech_is_known_again_after_resampling_and_mp3(data, tmp_path):
    sounds = [utterance.load() for utterance in robustmix.open_corpus(data / "LibriSpeech").test()[::20]]
    for index, sound in enumerate(sounds):
        soundfile.write(tmp_path / f"{index:02}.mp3", soxr.resample(sound, RATE, 44_100), 44_100)
    assert copies(marks(map(audio.read, audio.files_in(tmp_path))), marks(sounds)).tolist() == list(range(25))


def split_corpus(folder, change):
    rows = pd.read_csv(make_corpus(folder, speakers=12, utterances=2)).assign(start=None, stop=None)
    (folder / "manifest.csv").unlink()
    splits = {"train": rows[:12].copy(), "valid": rows[12:16].copy(), "test": rows[16:].copy()}
    change(splits)
    for name, part in splits.items():
        part.drop(columns=["duration", "phn", "ground_truth_phn_ends"]).to_csv(
            folder / f"{name}.csv", index=False
        )
    return f"train crdnn --data_folder {folder} --output_folder {folder}/out {SMALL} {SHORT}"


@pytest.mark.parametrize("split", ["valid", "test"])
@pytest.mark.parametrize("form", ["file", "copy", "span"])
def test_audio_in_training_and_another_split_is_refused(split, form, tmp_path, capsys):
    def leak(splits):
        soundfile.write(tmp_path / "copy.flac", audio.read(tmp_path / "s0u0.wav") / 2, RATE)
        cells = (
            ["copy.flac", None, None]
            if form == "copy"
            else ["s0u0.wav", *([800, 9000] if form == "span" else [None] * 2)]
        )
        splits[split].loc[splits[split].index[0], ["wav", "start", "stop"]] = cells

    assert run(split_corpus(tmp_path, leak)) == 2
    assert "the same audio in both its training and" in capsys.readouterr().err


def test_a_speaker_in_training_and_validation_is_said_in_the_report(tmp_path):
    def share(splits):
        splits["valid"].loc[12, "spk_id"] = "s0"

    assert run(split_corpus(tmp_path, share)) == 0
    assert "Validation speakers who are in training too" in (tmp_path / "out" / "report.html").read_text()


def test_a_copy_of_held_out_audio_is_not_trained_on_and_a_moved_model_knows_what_it_heard(finished, tmp_path):
    corpus = shutil.copytree(finished / "corpus", tmp_path / "corpus")
    tested = set(robustmix.load_results(finished / "out").counts.utterance)
    rows = pd.read_csv(corpus / "manifest.csv").set_index("ID")
    shutil.copy(corpus / f"{min(tested)}.wav", corpus / "twin.wav")
    rows.loc["twin"] = rows.loc[min(tested)].replace({f"{min(tested)}.wav": "twin.wav"})
    rows.loc["twin", ["spk_id", "sex"]] = rows.loc[f"{heard_speaker(finished)}u0", ["spk_id", "sex"]]
    rows.to_csv(corpus / "manifest.csv")
    out = train(corpus, tmp_path / "out", SHORT)
    assert "copies of test audio: 1 (twin)" in (out / "report.html").read_text()
    moved = shutil.move(out / "model", tmp_path / "moved")
    swept = robustmix.sweep("noise", moved, finished / "corpus", tmp_path / "swept", noise="white", snr=0)
    assert set(swept.counts.utterance) == tested


@pytest.mark.parametrize("release", ["release_0_2_0", "format2"])
@pytest.mark.parametrize("hparams", ["crdnn", "whole.yaml"])
def test_an_unfinished_run_of_each_format_resumes(release, hparams, training_tones, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = CRDNN[: CRDNN.index("# Each step")] + "optimizer: muon\nlr: 0.004\nweight_decay: 0.2\n"
    whole += "model: !name:robustmix.models.CRDNN {cnn_channels: 2, rnn_size: 32, rnn_layers: 1}\n"
    (tmp_path / "whole.yaml").write_text(whole)
    sizes = "--cnn_channels 2 --rnn_size 32 --rnn_layers 1" * (hparams == "crdnn")
    options = (
        "--number_of_epochs 30 --batch_seconds 8 --curriculum clean --sweeps noise --noise white --snr 0"
    )
    command = (
        f"train {hparams} --data_folder {training_tones} --output_folder run --device cpu {sizes} {options}"
    )
    before = pd.read_csv(shutil.copytree(STORED / release / "run", tmp_path / "run") / "train_log.csv")
    assert run(f"{command} --lr 0.1") == run(f"{command} --batch_seconds 9") == 2
    if (release, hparams) == ("format2", "whole.yaml"):
        assert run(command) == 2
        return
    assert run(f"{command} --precision fp32") == 0
    after = pd.read_csv("run/train_log.csv")
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert (len(after), after.train_loss[len(before)] < 1.3 * before.train_loss.iloc[-1]) == (30, True)


def test_a_model_of_format_2_hears_what_it_heard():
    model = robustmix.load_recognizer(STORED / "format2" / "model", device="cpu")
    expected = json.loads((STORED / "format2" / "model.json").read_text())
    np.testing.assert_allclose(model.embed([noise()])[0], expected["embedding"], atol=1e-3)
    assert len(model.heard) == expected["heard"]


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "fp16", "bf16", "fp32"])
@pytest.mark.parametrize("hparams", ["conformer", "crdnn", "deepspeech2", "las"])
def test_a_gpu_learns_in_each_precision(hparams, precision, training_tones, tmp_path):
    options = (
        "--number_of_epochs 25 --batch_seconds 8 --curriculum clean --sweeps noise --noise white --snr 30"
    )
    command = f"train {hparams} --data_folder {training_tones} --output_folder {tmp_path} {options}"
    assert run(f"{command} --device cuda --precision {precision}") == 0
    assert all(weight.isfinite().all() for weight in torch.load(tmp_path / "model" / "model.ckpt").values())
    assert (
        pd.read_csv(tmp_path / "summary.csv").query("condition == 'clean' and unit == 'word'").rate.item()
        < 30
    )
    scaled = any(tmp_path.glob("save/*/scaler.ckpt"))
    assert scaled == (precision != "fp32")
