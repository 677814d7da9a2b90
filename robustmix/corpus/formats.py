"""Telling which layout a path holds."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from robustmix.corpus import an4, commonvoice, folder, kaldi, lhotse, librispeech, manifest, nemo, timit
from robustmix.corpus.entries import Entry, check
from robustmix.corpus.lexicon import pronounce, read_lexicon
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.corpus.timings import with_timings
from robustmix.errors import InputError
from robustmix.files import PathLike, json_items, read_json

DEMO = Path(__file__).parents[1] / "demo"
FACTS = "corpus.json"
"""Beside manifests: what the rows cannot say (name, language, synthetic, merge_silence)."""

_SPLITS = {"train": ["train"], "valid": ["valid", "dev", "val"], "test": ["test"]}
_MANIFESTS = (".csv", ".tsv", ".json", ".jsonl", ".json.gz", ".jsonl.gz")


def open_corpus(
    data: PathLike | None = None,
    *,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
) -> Corpus:
    """Open a manifest or a corpus folder; None or "demo" is the synthetic demo corpus.

    `lexicon` gives phones to the words. `timings` is a CTM file or a folder of TextGrid or PHN files.
    """
    path = DEMO if data is None or (data == "demo" and not Path(data).exists()) else Path(data).resolve()
    if not path.exists():
        raise InputError(f"data {data} does not exist")
    if timit_protocol not in ("full", "core"):
        raise InputError(f"timit_protocol must be full or core, not {timit_protocol!r}")
    corpus = commonvoice.find(path)
    if path.is_dir():
        corpus = corpus or an4.find(path) or librispeech.find(path) or timit.find(path, timit_protocol)
    corpus = corpus or _listed(path)

    def annotated(split: str, read: Callable[[], list[Utterance]]) -> list[Utterance]:
        utterances = read()
        if lexicon:
            utterances = pronounce(utterances, read_lexicon(Path(lexicon)))
        if timings:
            utterances = with_timings(utterances, Path(timings))
            if split in ("test", WHOLE) and utterances and not any(u.phone_ends for u in utterances):
                raise InputError(f"{timings} has no times for any utterance, such as {utterances[0].id}")
        return utterances

    corpus.readers = {split: partial(annotated, split, read) for split, read in corpus.readers.items()}
    return corpus


def _listed(path: Path) -> Corpus:
    """A manifest, a folder with one, or a folder with a manifest or subfolder for each split."""
    sources = {WHOLE: path}
    if path.is_dir():
        inside = {child.name.lower(): child for child in sorted(path.iterdir())}

        def first(stems: list[str], suffixes: tuple[str, ...]) -> Path | None:
            return next((inside[n] for s in suffixes for stem in stems if (n := stem + s) in inside), None)

        def splits(suffixes: tuple[str, ...]) -> dict[str, Path]:
            return {split: found for split, stems in _SPLITS.items() if (found := first(stems, suffixes))}

        whole = first(["manifest", "cuts", "supervisions"], _MANIFESTS)
        sources = splits(_MANIFESTS) or ({WHOLE: whole} if whole else splits(("",))) or sources
    facts_file = (path if path.is_dir() else path.parent) / FACTS
    stated = read_json(facts_file) if facts_file.exists() else {}
    return Corpus(
        name=stated.get("name", path.name) if path.is_dir() else path.name.partition(".")[0],
        readers={split: partial(_read, source) for split, source in sources.items()},
        language=stated.get("language"),
        synthetic=bool(stated.get("synthetic")),
        merge_silence=bool(stated.get("merge_silence")),
    )


def _read(path: Path) -> list[Utterance]:
    return check(_entries(path))


def _entries(path: Path) -> Iterable[Entry]:
    if path.is_dir():
        return kaldi.read(path) if (path / "wav.scp").exists() else folder.read(path)
    if not path.name.lower().removesuffix(".gz").endswith((".json", ".jsonl")):
        return manifest.read_csv(path)
    items = json_items(path)
    for place, item in items:
        if not isinstance(item, dict):
            raise InputError(f"{place} is not a JSON object")
    if not items:
        return []
    keys = items[0][1].keys()
    if "audio_filepath" in keys:
        return nemo.read(path, items)
    if keys & {"recording_id", "supervisions", "sources", "tracks"}:
        return lhotse.read(path, items)
    if len(items) > 1:
        raise InputError(f"{items[0][0]} has neither NeMo's audio_filepath nor Lhotse's recording_id")
    return manifest.read_json(path, items[0][1])


def facts(corpus: Corpus) -> dict[str, object]:
    """What to store as `FACTS` beside manifests that are made from `corpus`."""
    return {name: getattr(corpus, name) for name in ("name", "language", "synthetic", "merge_silence")}
