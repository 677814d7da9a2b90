"""These download small public models, and skip where the hub cannot be reached."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import robustmix
from robustmix import InputError, text
from robustmix.scoring import score

transformers = pytest.importorskip("transformers")


def hub(name, **options):
    try:
        transformers.AutoConfig.from_pretrained(name)
    except OSError:
        pytest.skip(f"cannot download {name}")
    return robustmix.load_recognizer(f"hf:{name}", device="cpu", **options)


@pytest.fixture(scope="module")
def utterances(data):
    return robustmix.open_corpus(data / "LibriSpeech").test()


def test_wav2vec2_equals_a_plain_loop(utterances):
    name = "facebook/wav2vec2-base-960h"
    arrays = [u.load()[:length] for u, length in zip(utterances, (40_000, 64_000, 40_000), strict=False)]
    ours = hub(name)(arrays)
    processor, network = (
        transformers.AutoProcessor.from_pretrained(name),
        transformers.AutoModelForCTC.from_pretrained(name),
    )
    with torch.no_grad():
        paths = [
            network(**processor(x, sampling_rate=16_000, return_tensors="pt")).logits.argmax(-1)
            for x in arrays
        ]
    assert ours == [processor.batch_decode(path)[0] for path in paths]


def test_whisper_hears_past_thirty_seconds(utterances):
    joined = utterances[:9]
    samples = np.concatenate([u.load() for u in joined])
    assert len(samples) > 40 * 16_000
    (heard,) = hub("openai/whisper-tiny", language="en")([samples])
    assert score([text.normalise(" ".join(u.text for u in joined))], [text.normalise(heard)]).rate < 20


def test_a_language_that_whisper_lacks_is_refused():
    with pytest.raises(InputError, match="no language zu"):
        hub("openai/whisper-tiny", language="zu")


def test_a_hub_model_is_known_by_its_contents(utterances, tmp_path):
    name = "openai/whisper-tiny"
    model = hub(name, language="en")
    copy = shutil.copytree(
        Path(transformers.utils.cached_file(name, "config.json")).parent, tmp_path / "copy"
    )
    assert robustmix.load_recognizer(f"hf:{copy}", language="English").fingerprint == model.fingerprint
    (copy / "generation_config.json").unlink()
    bare, speech = (
        robustmix.load_recognizer(f"hf:{copy}", device="cpu", language="en"),
        [utterances[0].load()],
    )
    assert bare(speech) == model(speech)
    assert bare.fingerprint != model.fingerprint
