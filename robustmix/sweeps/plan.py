"""What a sweep will play: utterances, conditions and sets, checked before any model runs."""

import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, lru_cache, partial
from importlib.metadata import PackageNotFoundError, version
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robustmix import levels
from robustmix.augment import Clip, NoiseFolder, Reverb, Talkers
from robustmix.augment.clip import signature
from robustmix.corpus import AudioCache, Corpus, Utterance, screening
from robustmix.corpus.lexicon import can_go_without
from robustmix.corpus.marks import Marks, marks
from robustmix.errors import InputError, some
from robustmix.identity import digest, fingerprints, parts_of, recordings_digest
from robustmix.seeding import generator
from robustmix.sweeps.conditions import CLEAN, Condition, Curve
from robustmix.sweeps.curves import EFFECTS, SweepOptions, family
from robustmix.sweeps.played import WHOLE, Shares, shares_played

LONGEST_S = 300


class Trial(NamedTuple):
    """One mixture as it was played. `heard` names the utterances that were mixed in."""

    utterance: str
    condition: str
    level: float
    set: int
    heard: tuple[str, ...]
    signature: float
    talker: bool = False
    """One other talker was added, whose words in the output are counted."""
    played: tuple[Shares, ...] = ()
    """The part of each of that talker's utterances that was mixed in. Format 2 did not record it."""
    speechless: bool = False


def untranscribed(utterances: Iterable[Utterance]) -> bool:
    return not any(utterance.text or utterance.phones for utterance in utterances)


def _versions() -> str:
    found = []
    for package in ("robustmix", "speechbrain", "torch", "numpy", "transformers"):
        try:
            found.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    return ", ".join(found)


def _machine() -> str:
    torch, cores = sys.modules.get("torch"), f"{os.cpu_count()} cores"
    if not torch:
        return cores
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_initialized() else ""
    return f"{cores}, {torch.get_num_threads()} of them for torch{gpu}"


class _TestTalkers(Talkers):
    def identity(self) -> dict[str, Any]:
        """They are the plan's own utterances, which `Plan.identity` covers."""
        return {}


def _files(conditions: Iterable[Condition]) -> list[Path]:
    holders = parts_of([c.transform for c in conditions], (NoiseFolder, Reverb, Talkers))
    return list(dict.fromkeys(path for h in holders if not isinstance(h, Talkers) for path in h.files))


def _pools(conditions: Sequence[Condition]) -> list[Utterance]:
    parts = parts_of([c.transform for c in conditions], (Utterance, Talkers, NoiseFolder, Reverb))
    pools = (p.utterances for p in parts if isinstance(p, Talkers) and not isinstance(p, _TestTalkers))
    return [*(p for p in parts if isinstance(p, Utterance)), *(u for pool in pools for u in pool)]


class Plan:
    def __init__(
        self,
        corpus: Corpus,
        sweeps: Sequence[str | Curve],
        options: SweepOptions,
        utterances: Sequence[Utterance] | None = None,
        load: AudioCache | None = None,
    ) -> None:
        """`sweeps` are curves and names of families. `utterances` default to the corpus's test split."""
        if not isinstance(options.sets, int | np.integer) or options.sets < 1:
            raise InputError("sets must be a whole number, at least 1")
        if not isinstance(options.seed, int | np.integer):
            raise InputError("seed must be a whole number")
        levels.meter(options.level)
        self.corpus: Corpus = corpus
        self.sweeps: Sequence[str | Curve] = sweeps
        self.options: SweepOptions = options
        self.load: AudioCache = load or AudioCache()
        utterances = sorted(corpus.test() if utterances is None else utterances, key=lambda u: u.id)
        screening.refuse_longer(utterances, LONGEST_S, "a sweep")
        # Once before the audio is decoded, so that a wrong option is named at once.
        remarks = self._set_curves(utterances)
        self.left_out: list[str] = list(corpus.notes)
        """The notes that name what takes no part."""
        kept, silent, self._checksum = screening.sounding(utterances, self.load)
        self.utterances: list[Utterance] = kept
        self.left_out += silent
        if len(self.utterances) < len(utterances):
            remarks = self._set_curves(self.utterances)
        self.notes: list[str] = [*remarks, *self.left_out, *self._notes_on_labels()]
        self._known = {utterance.id: utterance for utterance in (*self.talkers, *self.utterances)}
        self._played = lru_cache(1 << 10)(self._shares)
        self._recordings_digest = cache(recordings_digest)

    def without(self, names: Sequence[str], reason: str) -> Plan:
        """The plan less those utterances, as targets and as other talkers, with a note that names them."""
        gone, notes = set(names), screening.left_out(names, reason)
        kept = [utterance for utterance in self.utterances if utterance.id not in gone]
        try:
            smaller = Plan(self.corpus, self.sweeps, self.options, kept, self.load)
        except InputError as error:
            raise InputError(f"with {len(gone)} utterances left out as {reason}, {error}") from None
        smaller.left_out = list(dict.fromkeys([*smaller.left_out, *self.left_out, *notes]))
        smaller.notes = list(dict.fromkeys([*smaller.notes, *smaller.left_out]))
        return smaller

    def pronounced(self) -> Plan:
        """The plan for a model of phones, unless half of the utterances or more have none, which it refuses."""
        bare = [utterance.id for utterance in self.utterances if not utterance.phones]
        if bare and can_go_without(len(bare), len(self.utterances)):
            return self.without(bare, "having no phones")
        return self

    @property
    def untranscribed(self) -> bool:
        return untranscribed(self.utterances)

    @cached_property
    def talkers(self) -> list[Utterance]:
        """The utterances of other corpora whose words are counted as leakage."""
        own, found = {u.id: u for u in self.utterances}, dict[str, Utterance]()
        for talker in _pools([condition for condition in self.conditions if condition.facts.talker]):
            other = own.get(talker.id) or found.setdefault(talker.id, talker)
            if (other.length, other.speaker) != (talker.length, talker.speaker):
                raise InputError(f"two utterances, of the data or its talkers, have the ID {talker.id}")
        return sorted(found.values(), key=lambda utterance: utterance.id)

    def _notes_on_labels(self) -> Iterator[str]:
        if bare := [u.id for u in self.talkers if not (u.text or u.phones)]:
            yield f"Other talkers without a transcript, whose words cannot count as leakage: {len(bare)}."
        blank = [u.id for u in self.utterances if not (u.text or u.phones)]
        if blank and not self.untranscribed:
            yield f"Empty transcripts, against which every word is an insertion: {len(blank)} ({some(blank)})."
        if any(utterance.voice == utterance.id for utterance in self.utterances):
            yield (
                "Utterances without a speaker label may share a voice, so speech that is mixed in may be the "
                "target's own, and a test split made from them may hold voices that training heard."
            )

    def _set_curves(self, utterances: Sequence[Utterance]) -> list[str]:
        self._talkers = _TestTalkers(utterances, self.load)
        self.curves: dict[str, Curve] = {}
        notes = []
        for sweep in {s if isinstance(s, str) else id(s): s for s in self.sweeps}.values():
            if isinstance(sweep, Curve):
                found = [sweep]
            else:
                found, remarks = family(sweep).curves(utterances, self._talkers, self.options)
                notes += remarks
            for curve in found:
                # Statistics name the clean rate of each sex's targets in the same way.
                if curve.name in (*self.curves, CLEAN.name, f"{CLEAN.name} F", f"{CLEAN.name} M"):
                    raise InputError(
                        f"two conditions would be named {curve.name}: rename the curve or folder"
                    )
                if curve.sex and not self._talkers.count(curve.sex):
                    raise InputError(
                        f"curve {curve.name} is for speakers labelled {curve.sex}: there are none"
                    )
                self.curves[curve.name] = curve
        mixed = (c for curve in self.curves.values() for c in self.at(curve.name, curve.levels))
        self.conditions: list[Condition] = [CLEAN, *mixed]
        return notes

    def at(self, curve: str, wanted: Iterable[float]) -> list[Condition]:
        """One of the plan's curves at any levels."""
        return [self.curves[curve].at(level, self._talkers) for level in wanted]

    def sources(self, conditions: Sequence[Condition]) -> dict[float, str]:
        """For each level of one curve, a fingerprint of what its transform is made from.

        For a user's curve that is code, arguments and files. For robustmix's own it is the files alone, so that
        an upgrade strands no results, and signatures show whether it changed the mixtures.
        """
        if any(self.curves[conditions[0].name] is sweep for sweep in self.sweeps):
            found = fingerprints([condition.transform for condition in conditions])
            return {condition.level: one for condition, one in zip(conditions, found, strict=True)}
        files = _files(conditions)
        classes = [len(list(group)) for _, group in groupby(files, lambda path: path.parent)]
        return dict.fromkeys(
            (c.level for c in conditions), digest(self._recordings_digest(tuple(files)), classes)
        )

    @property
    def recordings(self) -> list[Path]:
        """The files of noise and rooms that are played."""
        return _files(self.conditions)

    @property
    def other_speech(self) -> list[Utterance]:
        """The utterances of any pool of talkers that a curve brings with it."""
        return _pools(self.conditions)

    @cached_property
    def marks(self) -> Marks:
        return marks(map(self.load, self.utterances))

    def cells(self, utterance: Utterance) -> set[tuple[str, float]]:
        return {condition.cell for condition in self.conditions if condition.applies_to(utterance.sex)}

    def cases(self, utterance: Utterance) -> Iterator[tuple[Condition, int]]:
        """Each condition that applies to the utterance, with each set."""
        for condition in self.conditions:
            if condition.applies_to(utterance.sex):
                for index in range(1 if condition is CLEAN else self.options.sets):
                    yield condition, index

    def render(self, utterance: Utterance, condition: Condition, index: int = 0) -> tuple[Clip, Trial]:
        """The level stays out of the random key, so the same interferer comes at every level."""
        return self._render(Clip.of(utterance, self.load(utterance)), utterance, condition, index)

    def render_all(
        self, utterance: Utterance, cases: Sequence[tuple[Condition, int]]
    ) -> list[tuple[Clip, Trial]]:
        """The effects are slow, share nothing and release the interpreter, so each curve of them gets a thread."""
        clean = Clip.of(utterance, self.load(utterance))

        def curve(own: list[tuple[Condition, int]]) -> list[tuple[Clip, Trial]]:
            return [self._render(clean, utterance, *case) for case in own]

        groups = [
            (self.curves.get(name), list(own)) for name, own in groupby(cases, lambda case: case[0].name)
        ]
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            jobs = [
                pool.submit(curve, own).result if c in EFFECTS else partial(curve, own) for c, own in groups
            ]
            return [mixture for job in jobs for mixture in job()]

    def _render(
        self, clean: Clip, utterance: Utterance, condition: Condition, index: int
    ) -> tuple[Clip, Trial]:
        clip = condition.transform(clean, generator(self.options.seed, index, utterance.id, condition.name))
        samples = np.asarray(clip.samples if isinstance(clip, Clip) else (), np.float32)
        if samples.ndim != 1 or not len(samples) or not np.isfinite(samples.dot(samples)):
            raise InputError(
                f"the transform of {condition.name} at {condition.level:g} must return a Clip of finite mono "
                f"samples, and did not for {utterance.id}: return clip.after(name, samples)"
            )
        if samples is not clip.samples:
            clip = dataclasses.replace(clip, samples=samples)
        heard = tuple(name for drawn in clip.draws for name in drawn.get("utterances", ()))
        facts = condition.facts
        if facts.talker and not all(name in self._known for name in heard):
            raise InputError(f"curve {condition.name} must take its talker from a pool of Talkers")
        if not facts.speechless and any(drawn["transform"] == "no_speech" for drawn in clip.draws):
            raise InputError(f"curve {condition.name} removes the speech: give it speechless=True")
        played = [s for drawn in clip.draws if facts.talker for s in self._parts_heard(drawn)]
        # What follows a codec differs from processor to processor, so the codec's input stands for it.
        mark = next((drawn["signature"] for drawn in clip.draws if drawn["transform"] == "codec"), None)
        place = utterance.id, condition.name, condition.level, index
        mixture = heard, signature(samples) if mark is None else mark, facts.talker and bool(heard)
        return clip, Trial(*place, *mixture, tuple(played), facts.speechless)

    def _parts_heard(self, drawn: dict[str, Any]) -> Sequence[Shares]:
        names = tuple(drawn.get("utterances", ()))
        if not {"span", "offset"} <= drawn.keys():
            return [WHOLE] * len(names)
        return self._played(names, drawn["offset"], drawn["span"][1] - drawn["span"][0])

    def _shares(self, names: tuple[str, ...], offset: int, length: int) -> list[Shares]:
        return list(shares_played([self.load(self._known[name]) for name in names], offset, length))

    def identity(self) -> dict[str, Any]:
        """What must stay the same for results in one folder to belong together."""
        return {
            "data": digest(
                [(u.id, u.length, u.speaker, u.sex, u.text) for u in self.utterances], self._checksum
            ),
            "seed": int(self.options.seed),
            "sets": int(self.options.sets),
            "level": self.options.level,
        }

    def description(self, command: str) -> dict[str, Any]:
        return {
            "corpus": self.corpus.name,
            "synthetic": self.corpus.synthetic,
            "notes": list(self.notes),
            "command": command,
            "versions": _versions(),
            "machine": _machine(),
        }
