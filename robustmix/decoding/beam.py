"""Beam search for an attention decoder, optionally scored jointly with CTC (Watanabe et al.)."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from robustmix.decoding.tokenizer import BLANK, Hypotheses
from robustmix.tensors import within

_NEVER = -1e4
"""The log of a probability of zero, kept finite so that sums over time can be subtracted."""


class Stepwise(Protocol):
    """An attention decoder. Its state is a named tuple of [batch, beams, …] tensors."""

    vocab_size: int

    def start(self, encoded: Tensor, frames: Tensor, beams: int) -> tuple[Any, Any]:
        """What it attends to, and its first state."""

    def step(self, tokens: Tensor, memory: Any, state: Any) -> Any:
        """The state after hearing `tokens`."""

    def log_probs(self, state: Any) -> Tensor:
        """[batch, beams, vocab], for the next token."""


class CTCPrefixes:
    """For each beam, CTC's probability that the transcript starts with the beam's tokens.

    The usual recursion over time is a running sum in the probability domain, so `logcumsumexp` replaces
    the loop. `on_token` and `on_blank` are [batch, beams, frames + 1], indexed by frames used.
    """

    def __init__(self, log_probs: Tensor, frames: Tensor, beams: int) -> None:
        padding = torch.full_like(log_probs[0, 0], _NEVER)
        padding[BLANK] = 0
        mask = within(frames.to(log_probs.device), log_probs.shape[1])[..., None]
        self.log_probs = torch.where(mask, log_probs, padding).double()
        self.probs = self.log_probs.exp()
        self.blank_sums = functional.pad(self.log_probs[:, None, :, BLANK].cumsum(2), (1, 0))
        self.on_blank = self.blank_sums.expand(-1, beams, -1)
        self.on_token = torch.full_like(self.on_blank, -torch.inf)

    def scores(self, last: Tensor) -> Tensor:
        """[batch, beams, vocab]: the log-probability of each extension; at BLANK, of ending here."""
        either = torch.logaddexp(self.on_token, self.on_blank)
        shift = either.amax(2, keepdim=True).clamp(min=-1e30)
        scores = ((either[..., :-1] - shift).exp() @ self.probs).log() + shift
        repeat = (self.on_blank[..., :-1] + self._of(last)).logsumexp(2, keepdim=True)
        scores = scores.scatter(2, last[..., None], repeat)
        scores[..., BLANK] = either[..., -1]
        return scores.clamp(min=_NEVER)

    def advance(self, parents: Tensor, last: Tensor, tokens: Tensor) -> None:
        """Extend beams `parents`, which ended in `last`, by `tokens`."""
        on_blank, on_token = _select(self.on_blank, parents), _select(self.on_token, parents)
        before = torch.where((tokens == last)[..., None], on_blank, torch.logaddexp(on_blank, on_token))
        self.on_token = _stay(before, functional.pad(self._of(tokens).cumsum(2), (1, 0)))
        self.on_blank = _stay(self.on_token, self.blank_sums)

    def _of(self, tokens: Tensor) -> Tensor:
        return _select(self.log_probs.transpose(1, 2), tokens)


def _stay(entering: Tensor, sums: Tensor) -> Tensor:
    """Log-probability of having entered a state at some frame and emitted its symbol ever since."""
    return functional.pad(
        (entering - sums)[..., :-1].logcumsumexp(2) + sums[..., 1:], (1, 0), value=-torch.inf
    )


def _select(values: Tensor, indices: Tensor) -> Tensor:
    return values[torch.arange(len(values), device=values.device)[:, None], indices]


def beam_search(
    speller: Stepwise,
    encoded: Tensor,
    frames: Tensor,
    ctc_log_probs: Tensor | None,
    ctc_weight: float,
    beams: int,
    wanted: int = 1,
) -> list[Hypotheses]:
    """Each row's `wanted` best, with at most one token a frame. The search is greedy when `beams` is 1."""
    batch, device = len(frames), encoded.device
    limits = frames.to(device)[:, None, None]
    memory, state = speller.start(encoded, frames, beams)
    ctc = None
    if ctc_weight and ctc_log_probs is not None:
        ctc = CTCPrefixes(ctc_log_probs, frames, beams)

    tokens = torch.full((batch, beams, 1), BLANK, device=device)
    spelled = torch.zeros(batch, beams, dtype=torch.float64, device=device)
    total = spelled.clone()
    total[:, 1:] = -torch.inf
    ended = torch.zeros_like(total, dtype=torch.bool)
    is_end = torch.arange(speller.vocab_size, device=device) == BLANK

    # Scores only fall, so once a row's best beams have ended, no other can overtake them.
    while not (ended | total.isinf())[:, :wanted].all():
        last = tokens[..., -1]
        state = speller.step(last, memory, state)
        spellings = spelled[..., None] + speller.log_probs(state)
        totals = spellings if ctc is None else torch.lerp(spellings, ctc.scores(last), ctc_weight)
        totals = torch.where(ended[..., None], total[..., None], totals)
        must_end = ended[..., None] | (tokens.shape[2] > limits)
        totals = totals.masked_fill((must_end & ~is_end) | total.isinf()[..., None], -torch.inf)

        total, best = totals.flatten(1).topk(beams)
        parents, token = best // len(is_end), best % len(is_end)
        spelled = spellings.flatten(1).gather(1, best)
        if ctc is not None:
            ctc.advance(parents, _select(last, parents), token)
        tokens = torch.cat([_select(tokens, parents), token[..., None]], 2)
        state = state._make(_select(values, parents) for values in state)
        ended = token == BLANK
    return [
        [(beam[: beam.index(BLANK)], score) for beam, score in zip(*row, strict=True) if score != -torch.inf]
        for row in zip(tokens[:, :wanted, 1:].tolist(), total[:, :wanted].tolist(), strict=True)
    ]
