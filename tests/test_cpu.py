"""The faster twins of transformers' networks, against the networks themselves."""

import numpy as np
import pytest
import torch

import robustmix
from helpers import noise, tone
from robustmix import InputError, load_recognizer

transformers = pytest.importorskip("transformers")
import tiny_transformers as tiny  # noqa: E402
from robustmix.recognizers import cpu  # noqa: E402
from robustmix.recognizers.cpu.linears import Int8Linear, has_kernels  # noqa: E402

pytestmark = pytest.mark.skipif(not has_kernels(), reason="needs AVX2")

CLIPS = [tone(300) + noise(amplitude=0.01), noise(seed=1), noise(12_000, seed=2) * tone(5, 12_000, 1)]
FRONT = {"conv_dim": (16,) * 7, "num_conv_pos_embedding_groups": 2}
"""With the real kernels and strides."""


def load(folder, **options):
    return load_recognizer(f"hf:{folder}", device="cpu", **options)


def shaken(network):
    """Biases start at 0 and norms at 1, which would hide a mistake in either."""
    for weight in network.requires_grad_(False).parameters():
        weight += torch.randn_like(weight) / (5 if weight.dim() == 1 else weight[0].numel() ** 0.5)
    return network.eval()


def error(got, wanted):
    assert got.shape == wanted.shape
    return float((got - wanted).norm() / wanted.norm())


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Wav2Vec2", {}),
        ("Wav2Vec2", {"feat_extract_norm": "layer", "conv_bias": True, "do_stable_layer_norm": True}),
        ("Wav2Vec2", {"conv_bias": True, "num_conv_pos_embeddings": 19, "add_adapter": True}),
        ("Hubert", {"conv_pos_batch_norm": True}),
        ("WavLM", {}),
    ],
)
def test_a_twin_of_wav2vec2_gives_its_logits_at_any_length(family, options):
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(**tiny.LAYER, **FRONT, **options)
    network = shaken(getattr(transformers, f"{family}ForCTC")(config))
    layers = [type(module) for module in network.modules()]
    exact, rounded = cpu.faster(network, False), cpu.faster(network, True)
    assert [type(module) for module in network.modules()] == layers
    # Around the ends of a stretch, and each remainder of the frames that are paired.
    for length in (1600, 5139, 5140, 5159, 5160, 5165, 5170, 5175, 90_001):
        batch = torch.randn(2, length) * torch.linspace(0.1, 2, length) + 0.3
        wanted = network(batch).logits
        assert 0 < error(exact(batch).logits, wanted) < 1e-4
    assert 1e-3 < error(rounded(batch).logits, wanted) < 0.15


def test_a_twin_of_whisper_gives_its_logits(tmp_path):
    network = shaken(transformers.AutoModelForSpeechSeq2Seq.from_pretrained(tiny.whisper(tmp_path)))
    inputs = {"input_features": torch.randn(3, 80, 200), "decoder_input_ids": torch.randint(50, (3, 5))}
    wanted = network(**inputs).logits
    assert 0 < error(cpu.faster(network, False)(**inputs).logits, wanted) < 1e-4
    assert 1e-3 < error(cpu.faster(network, True)(**inputs).logits, wanted) < 0.3


@pytest.mark.parametrize(
    "search", [{}, {"num_beams": 3}, {"logprob_threshold": -9.0, "temperature": 0.0}], ids=str
)
def test_a_twin_of_whisper_searches_alike_when_rows_end_apart(search, tmp_path):
    network = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(tiny.whisper(tmp_path))
    end = network.generation_config.eos_token_id
    with torch.no_grad():
        network.proj_out.weight[end] = 1.05 * network.proj_out.weight[:end].mean(0) + 0.9 * torch.randn(16)
    features = torch.randn(8, 80, 200) + 2 * torch.randn(8, 80, 1)
    wanted, got = (
        each.generate(features, language="en", **search) for each in (network, cpu.faster(network, False))
    )
    assert len(set((wanted != end).sum(1).tolist())) > 1
    assert got.tolist() == wanted.tolist()


def test_int8_is_exact_on_whole_numbers_even_at_their_largest():
    torch.manual_seed(0)
    weight, rows = torch.randint(-63, 64, (5, 64)).float(), torch.randint(256, (4, 64)).float()
    weight[:, 0], weight[0], rows[0], rows[:, -2], rows[:, -1] = 63, 63, 255, 0, 255
    rows, bias = torch.cat([rows - 100, torch.full((1, 64), 3.0)]), torch.arange(5.0)
    torch.testing.assert_close(Int8Linear(weight, bias)(rows), rows @ weight.T + bias, rtol=0, atol=0.01)


def test_a_loud_row_changes_no_bit_of_another():
    torch.manual_seed(0)
    layer, rows = Int8Linear(torch.randn(24, 512), None), torch.randn(300, 512)
    rows[0] *= 1000
    assert torch.equal(layer(rows)[1:], torch.cat([layer(row[None]) for row in rows[1:]]))


@pytest.mark.parametrize("make", [tiny.wav2vec2, tiny.mms, tiny.whisper])
def test_int8_is_recorded_and_hears_each_clip_as_if_alone(make, tmp_path):
    model, clips = load(make(tmp_path), precision="int8"), [*CLIPS, np.zeros(16_000, np.float32)]
    assert model.precision == "int8"
    assert model(clips) == [model([clip])[0] for clip in clips]
    assert any(isinstance(module, Int8Linear) for module in model.recognizer.transcribe._faster.modules())


def test_a_sweep_does_not_resume_in_another_precision(tones, tmp_path):
    model, options = (
        f"hf:{tiny.wav2vec2(tmp_path / 'model')}",
        {"device": "cpu", "noise": "white", "snr": [10]},
    )
    robustmix.sweep("noise", model, data=tones, out=tmp_path / "out", precision="int8", **options)
    with pytest.raises(InputError, match=r"precision.*int8"):
        robustmix.sweep("noise", model, data=tones, out=tmp_path / "out", **options)


def test_int8_is_refused_where_it_cannot_apply(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is a moonshine model, and int8 is for"):
        load(tiny.moonshine(tmp_path / "other"), precision="int8")
    for model in (tmp_path, "speechbrain:some/model", "py:json:dumps", lambda arrays: []):
        with pytest.raises(InputError, match="int8 is for hf: models"):
            load_recognizer(model, precision="int8")
    folder = tiny.wav2vec2(tmp_path / "model")
    with monkeypatch.context() as patched, pytest.raises(InputError, match="int8 is for the CPU"):
        patched.setattr(torch.cuda, "device_count", lambda: 1)
        load_recognizer(f"hf:{folder}", precision="int8")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    with pytest.raises(InputError, match="AVX2"):
        load(folder, precision="int8")
