"""A training run made ready: data read and checked, tokenizer and network built. Nothing is written yet."""

import dataclasses
import re
import zlib
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from speechbrain.utils.seed import seed_everything
from torch.utils.data import DataLoader

from robustmix import parallel, phones
from robustmix.augment import Curriculum, NoiseFolder, Policy, Talkers
from robustmix.augment.policy import METHODS
from robustmix.corpus import AudioCache, Corpus, Utterance, screening
from robustmix.corpus.splits import fraction_of, training_splits
from robustmix.decoding.ngram import NgramSearch, read_arpa
from robustmix.decoding.tokenizer import Tokenizer
from robustmix.errors import InputError
from robustmix.identity import check_settings, digest, pin_settings
from robustmix.models.network import build, configuration, frames_needed
from robustmix.recognizers.folder import architecture_name, find_model, fingerprint, load_model
from robustmix.scoring.scorer import Scorer, phone_scorer
from robustmix.settings import Settings
from robustmix.training import data
from robustmix.training.plug_in import AugmentItem, SharedEpochCounter
from robustmix.training.splicing import MOST_HOURS, Splicer
from robustmix.training.stock import stock_augmenter
from robustmix.training.transfer import adapted, freeze

LONGEST_S = 120

_DECODED_FIRST_S = 5 * 3600
"""Up to this much training audio is decoded before training; of more, only the headers are checked."""
_OUTPUTS = ("save", "model", "results.sqlite", "report.html", "summary.csv", "figures", "training.json")
_PINNED = (
    "seed tokens freeze number_of_epochs batch_seconds optimizer lr lr_schedule weight_decay "
    "max_grad_norm checkpoints_averaged augmented_share train_snr_db"
)


class Job:
    def __init__(self, name: str, settings: Settings, corpus: Corpus, load: AudioCache) -> None:
        self.name, self.corpus, self.load = name, corpus, load
        self.device = parallel.device(settings.device)
        self.language = corpus.language = settings.language or corpus.language
        self.general = load_model(Path(settings.init_from), with_lm=False) if settings.init_from else None
        if self.general:
            settings = dataclasses.replace(settings, tokens=self.general.tokenizer.kind)  # type: ignore[arg-type]
        self.settings = settings
        self.notes: list[str] = []
        self._checksums: list[int] = []

        splits = training_splits(corpus, settings.valid_share)
        self.test = splits.test
        train = self._usable(fraction_of(splits.train, settings.train_fraction))
        self.valid = self._usable(splits.valid)
        texts = [self._text(utterance) for utterance in train]
        self._build_model(texts)
        self.targets = data.Targets(self.tokenizer, self.language)
        fits = self._fitting(train, texts)
        self.train, texts = list(compress(train, fits)), list(compress(texts, fits))
        self.scorer = Scorer(language=self.language or "en")
        if settings.tokens == "phone":
            self.scorer = phone_scorer(self.valid, corpus.merge_silence, phones.fold(self.tokenizer.labels))
        self.lm = self._language_model(settings.lm) if settings.lm else None

        self._stock = settings.curriculum == "stock"
        methods = METHODS if settings.augmentations is None else settings.augmentations
        if settings.curriculum in ("clean", "stock"):
            methods = []
        if "phones" in methods and not all(utterance.phone_ends for utterance in self.train):
            raise InputError("augmenting with phones needs phone times: make them with robustmix align")
        self.policy = Policy(Talkers(self.train, load), settings.noise_folder, settings.rooms_folder, methods)
        self.curriculum = Curriculum(
            "clean" if self._stock else settings.curriculum,
            self.policy,
            settings.number_of_epochs,
            settings.augmented_share,
            settings.train_snr_db,
        )
        self.splicer = self._splicer(methods, texts)
        self.stock_augmenter: torch.nn.Module | None = None
        self.epoch_counter = SharedEpochCounter(settings.number_of_epochs)
        self.train_batches = data.LengthBatches(
            self.train, settings.batch_seconds, settings.seed, training=True
        )
        labelled = zip([*self.train, *self.valid], [*texts, *map(self._text, self.valid)], strict=True)
        rows = (f"{u.id} {u.length} {text}" for u, text in labelled)
        self._data_digest = digest([zlib.crc32(row.encode()) for row in rows], self._checksums)
        self.check_folder()

    def _text(self, utterance: Utterance) -> str:
        return data.target_text(utterance, self.settings.tokens, self.language)

    def _usable(self, utterances: list[Utterance]) -> list[Utterance]:
        screening.refuse_longer(utterances, LONGEST_S, "training")
        if self.settings.tokens == "phone" and not any(utterance.phones for utterance in utterances):
            raise InputError(f"{self.corpus.name} has no phones: give --lexicon, or a phn column")
        labelled = [u for u in utterances if (u.phones if self.settings.tokens == "phone" else u.text)]
        if not labelled:
            raise InputError(f"{self.corpus.name} has no transcripts to train on")
        blank = {u.id for u in utterances} - {u.id for u in labelled}
        self.notes += screening.left_out(sorted(blank), "having no transcript to train on")
        if sum(utterance.duration_s for utterance in labelled) <= _DECODED_FIRST_S:
            labelled, notes, checksum = screening.sounding(labelled, self.load)
            self.notes += notes
            self._checksums.append(checksum)
        return labelled

    def _build_model(self, targets: Sequence[str]) -> None:
        seed_everything(self.settings.seed % 2**32, verbose=False)
        if self.general:
            self.network, self.tokenizer = adapted(self.general, targets)
        else:
            kind, config = configuration(self.settings.model)
            # Pieces learnt from more sentences than this are no better, and much slower to find.
            sample = targets[:: -(-len(targets) // 20_000)]
            self.tokenizer = Tokenizer.train(sample, self.settings.tokens, self.settings.vocab_size)
            self.tokenizer = self.tokenizer.extended(targets)
            self.network = build(kind, config, len(self.tokenizer))
        freeze(self.network, self.settings.freeze)

    def _fitting(self, train: list[Utterance], texts: list[str]) -> list[bool]:
        """Whether each utterance has enough frames for its tokens."""
        frames = self.network.frames(torch.tensor([utterance.length for utterance in train])).tolist()
        needed = len if self.network.ctc is None else frames_needed
        rows = zip(map(self.tokenizer.encode, texts), frames, strict=True)
        fits = [2 * len(tokens) <= available or needed(tokens) <= available for tokens, available in rows]
        if sum(fits) < len(fits) / 2:
            raise InputError(
                f"{len(fits) - sum(fits)} of {len(fits)} utterances are too short for their transcripts at "
                f"{100 / self.network.stride:g} frames a second: use tokens: piece, or a smaller stride"
            )
        short = [utterance.id for utterance, fit in zip(train, fits, strict=True) if not fit]
        self.notes += screening.left_out(short, "too short for their transcripts")
        return fits

    def _splicer(self, methods: Sequence[object], texts: list[str]) -> Splicer | None:
        """Splicing needs words and a CTC output to cut them with, and loses the phone times."""
        share, hours = self.settings.spliced_share, sum(u.duration_s for u in self.train) / 3600
        if not share or self.settings.tokens == "phone" or self.network.ctc is None or "phones" in methods:
            return None
        if hours > MOST_HOURS:
            self.notes.append(
                f"Words are not spliced, as there are over {MOST_HOURS} hours of training speech."
            )
            return None
        return Splicer(
            self.train, list(map(self.tokenizer.encode, texts)), self.tokenizer.pieces, self.load, share
        )

    def _language_model(self, path: str) -> NgramSearch:
        lm = NgramSearch(read_arpa(Path(path)), self.tokenizer.pieces)
        words = [word for utterance in self.valid for word in self._text(utterance).split()]
        if sum(word in lm.words for word in words) < len(words) / 2:
            raise InputError(f"{path} lacks most of the corpus's words: is it for this language and unit?")
        return lm

    @property
    def noise_files(self) -> list[Path]:
        return self.policy.noise.files if isinstance(self.policy.noise, NoiseFolder) else []

    def stage_name(self, epoch: int) -> str:
        return "stock" if self._stock else self.curriculum.stage(epoch).name

    def may_be_chosen(self, epoch: int) -> bool:
        """Only the last stage's checkpoints, or a comparison of orders would compare their first stages."""
        return self.curriculum.stage(epoch) is self.curriculum.stage(self.settings.number_of_epochs)

    def identity(self) -> dict[str, Any]:
        """Everything that shapes the weights. A run resumes only if all of it is unchanged."""
        settings = self.settings
        return {
            "model": {"architecture": architecture_name(type(self.network)), **self.network.config},
            **{key: getattr(settings, key) for key in _PINNED.split()},
            "spliced_share": settings.spliced_share if self.splicer else None,
            "training data": self._data_digest,
            "tokenizer": digest(self.tokenizer.pieces),
            "init_from": settings.init_from and fingerprint(find_model(Path(settings.init_from))),
            "curriculum": settings.curriculum
            if isinstance(settings.curriculum, str)
            else repr(self.curriculum.stages),
            "augmentations": [
                *self.policy.names,
                *(re.sub(r" at 0x\w+", "", repr(own)) for own in self.policy.own),
            ],
            "noise_folder": digest([path.name for path in self.noise_files])
            if settings.noise_folder
            else None,
            "rooms_folder": digest([p.name for p in self.policy.reverb.files])
            if settings.rooms_folder
            else None,
            "number of processes": parallel.size(),
        }

    def check_folder(self) -> None:
        """The output folder must be free, or hold this very run."""
        check_settings(self.settings.output_folder / "run.json", self.identity(), _OUTPUTS)

    def start(self) -> None:
        folder, settings = self.settings.output_folder, self.settings
        parallel.from_leader(lambda: pin_settings(folder / "run.json", self.identity(), _OUTPUTS))
        seed_everything(settings.seed % 2**32, verbose=False)
        if self._stock:
            sources = self.noise_files, self.policy.reverb.files
            self.stock_augmenter = stock_augmenter(
                folder / "stock", *sources, settings.train_snr_db, settings.augmented_share
            )

    def loaders(self) -> tuple[DataLoader, DataLoader]:
        """Validation speakers get the last stage's augmentation, drawn once, so that epochs compare."""
        settings = self.settings
        augment = AugmentItem(self.curriculum, self.epoch_counter, settings.seed)
        fixed = AugmentItem(self.curriculum.at(settings.number_of_epochs), SharedEpochCounter(0))
        valid_batches = data.LengthBatches(self.valid, 2 * settings.batch_seconds, 0, training=False)
        train = data.dataset(self.train, data.Examples(self.targets, self.load, augment, self.splicer))
        valid = data.dataset(self.valid, data.Examples(self.targets, self.load, fixed))
        return (
            data.loader(train, self.train_batches, self.device, settings.num_workers),
            data.loader(valid, valid_batches, self.device, settings.num_workers),
        )
