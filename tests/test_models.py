import copy
import itertools
import json
import shutil

import numpy as np
import pytest
import torch
from speechbrain.inference.ASR import EncoderASR, EncoderDecoderASR
from torch import nn
from torch.nn.utils import rnn

from helpers import RATE, noise, say
from robustmix import InputError, load_recognizer
from robustmix.decoding.arpa import read_arpa
from robustmix.decoding.beam import CTCPrefixes
from robustmix.decoding.greedy import frames_needed
from robustmix.decoding.ngram import NgramSearch
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.models import CRDNN, LAS, DeepSpeech2
from robustmix.models.description import build
from robustmix.models.gru import project
from robustmix.models.layers import Conv2d, Dropout
from robustmix.models.recurrent import Bidirectional, _reversal
from robustmix.models.stock import StockCRDNN
from robustmix.recognizers.folder import load_model, save_model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.tensors import padded
from robustmix.training.transfer import adapted

SMALL_LAS = {"listener_size": 16, "speller_size": 16, "attention_size": 8}
MODELS = {
    "crdnn": (CRDNN, {"rnn_size": 16, "normalise": "utterance"}),
    "deepspeech2": (DeepSpeech2, {"rnn_size": 16, "rnn_layers": 2, "cnn_channels": 4}),
    "las": (LAS, SMALL_LAS),
    "joint las": (LAS, SMALL_LAS | {"ctc_weight": 0.4, "beam_size": 3, "location_aware": True}),
    "stock": (StockCRDNN, {"rnn_size": 16}),
}
CLIPS = [say(["aa", "s"] * 2)[:15_999] + noise(13_600, 0.01), say(["iy", "t"] * 10), noise(333), noise(RATE)]
ARPA = """Prose above the model.

\\data\\
ngram 1=5
ngram  2=     1

\\1-grams:
-1 </s> 0
-99 <s> 0
-5 <UNK> 0
-0.3 BAD 0
-3.0 DAB 0

\\2-grams:
-0.3 <s> BAD

\\end\\
"""


def untrained(name):
    torch.manual_seed(0)
    tokenizer = Tokenizer.train(["a bad cab", "dab"], "char", 0)
    network = build(*MODELS[name], len(tokenizer)).eval()
    if isinstance(network.ctc, nn.Linear):
        nn.init.zeros_(network.ctc.bias)
    return Transcriber(network, tokenizer)


@pytest.mark.parametrize("name", MODELS)
def test_the_rest_of_the_batch_changes_nothing(name):
    model = untrained(name)
    assert model(CLIPS) == [model([clip])[0] for clip in CLIPS]
    assert any(model(CLIPS))
    np.testing.assert_allclose(model.embed(CLIPS), [model.embed([clip])[0] for clip in CLIPS], atol=1e-4)


@pytest.mark.parametrize(("cell", "size"), [(nn.GRU, 7), (nn.GRU, 300), (nn.LSTM, 7)])
def test_recurrent_layers_equal_torchs_packed_ones_with_gradients(cell, size):
    torch.manual_seed(0)
    ours, theirs = Bidirectional(cell, 5, size), cell(5, size, bidirectional=True)
    weights = ours.ahead.state_dict() | {f"{k}_reverse": v for k, v in ours.behind.state_dict().items()}
    theirs.load_state_dict(weights)
    inputs, frames = torch.randn(9, 3, 5).requires_grad_(), torch.tensor([9, 1, 4])
    scale = torch.randn(9, 3, 2 * size) * (torch.arange(9)[:, None] < frames)[..., None]
    got = ours(inputs, _reversal(frames, 9)) * scale
    wanted = (
        rnn.pad_packed_sequence(theirs(rnn.pack_padded_sequence(inputs, frames, enforce_sorted=False))[0])[0]
        * scale
    )
    torch.testing.assert_close(got, wanted)
    gradients = (
        torch.autograd.grad(y.sum(), [inputs, *m.parameters()]) for y, m in ((got, ours), (wanted, theirs))
    )
    torch.testing.assert_close(*gradients)


def test_a_large_product_equals_linear():
    inputs, weight, bias = torch.randn(100, 4, 300), torch.randn(300, 300), torch.randn(300)
    torch.testing.assert_close(project(inputs, weight, bias), inputs @ weight.T + bias, atol=1e-3, rtol=1e-4)


def test_a_wide_filter_turned_on_its_side_equals_torchs():
    layer, image = Conv2d(2, 3, (3, 7), (1, 2), (1, 3)).double(), torch.randn(2, 2, 9, 20).double()
    got, wanted = layer(image), nn.Conv2d.forward(layer, image)
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), layer.weight) for y in (got, wanted)))


@pytest.mark.parametrize("share", [0.01, 0.15, 0.5, 0.9])
def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(share):
    torch.manual_seed(0)
    dropped = Dropout(share)(torch.ones(100_001, 4))
    np.testing.assert_allclose((dropped == 0).float().mean(0), share, atol=0.007)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)


def test_ctc_prefix_scores_equal_a_sum_over_all_paths():
    torch.manual_seed(0)
    log_probs = torch.randn(1, 6, 3).log_softmax(2)
    transcripts = [
        ([t for t, _ in itertools.groupby(path) if t], log_probs[0, range(5), path].sum().exp())
        for path in itertools.product(range(3), repeat=5)
    ]
    scorer, prefix, last = CTCPrefixes(log_probs, torch.tensor([5]), 1), [], torch.tensor([[0]])
    for token in (1, 1, 2):
        expected = [sum(p for said, p in transcripts if said == prefix)]
        expected += [
            sum(p for said, p in transcripts if said[: len(prefix) + 1] == [*prefix, t]) for t in (1, 2)
        ]
        np.testing.assert_allclose(scorer.scores(last)[0, 0].exp(), expected, atol=1e-6)
        scorer.advance(torch.tensor([[0]]), last, last := torch.tensor([[token]]))
        prefix.append(token)


def test_a_wide_beam_finds_the_most_probable_spelling():
    torch.manual_seed(3)
    network = LAS(3, beam_size=30, **SMALL_LAS).eval()
    network.speller.output.weight.data *= 12
    network.speller.output.bias.data[0] -= 3
    wavs, lengths = padded([noise(1700)])

    def log_probability(tokens):
        logits = network(wavs, lengths, torch.tensor([tokens], dtype=torch.long)).speller_logits[0]
        return logits.log_softmax(1)[range(len(tokens) + 1), [*tokens, 0]].sum()

    spellings = [list(tokens) for n in range(4) for tokens in itertools.product((1, 2), repeat=n)]
    spellings.sort(key=log_probability, reverse=True)
    assert network.decode(network(wavs, lengths)) == spellings[:1]
    (found,) = network.alternatives(network(wavs, lengths))
    assert [tokens for tokens, _ in found] == spellings
    np.testing.assert_allclose(
        [s for _, s in found], [log_probability(t).item() for t in spellings], atol=1e-4
    )


def test_a_speller_whose_scores_are_not_numbers_still_gives_a_transcript():
    network = LAS(3, **SMALL_LAS).eval()
    network.speller.output.bias.data.fill_(torch.nan)
    assert len(network.decode(network(*padded([noise(1700)])))) == 1


def test_a_repeat_needs_a_frame_between():
    assert [frames_needed(tokens) for tokens in ([], [5, 5], [5, 6, 6, 6])] == [0, 3, 6]


@pytest.mark.parametrize("name", MODELS)
def test_a_moved_folder_transcribes_alike_here_and_in_speechbrain(name, tmp_path):
    model = untrained(name)
    save_model(tmp_path / "first", model)
    moved = shutil.move(tmp_path / "first", tmp_path / "else where")
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in moved.iterdir())
    assert load_recognizer(moved, device="cpu")(CLIPS) == model(CLIPS)
    stock = (EncoderDecoderASR if "las" in name else EncoderASR).from_hparams(
        str(moved), run_opts={"device": "cpu"}
    )
    clips = CLIPS[:1] if name == "stock" else CLIPS
    wavs, lengths = padded(clips)
    assert stock.transcribe_batch(wavs, lengths / wavs.shape[1])[0] == model(clips)
    assert load_recognizer(f"speechbrain:{moved}", device="cpu")(CLIPS[:2]) == model(CLIPS[:2])


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_is_strict_and_runs_no_code(tmp_path):
    model, folder, marker = untrained("crdnn"), tmp_path / "model", tmp_path / "ran"
    save_model(folder, model)
    (folder / "hyperparams.yaml").write_text(f"x: !apply:builtins.open [{marker}, w]")
    load_model(folder)
    for weights, message in ((Payload(marker), "more than weights"), ({}, "Missing key")):
        torch.save(weights, folder / "model.ckpt")
        with pytest.raises(InputError, match=message):
            load_model(folder)
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | {"architecture": "os.system"}))
    with pytest.raises(InputError, match="unknown architecture"):
        load_model(folder)
    assert not marker.exists()


@pytest.mark.parametrize("name", ["crdnn", "joint las"])
def test_new_letters_are_added_and_old_ones_kept(name):
    general = untrained(name)
    before = copy.deepcopy(general.network.state_dict())
    network, tokenizer = adapted(general, ["bä cöd"])
    assert tokenizer.pieces == [*general.tokenizer.pieces, "ä", "ö"]
    assert tokenizer.decode(tokenizer.encode("bä cöd")) == "bä cöd"
    assert all(torch.equal(new[: len(before[key])], before[key]) for key, new in network.state_dict().items())


@pytest.mark.parametrize(("name", "interface"), [("crdnn", EncoderASR), ("joint las", EncoderDecoderASR)])
def test_a_language_model_decides_a_close_call_and_travels_with_the_folder(name, interface, tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    model = untrained(name)
    pieces = model.tokenizer.pieces
    frames = [{"▁": 1}, {"d": 0.6, "b": 0.4}, {"a": 1}, {"b": 0.6, "d": 0.4}]
    log_probs = torch.tensor([[frame.get(piece, 1e-9) for piece in pieces] for frame in frames]).log()
    model.lm = NgramSearch(read_arpa(tmp_path / "lm.arpa"), pieces, 0.0, 0.0)
    hypotheses = [
        (model.tokenizer.encode(word), score) for word, score in (("cab", 0), ("dab", -1), ("bad", -2))
    ]
    assert (model.lm(log_probs), model.lm(hypotheses)) == ("dab", "cab")
    model.lm.set_weights(0.5, 0.0)
    assert (model.lm(log_probs), model.lm(hypotheses)) == ("bad", "bad")
    save_model(tmp_path / "model", model)
    stock = interface.from_hparams(str(tmp_path / "model"), run_opts={"device": "cpu"})
    heard = stock.transcribe_batch(padded(CLIPS[:1])[0], torch.ones(1))[0]
    assert heard == load_model(tmp_path / "model")(CLIPS[:1]) == model(CLIPS[:1])
