"""What a released version stored must open in every later one. Never regenerate tests/stored."""

import json

import numpy as np

import robustmix
from helpers import ROOT, say

STORED = ROOT / "tests" / "stored" / "format1"


def test_a_model_of_format_1_hears_what_it_heard():
    model = robustmix.load_recognizer(STORED / "model", device="cpu")
    expected = json.loads((STORED / "expected.json").read_text())
    clips = [say(["aa", "s", "uw"])]
    assert model(clips) == expected["transcripts"]
    np.testing.assert_allclose(model.embed(clips)[0], expected["embedding"], atol=1e-3)


def test_results_of_format_1_give_the_same_counts_and_a_report(tmp_path):
    results = robustmix.write_report([STORED], tmp_path)
    expected = json.loads((STORED / "expected.json").read_text())
    assert results.summary[["errors", "length"]].to_numpy().tolist() == expected["counts"]
    assert len(results.trials) == expected["trials"]
    assert "<audio" in (tmp_path / "report.html").read_text()
