"""Another engine's transcripts, in the forms that engines write them."""

import html
import io
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any
from unicodedata import normalize

from robustmix.errors import InputError, some
from robustmix.files import json_items, numbered_lines, read_text
from robustmix.tables import Table, header_name, read_table
from robustmix.text import clean

_IDS = (
    *("id", "utt_id", "utterance_id", "utterance", "key", "audio", "audio_filepath", "audio_path"),
    *("wav", "path", "file", "filename", "file_name"),
)
_OUTPUTS = (
    *("pred_text", "hypothesis", "hyp", "prediction", "output", "pred", "predicted", "predicted_text"),
    *("hyp_text", "asr", "asr_text"),
)
_TEXTS = ("text", "transcript", "transcription", "wrd")
"""Names that one tool gives to its output and another to the references."""
_REFERENCES = {"wrd", "ref", "reference", "ref_text", "target", "truth", "ground_truth"}
_PARTS = ("segments", "chunks", "transcription")
"""Where Whisper, transformers and whisper.cpp list the timed parts of a transcript."""
_NEARLY_ALL = 0.9

_JSON, _TABLES, _SUBTITLES = (".json", ".jsonl"), (".csv", ".tsv"), {".srt": "srt", ".vtt": "webvtt"}
_IN_FOLDERS = (".txt", ".json", *_SUBTITLES, *_TABLES, ".lrc")

_CLOCK, _SECONDS = r"\d+(?::\d\d){1,2}(?:[.,]\d+)?", r"\d+(?:\.\d+)?s?"
_TIME = rf"(?:{_CLOCK}|{_SECONDS})"
_NOT_SPOKEN = re.compile(
    rf"""\x1b\[[\d;]*m                                  # a terminal's colours
    | [\[(]\s*{_TIME}\s*-{{1,2}}>\s*{_TIME}\s*[\])]     # [00:00.000 --> 00:02.000], [0.00s -> 2.00s]
    | \[\s*{_TIME}\s*[-–,]\s*{_TIME}\s*\] | \[{_CLOCK}\]
    | (?:^\d+\n)?{_CLOCK}\s*-->\s*{_CLOCK}
    | <\|\d+\.\d+\|>""",
    re.VERBOSE | re.MULTILINE,
)
_SPAN_S = r"\d+\.\d+s?\s*[-–\s]\s*\d+\.\d+s?"
_OPENS_WITH_A_TIME = re.compile(rf"\s*\(?(?:0+:\d\d|{_SPAN_S})")
_BARE_TIME = re.compile(rf"^ *\(?(?:{_CLOCK}(?:[ \t]*[-–\t][ \t]*{_CLOCK})?|{_SPAN_S})\)?", re.MULTILINE)
"""At the start of a line. It could have been said, so it is a timestamp only if every transcript opens with one."""
_MARKUP = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)\b[^>]*>|<[\d:.]+>|\{\\[^}]*\}", re.IGNORECASE)
_TRN = re.compile(r"(.*)\(([^()\s]+)(?:\s+-?[\d.]+)?\)")
"""sclite's `words (ID)`. Sphinx adds a score after the ID."""

Row = tuple[str, str, str]
"""A place for messages, an ID or a file's name, and the words."""


def read_transcripts(path: Path, wanted: Set[str], references: Mapping[str, str]) -> dict[str, str]:
    """The engine's output for each ID of `wanted`, without times or markup.

    `references`, by the same IDs, serve only to tell a table's output from its copy of them.
    """
    outputs: dict[str, str] = {}
    for place, label, text in _rows(path, wanted, references):
        if (key := _key(label, wanted)) not in wanted:
            raise InputError(f"{place}: {label} is not one of the mixtures")
        if key in outputs:
            raise InputError(f"{place}: duplicate ID {key}")
        outputs[key] = text
    if missing := sorted(wanted - outputs.keys()):
        raise InputError(
            f"{path} has no transcript for {some(missing, 3)}; an empty one is a row with no words"
        )
    spoken = {key: _spoken(text) for key, text in outputs.items()}
    if all(_OPENS_WITH_A_TIME.match(text) for text in spoken.values() if text.strip()):
        return {key: _spoken(_BARE_TIME.sub("", text)).strip() for key, text in outputs.items()}
    return spoken


def _key(label: str, wanted: Set[str]) -> str:
    """The ID that a label stands for. It may be the audio file's path, also after a conversion."""
    name = label.replace("\\", "/").rpartition("/")[2]
    bare = re.sub(r"(?i)\.(wav|flac|mp3|ogg|opus|m4a)$", "", name)
    return next((key for key in (label, name, normalize("NFC", bare)) if key in wanted), bare)


def _spoken(text: str) -> str:
    # Text with nothing to remove stays as it is, since a folder knows an engine by a digest of its outputs.
    spoken = _NOT_SPOKEN.sub(lambda found: "" if found[0][0] == "\x1b" else " ", text)
    return " ".join(spoken.split()) if spoken != text and "\x1b" not in text else spoken


def _rows(path: Path, wanted: Set[str], references: Mapping[str, str]) -> Iterator[Row]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        return _folder(path, wanted)
    if suffix in _SUBTITLES or _key(path.stem, wanted) in wanted:
        return iter([(str(path), path.stem, _one_file(path))])
    if suffix in (".ctm", ".stm"):
        raise InputError(
            f"{path} has channels and times among its words: give a line of ID and words for each file"
        )
    if suffix in _JSON:
        return _records(path, _json_records(path, wanted), wanted, references)
    if suffix in _TABLES:
        return _records(path, _table_records(path, suffix == ".csv"), wanted, references)
    return _lines(path, wanted)


def _lines(path: Path, wanted: Set[str]) -> Iterator[Row]:
    """Kaldi's `ID words`, or sclite's `words (ID)`."""
    for place, line in numbered_lines(path):
        label, *words = line.split(maxsplit=1)
        trn = _TRN.fullmatch(line)
        if trn and (_key(trn[2], wanted) in wanted or path.suffix.lower() == ".trn"):
            yield place, trn[2], trn[1].strip()
        else:
            yield place, label if label in wanted else label.removesuffix(":"), "".join(words)


def _folder(folder: Path, wanted: Set[str]) -> Iterator[Row]:
    """A file for each mixture. Whisper writes each transcript in five formats, which must then agree."""
    seen: dict[str, tuple[Path, str]] = {}
    for path in sorted(folder.rglob("*"), key=lambda path: (path.suffix != ".txt", path)):
        key, suffix = _key(path.stem, wanted), path.suffix.lower()
        if suffix not in _IN_FOLDERS or path.name.startswith(".") or (key not in wanted and suffix != ".txt"):
            continue
        text = _one_file(path)
        letters = clean(_spoken(text)).replace(" ", "")
        first, its_letters = seen.setdefault(key, (path, letters))
        if first.suffix == path.suffix:
            yield str(path), path.stem, text
        elif letters != its_letters:
            raise InputError(f"{first} and {path} hold different transcripts: remove one")


def _one_file(path: Path) -> str:
    """All the words of a file that is about one recording."""
    suffix = path.suffix.lower()
    if suffix in _SUBTITLES:
        return _subtitles(path)
    if suffix in _TABLES:
        rows = read_table(path, {"text": _OUTPUTS + _TEXTS}, ["text"], quoted=suffix == ".csv")
        return " ".join(row["text"] for _, row in rows)
    if suffix in _JSON:
        texts = [_item_text(place, _fields(item)) for place, item in json_items(path)]
        return " ".join(texts)
    return read_text(path)


def _subtitles(path: Path) -> str:
    import av

    text, form = read_text(path).strip(), _SUBTITLES[path.suffix.lower()]
    if "-->" not in text:
        if text and not text.startswith("WEBVTT"):
            raise InputError(f"{path} holds no timed captions: name a file of plain words .txt")
        return ""
    try:
        with av.open(io.BytesIO(f"{text}\n\n".encode()), "r", format=form) as container:
            cues = [bytes(packet).decode() for packet in container.demux() if packet.size]
    except av.FFmpegError:
        cues = []
    # FFmpeg passes over a caption whose times it cannot read, and takes it for words or stops there.
    worded = len(re.findall(r"-->.*\n *\S", text))
    if len(cues) < worded or any(re.search(r"\d\s*-->\s*\d", cue) for cue in cues):
        raise InputError(f"{path} has a caption whose times are malformed or repeated")
    lines, last = list[str](), ""
    for cue in cues:
        line = html.unescape(_MARKUP.sub("", cue)).strip()
        # To underline each word in turn, Whisper repeats the line.
        if not (lines and line == lines[-1] and "<u>" in cue + last):
            lines.append(line)
        last = cue
    return " ".join(" ".join(lines).split())


def _fields(item: object) -> dict[str, Any]:
    """A JSON object by plain names, its timed parts joined if it has no whole text."""
    fields = {header_name(key): value for key, value in item.items()} if isinstance(item, dict) else {}
    for name in _PARTS:
        if isinstance(parts := fields.get(name), list):
            texts = [part.get("text") if isinstance(part, dict) else None for part in fields.pop(name)]
            if all(isinstance(text, str) for text in texts) or not parts:
                fields.setdefault("text", " ".join(str(text).strip() for text in texts))
    return fields


def _item_text(place: str, fields: Mapping[str, Any]) -> str:
    if not isinstance(text := next((fields[k] for k in _OUTPUTS + _TEXTS if k in fields), None), str):
        raise InputError(f"{place} needs a text")
    return text


def _json_records(path: Path, wanted: Set[str]) -> list[tuple[str, dict[str, Any]]]:
    """Objects that hold their IDs, or one object whose keys are the IDs."""
    items = json_items(path)
    if (
        len(items) == 1
        and isinstance(by_id := items[0][1], dict)
        and any(_key(k, wanted) in wanted for k in by_id)
    ):
        return [
            (
                f"{path}, entry {key}",
                (_fields(value) if isinstance(value, dict) else {"text": value}) | {"id": key},
            )
            for key, value in by_id.items()
        ]
    return [(place, _fields(item)) for place, item in items]


def _table_records(path: Path, quoted: bool) -> list[tuple[str, dict[str, Any]]]:
    table = Table(path, {"ID": _IDS, "text": _OUTPUTS + _TEXTS}, ["ID", "text"], quoted=quoted)
    names = list(map(header_name, table.header))
    return [(place, dict(zip(names, cells, strict=True))) for place, cells in table]


def _records(
    path: Path,
    records: Sequence[tuple[str, Mapping[str, Any]]],
    wanted: Set[str],
    references: Mapping[str, str],
) -> Iterator[Row]:
    labels = []
    for place, fields in records:
        if not (given := [fields[name] for name in _IDS if isinstance(fields.get(name), str)]):
            raise InputError(f"{place} needs an id and a text")
        labels.append(next((label for label in given if _key(label, wanted) in wanted), given[0]))
    right = [clean(references.get(_key(label, wanted), "")) for label in labels]
    column = _output_column(path, [fields for _, fields in records], right)
    for (place, fields), label in zip(records, labels, strict=True):
        if not isinstance(fields.get(column), str):
            raise InputError(f"{place} needs an id and a {column}")
        yield place, label, fields[column]


def _output_column(path: Path, rows: Sequence[Mapping[str, Any]], references: Sequence[str]) -> str:
    """A name that only output has; else a text that is no copy of the references."""
    names = {name for row in rows for name in row}
    if named := [name for name in _OUTPUTS if name in names]:
        return named[0]
    copied = {
        name: sum(clean(str(row.get(name))) == text for row, text in zip(rows, references, strict=True))
        / len(rows)
        for name in _TEXTS
        if name in names
    }
    if not copied:
        return "text"
    column = min(copied, key=lambda name: (copied[name] == 1, copied[name] >= _NEARLY_ALL))
    others = names - {column, "language", *_IDS}
    # Perfect output is believed where it has nothing beside it, or has the references beside it.
    alone = column != "wrd" and (not others or bool(others & _REFERENCES))
    rivals = sorted(
        name
        for name in others - _REFERENCES - {"interferer_id", "condition"}
        if any(isinstance(cell := row.get(name), str) and " " in cell.strip() for row in rows)
        and name not in copied
    )
    if (copied[column] == 1 and not alone) or (copied[column] >= _NEARLY_ALL and rivals):
        raise InputError(
            f"{path} holds the references themselves under {column}: name the engine's column hypothesis"
        )
    return column
