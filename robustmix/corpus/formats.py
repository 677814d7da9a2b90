"""Telling which layout a path holds."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from robustmix import audio
from robustmix.corpus import an4, commonvoice, folder, kaldi, lhotse, librispeech, manifest, mls, nemo, timit
from robustmix.corpus.entries import Entry, check, known_language
from robustmix.corpus.lexicon import pronounce, read_lexicon
from robustmix.corpus.model import WHOLE, Corpus, Utterance
from robustmix.corpus.screening import not_read
from robustmix.corpus.timings import with_timings
from robustmix.errors import InputError, some
from robustmix.files import PathLike, json_items, read_json, read_text
from robustmix.tables import Table

DEMO = Path(__file__).parents[1] / "demo"
FACTS = "corpus.json"
"""Beside manifests: what the rows cannot say (name, language, synthetic, merge_silence)."""

_SPLITS = {"train": ["train"], "valid": ["valid", "dev", "val", "validation"], "test": ["test"]}
_JSON = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".manifest")
_MANIFESTS = (".csv", ".tsv", *_JSON)
_OF_A_SPLIT = re.compile(r"(?<![a-z])(?:train|valid|dev|val|validation|test|eval)(?![a-z])|^manifest\.")
_LANGUAGE = ("language", "lang", "locale")


def open_corpus(
    data: PathLike | None = None,
    *,
    lexicon: PathLike | None = None,
    timings: PathLike | None = None,
    timit_protocol: str = "full",
    untranscribed: bool = False,
) -> Corpus:
    """Open a manifest or a corpus folder; None or "demo" is the synthetic demo corpus.

    `lexicon` gives phones to the words. `timings` is a CTM file or a folder of TextGrid or PHN files.
    With `untranscribed`, a folder's recordings need no text files, and one recording is a corpus too.
    """
    path = DEMO if data is None or (data == "demo" and not Path(data).exists()) else Path(data).resolve()
    if not path.exists():
        raise InputError(f"data {data} does not exist")
    if timit_protocol not in ("full", "core"):
        raise InputError(f"timit_protocol must be full or core, not {timit_protocol!r}")
    corpus = commonvoice.find(path)
    if path.is_dir():
        corpus = corpus or an4.find(path) or librispeech.find(path) or timit.find(path, timit_protocol)
        corpus = corpus or mls.find(path)
        if corpus:
            lists = [p.name for p in sorted(path.iterdir()) if _may_be_a_split(p) and p.suffix != ".tsv"]
            corpus.notes += not_read(lists, f"{path.name} is read by its own layout")
    corpus = corpus or _listed(path, untranscribed)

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


def _listed(path: Path, untranscribed: bool) -> Corpus:
    """A manifest, a folder with one, or a folder with a manifest or subfolder for each split."""
    notes: list[str] = []
    sources = _sources(path, notes) if path.is_dir() else {WHOLE: path}
    facts_file = (path if path.is_dir() else path.parent) / FACTS
    stated = read_json(facts_file) if facts_file.exists() else {}
    if not isinstance(stated, dict):
        raise InputError(f"{facts_file} is not a JSON object")
    language = stated.get("language")
    return Corpus(
        name=stated.get("name", path.name) if path.is_dir() else path.name.partition(".")[0],
        readers={
            split: partial(_read, source, path, notes, untranscribed) for split, source in sources.items()
        },
        language=known_language(language) or language or _language(list(sources.values())[-1]),
        synthetic=bool(stated.get("synthetic")),
        merge_silence=bool(stated.get("merge_silence")),
        notes=notes,
    )


def _named(place: Path, stems: list[str], suffixes: tuple[str, ...]) -> list[Path]:
    """The children with one of these names in any letter case, best first."""
    wanted = [stem + suffix for suffix in suffixes for stem in stems]
    # A plain folder may hold 100,000 files, and making a Path of each takes longer than listing them.
    names = [name for name in os.listdir(place) if name.lower() in wanted]  # noqa: PTH208
    return [place / name for name in sorted(names, key=lambda name: (wanted.index(name.lower()), name))]


def _sources(root: Path, notes: list[str]) -> dict[str, Path]:
    """The manifest or subfolder of each split. Whatever else could have been one is named in `notes`."""
    files = {split: _named(root, stems, _MANIFESTS) for split, stems in _SPLITS.items()}
    parent = root / "data" if _metadata(root) and (root / "data").is_dir() else root
    folders = {
        split: [p for p in _named(parent, stems, ("",)) if p.is_dir()] for split, stems in _SPLITS.items()
    }
    wholes = _named(root, ["manifest", "cuts", "supervisions"], _MANIFESTS)
    if any(files.values()):
        # Beside manifests, a subfolder may hold only their audio.
        found = {split: files[split] + [p for p in folders[split] if _lists_itself(p)] for split in _SPLITS}
    elif wholes:
        found = {WHOLE: wholes + [p for paths in folders.values() for p in paths if _lists_itself(p)]}
    else:
        found = folders
    sources = {split: paths[0] for split, paths in found.items() if paths}
    hidden = [path for paths in found.values() for path in paths[1:]]
    if sources:
        # robustmix's own manifest.csv beside its splits is their union.
        ours = wholes if (root / "job.json").exists() else []
        known = (*sources.values(), *hidden, *ours)
        hidden += [path for path in sorted(root.iterdir()) if path not in known and _may_be_a_split(path)]
    if sources and found is folders:
        rest = [
            p for p in sorted(parent.iterdir()) if p not in (*sources.values(), *hidden) and p.name[0] != "."
        ]
        plain = not any(map(_lists_itself, sources.values()))
        hidden += [p for p in rest if (p.is_dir() and _lists_itself(p)) or (plain and _holds_audio(p))]
    read = some(path.name for path in sources.values())
    notes += not_read([path.name for path in hidden], f"the corpus is taken from {read}")
    return sources or {WHOLE: root}


def _may_be_a_split(path: Path) -> bool:
    name = path.name.lower()
    return name == "wav.scp" or (name.endswith(_MANIFESTS) and bool(_OF_A_SPLIT.search(name)))


def _holds_audio(path: Path) -> bool:
    return bool(audio.files_in(path)) if path.is_dir() else path.name.lower().endswith(audio.SUFFIXES)


def _metadata(place: Path) -> list[Path]:
    """Hugging Face's manifest in a folder of audio."""
    return _named(place, ["metadata"], (".csv", ".jsonl", ".parquet"))


def _manifests(place: Path) -> list[Path]:
    return _named(place, ["manifest"], _MANIFESTS) + _metadata(place)


def _lists_itself(place: Path) -> bool:
    return (place / "wav.scp").exists() or bool(_manifests(place))


def _language(source: Path) -> str | None:
    """The language that a manifest's rows state, if they all state the same."""
    if source.is_dir():
        if (source / "utt2lang").exists():
            return _one_language({language for _, language in kaldi.read_pairs(source / "utt2lang").values()})
        return next(map(_language, _manifests(source)), None)
    if source.name.lower().endswith(audio.SUFFIXES):
        return None
    if source.name.lower().endswith(_JSON):
        return _one_language(set(re.findall(r'"(?:lang|language|locale)":\s*"([^"]*)"', read_text(source))))
    try:
        rows = Table(source, {"language": _LANGUAGE}, ["language"])
        return _one_language({cells[rows.found["language"]] for _, cells in rows})
    except InputError:
        return None


def _one_language(spellings: set[str]) -> str | None:
    codes = set(map(known_language, spellings - {""}))
    if len(codes) > 1:
        codes = {code and code.partition("-")[0] for code in codes}
    return codes.pop() if len(codes) == 1 else None


def _read(source: Path, root: Path, notes: list[str], untranscribed: bool) -> list[Utterance]:
    if source.is_dir():
        return check(_in_folder(source, root, notes, untranscribed), notes)
    if untranscribed and source.name.lower().endswith(audio.SUFFIXES):
        return check(folder.untranscribed_sides(source, Path(source.name)), notes)
    return check(_in_file(source, untranscribed), notes)


def _in_folder(place: Path, root: Path, notes: list[str], untranscribed: bool) -> Iterable[Entry]:
    """The utterances of a folder, which is the corpus's `root` or one of its splits."""
    lists = _manifests(place) or _metadata(root)
    if (place / "wav.scp").exists():
        notes += not_read([path.name for path in lists], "wav.scp lists the corpus")
        return kaldi.read(place, notes)
    plain = folder.Listing(place)
    if plain.texts and all(plain.texts.values()):
        notes += not_read([path.name for path in lists], "each recording has a text file")
        return plain.read(notes)
    tables = sorted(place.glob("[!.]*.[cCtT][sS][vV]"))
    tables = list(filter(manifest.is_about_speech, tables)) if untranscribed else tables
    if not lists and (len(tables) != 1 or any(plain.texts.values())):
        return plain.read(notes, untranscribed)
    first, *others = lists or tables
    entries = list(_in_file(first, untranscribed))
    if first.parent != place:
        entries = [entry for entry in entries if Path(os.path.normpath(entry.path)).is_relative_to(place)]
    listed = {os.path.normpath(entry.path) for entry in entries}
    notes += not_read([path.name for path in others], f"{first.name} lists the corpus")
    unlisted = [Path(name).relative_to(root) for name in sorted(plain.texts.keys() - listed)]
    notes += not_read(unlisted, f"{first.name} does not list them")
    return entries


def _in_file(path: Path, untranscribed: bool) -> Iterable[Entry]:
    if path.suffix.lower() == ".parquet":
        raise InputError(f"{path} is Parquet: save it as metadata.csv beside the audio files")
    if path.name.lower().endswith(audio.SUFFIXES):
        raise InputError(f"{path} is a recording, not a corpus: give a manifest or a folder")
    if not path.name.lower().endswith(_JSON):
        return manifest.read_csv(path, untranscribed)
    items = json_items(path)
    for place, item in items:
        if not isinstance(item, dict):
            raise InputError(f"{place} is not a JSON object")
    if not items:
        return []
    keys = items[0][1].keys()
    if "audio_filepath" in keys:
        return nemo.read(path, items)
    if manifest.holds_a_row(items[0][1]):
        return manifest.read_objects(path, items, untranscribed)
    if keys & {"recording_id", "supervisions", "sources", "tracks"}:
        return lhotse.read(path, items)
    if len(items) > 1:
        raise InputError(f"{items[0][0]} names no audio file, as a wav, file_name or audio_filepath would")
    return manifest.read_json(path, items[0][1], untranscribed)


def facts(corpus: Corpus) -> dict[str, object]:
    """What to store as `FACTS` beside manifests that are made from `corpus`."""
    return {name: getattr(corpus, name) for name in ("name", "language", "synthetic", "merge_silence")}
