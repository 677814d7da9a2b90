"""What a run does to its audio, epoch by epoch."""

from dataclasses import dataclass
from pathlib import Path

from speechbrain.augment.augmenter import Augmenter

from robustmix.augment import Curriculum, NoiseFolder, Policy, Reverb, Talkers, Transform
from robustmix.augment.clip import Maybe
from robustmix.augment.noise import part_of
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.errors import InputError
from robustmix.identity import parts_of
from robustmix.recognizers.transcriber import Transcriber
from robustmix.settings import Settings
from robustmix.training.batching import training_batches
from robustmix.training.data import Data
from robustmix.training.splicing import MOST_HOURS, Splicer


@dataclass(frozen=True)
class Augmentation:
    """`noises` and `rooms` are the recordings that training will hear."""

    policy: Policy
    curriculum: Curriculum
    validation: Transform
    splicer: Splicer | None
    noises: list[Path]
    rooms: list[Path]
    notes: list[str]


def build_policy(hparams: Settings, data: Data) -> Policy:
    unused = hparams.curriculum in ("clean", "stock") and hparams.valid_audio == "last_stage"
    methods = [] if unused else hparams.augmentations
    sources = Talkers(data.train, data.load), hparams.noise_folder, hparams.rooms_folder
    try:
        return (hparams.policy or Policy)(*sources, methods)
    except TypeError as error:
        raise InputError(
            f"give policy as '!name:robustmix.augment.Policy', with its steps: {error}"
        ) from None


def build_augmentation(hparams: Settings, data: Data, model: Transcriber) -> Augmentation:
    stock = hparams.curriculum == "stock"
    if not isinstance(hparams.wav_augment, Augmenter | None) or (stock and hparams.wav_augment):
        raise InputError("wav_augment must be a SpeechBrain Augmenter, with any curriculum but stock")
    if data.taught_by and data.taught_by["imitation"] and (stock or hparams.wav_augment):
        raise InputError(
            "SpeechBrain's augmenters cannot keep in step with a teacher's clean audio: use a policy"
        )
    policy = build_policy(hparams, data)
    timed = "phones" in policy.names
    if timed and not all(utterance.phone_ends for utterance in data.train):
        raise InputError("augmenting with phones needs phone times: make them with robustmix align")
    stages = "clean" if stock else hparams.curriculum
    curriculum = Curriculum(
        stages, policy, _epochs(hparams, data), hparams.augmented_share, hparams.train_snr_db
    )
    validation = curriculum.at(curriculum.number_of_epochs)
    if hparams.valid_audio == "augmented":
        validation = Maybe(policy(hparams.train_snr_db), 1)

    holders = parts_of([curriculum.at(1)], (NoiseFolder, Reverb, Talkers))
    if hparams.noise_only_share:
        holders.append(policy.noise)
    if stock:
        holders = [policy.noise, Reverb(hparams.rooms_folder)]
    elif hparams.rooms_folder:
        part_of(hparams.rooms_folder, "train")
    noises, rooms = (
        list(dict.fromkeys(path for holder in holders if isinstance(holder, kind) for path in holder.files))
        for kind in (NoiseFolder, Reverb)
    )

    # Splicing needs words and a CTC output to cut them with, and loses the phone times.
    splicer, notes = None, []
    spells = isinstance(model.tokenizer, Tokenizer) and data.tokens != "phone"
    if hparams.spliced_share and spells and model.network.ctc is not None and not timed:
        if sum(utterance.duration_s for utterance in data.train) > MOST_HOURS * 3600:
            notes.append(f"Words are not spliced, as there are over {MOST_HOURS} hours of training speech.")
        else:
            tokens = [model.tokenizer.encode(data.target(utterance)) for utterance in data.train]
            splicer = Splicer(data.train, tokens, model.tokenizer.pieces, data.load, hparams.spliced_share)
    return Augmentation(policy, curriculum, validation, splicer, noises, rooms, notes)


def _epochs(hparams: Settings, data: Data) -> int:
    """A limit on steps shortens every stage, and does not just cut off the last."""
    if not hparams.optimizer_step_limit:
        return hparams.number_of_epochs
    steps = len(training_batches(data, hparams)) // hparams.grad_accumulation_factor
    return min(hparams.number_of_epochs, -(-hparams.optimizer_step_limit // steps))
