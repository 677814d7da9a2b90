"""The Python API. Each command of the command line is one function here."""

import dataclasses
import logging
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from robustmix import audio, parallel, text
from robustmix.audio import Samples
from robustmix.audiobook.pieces import SHORTEST_S, for_a_test
from robustmix.audiobook.transcription import Passage, passages
from robustmix.corpus import Corpus, Utterance, open_corpus, screening
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import in_fair_order, training_splits
from robustmix.errors import InputError
from robustmix.files import PathLike, claimed
from robustmix.identity import spread
from robustmix.preparing import refuse_inside, start_manifests, write_splits
from robustmix.recognizers import Model, load_recognizer
from robustmix.recognizers.enhancers import ADDED_BACK, Enhancer
from robustmix.recognizers.loading import ModelLike
from robustmix.recognizers.remote import SENT_TO, announce
from robustmix.results.groups import require_columns
from robustmix.results.loading import Results, load_results
from robustmix.results.report_files import refuse_foreign_report
from robustmix.sweeps import mix_files, rescoring
from robustmix.sweeps.condition_files import ConditionFile
from robustmix.sweeps.conditions import Curve
from robustmix.sweeps.curves import FAMILIES, SweepOptions, refuse_idle
from robustmix.sweeps.held_out import unheard
from robustmix.sweeps.phone_pairs import PhoneOptions, run_phone_pairs
from robustmix.sweeps.plan import Plan
from robustmix.sweeps.playing import run_sweep
from robustmix.text import NormaliserLike

if TYPE_CHECKING:
    from robustmix.audiobook.builder import Summary
    from robustmix.results.guard import Verdict

logger = logging.getLogger(__name__)

T = TypeVar("T")
Several: TypeAlias = T | Iterable[T]
Data = Corpus | PathLike | None
Conditions = Several[PathLike | Curve]


def _corpus(
    data: Data,
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    opener: Callable[..., Corpus] = open_corpus,
) -> Corpus:
    if not isinstance(data, Corpus):
        data = opener(data, lexicon=lexicon, timings=timings, timit_protocol=timit_protocol)
    elif lexicon or timings or timit_protocol != "full":
        raise InputError(
            f"{data.name} is open already: give lexicon, timings and timit_protocol to open_corpus"
        )
    return dataclasses.replace(data, language=_language(language or data.language))


def _with_or_without_transcripts(data: PathLike | None, **options: Any) -> Corpus:
    """Some transcripts that are missing are a fault. If all are, the corpus is recordings alone."""
    try:
        (corpus := open_corpus(data, **options)).test()
    except InputError:
        corpus = open_corpus(data, **options, untranscribed=True)
        if any(utterance.text for utterance in corpus.test()):
            raise
    return corpus


def _language(spelling: str | None) -> str | None:
    """Checked at once, and kept as it is spelled, since a model may need its script."""
    return spelling if spelling and text.language_code(spelling) else None


def _listed(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str) and not callable(value)
    return list(value) if several else [value]


def _plan(corpus: Corpus, kind: Conditions, options: SweepOptions, use_transcripts: bool) -> Plan:
    """Each of the options that is a list may be given as one value."""
    sweeps = _listed(kind)
    lists = {key: getattr(options, key) for key in ("tir", "pairs", "noise", "snr", "effects")}
    listed: dict[str, Any] = {key: _listed(value) for key, value in lists.items() if value is not None}
    if empty := [key for key, values in {"kind": sweeps, **listed}.items() if not values]:
        raise InputError(f"{empty[0]} is an empty list: give at least one value")
    options = dataclasses.replace(options, **listed)
    named = [sweep for sweep in sweeps if isinstance(sweep, str | os.PathLike) and sweep not in FAMILIES]
    files = {name: ConditionFile(name, options) for name in named}
    sweeps = [each for s in sweeps for each in (files[s].curves if s in named else [s])]
    refuse_idle(sweeps, options, {key for file in files.values() for key in file.obeys})

    utterances, notes = corpus.test(), []
    if not any(utterance.text or utterance.phones for utterance in utterances):
        scraps = [u.id for u in utterances if u.duration_s < SHORTEST_S]
        notes += screening.left_out(scraps, "too short for words")
        if not (utterances := for_a_test(utterances)):
            raise InputError(f"{corpus.name} holds no sound of {SHORTEST_S} s or more")
    elif not use_transcripts:
        # They stay whole, so that the transcripts can score them later.
        utterances = [dataclasses.replace(u, text="", phones=(), phone_ends=()) for u in utterances]
    most = min((file.utterances for file in files.values() if file.utterances), default=math.inf)
    if most < len(utterances):
        notes.append(
            f"Of {len(utterances)} utterances, these conditions play {most}, from every speaker alike."
        )
        utterances = in_fair_order(utterances)[: int(most)]
    return Plan(dataclasses.replace(corpus, notes=[*corpus.notes, *notes]), sweeps, options, utterances)


def _behind(
    enhancer: Any, added_back: Any, models: list[Model], plan: Plan, device: str | None
) -> list[Model]:
    """Each model, followed by itself behind the enhancer with each share of the input added back."""
    if enhancer is None:
        if added_back is not None:
            raise InputError("added_back is an option of an enhancer, and would do nothing here")
        return models
    front = Enhancer(enhancer, [plan.load(utterance) for utterance in spread(plan.utterances, 5)], device)
    shares = dict.fromkeys(map(float, ADDED_BACK if added_back is None else _listed(added_back)))
    return [each for model in models for each in (model, *(front.before(model, s) for s in shares))]


def sweep(
    kind: Conditions,
    models: Several[ModelLike],
    data: Data,
    out: PathLike,
    *,
    tir: Several[float] | None = None,
    pairs: Several[str] | None = None,
    noise: Several[PathLike] | None = None,
    snr: Several[float] | None = None,
    effects: Several[str] | None = None,
    rooms: PathLike | None = None,
    sets: int = 1,
    seed: int = 0,
    level: str = "rms",
    minutes: float | None = None,
    use_transcripts: bool = True,
    by: Several[str] = (),
    enhancer: Any = None,
    added_back: Several[float] | None = None,
    names: Several[str] | None = None,
    device: str | None = None,
    precision: str | None = None,
    unit: str | None = None,
    language: str | None = None,
    normaliser: NormaliserLike = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    private: bool = False,
    command: str = "",
) -> Results:
    """Sweep curves, given as such, by name or in a YAML file; write the report in `out`, and return the results.

    Utterances that any of the models was trained or chosen on are left out.
    """
    if minutes is not None and not minutes > 0:
        raise InputError("minutes must be above 0")
    given, deadline = _listed(models), time.monotonic() + 60 * (minutes or math.inf)
    labels = [None] * len(given) if names is None else _listed(names)
    if not given or len(labels) != len(given):
        raise InputError(f"{len(given)} models have {len(labels)} names: give at least one, and a name each")
    corpus = _corpus(data, language, lexicon, timings, timit_protocol, _with_or_without_transcripts)
    chosen: list[Any] = [tir, pairs, noise, snr, effects, rooms, sets, seed, level]
    plan = _plan(corpus, kind, SweepOptions(*chosen), use_transcripts)
    require_columns(plan.utterances, _listed(by))
    loaded = [
        load_recognizer(m, name=name, device=device, precision=precision, language=corpus.language, unit=unit)
        for m, name in zip(given, labels, strict=True)
    ]
    plan = unheard(plan, loaded)
    loaded = _behind(enhancer, added_back, loaded, plan, device)
    with parallel.shared_folder(Path(out)):
        run_sweep(plan, loaded, Path(out), command, normaliser=normaliser, by=_listed(by), deadline=deadline)
        return write_report([out], out, private=private)


def sweep_phones(
    model: ModelLike,
    data: Data,
    out: PathLike,
    *,
    phones: Several[str] | None = None,
    mixtures: int = 2000,
    tir: float = 0.0,
    seed: int = 0,
    device: str | None = None,
    precision: str | None = None,
    unit: str | None = None,
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    private: bool = False,
    command: str = "",
) -> Results:
    """Run the phone-pair experiment. Its statistics are in the result's `phone_pairs`, by model."""
    corpus = _corpus(data, language, lexicon, timings, timit_protocol)
    plan = Plan(corpus, [], SweepOptions(seed=seed))
    loaded = load_recognizer(model, device=device, precision=precision, language=corpus.language, unit=unit)
    plan = unheard(plan, [loaded])
    options = PhoneOptions(None if phones is None else _listed(phones), int(mixtures), float(tir))
    with parallel.shared_folder(Path(out)):
        run_phone_pairs(plan, loaded, options, Path(out), command)
        return write_report([out], out, private=private)


def mix(
    kind: Conditions,
    data: Data,
    out: PathLike,
    *,
    tir: Several[float] | None = None,
    pairs: Several[str] | None = None,
    noise: Several[PathLike] | None = None,
    snr: Several[float] | None = None,
    effects: Several[str] | None = None,
    rooms: PathLike | None = None,
    sets: int = 1,
    seed: int = 0,
    level: str = "rms",
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    command: str = "",
) -> Path:
    """Write the mixtures that `sweep` would play as audio files, and return their manifest."""
    chosen: list[Any] = [tir, pairs, noise, snr, effects, rooms, sets, seed, level]
    corpus = _corpus(data, language, lexicon, timings, timit_protocol, _with_or_without_transcripts)
    plan = _plan(corpus, kind, SweepOptions(*chosen), use_transcripts=True)
    refuse_inside(Path(out), data, with_audio=True, sounds=[*(plan.options.noise or ()), rooms])
    with claimed(Path(out)):
        return mix_files.write_mixtures(plan, Path(out), command)


def score(
    folder: PathLike,
    transcripts: PathLike,
    *,
    name: str | None = None,
    unit: str = "word",
    by: Several[str] = (),
    language: str | None = None,
    normaliser: NormaliserLike = None,
    private: bool = False,
) -> Results:
    """Score another engine's transcripts of the files that `mix` wrote in `folder`."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} does not exist")
    with claimed(Path(folder)):
        mix_files.score_transcripts(
            Path(folder), Path(transcripts), name, unit, _language(language), normaliser, _listed(by)
        )
        return write_report([folder], folder, private=private)


def rescore(
    folder: PathLike,
    out: PathLike,
    *,
    normaliser: NormaliserLike = None,
    language: str | None = None,
    data: Data = None,
    private: bool = False,
) -> Results:
    """Score the outputs that are stored in `folder` again, into `out`, which may be the same folder.

    No model runs. `data` gives other references for the same utterances.
    """
    corpus = None if data is None else _corpus(data)
    families = {curve["family"] for curve in load_results(folder).conditions.values()}
    with claimed(Path(out)):
        refuse_foreign_report(Path(out), families)
        rescoring.rescore(Path(folder), Path(out), normaliser, _language(language), corpus)
        return write_report([out], out, private=private)


def check(
    folder: PathLike,
    against: PathLike | None = None,
    *,
    limits: Several[str | float] = (),
    tolerance: float = 0.0,
    models: Several[str] = (),
) -> "Verdict":
    """Whether the model in `folder` is worse beyond chance than the one in `against`, or breaks a limit."""
    from robustmix.results import guard

    return guard.check(folder, against, list(map(str, _listed(limits))), tolerance, _listed(models))


def write_report(
    folders: Several[PathLike], out: PathLike, *, by: Several[str] = (), private: bool = False
) -> Results:
    """Join the results stored in `folders` into one report in `out`. `by` replaces the columns that they name."""
    from robustmix import report

    results = load_results(*_listed(folders))
    require_columns(results.utterances, _listed(by))
    results.by = _listed(by) or results.by
    if parallel.is_leader():
        with claimed(Path(out)):
            written = report.write_report(results, Path(out), private)
        logger.info("%s\nReport: %s", written.text, written.path)
    parallel.everyones(None)
    return results


def prepare(
    data: Data,
    out: PathLike,
    *,
    language: str | None = None,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
) -> list[Path]:
    """Write a corpus as CSV manifests, and its training text, normalised, as train.txt."""
    corpus = _corpus(data, language, lexicon, timings, timit_protocol)
    refuse_inside(Path(out), data, with_audio=False)
    splits = {name: corpus.split(name) for name in corpus.readers}
    trained_on: list[Utterance] = []
    if "train" in splits:
        splits = vars(training_splits(corpus))
        trained_on = splits["train"]
    elif WHOLE in splits:
        # Too few speakers to train on is no fault in a test set.
        with suppress(InputError):
            trained_on = training_splits(corpus).train
    with claimed(Path(out)):
        start_manifests(splits, Path(out), "prepare")
        sentences = [text.normalise(u.text, corpus.language) for u in trained_on]
        return write_splits(corpus, splits, Path(out), sentences)


def align(
    model: ModelLike,
    data: Data,
    out: PathLike,
    *,
    device: str | None = None,
    precision: str | None = None,
    language: str | None = None,
    lexicon: PathLike | None = None,
    timit_protocol: str = "full",
) -> list[Path]:
    """Write a corpus as CSV manifests with phone times, found with a phone CTC model."""
    from robustmix.alignment import phone_times

    corpus = _corpus(data, language, lexicon, None, timit_protocol)
    refuse_inside(Path(out), data, with_audio=False)
    splits = {name: corpus.split(name) for name in corpus.readers}
    aligner = load_recognizer(model, device=device, precision=precision)
    with claimed(Path(out)):
        start_manifests(splits, Path(out), f"align with {aligner.fingerprint}")
        aligned = iter(
            phone_times.align(aligner, [u for utterances in splits.values() for u in utterances])[0]
        )
        timed = {name: [next(aligned) for _ in utterances] for name, utterances in splits.items()}
        return write_splits(corpus, timed, Path(out))


def export(model: ModelLike, out: PathLike, *, language: str | None = None, unit: str | None = None) -> Path:
    """Write a CTC model as `out`/model.onnx, with its features inside. The folder is a MODEL too."""
    from robustmix.deployment import export as onnx

    if any(
        Path(out, name).exists()
        for name in ("model.json", "config.json", "model/model.json", "model/config.json")
    ):
        raise InputError(f"{out} holds another model: export to a folder of its own")
    loaded = load_recognizer(model, device="cpu", precision="fp32", language=_language(language), unit=unit)
    with claimed(Path(out)):
        return onnx.export(loaded, Path(out))


def serve(
    model: ModelLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    device: str | None = None,
    precision: str | None = None,
    language: str | None = None,
) -> None:
    """Answer OpenAI's transcription API until stopped. Any address but loopback needs a key."""
    if not all(map(find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise InputError("serving needs the serve extra: pip install '.[serve]'")
    from robustmix.deployment import server

    options = {"device": device, "precision": precision, "language": _language(language)}

    def load() -> Model:
        """A model that takes no language is served in the one that is given."""
        loaded = load_recognizer(model, **options)
        stated = language and loaded.details.get("language") in (None, "its own")
        return (
            dataclasses.replace(loaded, details=loaded.details | {"language": language}) if stated else loaded
        )

    server.serve(load, host, port)


def read_audio(path: PathLike) -> Samples:
    """Any audio file as mono float32 at 16 kHz."""
    return audio.read(path)


def transcribe(
    model: ModelLike,
    paths: Several[PathLike],
    *,
    device: str | None = None,
    precision: str | None = None,
    language: str | None = None,
) -> Iterator[Passage]:
    """Transcribe files or folders of any length. A file over 20 s is cut in pauses into several passages."""
    files = audio.gather(_listed(paths))
    recognizer = load_recognizer(model, device=device, precision=precision, language=_language(language))
    _announce_files(recognizer, files)
    return (passage for path in files for passage in passages(recognizer, path))


def _announce_files(model: Model, files: list[Path]) -> None:
    if SENT_TO in model.details:
        announce(model, sum(frames / rate for frames, rate, _ in map(audio.probe, files)))


def build_corpus(
    paths: Several[PathLike],
    book: Several[PathLike],
    model: ModelLike,
    out: PathLike,
    *,
    speaker: str = "unknown",
    sex: str = "",
    language: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> "Summary":
    """Add an audiobook to the corpus in `out`, labelled from the book's text."""
    from robustmix.audiobook import builder
    from robustmix.audiobook.book import read_book

    files, texts = audio.gather(_listed(paths)), [Path(path) for path in _listed(book)]
    files = [path for path in files if not path.resolve().is_relative_to(Path(out, "audio").resolve())]
    words = read_book(texts)
    language = _language(language)
    recognizer = load_recognizer(model, device=device, precision=precision, language=language)
    _announce_files(recognizer, files)
    with claimed(Path(out)):
        return builder.add_book(files, words, texts[0].stem, recognizer, Path(out), speaker, sex, language)
