"""The Python API. Each command of the command line is one function here."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robustmix import audio, parallel, text
from robustmix.audio import Samples
from robustmix.audiobook.transcription import Passage, passages
from robustmix.corpus import Corpus, Utterance, open_corpus, write_manifest
from robustmix.corpus.formats import FACTS, facts
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import training_splits
from robustmix.errors import InputError
from robustmix.files import PathLike, claimed, write_json, write_text
from robustmix.identity import digest, pin_settings, refuse_foreign, rewriting
from robustmix.recognizers import Model, load_recognizer
from robustmix.recognizers.loading import ModelLike
from robustmix.results.loading import Results, load_results
from robustmix.sweeps import mix_files
from robustmix.sweeps.phone_pairs import PhoneOptions, run_phone_pairs
from robustmix.sweeps.plan import Plan, SweepOptions
from robustmix.sweeps.playing import run_sweep

if TYPE_CHECKING:
    from robustmix.audiobook.builder import Summary

logger = logging.getLogger(__name__)

Data = Corpus | PathLike | None


def _corpus(data: Data, options: dict[str, Any]) -> Corpus:
    """Open `data`, taking the options that concern it out of `options`."""
    given = {key: options.pop(key) for key in ("lexicon", "timings", "timit_protocol") if key in options}
    corpus = data if isinstance(data, Corpus) else open_corpus(data, **given)
    corpus.language = (options.pop("language", None) or corpus.language or "").lower() or None
    return corpus


def _models(models: Sequence[ModelLike], language: str | None, options: dict[str, Any]) -> Iterator[Model]:
    """Takes the options that concern models at once, and loads the models when they are asked for."""
    given = {key: options.pop(key) for key in ("device", "precision", "unit") if key in options}
    names = options.pop("names", None) or [None] * len(models)
    if len(names) != len(models):
        raise InputError(f"{len(models)} models have {len(names)} names: give one each")
    return (
        load_recognizer(m, name=n, language=language, **given) for m, n in zip(models, names, strict=True)
    )


def _listed(value: Any) -> list[Any]:
    return (
        list(value)
        if isinstance(value, Iterable) and not isinstance(value, str) and not callable(value)
        else [value]
    )


def sweep(
    kind: str | Sequence[str],
    models: ModelLike | Sequence[ModelLike],
    data: Data,
    out: PathLike,
    *,
    private: bool = False,
    command: str = "",
    **options: Any,
) -> Results:
    """Sweep "talkers", "noise" or "effects", write the report in `out`, and return the results.

    The options are the command line's: tir, pairs, noise, snr, effects, rooms, sets, seed, level, names,
    device, precision, unit, language, lexicon, timit_protocol.
    """
    corpus = _corpus(data, options)
    recognizers = _models(_listed(models), corpus.language, options)
    plan = Plan(corpus, _listed(kind), _sweep_options(options))
    loaded = list(recognizers)
    with parallel.shared_folder(Path(out)):
        run_sweep(plan, loaded, Path(out), command)
        return write_report([out], out, private=private)


def _sweep_options(options: dict[str, Any]) -> SweepOptions:
    lists = [key for key in ("tir", "pairs", "noise", "snr", "effects") if options.get(key) is not None]
    for key in lists:
        options[key] = _listed(options[key])
    return SweepOptions(**options)


def sweep_phones(
    model: ModelLike,
    data: Data,
    out: PathLike,
    *,
    phones: Sequence[str] | None = None,
    mixtures: int = 2000,
    tir: float = 0.0,
    private: bool = False,
    command: str = "",
    **options: Any,
) -> Results:
    """Run the phone-pair experiment. Its statistics are in the result's `phone_pairs`, by model."""
    corpus = _corpus(data, options)
    recognizers = _models([model], corpus.language, options)
    plan = Plan(corpus, [], SweepOptions(**options))
    loaded = next(recognizers)
    with parallel.shared_folder(Path(out)):
        run_phone_pairs(plan, loaded, PhoneOptions(phones, mixtures, tir), Path(out), command)
        return write_report([out], out, private=private)


def mix(kind: str | Sequence[str], data: Data, out: PathLike, *, command: str = "", **options: Any) -> Path:
    """Write the mixtures of a "talkers" or "noise" sweep as audio files, and return their manifest."""
    if "effects" in _listed(kind):
        raise InputError("only the talkers and noise sweeps can be written as files")
    plan = Plan(_corpus(data, options), _listed(kind), _sweep_options(options))
    with claimed(Path(out)):
        return mix_files.write_mixtures(plan, Path(out), command)


def score(
    folder: PathLike,
    transcripts: PathLike,
    *,
    name: str | None = None,
    unit: str = "word",
    language: str | None = None,
    private: bool = False,
) -> Results:
    """Score another engine's transcripts of the files that `mix` wrote in `folder`."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} does not exist")
    with claimed(Path(folder)):
        mix_files.score_transcripts(Path(folder), Path(transcripts), name, unit, language)
        return write_report([folder], folder, private=private)


def write_report(folders: Sequence[PathLike], out: PathLike, *, private: bool = False) -> Results:
    """Join the results stored in `folders` into one report in `out`."""
    from robustmix import report

    results = load_results(*_listed(folders))
    if parallel.is_leader():
        with claimed(Path(out)):
            written = report.write_report(results, Path(out), private)
        logger.info("%s\nReport: %s", written.text, written.path)
    parallel.everyones(None)
    return results


def prepare(data: Data, out: PathLike, **options: Any) -> list[Path]:
    """Write a corpus as CSV manifests, and its training text, normalised, as train.txt."""
    corpus = _corpus(data, options)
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
        _pin_manifests(splits, Path(out), "prepare")
        sentences = "".join(text.normalise(u.text, corpus.language) + "\n" for u in trained_on)
        return _write_splits(corpus, splits, Path(out), sentences)


def align(model: ModelLike, data: Data, out: PathLike, **options: Any) -> list[Path]:
    """Write a corpus as CSV manifests with phone times, found with a phone CTC model."""
    from robustmix.alignment import phone_times

    corpus = _corpus(data, options)
    splits = {name: corpus.split(name) for name in corpus.readers}
    aligner = next(_models([model], corpus.language, options))
    with claimed(Path(out)):
        _pin_manifests(splits, Path(out), f"align with {aligner.fingerprint}")
        aligned = iter(
            phone_times.align(aligner, [u for utterances in splits.values() for u in utterances])[0]
        )
        timed = {name: [next(aligned) for _ in utterances] for name, utterances in splits.items()}
        return _write_splits(corpus, timed, Path(out))


def _manifest_name(split: str) -> str:
    return "manifest.csv" if split == WHOLE else f"{split}.csv"


def _pin_manifests(splits: dict[str, list[Utterance]], out: Path, job: str) -> None:
    """Manifests are overwritten only by the same job on the same utterances."""
    data = digest([(name, [u.id for u in utterances]) for name, utterances in splits.items()])
    names = (*map(_manifest_name, splits), FACTS, "train.txt")
    pin_settings(out / "job.json", {"job": job, "data": data}, names)
    refuse_foreign(out, names, known=names)


def _write_splits(
    corpus: Corpus, splits: dict[str, list[Utterance]], out: Path, sentences: str = ""
) -> list[Path]:
    names = [*map(_manifest_name, splits), *(["train.txt"] if sentences else [])]
    with rewriting(out, [*names, FACTS]):
        write_json(out / FACTS, facts(corpus))
        for name, utterances in splits.items():
            write_manifest(out / _manifest_name(name), utterances)
        if sentences:
            write_text(out / "train.txt", sentences)
    return [out / name for name in names]


def read_audio(path: PathLike) -> Samples:
    """Any audio file as mono float32 at 16 kHz."""
    return audio.read(path)


def transcribe(model: ModelLike, paths: PathLike | Sequence[PathLike], **options: Any) -> Iterator[Passage]:
    """Transcribe files or folders of any length. A file over 20 s is cut in pauses into several passages."""
    files = audio.gather(_listed(paths))
    recognizer = load_recognizer(model, **options)
    return (passage for path in files for passage in passages(recognizer, path))


def build_corpus(
    paths: PathLike | Sequence[PathLike],
    book: PathLike | Sequence[PathLike],
    model: ModelLike,
    out: PathLike,
    *,
    speaker: str = "unknown",
    sex: str = "",
    language: str | None = None,
    **options: Any,
) -> "Summary":
    """Add an audiobook to the corpus in `out`, labelled from the book's text."""
    from robustmix.audiobook import builder
    from robustmix.audiobook.book import read_book

    files, texts = audio.gather(_listed(paths)), [Path(path) for path in _listed(book)]
    files = [path for path in files if not path.resolve().is_relative_to(Path(out, "audio").resolve())]
    words = read_book(texts)
    recognizer = load_recognizer(model, language=language, **options)
    with claimed(Path(out)):
        return builder.add_book(files, words, texts[0].stem, recognizer, Path(out), speaker, sex, language)
