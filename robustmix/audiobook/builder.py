"""From a book's recordings and its text to labelled pieces in a corpus that other books can join."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from robustmix import audio, text
from robustmix.audio import SAMPLE_RATE
from robustmix.audiobook import pauses
from robustmix.audiobook.matching import NOT_FOUND, Book, Match
from robustmix.audiobook.transcription import transcripts
from robustmix.corpus import Corpus, Utterance, write_manifest
from robustmix.corpus.entries import parse_sex
from robustmix.corpus.formats import FACTS
from robustmix.corpus.model import WHOLE
from robustmix.corpus.splits import training_splits
from robustmix.errors import InputError
from robustmix.files import file_stem, read_json, write_json
from robustmix.identity import digest, refuse_foreign, rewriting, spread
from robustmix.preparing import start_corpus
from robustmix.recognizers import Model
from robustmix.tables import write_table
from robustmix.text.languages import apparent_language

logger = logging.getLogger(__name__)

SHORTEST_S = 2
KEPT = "kept"

_ALWAYS_CUT_S, _WANTED_S = 0.5, 10
_LEAST_FOUND = 0.1
"""If less than this share of the speech gets a label, the book or the language is wrong."""
_LETTERS_A_SECOND = (3, 30)
_LONGEST_JOIN_S = 1.5
_REPLAYED = 16
_TABLES = ("manifest.csv", "train.csv", "valid.csv", "test.csv", "dropped.csv")


@dataclass(frozen=True)
class Piece:
    start: int
    stop: int
    heard: str
    match: Match

    @property
    def duration_s(self) -> float:
        return (self.stop - self.start) / SAMPLE_RATE


@dataclass(frozen=True)
class Summary:
    """Seconds of speech by outcome: "kept", or the reason for leaving it out."""

    seconds: dict[str, float]
    pieces: int
    manifest: Path

    @property
    def kept_share(self) -> float:
        return self.seconds.get(KEPT, 0) / (sum(self.seconds.values()) or 1)

    def __str__(self) -> str:
        total = sum(self.seconds.values())
        ranked = sorted(self.seconds.items(), key=lambda item: (item[0] != KEPT, -item[1]))
        lines = [f"{s / 60:8.1f} min {100 * s / total:5.1f}%  {outcome}" for outcome, s in ranked]
        dropped = self.manifest.with_name("dropped.csv")
        return "\n".join([*lines, f"{self.pieces} pieces: {self.manifest}", f"What was left out: {dropped}"])


def add_book(
    recordings: Sequence[Path],
    words: list[str],
    title: str,
    model: Model,
    out: Path,
    speaker: str,
    sex: str,
    language: str | None,
) -> Summary:
    """A recording is known by its content, so adding it again replaces its pieces."""
    if sex and not parse_sex(sex):
        raise InputError(f"sex must be F or M, not {sex}")
    if model.unit != "word":
        raise InputError(f"{model.name} outputs phones, and matching a book needs words")
    outputs = (*_TABLES, "audio", "recordings", "transcripts", FACTS)
    start_corpus(out / "job.json", {"job": "audiobook"}, outputs, recordings)
    stated = read_json(out / FACTS) if (out / FACTS).exists() else {}
    if language and text.language_code(stated.get("language") or language) != text.language_code(language):
        raise InputError(
            f"{out / FACTS} gives the corpus another language: correct it, or use another folder"
        )
    refuse_foreign(out, _TABLES)
    sources = {digest(path)[:10]: path for path in recordings}
    for stored in out.glob("recordings/*.json"):
        other = read_json(stored)
        if (
            other["speaker"] == speaker
            and {other["sex"], parse_sex(sex)} == {"F", "M"}
            and stored.stem not in sources
        ):
            raise InputError(
                f"speaker {speaker} is {other['sex']} in {out}: give this reader a name with --speaker"
            )

    spoken_in = language or stated.get("language") or apparent_language(words)
    book, seconds, labelled = Book(words), Counter[str](), {}
    for key, path in sources.items():
        cache = (
            out / "transcripts" / f"{key}-{digest(model.name, model.fingerprint, model.precision)[:8]}.jsonl"
        )
        spans = pauses.cut(*pauses.loudness(path), _ALWAYS_CUT_S, _WANTED_S)
        heard = _transcribed(model, path, spans, cache)
        matches = book.match([text.normalise(transcript, spoken_in) for transcript in heard])
        pieces = [Piece(*span, said, found) for span, said, found in zip(spans, heard, matches, strict=True)]
        labelled[key] = _checked(_joined(pieces), words)
        for piece in labelled[key]:
            seconds[piece.match.doubt or KEPT] += piece.duration_s  # type: ignore[assignment]
    kept = sum(not piece.match.doubt for pieces in labelled.values() for piece in pieces)
    summary = Summary(dict(seconds), kept, out / "manifest.csv")
    if summary.kept_share < _LEAST_FOUND:
        raise InputError(
            f"only {summary.kept_share:.0%} of the speech matches {title}: is it the right book, and does "
            f"{model.name} know the language? The corpus is unchanged"
        )
    for key, pieces in labelled.items():
        if all(piece.match.doubt for piece in pieces):
            logger.warning("Nothing in %s matches %s", sources[key], title)
        else:
            _store(sources[key], key, pieces, words, out, speaker, parse_sex(sex))
    if not stated.get("language"):
        write_json(out / FACTS, stated | {"language": language})
    with rewriting(out, _TABLES):
        _write_manifests(out)
    return summary


def _transcribed(model: Model, path: Path, spans: list[pauses.Span], cache: Path) -> list[str]:
    """Transcripts are appended to `cache` as they come. A line that a kill cut short is made again.

    So is every line, if a model without a fingerprint now hears a sample of the spans otherwise.
    """
    cache.parent.mkdir(exist_ok=True)
    with cache.open("a+b") as file:
        file.seek(0)
        whole = file.read().rpartition(b"\n")[0].splitlines()
        file.truncate(sum(len(line) + 1 for line in whole))
        done = {(start, stop): heard for start, stop, heard in map(json.loads, whole)}
        if model.opaque or not model.fingerprint:
            sample = spread([span for span in spans if span in done], _REPLAYED)
            if [heard for batch in transcripts(model, path, sample) for heard in batch] != [
                done[s] for s in sample
            ]:
                file.truncate(0)
                done = {}
        pending = [span for span in spans if span not in done]
        with tqdm(desc=path.name, total=len(spans), initial=len(spans) - len(pending), disable=None) as bar:
            texts = (heard for batch in transcripts(model, path, pending) for heard in batch)
            for span, heard in zip(pending, texts, strict=True):
                done[span] = heard
                file.write(json.dumps([*span, heard]).encode() + b"\n")
                file.flush()
                bar.update()
    return [done[span] for span in spans]


def _joined(pieces: list[Piece]) -> list[Piece]:
    """Join a piece that is too short to the piece beside it, where the book runs on between them."""
    joined: list[Piece] = []
    for piece in pieces:
        last = joined[-1] if joined else None
        if (
            last is not None
            and not (last.match.doubt or piece.match.doubt)
            and last.match.last == piece.match.first
            and min(last.duration_s, piece.duration_s) < SHORTEST_S
            and piece.stop - last.start <= pauses.LONGEST_S * SAMPLE_RATE
            and piece.start - last.stop <= _LONGEST_JOIN_S * SAMPLE_RATE
        ):
            match = Match(last.match.first, piece.match.last, "")
            joined[-1] = Piece(last.start, piece.stop, f"{last.heard} {piece.heard}", match)
        else:
            joined.append(piece)
    return joined


def _checked(pieces: list[Piece], words: list[str]) -> list[Piece]:
    def doubt(piece: Piece) -> str:
        pace = sum(map(len, words[piece.match.first : piece.match.last])) / piece.duration_s
        if piece.match.doubt == NOT_FOUND and not piece.heard.strip():
            return "no words heard"
        if piece.match.doubt:
            return piece.match.doubt
        if piece.duration_s < SHORTEST_S:
            return f"shorter than {SHORTEST_S} s"
        return (
            ""
            if _LETTERS_A_SECOND[0] <= pace <= _LETTERS_A_SECOND[1]
            else "too few or many words for its length"
        )

    return [replace(piece, match=replace(piece.match, doubt=doubt(piece))) for piece in pieces]


def _store(
    source: Path, key: str, pieces: list[Piece], words: list[str], out: Path, speaker: str, sex: str
) -> None:
    """The audio first, and then the record that makes it part of the corpus."""
    kept = [piece for piece in pieces if not piece.match.doubt]
    name = f"{file_stem(source.stem.replace(' ', '_'))}-{key[:6]}"
    for piece, samples in zip(kept, pauses.pieces(source, [(p.start, p.stop) for p in kept]), strict=True):
        if not (path := _audio_path(out, name, piece.start, piece.stop)).exists():
            audio.write(path, samples)
    rows = [
        [p.start, p.stop, p.match.doubt, " ".join(words[p.match.first : p.match.last]), p.heard]
        for p in pieces
    ]
    record = {"name": name, "source": str(source), "speaker": speaker, "sex": sex, "pieces": rows}
    write_json(out / "recordings" / f"{key}.json", record)


def _audio_path(out: Path, name: str, start: int, stop: int) -> Path:
    return (
        out.absolute()
        / "audio"
        / name
        / f"{name}-{start // pauses.FRAME:07d}-{(stop - start) // pauses.FRAME}.flac"
    )


def _write_manifests(out: Path) -> None:
    utterances, origins, dropped = [], {}, []
    for record in sorted(map(read_json, out.glob("recordings/*.json")), key=lambda record: record["name"]):
        for start, stop, doubt, label, heard in record["pieces"]:
            origin = {
                "source": record["source"],
                "source_start_s": start / SAMPLE_RATE,
                "source_stop_s": stop / SAMPLE_RATE,
            }
            if doubt:
                dropped.append([*origin.values(), doubt, heard, label])
                continue
            path = _audio_path(out, record["name"], start, stop)
            span = str(path), 0, stop - start, SAMPLE_RATE
            utterances.append(Utterance(path.stem, *span, label, record["speaker"], record["sex"]))
            origins[path.stem] = origin
    write_table(
        out / "dropped.csv", ["source", "source_start_s", "source_stop_s", "reason", "heard", "book"], dropped
    )
    manifests = {"manifest": utterances}
    # With fewer than three readers there can be no splits that share no speaker.
    with suppress(InputError):
        manifests |= vars(training_splits(Corpus(out.name, {WHOLE: lambda: utterances})))
    for name in ("train", "valid", "test"):
        (out / f"{name}.csv").unlink(missing_ok=True)
    for name, members in manifests.items():
        write_manifest(out / f"{name}.csv", members, [origins[utterance.id] for utterance in members])
