import subprocess
import sys

import numpy as np
import pytest
import torch

import robustmix
import tiny_transformers
from helpers import ROOT, WORDS, noise, run, say
from robustmix import InputError
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.models import CRDNN, LAS, DeepSpeech2
from robustmix.models.assembled import Assembled
from robustmix.models.features import Features
from robustmix.recognizers import Model
from robustmix.recognizers.transcriber import Transcriber

TOKENIZER = Tokenizer.train([" ".join(WORDS)], "char", 0)
CLIPS = [
    noise(length, seed=length) + np.resize(say(WORDS), length) for length in (2000, 15_840, 16_000, 70_321)
]


def own(network):
    return Model("own", Transcriber(network, TOKENIZER))


def test_a_trained_model_gives_the_same_transcripts_and_still_knows_its_training(
    trained, training_tones, tmp_path
):
    assert run(f"export {trained} --out {tmp_path}") == 0
    original, copy = robustmix.load_recognizer(trained, device="cpu"), robustmix.load_recognizer(tmp_path)
    clips = [utterance.load() for utterance in robustmix.open_corpus(training_tones).test()]
    clips.append(np.concatenate(clips))
    assert copy(clips) == original(clips) and len(set(copy(clips))) > 40
    assert copy.heard.tobytes() == original.heard.tobytes()
    code = f"import robustmix, sys; robustmix.load_recognizer({str(tmp_path)!r}); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "network",
    [
        lambda: CRDNN(len(TOKENIZER), rnn_size=8, rnn_layers=2, normalise="utterance"),
        lambda: DeepSpeech2(len(TOKENIZER), rnn_size=8, rnn_layers=1, cnn_channels=2),
        lambda: Assembled(len(TOKENIZER), Features("mfcc"), LAS(len(TOKENIZER), listener_size=8).encoder),
        lambda: Assembled(len(TOKENIZER), Features(), torch.nn.GRU(40, 8, batch_first=True)),
    ],
)
def test_each_kind_of_network_gives_its_own_probabilities_at_any_length(network, tmp_path):
    model = own(network())
    graph = robustmix.load_recognizer(robustmix.export(model, tmp_path).parent).recognizer
    for clip in CLIPS:
        np.testing.assert_allclose(
            graph.log_probs(clip[None])[0], model.recognizer.log_probs([clip])[0], atol=2e-3
        )


@pytest.mark.parametrize(
    "kind", [tiny_transformers.wav2vec2, tiny_transformers.wav2vec2_bert, tiny_transformers.mms]
)
def test_a_model_of_transformers_has_its_features_inside(kind, tmp_path):
    source = f"hf:{kind(tmp_path / 'source')}"
    robustmix.export(source, tmp_path / "out", language="fi")
    clips = [*CLIPS, CLIPS[-1][:16_415]]
    wanted = robustmix.load_recognizer(source, device="cpu", language="fi")(clips)
    assert robustmix.load_recognizer(tmp_path / "out")(clips) == [" ".join(text.split()) for text in wanted]
    assert len(wanted[-1]) > 10


class CountsItsFrames(torch.nn.Module):
    def forward(self, features):
        return features + torch.linspace(0, 5, int(features.shape[1]))[:, None]


def test_what_cannot_be_exported_is_refused_and_leaves_nothing(tmp_path):
    whisper = f"hf:{tiny_transformers.whisper(tmp_path / 'whisper')}"
    fixed = Assembled(len(TOKENIZER), Features(), CountsItsFrames())
    for model, message in (
        (own(fixed), "one length"),
        (own(LAS(len(TOKENIZER))), "attention"),
        (whisper, "no CTC"),
    ):
        with pytest.raises(InputError, match=message):
            robustmix.export(model, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == []
    (tmp_path / "out/model.onnx").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        robustmix.export(own(fixed), tmp_path / "out")


def test_an_export_of_format_1_opens():
    model = robustmix.load_recognizer(ROOT / "tests/stored/exported1")
    source = robustmix.load_recognizer(ROOT / "tests/stored/format1/model", device="cpu")
    assert model(CLIPS) == [" ".join(text.split()) for text in source(CLIPS)] != [""] * 4
