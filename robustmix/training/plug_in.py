"""robustmix's transforms inside any SpeechBrain recipe. robustmix's own recipe uses the same parts."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from speechbrain.utils.epoch_loop import EpochCounter
from torch import Tensor, nn

from robustmix.audio import Samples
from robustmix.augment import Clip, Curriculum, Transform
from robustmix.augment.bands import recorded_band_hz
from robustmix.errors import InputError
from robustmix.seeding import generator, stable_hash
from robustmix.tensors import counts, padded


class SharedEpochCounter(EpochCounter):
    """An EpochCounter that data workers and copies of a dataset see advance. The stock one they do not."""

    def __init__(self, limit: int) -> None:
        self._current = torch.zeros((), dtype=torch.long).share_memory_()
        super().__init__(limit)

    @property
    def current(self) -> int:
        return int(self._current)

    @current.setter
    def current(self, epoch: int) -> None:
        self._current.fill_(epoch)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def require_shared(epoch_counter: object) -> None:
    if not isinstance(epoch_counter, SharedEpochCounter):
        raise InputError("epoch_counter must be a robustmix.training.SharedEpochCounter")


def mono(sig: Tensor | Samples, name: str) -> Samples:
    samples = np.asarray(sig, np.float32)
    if samples.ndim != 1:
        raise InputError(f"{name} has shape {samples.shape}: robustmix's transforms take mono audio")
    return samples


class AugmentItem:
    """A dynamic item that takes (sig, id, spk_id) and provides the augmented signal.

    `transform` is a Curriculum or any Transform. What an utterance sounds like depends only on the seed,
    the epoch and its ID, and so not on workers, batches or restarts.
    """

    def __init__(
        self, transform: Curriculum | Transform, epoch_counter: SharedEpochCounter, seed: int = 0
    ) -> None:
        require_shared(epoch_counter)
        self.transform, self.epoch_counter, self.seed = transform, epoch_counter, seed
        # Until the counter moves: the first utterance that was asked for, and whether another has been since.
        self._uncounted = torch.zeros(2, dtype=torch.long).share_memory_()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def clip(self, clip: Clip, utterance_id: str) -> Clip:
        """The augmented clip, with its phone times and the record of what was drawn."""
        epoch = self.epoch_counter.current
        if not epoch and self.epoch_counter.limit:
            self._refuse_second_pass(utterance_id)
        rng = generator(self.seed, epoch, utterance_id)
        if isinstance(self.transform, Curriculum):
            return self.transform.at(epoch)(clip, rng)
        return self.transform(clip, rng)

    def _refuse_second_pass(self, utterance_id: str) -> None:
        (first, moved_on), this = self._uncounted.tolist(), stable_hash(utterance_id) >> 1 | 1
        if first == this and moved_on:
            raise InputError(
                "a second epoch has begun and the SharedEpochCounter is still at 0, so the augmentation would "
                "never change: give fit the counter, and not range(number_of_epochs)"
            )
        self._uncounted[int(bool(first))] = this if not first else moved_on or first != this

    def __call__(
        self,
        sig: Tensor | Samples,
        utterance_id: str,
        speaker: object = "",
        phones: str | Sequence[str] = (),
        phone_ends: str | Sequence[int] = (),
    ) -> Tensor:
        """`sig` is mono at 16 kHz. The phones and their ends are needed by OverlayPhones alone."""
        samples = mono(sig, utterance_id)
        labels, ends = (value.split() if isinstance(value, str) else value for value in (phones, phone_ends))
        clip = Clip(
            samples,
            str(speaker),
            tuple(map(str, labels)),
            tuple(map(int, ends)),
            band_hz=recorded_band_hz(samples),
        )
        return torch.tensor(self.clip(clip, utterance_id).samples)


class AugmentBatch(nn.Module):
    """A transform that needs no speaker, for SpeechBrain's Augmenter. Each row is drawn for on its own.

    The Augmenter passes no IDs, so draws follow torch's global seed.
    """

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.transform = transform

    def forward(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        rows = zip(
            waveforms.detach().float().cpu().numpy(),
            counts(lengths, waveforms.shape[1]).tolist(),
            strict=True,
        )
        sounds = (mono(row[:count], "a row of the batch") for row, count in rows)
        clips = (Clip(samples, band_hz=recorded_band_hz(samples)) for samples in sounds)
        batch, new_counts = padded([self.transform(clip, rng).samples for clip in clips])
        return batch.to(waveforms), (new_counts / batch.shape[1]).to(lengths)
