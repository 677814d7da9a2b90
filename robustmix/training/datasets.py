"""Talker mixing and a curriculum on another recipe's training set, in one call."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from speechbrain.dataio.dataset import DynamicItemDataset
from speechbrain.utils.data_pipeline import DataPipeline
from torch import Tensor

from robustmix import audio
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment import Curriculum, Policy, Stage, Talkers, Transform
from robustmix.corpus import AudioCache, Utterance
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.training.plug_in import AugmentItem, SharedEpochCounter, mono, require_shared


def augment_dataset(
    dataset: DynamicItemDataset,
    epoch_counter: SharedEpochCounter,
    curriculum: str | Sequence[Stage | Mapping[str, Any]] = "clean_then_augmented",
    methods: Sequence[str | Transform] | None = None,
    *,
    noise_folder: PathLike | None = None,
    rooms_folder: PathLike | None = None,
    augmented_share: float = 0.8,
    snr_db: Sequence[float] = (-5, 25),
    speaker: str = "spk_id",
    speaker_pattern: str | None = None,
    key: str = "sig",
    sample_rate: int | None = None,
    seed: int = 0,
) -> None:
    """From now on the dataset's `key`, mono audio at 16 kHz, is augmented. Other datasets are left as they are.

    The other talkers are the dataset's own utterances, read by its own pipeline. A row's speaker is its
    `speaker`, or else the part of its ID that `speaker_pattern` finds. The audio's rate is checked against
    the row's file or duration; `sample_rate` states it for a pipeline that cuts or pads.
    """
    if sample_rate not in (None, SAMPLE_RATE):
        raise InputError(f"robustmix's transforms take {SAMPLE_RATE} Hz, not {sample_rate}: resample {key}")
    require_shared(epoch_counter)
    _require_last(dataset.pipeline, key)
    rows = _Rows(dataset, key, rate_is_stated=sample_rate is not None)
    speakers = {name: rows.speaker(name, speaker, speaker_pattern) for name in dataset.data_ids}
    utterances = [Utterance(name, "", 0, 0, SAMPLE_RATE, speaker=who) for name, who in speakers.items()]
    # Now, and not in a data worker once training has begun.
    for utterance in utterances[:1]:
        rows(utterance)
    policy = Policy(Talkers(utterances, rows), noise_folder, rooms_folder, methods)
    stages = Curriculum(curriculum, policy, epoch_counter.limit, augmented_share, snr_db)
    augment = _Augment(AugmentItem(stages, epoch_counter, seed), rows, speakers)
    dataset.add_dynamic_item(augment, takes=[key, "id"], provides=key)
    dataset.set_output_keys(dataset.pipeline.output_mapping)


def _require_last(pipeline: DataPipeline, key: str) -> None:
    """Whatever has already been made from the audio would stay clean."""
    provided = [list(chain(*item.provided_in_order())) for item in pipeline.dynamic_items]
    if not (together := next((keys for keys in provided if key in keys), None)):
        raise InputError(f"no dynamic item provides {key}: add the audio's pipeline first, or name its key")
    if any(key in item.takes for item in pipeline.dynamic_items):
        raise InputError(
            f"a dynamic item already takes {key}, and would go on hearing it clean: augment first, and once"
        )
    if others := [other for other in together if other != key]:
        raise InputError(
            f"{others[0]} is made together with {key}, and would stay as it is for clean audio: give it a "
            "dynamic item of its own"
        )


class _Rows(AudioCache):
    """A dataset's rows as they were before augmentation."""

    def __init__(self, dataset: DynamicItemDataset, key: str, rate_is_stated: bool) -> None:
        super().__init__()
        self._dataset, self._key, self._rate_is_stated = copy.copy(dataset), key, rate_is_stated
        self._dataset.pipeline = copy.deepcopy(dataset.pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rows, (self._dataset, self._key, self._rate_is_stated)

    def _value(self, name: str, key: str) -> Any:
        return self._dataset.pipeline.compute_specific([key], {"id": name, **self._dataset.data[name]})[key]

    def speaker(self, name: str, key: str, pattern: str | None) -> str:
        if pattern:
            who = (re.search(pattern, name) or [None])[0]
        else:
            who = self._value(name, key) if key in self._dataset.pipeline.key_to_node else None
        if who is None or who == "":
            raise InputError(
                f"{name} has no speaker: give the dataset a {key}, or a speaker_pattern that finds it in "
                "the ID, such as '^[^-]+'"
            )
        return str(who)

    def checked(self, name: str, sig: Tensor | Samples) -> Samples:
        """A tensor has no rate, but its length beside its row's seconds tells it."""
        samples, row = mono(sig, name), self._dataset.data[name]
        seconds = list(_stated_seconds(row))
        for frames, rate in _files(row):
            if len(samples) == frames and rate != SAMPLE_RATE:
                raise InputError(f"{name} is read at {rate} Hz: resample {self._key} to {SAMPLE_RATE} Hz")
            seconds.append(frames / rate)
        if not (self._rate_is_stated or np.isclose(seconds, len(samples) / SAMPLE_RATE, 0.02, 0.01).any()):
            raise InputError(
                f"{name} has {len(samples)} samples, which is neither its file's length nor its duration at "
                f"{SAMPLE_RATE} Hz: resample {self._key}, or give sample_rate={SAMPLE_RATE} if that is its rate"
            )
        return samples

    def __call__(self, utterance: Utterance) -> Samples:
        name = utterance.id
        return self.get(name, lambda: self.checked(name, self._value(name, self._key)).copy())


def _stated_seconds(row: Mapping[str, Any]) -> Iterator[float]:
    for column in ("duration", "length"):
        with suppress(KeyError, TypeError, ValueError):
            yield float(row[column])


def _files(row: Mapping[str, Any]) -> Iterator[tuple[int, int]]:
    """The length and rate of the row's `wav`, as SpeechBrain's read_audio takes it: a path, or a span of one."""
    source = row.get("wav")
    span: Mapping[str, Any] = source if isinstance(source, Mapping) else {"file": source}
    if isinstance(path := span.get("file"), str | Path) and Path(path).is_file():
        frames, rate, _ = audio.probe(path, trusting=True)
        yield (span.get("stop") or frames) - span.get("start", 0), rate


class _Augment:
    def __init__(self, item: AugmentItem, rows: _Rows, speakers: Mapping[str, str]) -> None:
        self._item, self._rows, self._speakers = item, rows, speakers

    def __deepcopy__(self, memo: dict[int, Any]) -> _Augment:
        return self

    def __call__(self, sig: Tensor | Samples, name: str) -> Tensor:
        return self._item(self._rows.checked(name, sig), name, self._speakers[name])
