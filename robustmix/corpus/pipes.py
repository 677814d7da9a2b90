"""Commands in Kaldi's wav.scp and Lhotse's sources. None is ever run: one that only decodes a file is read."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from robustmix.audio import EVERY_CHANNEL
from robustmix.corpus.entries import Entry, locate
from robustmix.corpus.spans import seconds
from robustmix.errors import InputError

_OPTIONS = {
    "cat": {},
    "flac": dict.fromkeys(
        ["-c", "-d", "-s", "-f", "--stdout", "--decode", "--silent", "--totally-silent"], 0
    ),
    "sph2pipe": {"-p": 0, "-f": 1, "-c": 1, "-t": 1},
    "sox": {
        **dict.fromkeys(["-q", "-R", "-D", "-G", "-V0", "-V1", "-L", "-s", "-2", "--ignore-length"], 0),
        **dict.fromkeys(["-t", "-r", "-b", "-c", "-e"], 1),
    },
    "ffmpeg": {
        **dict.fromkeys(["-y", "-vn", "-nostdin", "-nostats", "-hide_banner", "-bitexact"], 0),
        **dict.fromkeys(
            ["-i", "-f", "-ar", "-ac", "-v", "-loglevel", "-acodec", "-c:a", "-threads", "-ab"], 1
        ),
    },
}
"""The options of each program that are understood, and whether each takes a value."""
_PIPE = ("-", "pipe:", "pipe:0", "pipe:1", "/dev/stdin", "/dev/stdout")


@dataclass
class Source:
    """What a path or a command gives: a span of a file in seconds, perhaps one channel, perhaps resampled."""

    name: str = ""
    channel: int | None = None
    rate: int = 0
    start_s: float = 0
    stop_s: float | None = None

    def fill(self, entry: Entry, folder: Path) -> None:
        """Point `entry`, whose span in seconds and whose channel count within this source, at the file."""
        if self.channel is not None:
            if entry.channel not in (None, 0, EVERY_CHANNEL):
                raise InputError(
                    f"{entry.place}: its command gives one channel, so there is no channel {entry.channel}"
                )
            entry.channel = self.channel
        entry.path, entry.rate = locate(self.name, folder, or_cwd=True), lowest(entry.rate, self.rate)
        entry.start += self.start_s
        stops = [self.stop_s, None if entry.stop is None else self.start_s + entry.stop]
        entry.stop = min((stop for stop in stops if stop is not None), default=None)

    def select(self, channel: int) -> None:
        if self.channel is None:
            self.channel = channel
        elif channel > 0:
            raise ValueError

    def trim(self, start_s: float, stop_s: float | None) -> None:
        if self.start_s or self.stop_s:
            raise ValueError
        self.start_s, self.stop_s = start_s, stop_s


def lowest(*rates: int) -> int:
    """The rate that limits the band, among those that are not 0."""
    return min(filter(None, rates), default=0)


def decoded(command: str, place: str) -> Source:
    source = Source()
    try:
        command = re.sub(r"2>\s*/dev/null", "", command).strip().removesuffix("|")
        if re.search(r"[$`;&<>*]", re.sub(r"'[^']*'", "", command)):
            raise ValueError
        for stage in command.split("|"):
            program, *words = shlex.split(stage) if re.search(r"[\"'\\]", stage) else stage.split()
            _stage(source, PurePath(program).name, words)
    except ValueError, KeyError, IndexError:
        raise InputError(
            f"{place} is a command that does more than decode a file, and robustmix never runs one: "
            "save its audio, and give that file's path"
        ) from None
    return source


def _stage(source: Source, program: str, words: list[str]) -> None:
    """Apply one program of a pipeline. Whatever is not understood raises."""
    if program == "flac":
        words = [p for w in words for p in ([f"-{c}" for c in w[1:]] if re.fullmatch("-[cdsf]+", w) else [w])]
    names, options = _parsed(words, _OPTIONS[program], 2 if program == "sox" else len(words))
    effects: list[str] = []
    if program == "ffmpeg":
        names.insert(0, options.pop("-i"))
    if program in ("sox", "ffmpeg"):
        names, output, effects = names[:1], names[1], names[2:]
        if output not in _PIPE or (effects and program == "ffmpeg"):
            raise ValueError
    (name,) = names or ["-"]
    if (name in _PIPE) != bool(source.name):
        raise ValueError
    source.name = source.name or name
    if program == "sph2pipe":
        if "-c" in options:
            source.select({"1": 0, "2": 1}[options["-c"]])
        if "-t" in options:
            start, stop = options["-t"].split(":")
            source.trim(float(start or 0), float(stop) if stop else None)
    elif program in ("sox", "ffmpeg"):
        _sox_effects(source, effects)
        if rate := options.get("-r") or options.get("-ar"):
            source.rate = lowest(source.rate, _hertz(rate))
        if (options.get("-c") or options.get("-ac")) == "1":
            source.select(EVERY_CHANNEL)
        coding = options.get("-e") or options.get("-acodec") or options.get("-c:a") or "signed"
        if options.get("-b") == "8" or not coding.startswith(("signed", "float", "pcm_s", "pcm_f")):
            raise ValueError


def _parsed(words: list[str], known: Mapping[str, int], files: int) -> tuple[list[str], dict[str, str]]:
    """The words that are not options, and the options. After `files` such words, none is an option."""
    names: list[str] = []
    options: dict[str, str] = {}
    while words and len(names) < files:
        word, *words = words
        if word == "-" or not word.startswith("-"):
            names.append(word)
            continue
        if word not in known and known[word[:2]]:
            word, words = word[:2], [word[2:], *words]
        elif word not in known:
            raise ValueError
        # Before the input, a rate would override the file's own.
        if (word == "-r" and not names) or (word == "-ar" and "-i" not in options):
            raise ValueError
        options[word] = words.pop(0) if known[word] else ""
    return names + words, options


def _sox_effects(source: Source, words: list[str]) -> None:
    for effect in re.split(r" (?=[a-z])", " ".join(words)) if words else ():
        match effect.split():
            case ["remix", "-" | "1,2" | "1-2"] | ["channels", "1"]:
                source.select(EVERY_CHANNEL)
            case ["remix", channel] if int(channel) > 0:
                source.select(int(channel) - 1)
            case ["rate", *qualities, rate] if set(qualities) <= {"-v", "-h", "-m"}:
                source.rate = lowest(source.rate, _hertz(rate))
            case ["trim", start]:
                source.trim(seconds(start, "", ""), None)
            case ["trim", start, end]:
                start_s, end_s = seconds(start, "", ""), seconds(end.removeprefix("="), "", "")
                source.trim(start_s, end_s if end.startswith("=") else start_s + end_s)
            case _:
                raise ValueError


def _hertz(rate: str) -> int:
    return round(float(rate.removesuffix("k")) * (1000 if rate.endswith("k") else 1))
