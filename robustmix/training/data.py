"""The one data pipeline: utterances to SpeechBrain datasets, batched with little padding."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from speechbrain.dataio.dataset import DynamicItemDataset
from torch import Tensor
from torch.utils.data import DataLoader

from robustmix import parallel, text
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment import Clip
from robustmix.corpus import AudioCache, Utterance
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.models.network import BLANK
from robustmix.seeding import generator
from robustmix.tensors import batches, padded
from robustmix.training.plug_in import AugmentItem
from robustmix.training.splicing import Splicer

_JITTER = 0.06
"""Lengths are blurred by this share before sorting, so that batches change from epoch to epoch."""


class Batch(NamedTuple):
    """Lengths are integers and stay on the CPU."""

    utterances: list[Utterance]
    sig: Tensor
    lengths: Tensor
    tokens: Tensor
    token_counts: Tensor

    def rows(self, which: slice) -> "Batch":
        lengths, counts = self.lengths[which], self.token_counts[which]
        sig, tokens = self.sig[which, : int(lengths.max())], self.tokens[which, : max(int(counts.max()), 1)]
        return Batch(self.utterances[which], sig, lengths, tokens, counts)


def collate(items: list[dict[str, Any]]) -> Batch:
    counts = [len(item["tokens"]) for item in items]
    tokens = [item["tokens"] + [BLANK] * (max(*counts, 1) - len(item["tokens"])) for item in items]
    signals, lengths = padded([item["sig"] for item in items])
    return Batch(
        [item["utterance"] for item in items], signals, lengths, torch.tensor(tokens), torch.tensor(counts)
    )


def target_text(utterance: Utterance, tokens: str, language: str | None) -> str:
    """What a model with that kind of tokens should output."""
    return " ".join(utterance.phones) if tokens == "phone" else text.normalise(utterance.text, language)


@dataclass(frozen=True)
class Targets:
    tokenizer: Tokenizer
    language: str | None

    def __call__(self, utterance: Utterance) -> list[int]:
        return self.tokenizer.encode(target_text(utterance, self.tokenizer.kind, self.language))


@dataclass(frozen=True)
class Examples:
    """An utterance's audio and tokens, as this epoch hears them."""

    targets: Targets
    load: AudioCache
    augment: AugmentItem
    splicer: Splicer | None = None

    def __call__(self, utterance: Utterance) -> tuple[Samples, list[int]]:
        key = self.augment.seed, self.augment.epoch_counter.current, utterance.id, "splice"
        if self.splicer and (spliced := self.splicer(utterance, generator(*key))):
            clip, tokens = Clip(spliced[0], utterance.voice), spliced[1]
        else:
            clip, tokens = Clip.of(utterance, self.load(utterance)), self.targets(utterance)
        return self.augment.clip(clip, utterance.id).samples, tokens


def dataset(utterances: Sequence[Utterance], examples: Examples) -> DynamicItemDataset:
    dynamic_items = [{"func": examples, "takes": "utterance", "provides": ["sig", "tokens"]}]
    items = {utterance.id: {"utterance": utterance} for utterance in utterances}
    return DynamicItemDataset(items, dynamic_items, ["utterance", "sig", "tokens"])


class LengthBatches:
    """Batches of similar lengths that fill `seconds`, in an order that the seed and epoch fix.

    Every epoch has as many steps as every other. Under torchrun each process takes its share.
    """

    def __init__(self, utterances: Sequence[Utterance], seconds: float, seed: int, training: bool) -> None:
        self._lengths = np.array([utterance.length for utterance in utterances])
        sizes = [len(group) for group in batches(self._lengths.tolist(), round(seconds * SAMPLE_RATE))]
        self._cuts = np.cumsum(sizes)[:-1]
        self._seed, self._training = seed, training
        self.start_at(1, 0)

    def start_at(self, epoch: int, step: int) -> None:
        """Leave out the first `step` batches of `epoch`, which a resumed run has had."""
        rng = generator(self._seed, epoch, "batches")
        blurred = self._lengths * rng.uniform(1 - _JITTER, 1 + _JITTER, len(self._lengths))
        groups = np.split(np.argsort(blurred if self._training else self._lengths, kind="stable"), self._cuts)
        order = np.arange(len(groups))
        if self._training:
            # All processes must take the same number of steps, so a few batches may come twice.
            order = np.resize(rng.permutation(order), -(-len(order) // parallel.size()) * parallel.size())
        mine = order[parallel.rank() :: parallel.size()]
        self._steps, self._batches = len(mine), [groups[index] for index in mine[step:]]

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self._batches)

    def __len__(self) -> int:
        return self._steps


def loader(items: DynamicItemDataset, sampler: LengthBatches, device: str, workers: int | None) -> DataLoader:
    """By default a GPU gets workers, and a CPU none: they would take cores from the network."""
    on_gpu = device.startswith("cuda")
    if workers is None:
        cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = max(min(cores - 1, 6), 0) if on_gpu else 0
    return DataLoader(
        items,
        batch_sampler=sampler,
        collate_fn=collate,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=on_gpu,
    )
