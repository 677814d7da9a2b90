"""The steps of the data pipeline, and batches with little padding. All of it pickles, for any kind of worker."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from speechbrain.dataio.batch import PaddedBatch
from speechbrain.dataio.dataset import DynamicItemDataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from robustmix import parallel
from robustmix.audio import SAMPLE_RATE
from robustmix.augment import Clip
from robustmix.corpus import AudioCache, Utterance
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.seeding import generator
from robustmix.settings import Settings
from robustmix.tensors import batches
from robustmix.training.plug_in import SharedEpochCounter
from robustmix.training.splicing import Splicer

_JITTER = 0.06
"""Lengths are blurred by this share before sorting, so that batches change from epoch to epoch."""


@dataclass(frozen=True)
class Examples:
    """A dynamic item that provides an utterance's clip and tokens, or in some epochs a spliced sentence's."""

    tokenizer: Tokenizer
    load: AudioCache
    splicer: Splicer | None = None
    epoch_counter: SharedEpochCounter | None = None
    seed: int = 0

    def __call__(self, utterance: Utterance, target: str) -> tuple[Clip, Tensor]:
        clip, spliced = Clip.of(utterance, self.load(utterance)), None
        if self.splicer and self.epoch_counter:
            spliced = self.splicer(
                utterance, generator(self.seed, self.epoch_counter.current, utterance.id, "splice")
            )
        if spliced:
            clip = Clip(spliced[0], clip.speaker, band_hz=clip.band_hz)
        return clip, torch.tensor(spliced[1] if spliced else self.tokenizer.encode(target), dtype=torch.long)


def signal(clip: Clip) -> Tensor:
    return torch.tensor(clip.samples)


def _pad(tensors: list[Tensor]) -> tuple[Tensor, Tensor]:
    """As SpeechBrain pads, in one call, and with a transcript of no tokens allowed."""
    batch = pad_sequence(tensors, batch_first=True)
    batch = batch if batch.shape[1] else batch.new_zeros(len(batch), 1, *batch.shape[2:])
    return batch, torch.tensor([len(tensor) / batch.shape[1] for tensor in tensors])


def _collate(items: list[dict[str, Any]]) -> PaddedBatch:
    return PaddedBatch(items, padding_func=_pad)


class LengthBatches:
    """Batches of similar lengths that fill `seconds`, in an order that the seed and epoch fix.

    Every epoch has as many steps as every other. Under torchrun each process takes its share.
    """

    def __init__(
        self, utterances: Sequence[Utterance], seconds: float, seed: int, training: bool, accumulated: int = 1
    ) -> None:
        self._lengths = np.array([utterance.length for utterance in utterances])
        sizes = [len(group) for group in batches(self._lengths.tolist(), round(seconds * SAMPLE_RATE))]
        self._cuts = np.cumsum(sizes)[:-1]
        self._seed, self._training = seed, training
        self._multiple = parallel.size() * accumulated
        self.start_at(1, 0)

    def start_at(self, epoch: int, step: int) -> None:
        """Leave out the first `step` batches of `epoch`, which a resumed run has had."""
        rng = generator(self._seed, epoch, "batches")
        blurred = self._lengths * rng.uniform(1 - _JITTER, 1 + _JITTER, len(self._lengths))
        groups = np.split(np.argsort(blurred if self._training else self._lengths, kind="stable"), self._cuts)
        order = np.arange(len(groups))
        if self._training:
            # All processes must take the same number of whole steps, so a few batches may come twice.
            order = np.resize(rng.permutation(order), -(-len(order) // self._multiple) * self._multiple)
        mine = order[parallel.rank() :: parallel.size()]
        self._steps, self._batches = len(mine), [groups[index] for index in mine[step:]]

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self._batches)

    def __len__(self) -> int:
        return self._steps


def training_batches(utterances: Sequence[Utterance], hparams: Settings) -> LengthBatches:
    return LengthBatches(
        utterances, hparams.batch_seconds, hparams.seed, True, hparams.grad_accumulation_factor
    )


def validation_batches(utterances: Sequence[Utterance], hparams: Settings) -> LengthBatches:
    return LengthBatches(utterances, 2 * hparams.batch_seconds, 0, training=False)


def loader(items: DynamicItemDataset, sampler: LengthBatches, hparams: Settings) -> DataLoader:
    """By default a GPU gets workers, and a CPU none: they would take cores from the network."""
    on_gpu, workers = str(hparams.device).startswith("cuda"), hparams.num_workers
    if workers is None:
        cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = max(min(cores - 1, 6), 0) if on_gpu else 0
    return DataLoader(
        items,
        batch_sampler=sampler,
        collate_fn=_collate,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=on_gpu,
    )
