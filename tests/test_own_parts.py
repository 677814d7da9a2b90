"""Users' parts, optimisers and helpers do what they say, in training and after it."""

import sys

import pytest
import torch

import robustmix
from helpers import run, say
from robustmix.identity import script_digest
from robustmix.training.brain import Trainer

QUICK = "--number_of_epochs 2 --curriculum clean --sweeps noise --noise white --snr 30 --precision fp32 --device cpu"
FEATURES = "batch_seconds: 12\ncompute_features: !new:speechbrain.lobes.features.Fbank {n_mels: 12}\n"
LINEAR = "encoder: !name:torch.nn.Linear {out_features: 8}\n"
PARTS = """
import torch

class Ramp(torch.nn.Module):
    def forward(self, frames, epoch):
        return frames * 0 + epoch

class Drawn(torch.nn.Module):
    def __init__(self, input_size):
        super().__init__()
        self.projection = torch.randn(input_size, input_size)

    def forward(self, frames):
        return frames @ self.projection

def groups(named, lr):
    (_, first), *others = named
    return torch.optim.SGD([{"params": [first], "lr": lr / 100}, {"params": [w for _, w in others]}], lr)
"""


@pytest.fixture
def train(training_tones, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_parts.py").write_text(PARTS)

    def trained(text, options="", out="out"):
        (tmp_path / "own.yaml").write_text(FEATURES + text)
        return run(f"train own.yaml --data_folder {training_tones} --output_folder {out} {QUICK} {options}")

    return trained


def test_groups_keep_the_ratio_of_their_rates(train, monkeypatch):
    rates, step = [], Trainer.optimizers_step

    def noted(brain):
        step(brain)
        rates.append([group["lr"] for group in brain.optimizer.param_groups])

    monkeypatch.setattr(Trainer, "optimizers_step", noted)
    assert train(LINEAR + "opt_class: !name:own_parts.groups {lr: 0.001}") == 0
    assert [fast / slow for slow, fast in rates] == pytest.approx([100] * len(rates))
    assert rates[-1][1] < rates[2][1] / 10


def test_a_part_is_exported_with_the_epoch_that_it_was_trained_in(train):
    assert train(LINEAR + "dnn: !new:own_parts.Ramp", "--checkpoints_averaged 1") == 0
    model = robustmix.load_recognizer("out")
    assert set(model.embed([say(["aa"])])[0]) == set(model.details["chosen epochs"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("dnn: !name:own_parts.Drawn", "", "persistent buffer"),
        (
            "lr_annealing: !new:speechbrain.nnet.schedulers.NoamScheduler [0.01, 5]",
            "--lr 0.5",
            "--lr would do nothing",
        ),
    ],
)
def test_what_would_be_lost_is_refused(train, text, options, message, capsys):
    assert train(LINEAR + text, options) == 2
    assert message in capsys.readouterr().err


def test_a_light_gru_with_dropout_resumes_exactly(train, monkeypatch):
    text = "encoder: !name:speechbrain.nnet.RNN.LiGRU {hidden_size: 4, dropout: 0.3, input_shape: [2, 9, 12]}"
    assert train(text, out="whole") == 0
    end = Trainer.end_epoch

    def stopped(*arguments):
        end(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "end_epoch", stopped)
        assert train(text) == 130
    assert train(text) == 0
    torch.testing.assert_close(
        *(torch.load(f"{name}/model/model.ckpt") for name in ("out", "whole")), atol=0, rtol=0
    )


def test_a_frozen_normalisation_keeps_its_statistics(train):
    text = "encoder: !name:speechbrain.nnet.normalization.BatchNorm1d"
    assert (
        train(text, out="general")
        == train(text, "--init_from general --freeze encoder --curriculum shuffled")
        == 0
    )
    before, after = (torch.load(f"{name}/model/model.ckpt") for name in ("general", "out"))
    kept = {name for name in before if torch.allclose(before[name].float(), after[name].float())}
    assert kept == {name for name in before if not name.startswith("ctc.")} >= {"encoder.norm.running_mean"}


def test_skipped_steps_are_counted_and_too_many_end_the_run(train, monkeypatch, capsys):
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_: torch.tensor(torch.nan))
    assert train(LINEAR, "--nonfinite_patience 2", out="stopped") == 2
    assert "gradient is no longer finite" in capsys.readouterr().err
    assert train(LINEAR) == 0
    assert "Steps of epoch 2 skipped" in capsys.readouterr().err


def test_a_recipe_is_known_by_the_users_modules_that_it_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "losses").mkdir()
    files = {
        "recipe.py": "import torch\nfrom losses import extra\n",
        "losses/extra.py": "def loss():\n    from .weights import WEIGHT\n",
        "losses/weights.py": "WEIGHT = 0.1\n",
        "unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    first = script_digest(tmp_path / "recipe.py")
    (tmp_path / "unused.py").write_text("WEIGHT = 1\n")
    (tmp_path / "losses/weights.py").write_text("WEIGHT = 0.1  # tuned\n")
    assert script_digest(tmp_path / "recipe.py") == first
    (tmp_path / "losses/weights.py").write_text("WEIGHT = 50\n")
    assert script_digest(tmp_path / "recipe.py") != first
