"""The model that a run starts from: its tokenizer, its network and any language model."""

from collections.abc import Sequence
from pathlib import Path

import torch

from robustmix import parallel
from robustmix.audio import SAMPLE_RATE
from robustmix.decoding.greedy import frames_needed
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.errors import InputError
from robustmix.models import Assembled, Network
from robustmix.models.description import build, configuration
from robustmix.recognizers.folder import load_model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.scoring.scorer import Scorer, phone_scorer, word_scorer
from robustmix.settings import PARTS, Settings
from robustmix.training.data import Data
from robustmix.training.language_model import read_lm
from robustmix.training.transfer import adapted, freeze

_MOST_SENTENCES = 20_000
"""Pieces learnt from more sentences than this are no better, and much slower to find."""


def build_model(hparams: Settings, data: Data) -> Transcriber:
    targets = [data.target(utterance) for utterance in data.train]
    if hparams.init_from:
        network, tokenizer = adapted(load_model(Path(hparams.init_from), with_lm=False), targets)
    else:
        sample = targets[:: -(-len(targets) // _MOST_SENTENCES)]
        tokenizer = Tokenizer.train(sample, hparams.tokens, hparams.vocab_size).extended(targets)
        network = _network(hparams, len(tokenizer))
    freeze(network, hparams.freeze)
    batch_norms = torch.nn.BatchNorm1d, torch.nn.BatchNorm2d
    if (
        parallel.launched()
        and hparams.device == "cpu"
        and any(isinstance(m, batch_norms) for m in network.modules())
    ):
        raise InputError("batch normalisation cannot be shared among processes on CPUs: train in one process")
    return Transcriber(network, tokenizer, read_lm(hparams.lm, tokenizer, data) if hparams.lm else None)


def _network(hparams: Settings, vocab_size: int) -> Network:
    config = {key: hparams.described[key] for key in PARTS if key in hparams.described}
    if not config.keys() >= {"compute_features", "encoder"}:
        return build(*configuration(hparams.model), vocab_size)
    network = build(Assembled, config, vocab_size, {key: hparams[key] for key in config})
    # What cannot be built again from its description must not be trained.
    with torch.random.fork_rng([]):
        again = build(Assembled, config, vocab_size)
        again.load_state_dict(network.state_dict())
        if not torch.allclose(_probed(network), _probed(again), atol=1e-4, equal_nan=True):
            raise InputError(
                "the network gives other outputs once it is saved and loaded: keep each tensor that a part draws "
                "at random as a parameter or a persistent buffer"
            )
    return network


@torch.no_grad()
def _probed(network: Network) -> torch.Tensor:
    torch.default_generator.manual_seed(0)
    output = network.eval()(torch.randn(1, SAMPLE_RATE) / 10, torch.tensor([SAMPLE_RATE]))
    network.train()
    return output.encoded if output.ctc_log_probs is None else output.ctc_log_probs


def fitting(data: Data, model: Transcriber) -> Data:
    """The data without the training utterances that have too few frames for their tokens."""
    frames = model.network.frames(torch.tensor([utterance.length for utterance in data.train])).tolist()
    needed = len if model.network.ctc is None else frames_needed
    rows = zip(data.train, (model.tokenizer.encode(data.target(u)) for u in data.train), frames, strict=True)
    short: Sequence[str] = [
        u.id for u, tokens, count in rows if 2 * len(tokens) > count and needed(tokens) > count
    ]
    if len(short) > len(data.train) / 2:
        raise InputError(
            f"{len(short)} of {len(data.train)} utterances are too short for their transcripts at "
            f"{100 / model.network.stride:g} frames a second: use tokens: piece, or a smaller stride"
        )
    return data.without(short, "too short for their transcripts")


def validation_scorer(data: Data, model: Transcriber) -> Scorer:
    if data.tokens == "phone":
        return phone_scorer(data.valid, data.corpus.merge_silence, model.tokenizer.labels)
    return word_scorer(data.valid, data.corpus.language)
