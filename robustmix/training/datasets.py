"""Talker mixing and a curriculum on another recipe's training set, in one call."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from speechbrain.dataio.dataset import DynamicItemDataset

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.augment import Curriculum, Policy, Stage, Talkers, Transform
from robustmix.corpus import AudioCache, Utterance
from robustmix.errors import InputError
from robustmix.files import PathLike
from robustmix.training.plug_in import AugmentItem, SharedEpochCounter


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
    seed: int = 0,
) -> None:
    """From now on the dataset's `key`, mono audio at 16 kHz, is augmented. Other datasets are left as they are.

    The other talkers are the dataset's own utterances, read by its own pipeline. A row's speaker is its
    `speaker`, or else the part of its ID that `speaker_pattern` finds.
    """
    pipeline = dataset.pipeline
    if not any(key in item.provides for item in pipeline.dynamic_items):
        raise InputError(f"no dynamic item provides {key}: add the audio's pipeline first, or name its key")
    if any(key in item.takes for item in pipeline.dynamic_items):
        raise InputError(
            f"a dynamic item already takes {key}, and would go on hearing it clean: augment first"
        )
    rows = _Rows(dataset, key, speaker, speaker_pattern)
    utterances = [
        Utterance(name, "", 0, 0, SAMPLE_RATE, speaker=rows.speaker(name)) for name in dataset.data_ids
    ]
    policy = Policy(Talkers(utterances, rows), noise_folder, rooms_folder, methods)
    stages = Curriculum(curriculum, policy, getattr(epoch_counter, "limit", 1), augmented_share, snr_db)
    dataset.add_dynamic_item(
        _Speakers({u.id: u.speaker for u in utterances}), takes="id", provides="talker_id"
    )
    dataset.add_dynamic_item(
        AugmentItem(stages, epoch_counter, seed), takes=[key, "id", "talker_id"], provides=key
    )
    dataset.set_output_keys(pipeline.output_mapping)


class _Speakers(dict[str, str]):
    def __call__(self, name: str) -> str:
        return self[name]


class _Rows(AudioCache):
    """A dataset's rows as they were before augmentation."""

    def __init__(self, dataset: DynamicItemDataset, key: str, speaker: str, pattern: str | None) -> None:
        super().__init__()
        self._dataset, self._key, self._speaker, self._pattern = copy.copy(dataset), key, speaker, pattern
        self._dataset.pipeline = copy.deepcopy(dataset.pipeline)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rows, (self._dataset, self._key, self._speaker, self._pattern)

    def _value(self, name: str, key: str) -> Any:
        return self._dataset.pipeline.compute_specific([key], {"id": name, **self._dataset.data[name]})[key]

    def speaker(self, name: str) -> str:
        if self._pattern and (found := re.search(self._pattern, name)):
            return found[0]
        if not self._pattern and self._speaker in self._dataset.pipeline.key_to_node:
            return str(self._value(name, self._speaker))
        raise InputError(
            f"{name} has no speaker: give the dataset a {self._speaker}, or a speaker_pattern that finds it in "
            "the ID, such as '^[^-]+'"
        )

    def __call__(self, utterance: Utterance) -> Samples:
        return self.get(
            utterance.id, lambda: np.asarray(self._value(utterance.id, self._key), np.float32).copy()
        )
