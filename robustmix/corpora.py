"""The commands that write a corpus: prepare, align and audiobook."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from robustmix import audio, text
from robustmix.arguments import Data, Several, as_list, checked_language, corpus_of
from robustmix.corpus import Utterance
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import training_splits
from robustmix.errors import InputError
from robustmix.files import PathLike, claimed
from robustmix.preparing import refuse_inside, start_manifests, write_splits
from robustmix.recognizers import load_recognizer
from robustmix.recognizers.loading import ModelLike
from robustmix.running import announce_files

if TYPE_CHECKING:
    from robustmix.audiobook.builder import Summary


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
    corpus = corpus_of(data, language, lexicon, timings, timit_protocol)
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

    corpus = corpus_of(data, language, lexicon, None, timit_protocol)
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
) -> "Summary":  # noqa: UP037 (unquoted, inspect.signature raises NameError)
    """Add an audiobook to the corpus in `out`, labelled from the book's text."""
    from robustmix.audiobook import builder
    from robustmix.audiobook.book import read_book

    files, texts = audio.gather(as_list(paths)), [Path(path) for path in as_list(book)]
    files = [path for path in files if not path.resolve().is_relative_to(Path(out, "audio").resolve())]
    words = read_book(texts)
    language = checked_language(language)
    recognizer = load_recognizer(model, device=device, precision=precision, language=language)
    announce_files(recognizer, files)
    with claimed(Path(out)):
        return builder.add_book(files, words, texts[0].stem, recognizer, Path(out), speaker, sex, language)
