import numpy as np
import pandas as pd
import pytest
import torch

import robustmix
from helpers import RATE, loudest, make_corpus, noise
from robustmix import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.enhancers import Enhancer

PROBES = [noise(seed=seed) for seed in range(3)]


def heard_through(enhancer, added_back, samples):
    got = []
    Enhancer(enhancer, PROBES).before(Model("m", lambda x: got.extend(x) or [""]), added_back)([samples])
    return got[0]


@pytest.mark.parametrize("added_back", [0, 0.3])
@pytest.mark.parametrize(("delay", "gain"), [(0, 1), (480, 1), (-37, 1), (160, -32768)])
def test_delay_and_scale_are_removed_and_the_end_is_kept(delay, gain, added_back):
    def line(arrays):
        return [gain * np.r_[np.zeros(max(delay, 0)), x[max(-delay, 0) :]][: len(x)] for x in arrays]

    samples = noise(5000, seed=9)
    np.testing.assert_allclose(heard_through(line, added_back, samples)[40:], samples[40:], atol=1e-4)


def test_that_share_of_the_input_is_added_back():
    def gate(arrays):
        return [x * (np.abs(x).max() > 0.1) for x in arrays]

    quiet = noise(amplitude=0.01)
    np.testing.assert_allclose(heard_through(gate, 0.25, quiet), quiet / 4, atol=1e-7)


@pytest.mark.parametrize(
    ("enhancer", "message"),
    [
        (lambda arrays: [np.repeat(x, 3) for x in arrays], "16 kHz"),
        (lambda arrays: arrays[0], "an array of finite samples for each"),
        (lambda arrays: [x * np.nan for x in arrays], "finite"),
        (lambda arrays: 1 / 0, "fails: division by zero"),
        (lambda arrays: [noise(len(x), seed=77) for x in arrays], "--added_back 0"),
        ("rnnoise", "py:module:function"),
    ],
)
def test_an_enhancer_that_cannot_be_measured_is_refused(enhancer, message):
    with pytest.raises(InputError, match=message):
        heard_through(enhancer, 0.5, noise())


def test_a_model_of_speechbrain_enhances_at_its_own_rate(tmp_path):
    half = torch.nn.Conv1d(1, 1, 1, bias=False)
    torch.save({"weight": torch.full_like(half.weight, 0.75)}, tmp_path / "net.ckpt")
    (tmp_path / "hyperparams.yaml").write_text(
        "sample_rate: 48000\n"
        "net: !new:test_enhancers.Scale\n"
        "modules:\n    enhance_model: !ref <net>\n"
        "pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer\n"
        "    loadables:\n        net: !ref <net>\n"
    )
    speech = robustmix.open_corpus("demo").test()[0].load()
    np.testing.assert_allclose(heard_through(f"speechbrain:{tmp_path}", 0, speech), 0.75 * speech, atol=0.01)


class Scale(torch.nn.Conv1d):
    def __init__(self):
        super().__init__(1, 1, 1, bias=False)

    def forward(self, wavs):
        assert wavs.shape[1] % 3 == 0
        return super().forward(wavs), None


def test_without_transcripts_what_it_does_to_clean_speech_is_said(tones, tmp_path):
    def deaf_when_quiet(arrays):
        return [x if np.abs(x[:700]).mean() > 0.01 else x * (np.arange(len(x)) < 4000) for x in arrays]

    options = {
        "noise": "white",
        "snr": 3,
        "enhancer": deaf_when_quiet,
        "added_back": 0,
        "use_transcripts": False,
    }
    rate = robustmix.sweep("noise", loudest, tones, tmp_path, **options).summary.rate.iloc[8]
    assert (
        rate > 50
        and f"On the clean audio it changes {rate:.1f}% of" in (tmp_path / "report.html").read_text()
    )


def test_the_report_says_where_it_helps_and_where_it_harms(tmp_path):
    calls = []

    def fussy(arrays):
        """Any hiss that it hears costs it every other word."""
        hisses = [np.abs(np.fft.rfft(x))[-len(x) // 8 :].mean() / len(x) ** 0.5 > 0.02 for x in arrays]
        return [" ".join(t.split()[:: 1 + hiss]) for t, hiss in zip(loudest(arrays), hisses, strict=True)]

    def muffle(arrays):
        """It takes the hiss away, and the two highest words with it."""
        calls.append(len(arrays))
        return [np.fft.irfft(np.fft.rfft(x)[: len(x) * 3300 // RATE], len(x)) for x in arrays]

    data = make_corpus(tmp_path / "data", speakers=16)
    options = {"noise": "white", "snr": [0, 40], "enhancer": muffle, "added_back": [0, 0.9]}
    results = robustmix.sweep("noise", fussy, data, tmp_path / "out", **options)
    assert list(results.models) == ["fussy", "fussy + muffle", "fussy + muffle, 90% back"]
    assert sum(calls) == 5 + 64 * 3
    page = (tmp_path / "out/report.html").read_text()
    assert "fussy + muffle helps in white at 0 dB, and harms in clean speech; white at 40 dB." in page
    assert set(pd.read_csv(tmp_path / "out/differences.csv").baseline) == {"fussy"}
