from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional

import robustmix
from helpers import noise
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.models import Assembled, ConformerEncoder, Features, SpecAugment, Speller
from robustmix.models.conformer import Attention, Windows
from robustmix.recognizers import Model
from robustmix.recognizers.transcriber import Transcriber
from robustmix.tensors import padded, within
from robustmix.training.lanes import Lanes, divisible

TOKENIZER = Tokenizer.train(["a bad cab"], "char", 0)
SMALL = {"cnn_channels": 4, "size": 16, "layers": 3, "inner_size": 24, "kernel_size": 5, "window": 8}
CLIPS = [noise(length, seed=length) for length in (333, 5119, 5120, 16_000, 41_234)]
TOKENS, COUNTS = torch.tensor([[2, 0, 0], [2, 3, 4], [4, 3, 0]]), torch.tensor([1, 3, 2])


def conformer(parts=(), **options):
    torch.manual_seed(0)
    return Assembled(len(TOKENIZER), Features(), partial(ConformerEncoder, **SMALL | options), **dict(parts))


@pytest.mark.parametrize(
    "options", [{}, {"window": 7, "cnn_strides": [[2, 1], [2, 2], [1, 1]]}, {"window": 1}]
)
def test_the_rest_of_the_batch_changes_nothing(options):
    model = Transcriber(conformer(**options), TOKENIZER)
    torch.testing.assert_close(model.log_probs(CLIPS), [model.log_probs([clip])[0] for clip in CLIPS])


@pytest.mark.parametrize("lead", [0, 4])
def test_attention_equals_torchs_under_a_mask_of_its_windows(lead):
    torch.manual_seed(0)
    ours, theirs = Attention(12, 3), torch.nn.MultiheadAttention(12, 3, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias, theirs.out_proj = *ours.inward.parameters(), ours.outward
    hidden, sounding = torch.randn(2, 21, 12), within(torch.tensor([21, 10]), 21)
    place = torch.arange(21)
    bias = -torch.tensor([2**-1, 2**-3.5, 2**-6])[:, None, None] * (place - place[:, None]).abs()
    heard = ((place + lead) // 8 == (place[:, None] + lead) // 8) & sounding[:, None, None]
    wanted = theirs(*[ours.norm(hidden)] * 3, attn_mask=torch.where(heard, bias, -1e9).flatten(0, 1))[0]
    torch.testing.assert_close(ours(hidden, Windows(sounding, 8, lead, 3))[sounding], wanted[sounding])


@pytest.mark.parametrize("speller", [None, partial(Speller, size=8, attention_size=8, ctc_weight=0.5)])
def test_lanes_give_the_gradient_of_one_thread(speller):
    parts = {"fea_augment": SpecAugment(0.2, 0.1, 3, 0.1), "speller": speller}
    network = conformer(parts, dropout=0.2)

    def gradients(model):
        torch.manual_seed(0)
        network.zero_grad()
        network.loss(model(*padded(CLIPS[2:]), TOKENS), TOKENS, COUNTS).backward()
        return [weight.grad for weight in network.parameters()]

    assert divisible(network)
    with (lanes := Lanes(network, 2)).running():
        torch.testing.assert_close(gradients(lanes), gradients(network), atol=1e-4, rtol=1e-3)


def test_its_export_gives_its_own_probabilities_at_any_length(tmp_path):
    model = Model("own", Transcriber(conformer(), TOKENIZER))
    graph = robustmix.load_recognizer(robustmix.export(model, tmp_path).parent).recognizer
    for clip in [*CLIPS[1:], noise(400_000)]:
        wanted = model.recognizer.log_probs([clip])[0]
        np.testing.assert_allclose(graph.log_probs(clip[None])[0], wanted, atol=2e-3)


def test_warping_moves_each_band_by_at_most_its_share_and_keeps_their_order():
    torch.manual_seed(0)
    bands, frames = torch.arange(40.0).expand(300, 2, 40), torch.full((300,), 2)
    moves = SpecAugment(0, 0, warp=0.1)(bands, frames) - bands
    assert 3.8 < moves.abs().max() <= 4 and abs(moves.mean()) < 0.2
    assert not moves[..., [0, -1]].any() and ((bands + moves).diff() > 0).all()
    assert torch.equal(SpecAugment(0.2, 0.2, warp=0.1).eval()(bands, frames), bands)


def test_each_stretch_is_masked_on_its_own():
    torch.manual_seed(0)
    masked = SpecAugment(0, 0.01, stretches=6)(torch.ones(300, 2000, 1), torch.full((300,), 2000))[..., 0]
    assert (functional.pad(masked, (1, 0), value=1).diff() < 0).sum(1).max() == 6
    assert (1 - masked).sum(1).mean().item() == pytest.approx(6 * 10, rel=0.05)
