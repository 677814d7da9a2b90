"""The steps of the data pipeline, and batches with little padding. All of it pickles, for any kind of worker."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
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
from robustmix.augment import Clip, Transform
from robustmix.augment.clip import at_level_of
from robustmix.augment.noise import NoiseSource
from robustmix.corpus import AudioCache, Utterance
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.seeding import generator
from robustmix.settings import Settings
from robustmix.tensors import batches
from robustmix.training.data import Data
from robustmix.training.plug_in import SharedEpochCounter
from robustmix.training.splicing import Splicer

_JITTER = 0.06
"""Lengths are blurred by this share before sorting, so that batches change from epoch to epoch."""
_FAINTEST_DB = -50


@dataclass(frozen=True)
class Examples:
    """A dynamic item that provides an utterance's clip and tokens, or a spliced sentence's, or an excerpt.

    An excerpt is cut from the utterance as `vary` leaves it, so a teacher hears that change too.
    """

    tokenizer: Tokenizer
    load: AudioCache
    splicer: Splicer | None = None
    epoch_counter: SharedEpochCounter | None = None
    seed: int = 0
    crop_s: float | None = None
    vary: Transform | None = None

    def __call__(self, utterance: Utterance, target: str, key: str) -> tuple[Clip, Tensor]:
        clip, spliced = Clip.of(utterance, self.load(utterance)), None
        if self.crop_s and self.epoch_counter:
            rng, length = generator(self.seed, self.epoch_counter.current, key, "crop"), _samples(self.crop_s)
            clip = self.vary(clip, rng) if self.vary else clip
            start = rng.integers(max(len(clip.samples) - length, 0) + 1)
            clip = Clip(clip.samples[start : start + length], clip.speaker, band_hz=clip.band_hz)
        if self.splicer and self.epoch_counter:
            spliced = self.splicer(utterance, generator(self.seed, self.epoch_counter.current, key, "splice"))
        if spliced:
            clip = Clip(spliced[0], clip.speaker, band_hz=clip.band_hz)
        return clip, torch.tensor(spliced[1] if spliced else self.tokenizer.encode(target), dtype=torch.long)


@dataclass(frozen=True)
class NoiseOnly:
    """For a `share` of examples, noise in place of the speech, with the tokens of `nothing`."""

    noise: NoiseSource
    share: float
    nothing: Sequence[int]
    epoch_counter: SharedEpochCounter
    seed: int

    def __call__(self, clip: Clip, tokens: Tensor, key: str) -> tuple[Tensor, Tensor]:
        rng = generator(self.seed, self.epoch_counter.current, key, "noise only")
        if rng.random() >= self.share:
            return speech(clip, tokens, key)
        noise = at_level_of(clip.samples, self.noise(len(clip.samples), rng)[0])
        gain = 10 ** (_FAINTEST_DB / 20 * rng.random() ** 2)
        return torch.tensor(noise) * gain, torch.tensor(self.nothing)


def speech(clip: Clip, tokens: Tensor, _key: str) -> tuple[Tensor, Tensor]:
    """The last dynamic item, which provides `sig` and `tokens`. `NoiseOnly` can take its place."""
    return signal(clip), tokens


def _samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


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

    Every epoch has as many steps as every other, and at `most` that many. Under torchrun each process takes its share.
    """

    def __init__(
        self,
        lengths: Sequence[int],
        seconds: float,
        seed: int,
        training: bool,
        accumulated: int = 1,
        most: int | None = None,
    ) -> None:
        self._lengths, self._most = np.array(lengths), most
        sizes = [len(group) for group in batches(lengths, _samples(seconds))]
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
            order = order[: self._most and self._most * self._multiple]
        mine = order[parallel.rank() :: parallel.size()]
        self._steps, self._batches = len(mine), [groups[index] for index in mine[step:]]

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.tolist() for batch in self._batches)

    def __len__(self) -> int:
        return self._steps


def epoch_of(data: Data, hparams: Settings) -> dict[str, Utterance]:
    """The training examples by their keys. Where `steps_per_epoch` needs more, each comes again under a new one."""
    steps = (hparams.steps_per_epoch or 0) * hparams.grad_accumulation_factor * parallel.size()
    passes = -(-steps * _samples(hparams.batch_seconds) // sum(_cropped(data.train, data))) if steps else 1
    return {u.id + f" #{turn}" * bool(turn): u for turn in range(passes) for u in data.train}


def _cropped(utterances: Iterable[Utterance], data: Data) -> list[int]:
    return [min(u.length, _samples(data.crop_s)) if data.crop_s else u.length for u in utterances]


def training_batches(data: Data, hparams: Settings) -> LengthBatches:
    lengths = _cropped(epoch_of(data, hparams).values(), data)
    limits = hparams.grad_accumulation_factor, hparams.steps_per_epoch
    return LengthBatches(lengths, hparams.batch_seconds, hparams.seed, True, *limits)


def validation_batches(data: Data, hparams: Settings) -> LengthBatches:
    return LengthBatches([u.length for u in data.valid], 2 * hparams.batch_seconds, 0, training=False)


def loader(items: DynamicItemDataset, sampler: LengthBatches, hparams: Settings) -> DataLoader:
    """By default a GPU gets workers, and a CPU none: they would take cores from the network."""
    on_gpu, workers = str(hparams.device).startswith("cuda"), hparams.num_workers
    if workers is None:
        cores = (os.process_cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = max(min(cores - 1, 6), 0) if on_gpu else 0
    return DataLoader(
        items,
        batch_sampler=sampler,
        collate_fn=_collate,
        num_workers=workers,
        persistent_workers=workers > 0,
        # Forked workers share the decoded audio, and take a recipe's local functions, which cannot be pickled.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        pin_memory=on_gpu,
    )
