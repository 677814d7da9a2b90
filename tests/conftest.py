import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from speechbrain.utils.importutils import LazyModule

from helpers import make_corpus, train

# Hypothesis inspects every loaded module, which would make SpeechBrain's stand-ins import absent packages.
for name in [name for name, module in sys.modules.items() if isinstance(module, LazyModule)]:
    del sys.modules[name]

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora."""
    folder = Path(os.environ.get("ROBUSTMIX_TEST_DATA") or "/nonexistent")
    folder = folder / "data" if (folder / "data").is_dir() else folder
    if not (folder / "an4").is_dir():
        pytest.skip("needs real corpora: set ROBUSTMIX_TEST_DATA to their folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """A manifest of three female and three male speakers whose words are tones."""
    return make_corpus(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="session")
def training_tones(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("training"), speakers=12, utterances=6)


@pytest.fixture(scope="session")
def trained(training_tones, tmp_path_factory):
    """The folder of a small CRDNN that has learnt the tones."""
    return train(
        training_tones, tmp_path_factory.mktemp("trained"), "--number_of_epochs 25 --curriculum clean"
    )
