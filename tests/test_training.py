import copy
import json
import re
import runpy
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.augment.augmenter import Augmenter
from speechbrain.dataio.dataio import read_audio
from speechbrain.dataio.dataloader import make_dataloader
from speechbrain.dataio.dataset import DynamicItemDataset

import robustmix
from helpers import (
    RATE,
    ROOT,
    SMALL,
    loudest,
    make_corpus,
    noise,
    power_db,
    run,
    train,
    two_processes,
    write_arpa,
)
from robustmix import InputError, audio, parallel
from robustmix.augment import AddNoise, Clip, Curriculum, Policy, Speed
from robustmix.corpus import AudioCache, Utterance
from robustmix.models import CRDNN, LAS
from robustmix.recognizers.folder import load_model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.runs import plan_runs, split_arguments
from robustmix.seeding import generator
from robustmix.tensors import padded
from robustmix.training import AugmentBatch, AugmentItem, SharedEpochCounter, augment_dataset
from robustmix.training.augmentation import build_augmentation
from robustmix.training.batching import Examples, LengthBatches
from robustmix.training.brain import seconds_a_step
from robustmix.training.building import build_model
from robustmix.training.data import read_data
from robustmix.training.hparams import load_hparams
from robustmix.training.lanes import Lanes, divisible
from robustmix.training.muon import Muon
from robustmix.training.precision import uses_float16
from robustmix.training.splicing import Splicer

SHIPPED = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("hparams/**/*.yaml"))


def weights(folder):
    return torch.load(folder / "model" / "model.ckpt")


def recipe(data, out, options):
    script = f"{ROOT}/recipes/train.py {ROOT}/hparams/crdnn.yaml"
    return f"{script} --data_folder {data} --output_folder {out} {SMALL} {options}".split()


def test_a_run_learns_and_leaves_both_sweeps(trained):
    rates = pd.read_csv(trained / "summary.csv").query("unit == 'word'").set_index("condition")
    assert set(rates.index) == {"clean", "clean F", "clean M", "FF", "FM", "MF", "MM", "babble", "white"}
    assert rates.rate["clean"] < 15
    assert rates.rate["FM"].iloc[0] > rates.rate["FM"].iloc[1]
    record = json.loads((trained / "training.json").read_text())
    assert not set(record["training speakers"]) & set(robustmix.load_results(trained).counts.speaker)


@pytest.mark.parametrize(
    "hparams", [name for name in SHIPPED if not re.search("pretrained|conditions", name)]
)
def test_every_shipped_file_trains(hparams, tmp_path):
    corpus = make_corpus(tmp_path / "corpus", speakers=8, utterances=1)
    options = "--number_of_epochs 2 --train_fraction 1 --sweeps noise --noise white --snr 10 --sets 1"
    assert run(f"train {ROOT / hparams} --data_folder {corpus} --output_folder {tmp_path}/out {options}") == 0
    log = pd.read_csv(tmp_path / "out" / "train_log.csv")
    assert (len(log), np.isfinite(log.train_loss).all()) == (2, True)
    assert (tmp_path / "out" / "report.html").exists()


def test_a_baseline_is_validated_on_the_audio_that_the_default_is(training_tones, tmp_path):
    def heard(hparams, *options):
        arguments = [
            hparams,
            "--data_folder",
            str(training_tones),
            "--output_folder",
            str(tmp_path),
            *options,
        ]
        settings = load_hparams(plan_runs(*split_arguments(arguments))[0][0])
        data = read_data(settings)
        validation = build_augmentation(settings, data, build_model(settings, data)).validation
        return np.concatenate(
            [validation(Clip.of(u), generator(0, u.id)).samples for u in data.valid]
        ).tobytes()

    default = heard("conformer")
    assert heard("baselines/stock_crdnn") == heard("baselines/stock_conformer") == default
    assert heard("baselines/stock_crdnn", "--valid_audio", "last_stage") != default


def test_what_the_test_split_leaves_out_is_no_note_on_the_model(tmp_path):
    for split, seed in (("train", 0), ("test", 1)):
        manifest = make_corpus(tmp_path / split, 12, 2, seed)
        manifest.write_text(re.sub(r",s(\d+),", rf",{split}\1,", manifest.read_text()))
        soundfile.write(tmp_path / split / f"stray_{split}.wav", noise(), RATE)
    arguments = ["conformer", "--data_folder", str(tmp_path), "--output_folder", str(tmp_path / "out")]
    data = read_data(load_hparams(plan_runs(*split_arguments(arguments))[0][0]))
    assert "stray_test" in " ".join(data.test_corpus.notes)
    assert ["stray_train" in note for note in data.notes] == [True]


def test_the_cache_grows_to_hold_a_training_set_that_fits_and_no_other():
    hour = [Utterance("u", "", 0, 3600 * RATE, RATE)]
    small = AudioCache(100)
    assert small.holding(hour, 219) is small and small.holding(hour[:0], 219) is small
    cache, loads = small.holding(hour, 220), []
    for key in [*range(60)] * 2:
        cache.get(key, lambda: loads.append(1) or np.empty(60 * RATE, np.float32))
    assert len(loads) == 60


def test_the_models_as_typed_end_in_one_report(training_tones, tmp_path):
    files = " ".join(map(str, sorted(ROOT.glob("hparams/*.yaml"))))
    options = "--number_of_epochs 1 --sweeps noise --noise white --snr 10"
    assert run(f"train {files} --data_folder {training_tones} --output_folder {tmp_path} {options}") == 0
    models = pd.read_csv(tmp_path / "summary.csv").model.unique()
    assert list(models) == ["conformer", "crdnn", "deepspeech2", "las"]


def test_several_runs_end_in_one_report(training_tones, tmp_path):
    train(
        training_tones, tmp_path, "--number_of_epochs 1 --train_fraction 0.5 1 --sweeps noise --noise white"
    )
    assert list(pd.read_csv(tmp_path / "summary.csv").model.unique()) == ["crdnn 50%", "crdnn 100%"]


def test_models_with_names_of_their_own_are_never_pooled(trained, training_tones, tmp_path):
    assert (
        run(f"sweep noise {trained} {trained} --names a b --snr 0 --data {training_tones} --out {tmp_path}")
        == 0
    )
    assert set(pd.read_csv(tmp_path / "differences.csv").difference) == {0}


def test_a_language_model_joins_a_finished_run_without_training_again(trained, training_tones, tmp_path):
    write_arpa(tmp_path / "lm.arpa")
    folder = shutil.copytree(trained, tmp_path / "run")
    train(training_tones, folder, f"--number_of_epochs 25 --curriculum clean --lm {tmp_path}/lm.arpa")
    clean = pd.read_csv(folder / "summary.csv").query("condition == 'clean' and unit == 'word'")
    assert [" + LM" in name for name in clean.model] == [False, True]
    assert clean.rate.iloc[1] <= clean.rate.iloc[0]
    torch.testing.assert_close(weights(folder), weights(trained), atol=0, rtol=0)


def test_the_study_compares_orders_and_methods(training_tones, tmp_path):
    options = (
        "--number_of_epochs 2 --augmented_share 0.5 --curriculum augmented_then_clean --augmentations reverb"
        " --sweeps noise"
    )
    assert (
        run(f"study crdnn --data_folder {training_tones} --output_folder {tmp_path} {SMALL} {options}") == 0
    )
    names = ["augmented_then_clean seed 1", "augmented_then_clean seed 2", "reverb alone seed 1"]
    for folder in (tmp_path, tmp_path / "validation"):
        assert list(pd.read_csv(folder / "summary.csv").model.unique()) == names
    assert "augmented: 1–1; clean: 2–2" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("splicing", [False, True])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(splicing, trained, training_tones, tmp_path):
    options = "--number_of_epochs 8 --ckpt_interval_minutes 0.0005 --sweeps noise --noise white"
    # A trained network cuts words at once, so the checkpoint must hold the cuts.
    options += f" --init_from {trained} --number_of_epochs 6" if splicing else " --spliced_share 0"
    process = subprocess.Popen([sys.executable, *recipe(training_tones, tmp_path / "killed", options)])
    while not (tmp_path / "killed" / "train_log.csv").exists() or not any(
        tmp_path.glob("killed/save/*during*")
    ):
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (tmp_path / "killed" / "model").exists()
    resumed, unbroken = (
        weights(train(training_tones, tmp_path / name, options)) for name in ("killed", "whole")
    )
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_two_ranks_train_on_gloo(training_tones, tmp_path):
    subprocess.run(
        [*two_processes(), *recipe(training_tones, tmp_path, "--number_of_epochs 5 --sweeps talkers")],
        check=True,
    )
    log = pd.read_csv(tmp_path / "train_log.csv")
    assert log.train_loss.iloc[-1] < log.train_loss.iloc[0]
    assert len(robustmix.load_results(tmp_path).counts) == 24 * 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rnn_size 32", "another rnn_size (64, now 32)"),
        ("--tokens char", "another tokens"),
        ("--number_of_epoch 3", "did you mean number_of_epochs?"),
        ("--lr fast", "lr cannot be 'fast'"),
        ("--curriculum sorted", "unknown curriculum sorted"),
        ("--noise_folder nowhere", "nowhere"),
        ("--freeze decoder", "cannot freeze decoder"),
    ],
)
def test_a_changed_or_wrong_setting_is_refused(trained, training_tones, capsys, options, message):
    same = f"--data_folder {training_tones} --output_folder {trained} {SMALL} --number_of_epochs 25"
    order = "" if "curriculum" in options else "--curriculum clean"
    assert run(f"train crdnn {same} {order} {options}") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("\nlr:", "\nlearning_rate:", "unknown key learning_rate"), ("    dropout:", "    drop:", "'drop'")],
)
def test_a_typo_in_an_hparams_file_is_refused(training_tones, tmp_path, capsys, old, new, message):
    (tmp_path / "own.yaml").write_text((ROOT / "hparams" / "crdnn.yaml").read_text().replace(old, new))
    assert run(f"train {tmp_path}/own.yaml --data_folder {training_tones} --output_folder {tmp_path}") == 2
    assert message in capsys.readouterr().err


def test_a_noise_cannot_be_both_trained_and_tested_on(training_tones, tmp_path, capsys):
    for name in ("seen", "copy"):
        audio.write(tmp_path / name / f"{name}.wav", noise())
    options = f"--noise_folder {tmp_path}/seen --noise {tmp_path}/copy --output_folder {tmp_path}/out"
    assert run(f"train crdnn --data_folder {training_tones} {options}") == 2
    assert "both trained and tested on" in capsys.readouterr().err


def test_a_target_that_cannot_fit_is_counted_and_a_long_file_refused(training_tones, tmp_path, capsys):
    corpus = shutil.copytree(training_tones.parent, tmp_path / "corpus") / "manifest.csv"
    speaker = json.loads(
        train(corpus, tmp_path / "a", "--number_of_epochs 1").joinpath("training.json").read_text()
    )
    row = f",,odd.wav,{speaker['training speakers'][0]},,aa,,\n"
    corpus.write_text(corpus.read_text() + "two_frames" + row)
    soundfile.write(corpus.with_name("odd.wav"), noise(1200), RATE)
    train(corpus, tmp_path / "b", "--number_of_epochs 1 --tokens char")
    assert "too short for their transcripts: 1 (two_frames)" in (tmp_path / "b" / "report.html").read_text()
    soundfile.write(corpus.with_name("odd.wav"), np.zeros(200 * RATE), RATE)
    assert run(f"train crdnn --data_folder {corpus} --output_folder {tmp_path}/c") == 2
    assert "up to 120 s, not two_frames (200 s)" in capsys.readouterr().err


def test_fine_tuning_adds_letters_keeps_frozen_layers_and_reports_before_and_after(
    trained, training_tones, tmp_path
):
    corpus = shutil.copytree(training_tones.parent, tmp_path / "client") / "manifest.csv"
    rows = pd.read_csv(corpus)
    rows.assign(wrd=rows.wrd.str.replace("aa", "ä")).to_csv(corpus, index=False)
    options = (
        f"--init_from {trained} --freeze encoder.cnn --number_of_epochs 25 --curriculum clean --sweeps noise"
    )
    tuned = train(corpus, tmp_path / "tuned", options)
    clean = pd.read_csv(tuned / "summary.csv").query("condition == 'clean' and unit == 'word'")
    assert list(clean.model) == ["before fine-tuning", "crdnn clean"]
    assert clean.rate.iloc[1] < clean.rate.iloc[0] / 2
    torch.testing.assert_close(*(weights(run_)["encoder.cnn.layers.0.weight"] for run_ in (tuned, trained)))


@pytest.mark.parametrize("kind", ["crdnn", "las", "unused"])
def test_lanes_give_the_loss_and_gradient_of_one_thread_with_its_dropout(kind):
    las = {"listener_size": 8, "speller_size": 8, "dropout": 0.3, "ctc_weight": 0.3, "masks": (0.2, 0.1)}
    network = (
        LAS(5, **las, teacher_forcing=(0.5, 0.5)) if kind == "las" else CRDNN(5, rnn_size=8, rnn_layers=2)
    )
    if kind == "unused":
        network.spare = torch.nn.Linear(2, 2)
    wavs, lengths = padded([noise(4000 * n, seed=n) for n in (1, 2, 3)])
    tokens, token_counts = (
        torch.tensor([[2, 0, 0, 0, 0], [2, 3, 4, 2, 3], [4, 0, 0, 0, 0]]),
        torch.tensor([1, 5, 1]),
    )

    def step(model):
        torch.manual_seed(0)
        network.zero_grad()
        loss = network.loss(model(wavs, lengths, tokens), tokens, token_counts)
        loss.backward()
        return loss, torch.rand(1), [weight.grad for weight in network.parameters()]

    with (lanes := Lanes(network, 2)).running():
        torch.testing.assert_close(step(lanes), step(network), atol=1e-4, rtol=1e-3)


def test_a_network_with_a_part_that_robustmix_does_not_know_is_never_divided():
    network = CRDNN(5, rnn_size=8, rnn_layers=1)
    assert divisible(network)
    network.dnn.append(torch.nn.Dropout())
    assert not divisible(network)


@pytest.mark.parametrize("unscaled_first", [True, False])
def test_muon_under_a_loss_scaler_skips_an_overflow_and_takes_a_true_step(unscaled_first):
    def stepped(scale, gradients):
        torch.manual_seed(0)
        layer, scaler = torch.nn.Linear(64, 64), torch.GradScaler("cpu", init_scale=scale)
        optimiser = Muon(layer.parameters(), [layer.weight], torch.float32, lr=0.1)
        for gradient in gradients:
            scaler.scale((layer.weight * gradient).sum() + (layer.bias * gradient[0]).sum()).backward()
            if unscaled_first:
                scaler.unscale_(optimiser)
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
        return layer.state_dict()

    first, second = torch.randn(2, 64, 64)
    torch.testing.assert_close(
        stepped(1024, [first, first * torch.inf, second]), stepped(1, [first, second]), atol=1e-4, rtol=0
    )


def test_float16_is_never_left_unscaled_and_cpus_never_use_nccl(monkeypatch):
    recurrent, dense = CRDNN(5, rnn_size=8, rnn_layers=1), torch.nn.Linear(2, 2)
    assert uses_float16("bf16", "cuda:0", recurrent) and uses_float16("fp16", "cuda:0", dense)
    assert not uses_float16("bf16", "cuda:0", dense) and not uses_float16("bf16", "cpu", recurrent)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    assert (parallel.backend("cpu"), parallel.backend("cuda:1")) == ("gloo", "nccl")


def test_muon_equals_torchs():
    ours = torch.nn.Parameter(torch.randn(128, 64))
    theirs = copy.deepcopy(ours)
    options = {"lr": 0.1, "weight_decay": 0.1}
    optimisers = (
        Muon([ours], [ours], torch.float32, **options),
        torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **options),
    )
    for _ in range(3):
        ours.grad = torch.randn(128, 64)
        theirs.grad = ours.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_muon_treats_each_block_of_a_wide_matrix_as_a_matrix():
    whole = torch.nn.Parameter(torch.randn(256, 160))
    halves = [torch.nn.Parameter(half.clone()) for half in whole.detach().chunk(2)]
    whole.grad = torch.randn(256, 160)
    for half, gradient in zip(halves, whole.grad.clone().chunk(2), strict=True):
        half.grad = gradient
    Muon([whole], [whole], torch.float32, lr=0.1, weight_decay=0).step()
    torch.optim.Muon(halves, lr=0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw").step()
    torch.testing.assert_close(whole, torch.cat(halves), atol=0.005, rtol=0)


def splicer_for(trained, manifest, share):
    model, utterances = load_model(trained), robustmix.open_corpus(manifest).test()
    targets = [model.tokenizer.encode(u.text) for u in utterances]
    return Splicer(utterances, targets, model.tokenizer.pieces, AudioCache(), share), model, utterances


def test_a_spliced_sentence_says_its_label_and_is_new(trained, training_tones):
    splicer, model, utterances = splicer_for(trained, training_tones, 0.5)
    assert not any(splicer(u, generator(u.id)) for u in utterances)
    splicer.cut(model)
    made = [(u, *found) for u in utterances for n in range(4) if (found := splicer(u, generator(u.id, n)))]
    assert len(made) / (4 * len(utterances)) == pytest.approx(0.5, abs=0.1)
    assert all(len(samples) <= 1.03 * u.length for u, samples, _ in made)
    labels = [model.tokenizer.decode(tokens) for _, _, tokens in made]
    assert np.mean(np.equal(loudest([samples for _, samples, _ in made]), labels)) > 0.9
    assert np.mean([label in {u.text for u in utterances} for label in labels]) < 0.2
    for (utterance, _, _), label in zip(made, labels, strict=True):
        own = {word for u in utterances if u.speaker == utterance.speaker for word in u.text.split()}
        assert set(label.split()) <= own


def test_a_spawned_worker_sees_words_that_are_cut_after_it_began(trained, training_tones):
    splicer, model, utterances = splicer_for(trained, training_tones, 1)
    examples = Examples(model.tokenizer, AudioCache(), splicer, SharedEpochCounter(1))
    items = DynamicItemDataset({u.id: {"utterance": u, "wrd": u.text} for u in utterances})
    items.add_dynamic_item(examples, takes=["utterance", "wrd", "id"], provides=["clip", "tokens"])
    items.set_output_keys(["tokens"])
    spawned = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    loader = make_dataloader(items, batch_size=len(utterances), **spawned)
    (before,) = loader
    splicer.cut(model)
    (after,), (here,) = loader, make_dataloader(items, batch_size=len(utterances))
    assert before.tokens.data.tolist() != after.tokens.data.tolist() == here.tokens.data.tolist()


def test_a_network_that_has_learnt_nothing_cuts_no_words(trained, training_tones):
    splicer, model, utterances = splicer_for(trained, training_tones, 1)
    splicer.cut(Transcriber(CRDNN(len(model.tokenizer), rnn_size=8), model.tokenizer))
    assert not any(splicer(u, generator(u.id)) for u in utterances)


def test_batches_hold_everything_once_and_resume_within_an_epoch(training_tones):
    sampler = LengthBatches(
        [u.length for u in robustmix.open_corpus(training_tones).test()], 8, seed=1, training=True
    )
    first = list(sampler)
    sampler.start_at(1, 3)
    assert (sorted(index for batch in first for index in batch), list(sampler)) == (
        list(range(72)),
        first[3:],
    )
    sampler.start_at(2, 0)
    assert (len(list(sampler)), list(sampler) != first) == (len(first), True)


def test_workers_and_restarts_do_not_change_the_audio(tones):
    def epochs(first, **loading):
        counter = SharedEpochCounter(4)
        counter.current = first - 1
        item = AugmentItem(Curriculum("augmented_then_clean", Policy(tones), 4, 0.75), counter, seed=5)
        rows = {
            u.id: {"sig": u.load(), "spk_id": u.speaker, "n": u.length}
            for u in robustmix.open_corpus(tones).test()
        }
        items = DynamicItemDataset(
            rows, [{"func": item, "takes": ["sig", "id", "spk_id"], "provides": "noisy"}], ["noisy"]
        )
        loader = make_dataloader(items.filtered_sorted(sort_key="n"), batch_size=24, **loading)
        return [batch.noisy.data for _ in counter for batch in loader]

    plain = epochs(1)
    assert not torch.equal(plain[0][:, :8000], plain[1][:, :8000])
    assert plain[3][:, :700].abs().max() < 0.01 < plain[2][:, :700].abs().max()
    torch.testing.assert_close(epochs(3), plain[2:], atol=0, rtol=0)
    for loading in (
        {"num_workers": 2, "multiprocessing_context": "fork"},
        {"num_workers": 1, "persistent_workers": True},
    ):
        torch.testing.assert_close(epochs(1, **loading), plain, atol=0, rtol=0)


def test_inside_an_augmenter_each_row_gets_its_ratio_and_padding_stays_zero():
    wavs, lengths = padded([noise(RATE), noise(4 * RATE)])
    augmenter = Augmenter(augmentations=[AugmentBatch(AddNoise("white", 0))])
    torch.manual_seed(0)
    noisy, _ = augmenter(wavs, lengths / wavs.shape[1])
    assert not noisy[0, RATE:].any()
    for clean, row, length in zip(wavs.numpy(), noisy.numpy(), lengths, strict=True):
        assert power_db(clean[:length]) - power_db((row - clean)[:length]) == pytest.approx(0, abs=0.01)
    torch.manual_seed(0)
    torch.testing.assert_close(augmenter(wavs[:1, :RATE], torch.ones(1))[0][0], noisy[0, :RATE])
    slow, relative = AugmentBatch(Speed(0.8))(wavs, lengths / wavs.shape[1])
    assert (relative * slow.shape[1]).tolist() == [20_000, 80_000]


def test_the_plug_in_recipe_reads_each_rows_span_and_validates_on_clean_speech(training_tones, tmp_path):
    folder = ROOT / "recipes" / "plug_in"
    assert run(f"prepare demo --out {tmp_path}/demo") == 0
    hparams = load_hyperpyyaml(
        (folder / "hparams.yaml").read_text(), {"train_csv": f"{tmp_path}/demo/train.csv"}
    )
    _, valid = runpy.run_path(str(folder / "train.py"))["dataio_prepare"](hparams)
    spoken = robustmix.open_corpus(tmp_path / "demo").split("valid")
    np.testing.assert_array_equal(valid[3]["sig"], spoken[3].load())

    rows = pd.read_csv(training_tones)
    for name, part in (("train", rows[:60]), ("valid", rows[60:])):
        part.assign(wav=f"{training_tones.parent}/" + part.wav).to_csv(tmp_path / f"{name}.csv", index=False)
    options = f"--train_csv {tmp_path}/train.csv --output_folder {tmp_path} --number_of_epochs 4".split()
    subprocess.run([sys.executable, folder / "train.py", folder / "hparams.yaml", *options], check=True)
    lines = (tmp_path / "train_log.txt").read_text().splitlines()
    losses = [float(line.rpartition(" ")[2]) for line in lines if "valid loss" in line]
    assert (len(losses), losses[-1] < losses[0]) == (4, True)


def stock_dataset(manifest):
    rows = {u.id: {"wav": u.path} for u in robustmix.open_corpus(manifest).test()}
    return DynamicItemDataset(rows, [{"func": read_audio, "takes": "wav", "provides": "sig"}], ["id", "sig"])


def test_one_call_gives_a_stock_dataset_other_talkers_and_a_curriculum(tones):
    clean, items, epochs = stock_dataset(tones), stock_dataset(tones), SharedEpochCounter(2)
    options = {"augmented_share": 0.5, "snr_db": (1, 1), "speaker_pattern": "^s[0-9]+"}
    augment_dataset(items, epochs, "clean_then_augmented", ["talker"], **options)
    items = items.filtered_sorted(select_n=5)
    first, second = (
        [(item["sig"] - own["sig"]).numpy() for item, own in zip(items, clean, strict=False)] for _ in epochs
    )
    assert not any(map(np.any, first))
    assert [power_db(clean[n]["sig"].numpy()) - power_db(second[n]) for n in range(5)] == pytest.approx(
        [6] * 5, abs=0.01
    )
    with pytest.raises(InputError, match="has no speaker"):
        augment_dataset(clean, epochs)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loop_that_never_moves_the_counter_is_stopped(tones, workers):
    augment_dataset(items := stock_dataset(tones), SharedEpochCounter(3), speaker_pattern="^s[0-9]+")
    loader = make_dataloader(
        items, batch_size=4, num_workers=workers, multiprocessing_context="fork" if workers else None
    )
    assert len(list(loader)) == 6
    with pytest.raises(InputError, match="give fit the counter"):
        list(loader)


def test_the_time_of_a_step_is_that_of_the_run_after_its_slow_start():
    slow_start, validation = [1.5] * 12, [6]
    ends = np.cumsum(slow_start + [0.5] * 20 + validation + [0.5] * 20).tolist()
    assert seconds_a_step(ends[:12]) is None
    assert seconds_a_step(ends) == 0.5
    assert seconds_a_step([0, 90, 100]) is None
    assert seconds_a_step([0, *range(90, 160, 10)]) == 10
