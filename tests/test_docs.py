import re
import shlex
import shutil
from pathlib import Path

import pytest
from hyperpyyaml import load_hyperpyyaml

from helpers import ROOT, run
from robustmix.cli.parser import build_parser
from robustmix.runs import plan_runs, split_arguments
from robustmix.settings import KEYS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, code in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    ]


HPARAMS = [block for block in blocks("yaml") if block.id.startswith(("training", "augmentation"))]


@pytest.fixture
def workplace(trained, training_tones, tmp_path, monkeypatch):
    """The folders and files that the examples name."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained / "model", "general/model")
    shutil.copytree(training_tones.parent, "client")
    shutil.copy("client/s0u0.wav", "speech.wav")


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, workplace):
    if "onnxruntime" in code:
        assert run("export general --out exported") == 0
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize(
    "code", [b for b in blocks("yaml") if b not in HPARAMS and "!include" not in b.values[0]]
)
def test_yaml_examples_load(code, workplace):
    assert run("prepare demo --out prepared") == 0
    shutil.copytree("client", "my_noises")
    values = load_hyperpyyaml(code)
    if "curves" in values:
        Path("ours.yaml").write_text(code)
        assert run("sweep ours.yaml py:helpers:loudest --data client --out out") == 0
    elif "jobs" in values:
        commands = re.findall(r"run: robustmix (.*)", code)
        assert [build_parser().parse_args(shlex.split(line)).function for line in commands] == [
            "sweep",
            "check",
        ]
    else:
        assert any(map(callable, values.values()))


@pytest.mark.parametrize("code", HPARAMS)
def test_hparams_examples_train(code, training_tones, tmp_path):
    network = "model: !name:robustmix.models.CRDNN {rnn_size: 16, rnn_layers: 1}\n"
    (tmp_path / "own.yaml").write_text(code if "encoder:" in code else network + code)
    quick = "--number_of_epochs 2 --sweeps noise --noise white --snr 0 --precision fp32 --device cpu"
    assert (
        run(
            f"train {tmp_path}/own.yaml --data_folder {training_tones} --output_folder {tmp_path}/out {quick}"
        )
        == 0
    )


@pytest.mark.parametrize("code", blocks("sh"))
def test_commands_are_understood(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    code = code.replace("\\\n", " ").replace("recipes/train.py", "robustmix train").replace("*", "crdnn", 1)
    for line in re.findall(r"(?<![/\w])robustmix (.*)", code.replace("*", "stock_crdnn")):
        arguments = shlex.split(line, comments=True)
        if arguments[0] in ("train", "study"):
            assert plan_runs(*split_arguments(arguments[1:]))[0]
        elif arguments[0] == "harden":
            known, keys = build_parser().parse_known_args(arguments)
            assert plan_runs(
                *split_arguments(
                    ["pretrained/ctc", "--init_from", known.model, "--data_folder", known.data, *keys]
                )
            )[0]
        else:
            assert build_parser().parse_args(arguments).function


def test_every_training_key_is_documented_and_links_lead_somewhere():
    assert [key for key in KEYS if f"`{key}`" not in (ROOT / "docs" / "training.md").read_text()] == []
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", prose(page))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_links_to_sections_lead_to_them():
    def sections(page):
        titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]

    links = [(p, link) for p in PAGES for link in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", p.read_text())]
    assert [(to, part) for p, (to, part) in links if part not in sections(p.parent / to if to else p)] == []
