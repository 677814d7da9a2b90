"""LAS's attention decoder. Tensors are [batch, beams, …]; in training there is one beam."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustmix.decoding.tokenizer import BLANK
from robustmix.models.layers import Dropout
from robustmix.models.randomness import uniform
from robustmix.tensors import within

_LOCATION_WIDTH = 15


class Memory(NamedTuple):
    """The listener's output, its projection for attention, and a bias that hides the padding."""

    values: Tensor
    keys: Tensor
    bias: Tensor


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor
    context: Tensor
    attention: Tensor


class Speller(nn.Module):
    """One LSTM with MLP attention, which also sees where it last looked if `location_aware`.

    `teacher_forcing` moves from its first value to its second over the run (scheduled sampling).
    `ctc_weight` is CTC's share of the loss and of the search's score.
    """

    def __init__(
        self,
        vocab_size: int,
        input_size: int,
        size: int = 512,
        attention_size: int = 128,
        location_aware: bool = False,
        dropout: float = 0.0,
        label_smoothing: float = 0.1,
        teacher_forcing: Sequence[float] = (1.0, 1.0),
        ctc_weight: float = 0.0,
        beam_size: int = 1,
    ) -> None:
        super().__init__()
        if not 0 <= ctc_weight < 1 or beam_size < 1:
            raise ValueError("ctc_weight must be from 0 to below 1, and beam_size at least 1")
        self.vocab_size, self.label_smoothing, self.teacher_forcing = (
            vocab_size,
            label_smoothing,
            teacher_forcing,
        )
        self.ctc_weight, self.beam_size = ctc_weight, beam_size
        self.embedding = nn.Embedding(vocab_size, 64)
        self.cell = nn.LSTMCell(64 + input_size, size)
        self.keys = nn.Linear(input_size, attention_size)
        self.query = nn.Linear(size, attention_size, bias=False)
        self.location = nn.Linear(_LOCATION_WIDTH, attention_size, bias=False) if location_aware else None
        self.energy = nn.Parameter(torch.randn(attention_size) * attention_size**-0.5)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(size + input_size, vocab_size)

    def start(self, encoded: Tensor, frames: Tensor, beams: int = 1) -> tuple[Memory, State]:
        batch, steps, size = encoded.shape
        bias = torch.where(within(frames.to(encoded.device), steps), 0.0, -torch.inf)[:, None]
        memory = Memory(encoded.contiguous(), self.keys(encoded)[:, None].contiguous(), bias)
        hidden = encoded.new_zeros(batch, beams, self.cell.hidden_size)
        attention = encoded.new_zeros(batch, beams, steps)
        attention[..., 0] = 1
        return memory, State(hidden, hidden, encoded.new_zeros(batch, beams, size), attention)

    def step(self, tokens: Tensor, memory: Memory, state: State) -> State:
        inputs = torch.cat([self.embedding(tokens), state.context], 2).flatten(0, 1)
        outputs = self.cell(inputs, (state.hidden.flatten(0, 1), state.cell.flatten(0, 1)))
        hidden, cell = (values.view(state.hidden.shape) for values in outputs)
        mixed = memory.keys + self.query(hidden)[:, :, None]
        if self.location is not None:
            # Speech runs forwards, so the window reaches further back than ahead.
            around = functional.pad(state.attention, (_LOCATION_WIDTH - 3, 2)).unfold(2, _LOCATION_WIDTH, 1)
            mixed = mixed + self.location(around)
        attention = (mixed.tanh() @ self.energy + memory.bias).softmax(2).to(memory.values.dtype)
        return State(hidden, cell, attention @ memory.values, attention)

    def logits(self, hidden: Tensor, context: Tensor) -> Tensor:
        return self.output(self.dropout(torch.cat([hidden, context], -1)))

    def loss(self, logits: Tensor, tokens: Tensor, token_counts: Tensor) -> Tensor:
        """Mean over the tokens and each row's end."""
        targets = functional.pad(tokens, (0, 1), value=BLANK)
        targets = targets.masked_fill(~within(token_counts.to(tokens.device) + 1, targets.shape[1]), -100)
        return functional.cross_entropy(
            logits.float().flatten(0, 1), targets.flatten(), label_smoothing=self.label_smoothing
        )

    def log_probs(self, state: State) -> Tensor:
        return self.logits(state.hidden, state.context).float().log_softmax(2)

    def forward(self, encoded: Tensor, frames: Tensor, tokens: Tensor, progress: float) -> Tensor:
        """Logits [batch, tokens + 1, vocab]. A step that is not forced hears its own last guess."""
        first, last = self.teacher_forcing if self.training else (1, 1)
        memory, state = self.start(encoded, frames)
        previous = functional.pad(tokens, (1, 0), value=BLANK)
        own = uniform(previous.shape) >= first + (last - first) * progress
        states = []
        for index in range(previous.shape[1]):
            token = previous[:, index, None]
            if index and own[:, index].any():
                guess = self.output(torch.cat([state.hidden, state.context], 2)).argmax(2)
                token = torch.where(own[:, index, None].to(token.device), guess, token)
            state = self.step(token, memory, state)
            states.append(state)
        return self.logits(
            torch.cat([s.hidden for s in states], 1), torch.cat([s.context for s in states], 1)
        )
