"""Phone times by forced alignment.

CTC marks each phone with a spike somewhere near it, not with a span. The spikes anchor a small hidden
Markov model, trained on the corpus itself, which then finds the boundaries to 10 ms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torchaudio.functional import forced_align, merge_tokens
from tqdm import tqdm

from robustmix import phones
from robustmix.corpus import Utterance, screening
from robustmix.errors import InputError, some
from robustmix.models.features import HOP, Features, frame_count
from robustmix.models.network import frames_needed
from robustmix.models.transcriber import Transcriber, padded
from robustmix.recognizers import Model
from robustmix.seeding import stable_hash

_STATES = 3
_REACH = 15
"""Frames by which a phone may pass its neighbours' spikes."""
_PAUSE_COST = 25.0
_ROUNDS = 8
_FITTED_ON_S = 1800
_PRIOR_FRAMES = 10

Indices = NDArray[np.intp]


@dataclass
class _Chain:
    """An utterance's states in order: three for each phone, and a pause, which may be skipped, between."""

    labels: list[str]
    spikes: Indices
    features: NDArray[np.float32]
    states: Indices

    @property
    def is_pause(self) -> NDArray[np.bool_]:
        return self.states == 0


def align(model: Model, utterances: Sequence[Utterance]) -> tuple[list[Utterance], list[str]]:
    """The utterances with phone times, and notes. One that is too short for its phones gets none."""
    transcriber = model.recognizer
    if not isinstance(transcriber, Transcriber) or model.unit != "phone" or transcriber.network.ctc is None:
        raise InputError(f"{model.name} is not a phone CTC model: train one with --tokens phone")
    if bare := [utterance.id for utterance in utterances if not utterance.phones]:
        raise InputError(f"{some(bare, 3)} has no phones to align: give --lexicon")
    screening.refuse_longer(utterances, 120, "alignment")
    tokens = {label: index for index, label in enumerate(transcriber.tokenizer.labels)}
    for label, index in list(tokens.items()):
        tokens.setdefault(phones.fold_one(label), index)
    spoken = {phone for utterance in utterances for phone in utterance.phones} - {phones.SILENCE}
    tokens |= {p: tokens[phones.fold_one(p)] for p in spoken - tokens.keys() if phones.fold_one(p) in tokens}
    if unknown := sorted(spoken - tokens.keys()):
        raise InputError(
            f"{model.name} does not know the phones {some(unknown)}: use the lexicon it was trained with"
        )

    features = Features("mfcc", 26, "utterance")
    numbers = {phone: index for index, phone in enumerate(sorted(spoken))}

    def chain(utterance: Utterance) -> _Chain | None:
        return _chain(utterance, transcriber, features, tokens, numbers)

    shuffled = sorted(utterances, key=lambda utterance: stable_hash(utterance.id))
    count = np.searchsorted(np.cumsum([u.duration_s for u in shuffled]), _FITTED_ON_S) + 1
    chains = {u.id: chain(u) for u in tqdm(shuffled[:count], "finding phones", unit="utt", disable=None)}
    fitted = [found for found in chains.values() if found]
    if not fitted:
        raise InputError("every utterance is too short for its phones")
    paths = [_first_guess(found) for found in fitted]
    for _ in tqdm(range(_ROUNDS), "fitting", disable=None):
        gaussians = _Gaussians(fitted, paths, 1 + _STATES * len(numbers))
        paths = [_viterbi(found, gaussians) for found in fitted]

    aligned = []
    for utterance in tqdm(utterances, "aligning", unit="utt", disable=None):
        found = chains[utterance.id] if utterance.id in chains else chain(utterance)
        aligned.append(
            _timed(utterance, found, _viterbi(found, gaussians))
            if found
            else replace(utterance, phone_ends=())
        )
    return aligned, screening.left_out([u.id for u in aligned if not u.phone_ends], "too short to align")


def _chain(
    utterance: Utterance,
    transcriber: Transcriber,
    features: Features,
    tokens: dict[str, int],
    numbers: dict[str, int],
) -> _Chain | None:
    samples = utterance.load()
    labels = [phone for phone in utterance.phones if phone != phones.SILENCE]
    # A model that was trained with silences needs them in its target.
    targets = [phone for phone in utterance.phones if phone in tokens]
    log_probs = transcriber.log_probs([samples])[0]
    wavs, lengths = padded([samples])
    frames = int(frame_count(lengths))
    ids = [tokens[phone] for phone in targets]
    if not labels or frames_needed(ids) > len(log_probs) or _STATES * len(labels) > frames:
        return None
    path, scores = forced_align(log_probs[None], torch.tensor([ids]))
    spans = zip(targets, merge_tokens(path[0], scores[0]), strict=True)
    spikes = [
        (s.start + s.end - 1) * transcriber.network.stride // 2 for p, s in spans if p != phones.SILENCE
    ]
    states = [0]
    for phone in labels:
        states += [*range(1 + _STATES * numbers[phone], 1 + _STATES * (numbers[phone] + 1)), 0]
    return _Chain(labels, np.array(spikes), features(wavs, lengths)[0, :frames].numpy(), np.array(states))


def _first_guess(chain: _Chain) -> Indices:
    """Each frame goes to the nearest spike's phone, unless it is quiet or far from any spike."""
    frames = np.arange(len(chain.features))
    nearest = np.searchsorted((chain.spikes[1:] + chain.spikes[:-1]) / 2, frames)
    energy = chain.features[:, 0]
    low, high = np.percentile(energy, [5, 95])
    distance = np.abs(frames - chain.spikes[nearest])
    speech = (distance <= 2) | ((distance <= _REACH) & (energy > low + 0.2 * (high - low)))
    path = np.zeros(len(frames), np.intp)
    for index in range(len(chain.labels)):
        own = np.flatnonzero(speech & (nearest == index))
        path[own] = (_STATES + 1) * index + 1 + np.arange(len(own)) * _STATES // max(len(own), 1)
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
    phone = np.minimum(np.arange(size) // (_STATES + 1), len(chain.labels) - 1)
    bounds = np.array([-frames, *chain.spikes, 2 * frames])
    time = np.arange(frames)[:, None]
    # A cost, not a ban, so that a path always exists.
    scores -= 100 * (
        ((time < bounds[phone] - _REACH) | (time > bounds[phone + 2] + _REACH)) & ~chain.is_pause
    )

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


def _timed(utterance: Utterance, chain: _Chain, path: Indices) -> Utterance:
    # Even numbers are pauses, odd ones phones.
    unit = 2 * (path // (_STATES + 1)) + (path % (_STATES + 1) > 0)
    last = np.flatnonzero(np.diff(unit, append=-1))
    labels = tuple(chain.labels[u // 2] if u % 2 else phones.SILENCE for u in unit[last].tolist())
    ends = [min(frame * HOP + HOP // 2, utterance.length) for frame in last[:-1].tolist()]
    return replace(utterance, phones=labels, phone_ends=(*ends, utterance.length))
