"""Writing a corpus as manifests, in a folder where they replace and hide nothing of the user's."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from robustmix.corpus import Corpus, Utterance, open_corpus, write_manifest
from robustmix.corpus.formats import FACTS, facts
from robustmix.corpus.model import WHOLE
from robustmix.errors import InputError
from robustmix.files import write_json, write_text
from robustmix.identity import check_settings, digest, refuse_foreign, rewriting

TRAINING_TEXT = "train.txt"

_SPLIT_FOLDERS = ("train", "valid", "dev", "val", "test")
_LISTINGS = (".csv", ".tsv", ".json", ".jsonl", ".gz", ".scp", ".manifest")

Splits = Mapping[str, list[Utterance]]


def start_corpus(
    record: Path, settings: dict[str, Any], outputs: tuple[str, ...], inputs: Collection[Path] = ()
) -> None:
    """Record in `record` a job that writes manifests beside it, or check that it is the job which began there.

    A folder that reads as a corpus of anything but the recordings `inputs` is refused: a manifest would hide it.
    """
    check_settings(record, settings, outputs)
    folder = record.parent
    if not record.exists() and _recordings(folder) - {path.resolve() for path in inputs}:
        raise InputError(f"{folder} holds a corpus, which a new manifest would hide: use another folder")
    write_json(record, settings)


def _recordings(folder: Path) -> set[Path]:
    if any(not path.name.startswith(".") for path in folder.iterdir()):
        with suppress(InputError):
            corpus = open_corpus(folder)
            return {Path(utterance.path).resolve() for utterance in corpus.split(min(corpus.readers))}
    return set()


def refuse_inside(out: Path, data: object, with_audio: bool, sounds: Iterable[object] = ()) -> None:
    """Refuse an output folder that would be read as a part of the corpus `data`, or of folders of `sounds`."""
    place = out.resolve()

    def holding(folder: object) -> Path | None:
        root = Path(folder).resolve() if isinstance(folder, str | os.PathLike) else None
        return root if root and root.is_dir() and place.is_relative_to(root) else None

    scanned = [root for folder in sounds if (root := holding(folder))]
    if (root := holding(data)) and root != place and (with_audio or place.name.lower() in _SPLIT_FOLDERS):
        listed = any(path.suffix.lower() in _LISTINGS and path.name != FACTS for path in root.iterdir())
        scanned += [] if listed else [root]
    if scanned:
        raise InputError(
            f"{out} lies in {scanned[0]}, and would be read as a part of it: use a folder outside"
        )


def _manifest_name(split: str) -> str:
    return "manifest.csv" if split == WHOLE else f"{split}.csv"


def start_manifests(splits: Splits, out: Path, job: str) -> None:
    """Manifests are overwritten only by the same job on the same utterances."""
    data = digest([(name, [u.id for u in utterances]) for name, utterances in splits.items()])
    names = (*map(_manifest_name, splits), FACTS, TRAINING_TEXT)
    start_corpus(out / "job.json", {"job": job, "data": data}, names)
    refuse_foreign(out, names, known=names)


def write_splits(corpus: Corpus, splits: Splits, out: Path, sentences: Sequence[str] = ()) -> list[Path]:
    names = [*map(_manifest_name, splits), *([TRAINING_TEXT] if sentences else [])]
    with rewriting(out, [*names, FACTS]):
        write_json(out / FACTS, facts(corpus))
        for name, utterances in splits.items():
            write_manifest(out / _manifest_name(name), utterances)
        if sentences:
            write_text(out / TRAINING_TEXT, "".join(f"{sentence}\n" for sentence in sentences))
    return [out / name for name in names]
