"""The recipe is the code that runs, and the hparams file is the model."""

import json
import runpy
import shutil
import sys

import pandas as pd
import pytest
import torch
from hyperpyyaml import load_hyperpyyaml
from speechbrain.inference.ASR import EncoderASR
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import robustmix
from helpers import ROOT, SMALL, run, say, train
from robustmix import InputError
from robustmix.augment.policy import STEPS
from robustmix.identity import describe, script_digest
from robustmix.training.run_folder import _RELEASED_RECIPES

QUICK = "--sweeps noise --noise white --snr 30 --precision fp32 --device cpu --batch_seconds 8"
FBANK = """
compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 24}
normalize: !new:speechbrain.processing.features.InputNormalization {norm_type: global}
"""
ENCODERS = {
    "crdnn": """
encoder: !new:speechbrain.lobes.models.CRDNN.CRDNN
    input_shape: [null, null, 24]
    activation: !name:torch.nn.LeakyReLU
    cnn_blocks: 1
    cnn_channels: (4,)
    time_pooling: true
    rnn_class: !name:speechbrain.nnet.RNN.GRU
    rnn_layers: 1
    rnn_neurons: 32
    dnn_blocks: 1
    dnn_neurons: 32
ctc_lin: !new:speechbrain.nnet.linear.Linear {input_size: 32, n_neurons: 128}
""",
    "conformer": """
fea_augment: !new:speechbrain.augment.freq_domain.SpectrogramDrop {drop_length_low: 1, drop_length_high: 3}
encoder:
    - !new:speechbrain.lobes.models.convolution.ConvolutionFrontEnd
        input_shape: (8, 10, 24)
        num_blocks: 1
        num_layers_per_block: 1
        out_channels: (4,)
        strides: (2,)
    - !name:speechbrain.nnet.linear.Linear {n_neurons: 32}
    - !new:speechbrain.lobes.models.transformer.Conformer.ConformerEncoder
        {num_layers: 1, d_model: 32, d_ffn: 32, nhead: 2, kernel_size: 7}
""",
    "transformer_asr": """
encoder: !new:speechbrain.lobes.models.transformer.TransformerASR.TransformerASR
    {tgt_vocab: 8, input_size: 24, d_model: 32, nhead: 2, num_encoder_layers: 1, num_decoder_layers: 0, d_ffn: 32,
     encoder_module: conformer, attention_type: RelPosMHAXL, normalize_before: true, causal: false}
""",
    "torchaudio": "encoder: !new:torchaudio.models.Conformer [24, 2, 32, 1, 7]\n",
    "own": "encoder: !name:robustmix.models.RecurrentEncoder {rnn_size: 16, pyramid: [2]}\n",
}


def run_file(tmp_path, text, data, options="", out="out"):
    (tmp_path / "own.yaml").write_text(text)
    return run(
        f"train {tmp_path}/own.yaml --data_folder {data} --output_folder {tmp_path}/{out} {QUICK} {options}"
    )


def test_an_edited_copy_of_the_recipe_is_what_runs(training_tones, tmp_path, monkeypatch, capsys):
    def run_copy(edit):
        source = (ROOT / "recipes" / "train.py").read_text()
        line = "        wavs, wav_lens = batch.sig\n"
        (tmp_path / "mine.py").write_text(source.replace(line, f"{line}        {edit}\n"))
        options = f"{tmp_path}/own.yaml --data_folder {training_tones} --output_folder {tmp_path}/out {SMALL}"
        monkeypatch.setattr(
            sys, "argv", ["mine.py", *options.split(), "--number_of_epochs", "1", "--word", "edited"]
        )
        with pytest.raises(SystemExit) as stopped:
            runpy.run_path(str(tmp_path / "mine.py"), run_name="__main__")
        return stopped.value.code

    (tmp_path / "own.yaml").write_text((ROOT / "hparams" / "crdnn.yaml").read_text() + "word: plain\n")
    assert run_copy("print(self.hparams.word, stage)") == 0
    assert {"edited Stage.TRAIN", "edited Stage.VALID"} <= set(capsys.readouterr().out.splitlines())
    assert run_copy("print(self.hparams.word, stage)  # A comment changes nothing.") == 0
    assert run_copy("wavs = wavs * len(self.hparams.word)") == 2
    assert "another recipe" in capsys.readouterr().err
    assert run(f"train {tmp_path}/own.yaml") == 2
    assert "unknown key word" in capsys.readouterr().err


def test_loader_processes_run_an_edited_recipes_local_functions(training_tones, tmp_path, monkeypatch):
    source = (ROOT / "recipes" / "train.py").read_text()
    assert source.count("(augment.clip,") == 1
    (tmp_path / "mine.py").write_text(source.replace("(augment.clip,", "(lambda *row: augment.clip(*row),"))
    weights = []
    for workers in (0, 1):
        options = (
            f"{ROOT}/hparams/crdnn.yaml --data_folder {training_tones} --output_folder {tmp_path}/{workers}"
        )
        options += f" {SMALL} --number_of_epochs 1 --num_workers {workers}"
        monkeypatch.setattr(sys, "argv", ["mine.py", *options.split()])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(str(tmp_path / "mine.py"), run_name="__main__")
        weights.append(torch.load(tmp_path / str(workers) / "model" / "model.ckpt"))
    torch.testing.assert_close(*weights)


def test_the_shipped_recipe_is_known_as_released_and_its_files_hold_the_default_policy():
    assert script_digest(ROOT / "recipes" / "train.py") in _RELEASED_RECIPES
    for path in ROOT.glob("hparams/*.yaml"):
        assert describe(load_hyperpyyaml(path.read_text())["policy"].keywords["steps"]) == describe(STEPS)


def test_stock_parts_train_with_adadelta_newbob_tensorboard_and_accumulation(training_tones, tmp_path):
    text = f"""{FBANK}{ENCODERS["crdnn"]}
output_folder: null
tokens: piece
curriculum: clean
number_of_epochs: 30
opt_class: !name:torch.optim.Adadelta {{lr: 2.0, rho: 0.95, eps: 1.e-5}}
lr_annealing: !new:speechbrain.nnet.schedulers.NewBobScheduler {{initial_value: 2.0, annealing_factor: 0.95}}
train_logger: !new:speechbrain.utils.train_logger.TensorboardLogger [!ref <output_folder>/board]
"""
    assert run_file(tmp_path, text, training_tones, "--grad_accumulation_factor 2 --batch_seconds 3") == 0
    out = tmp_path / "out"
    rates = [event.value for event in EventAccumulator(str(out / "board")).Reload().Scalars("lr")]
    assert len(rates) == 30 and rates[0] == 2 > rates[-1]
    trained = pd.read_csv(out / "summary.csv").query("condition == 'clean' and unit == 'word'").rate.item()
    assert trained < 30

    moved = shutil.move(out / "model", tmp_path / "moved")
    swept = robustmix.sweep("noise", moved, training_tones, tmp_path / "swept", noise="white", snr=30).summary
    assert swept.query("condition == 'clean' and unit == 'word'").rate.item() == pytest.approx(
        trained, abs=1e-3
    )
    clip, stock = say(["aa", "s", "uw"]), EncoderASR.from_hparams(str(moved), run_opts={"device": "cpu"})
    assert stock.transcribe_batch(torch.tensor(clip)[None], torch.ones(1))[0] == robustmix.load_recognizer(
        moved
    )([clip])


@pytest.mark.parametrize("name", [name for name in ENCODERS if name != "crdnn"])
def test_other_encoders_drop_in_and_open_in_speechbrain(name, training_tones, tmp_path):
    assert (
        run_file(tmp_path, FBANK + ENCODERS[name], training_tones, "--number_of_epochs 3 --curriculum clean")
        == 0
    )
    losses = pd.read_csv(tmp_path / "out" / "train_log.csv").valid_loss
    assert losses.iloc[-1] < losses.iloc[0]
    clip, ours = say(["aa", "s"]), robustmix.load_recognizer(tmp_path / "out")
    stock = EncoderASR.from_hparams(str(tmp_path / "out" / "model"), run_opts={"device": "cpu"})
    encoded = stock.encode_batch(torch.tensor(clip)[None], torch.ones(1))
    torch.testing.assert_close(encoded.mean(1), torch.tensor(ours.embed([clip])), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("scheduler", "rates"),
    [
        ("LinearScheduler [0.004, 0.002, 3]", [0.004, 0.003, 0.002]),
        ("NoamScheduler [0.1, 100]", [0.001 * steps for steps in (2, 4, 6)]),
        ("ReduceLROnPlateau {factor: 0.5, patience: 0, dont_halve_until_epoch: 9}", [0.004] * 3),
    ],
)
def test_speechbrains_schedulers_set_the_rate(scheduler, rates, training_tones, tmp_path):
    text = f"""{FBANK}{ENCODERS["own"]}
output_folder: null
lr: 0.004
lr_annealing: !new:speechbrain.nnet.schedulers.{scheduler}
train_logger: !new:speechbrain.utils.train_logger.FileTrainLogger [!ref <output_folder>/log.txt]
"""
    options = "--number_of_epochs 3 --batch_seconds 1000 --grad_accumulation_factor 1 --train_fraction 0.5"
    assert run_file(tmp_path, text, training_tones, options.replace("1000", "12")) == 0
    logged = [float(line.split("lr: ")[1].split()[0]) for line in (tmp_path / "out" / "log.txt").open()]
    assert logged == pytest.approx(rates, rel=0.01)


def test_a_users_class_is_used_only_once_its_module_is_named(training_tones, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "import torch\nclass Net(torch.nn.Linear):\n    def forward(self, x): return super().forward(x).tanh()\n"
    source = source.replace("self, x", "self, x: OnlyForTypeCheckers")
    (tmp_path / "my_layers.py").write_text(source)
    text = FBANK + "encoder: !new:my_layers.Net [24, 16]\nnumber_of_epochs: 1\n"
    assert run_file(tmp_path, text, training_tones) == 0

    def forget():
        del sys.modules["my_layers"]
        sys.modules["robustmix.models.description"]._named.clear()

    forget()
    sweep = f"sweep noise out --data {training_tones} --out swept --noise white --snr 0"
    assert (run(sweep), "my_layers" in sys.modules) == (2, False)
    assert "--import_module my_layers" in capsys.readouterr().err
    assert run(f"{sweep} --import_module my_layers") == 0
    forget()
    (tmp_path / "my_layers.py").write_text(source.replace("tanh()", "relu() * 2"))
    assert (run(f"{sweep} --import_module my_layers"), run_file(tmp_path, text, training_tones)) == (2, 2)
    forget()


@pytest.mark.parametrize(
    "part",
    [
        {"!new": "os.system", "arguments": ["touch ran"]},
        {"!new": "torch.load", "arguments": ["ran"]},
        {"!new": "torch.nn.modules.module.torch"},
        {"!name": "builtins.exec", "arguments": ["open('ran', 'w')"]},
        {"!new": "robustmix.models.description.import_module", "arguments": ["this"]},
        {"!new": "speechbrain.lobes.models.beats.BEATs", "ckp_path": "ran"},
    ],
)
def test_a_strangers_folder_runs_none_of_its_code(part, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    description = json.loads(
        (shutil.copytree(trained / "model", tmp_path / "model") / "model.json").read_text()
    )
    description["config"]["dnn"] = part
    (tmp_path / "model" / "model.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match="unknown architecture"):
        robustmix.load_recognizer("model")
    assert not (tmp_path / "ran").exists()


def test_debug_and_test_only_leave_the_real_runs_place_free(training_tones, tmp_path, capsys):
    options = "--number_of_epochs 3 --sweeps noise --noise white"
    command = f"train crdnn --data_folder {training_tones} --output_folder {tmp_path} {SMALL} {options}"
    assert run(f"{command} --debug --debug_persistently") == 0
    assert len(pd.read_csv(tmp_path / "debug" / "train_log.csv")) == 2
    assert run(f"{command} --test_only") == 2
    assert "no trained epoch" in capsys.readouterr().err
    train(training_tones, tmp_path, options)
    finished = (tmp_path / "summary.csv").read_text()
    shutil.rmtree(tmp_path / "save" / "CKPT+epoch-3")
    assert (run(f"{command} --test_only"), (tmp_path / "summary.csv").read_text()) == (0, finished)
    shutil.rmtree(tmp_path / "model")
    assert run(f"{command} --test_only") == 0
    assert ((tmp_path / "epoch-2" / "report.html").exists(), (tmp_path / "model").exists()) == (True, False)


def test_a_step_limit_shortens_every_stage(training_tones, tmp_path):
    train(
        training_tones,
        tmp_path,
        "--optimizer_step_limit 24 --remove_vector_weight_decay --sweeps noise --noise white",
    )
    assert pd.read_csv(tmp_path / "train_log.csv").stage.tolist() == ["clean"] + ["augmented"] * 4


def test_a_whole_network_with_shorthands_trains_to_the_weights_of_its_parts(training_tones, tmp_path):
    whole = """
tokens: piece
optimizer: muon
lr: 0.004
weight_decay: 0.2
model: !name:robustmix.models.CRDNN {rnn_size: 64, rnn_layers: 1}
"""
    assert run_file(tmp_path, whole, training_tones, "--number_of_epochs 2") == 0
    train(training_tones, tmp_path / "parts", f"--number_of_epochs 2 --spliced_share 0 {QUICK}")
    weights = (torch.load(tmp_path / name / "model" / "model.ckpt") for name in ("out", "parts"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("model: !name:robustmix.models.CRDNN", "both model and compute_features"),
        ("optimizer: muon\nopt_class: !name:torch.optim.SGD", "both optimizer and opt_class"),
        ("lr: 0.1\nopt_class: !name:torch.optim.SGD {lr: 0.2}", "two values for lr"),
        ("lr_annealing: !name:torch.optim.lr_scheduler.StepLR", "lr_annealing must be"),
        ("dnn: !new:torch.nn.Linear [7, 7]", "dnn cannot take"),
        ("ctc_lin: !new:torch.nn.Linear [32, 3]", "3 outputs for"),
        ("dnn: !name:torch.nn.LSTM {hidden_size: 8}", "batch_first: true"),
        ("train_loger: null", "did you mean train_logger"),
    ],
)
def test_a_file_that_contradicts_itself_gets_one_line(extra, message, training_tones, tmp_path, capsys):
    assert run_file(tmp_path, FBANK + ENCODERS["own"] + extra, training_tones) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
