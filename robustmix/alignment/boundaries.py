"""Where a transcript's phones or word pieces begin and end.

CTC marks each with a spike somewhere near it, not with a span. The spikes anchor a small hidden Markov
model, trained on the corpus itself, which then finds the boundaries to 10 ms.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torchaudio.functional import forced_align, merge_tokens

from robustmix.audio import Samples
from robustmix.corpus import Utterance
from robustmix.decoding.greedy import frames_needed
from robustmix.models.features import Features, frame_count
from robustmix.recognizers.transcriber import Transcriber
from robustmix.seeding import stable_hash
from robustmix.tensors import padded

_REACH = 15
"""Frames by which a unit may pass its neighbours' spikes."""
_PAUSE_COST = 25.0
_FITTED_ON_S = 1800
_PRIOR_FRAMES = 10

Indices = NDArray[np.intp]
Spelling = Sequence[tuple[int, int | None]]
"""Each CTC token with the number of the unit that it stands for, or None if it stands for a pause."""


@dataclass
class _Chain:
    """An utterance's states in order: `depth` for each unit, and a pause, which may be skipped, between."""

    depth: int
    spikes: Indices
    features: NDArray[np.float32]
    states: Indices

    @property
    def is_pause(self) -> NDArray[np.bool_]:
        return self.states == 0


@dataclass
class Aligner:
    """`spell` gives an utterance's units, of which there are `units` kinds, with `depth` states each.

    An utterance is left out if it is too short for its units, or if CTC's best path through them costs more
    than `most_cost` nats a token.
    """

    transcriber: Transcriber
    spell: Callable[[Utterance], Spelling]
    units: int
    depth: int = 3
    rounds: int = 8
    most_cost: float = math.inf
    load: Callable[[Utterance], Samples] = Utterance.load

    def __post_init__(self) -> None:
        self._features = Features("mfcc", 26, "utterance")

    def __call__(self, utterances: Sequence[Utterance]) -> Iterator[Indices | None]:
        """For each 10 ms of each utterance, 2n in the pause before its nth unit and 2n + 1 in that unit."""
        shuffled = sorted(utterances, key=lambda utterance: stable_hash(utterance.id))
        count = np.searchsorted(np.cumsum([u.duration_s for u in shuffled]), _FITTED_ON_S) + 1
        chains = {utterance.id: self._chain(utterance) for utterance in shuffled[:count]}
        if not (fitted := [chain for chain in chains.values() if chain]):
            yield from [None] * len(utterances)
            return
        size = 1 + self.depth * self.units
        gaussians = _Gaussians(fitted, [_first_guess(chain) for chain in fitted], size)
        for _ in range(self.rounds - 1):
            gaussians = _Gaussians(fitted, [_viterbi(chain, gaussians) for chain in fitted], size)
        for utterance in utterances:
            if chain := chains[utterance.id] if utterance.id in chains else self._chain(utterance):
                unit, state = np.divmod(_viterbi(chain, gaussians), self.depth + 1)
                yield 2 * unit + (state > 0)
            else:
                yield None

    def _chain(self, utterance: Utterance) -> _Chain | None:
        samples, spelling = self.load(utterance), self.spell(utterance)
        tokens, units = [token for token, _ in spelling], [unit for _, unit in spelling if unit is not None]
        log_probs = self.transcriber.log_probs([samples])[0]
        wavs, lengths = padded([samples])
        frames = int(frame_count(lengths))
        if not units or frames_needed(tokens) > len(log_probs) or self.depth * len(units) > frames:
            return None
        path, scores = forced_align(log_probs[None], torch.tensor([tokens]))
        if not -scores.sum() <= self.most_cost * len(tokens):
            return None
        spikes = [
            (span.start + span.end - 1) * self.transcriber.network.stride // 2
            for (_, unit), span in zip(spelling, merge_tokens(path[0], scores[0]), strict=True)
            if unit is not None
        ]
        states = [0]
        for unit in units:
            states += [*range(1 + self.depth * unit, 1 + self.depth * (unit + 1)), 0]
        features = self._features(wavs, lengths)[0, :frames].numpy()
        return _Chain(self.depth, np.array(spikes), features, np.array(states))


def _first_guess(chain: _Chain) -> Indices:
    """Each frame goes to the nearest spike's unit, unless it is quiet or far from any spike."""
    frames = np.arange(len(chain.features))
    nearest = np.searchsorted((chain.spikes[1:] + chain.spikes[:-1]) / 2, frames)
    energy = chain.features[:, 0]
    low, high = np.percentile(energy, [5, 95])
    distance = np.abs(frames - chain.spikes[nearest])
    speech = (distance <= 2) | ((distance <= _REACH) & (energy > low + 0.2 * (high - low)))
    path = np.zeros(len(frames), np.intp)
    for index in range(len(chain.spikes)):
        own = np.flatnonzero(speech & (nearest == index))
        path[own] = (chain.depth + 1) * index + 1 + np.arange(len(own)) * chain.depth // max(len(own), 1)
    return path


class _Gaussians:
    """One diagonal Gaussian for each state, drawn towards the global one where it has few frames."""

    def __init__(self, chains: Sequence[_Chain], paths: Sequence[Indices], count: int) -> None:
        features = np.concatenate([chain.features for chain in chains])
        states = np.concatenate([chain.states[path] for chain, path in zip(chains, paths, strict=True)])
        frames = np.bincount(states, minlength=count)[:, None] + _PRIOR_FRAMES
        sums, squares = (
            np.stack([np.bincount(states, x, count) for x in f.T], 1) for f in (features, features**2)
        )
        self.means = sums / frames
        self.variances = np.maximum((squares + _PRIOR_FRAMES) / frames - self.means**2, 0.02)

    def log_likelihoods(self, chain: _Chain) -> NDArray[np.float64]:
        means, variances = self.means[chain.states], self.variances[chain.states]
        constant = (means**2 / variances + np.log(variances)).sum(1)
        return chain.features @ (means / variances).T - (chain.features**2 @ (1 / variances).T + constant) / 2


def _viterbi(chain: _Chain, gaussians: _Gaussians) -> Indices:
    """Each frame's position in the chain."""
    scores = gaussians.log_likelihoods(chain)
    frames, size = scores.shape
    unit = np.minimum(np.arange(size) // (chain.depth + 1), len(chain.spikes) - 1)
    bounds = np.array([-frames, *chain.spikes, 2 * frames])
    time = np.arange(frames)[:, None]
    # A cost, not a ban, so that a path always exists.
    scores -= 100 * (((time < bounds[unit] - _REACH) | (time > bounds[unit + 2] + _REACH)) & ~chain.is_pause)

    step_cost = np.where(chain.is_pause, -_PAUSE_COST, 0)
    step_cost[-1] = 0
    skip_cost = np.where(np.roll(chain.is_pause, 1), 0, -np.inf)
    best = np.full(size + 2, -np.inf)
    best[2] = 0
    options, moves = np.empty((3, size)), np.empty((frames, size), np.int8)
    for frame in range(frames):
        options[0], options[1], options[2] = best[2:], best[1:-1] + step_cost, best[:-2] + skip_cost
        moves[frame] = options.argmax(0)
        best[2:] = options.max(0) + scores[frame]
    path = np.empty(frames, np.intp)
    state = size - 1 - int(best[-2] > best[-1])
    for frame in reversed(range(frames)):
        path[frame] = state
        state -= int(moves[frame, state])
    return path
