"""What other people's models need alike: their own language codes, rate and length of audio, and an identity."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import langcodes
import numpy as np
import soxr
import torch
from scipy.ndimage import uniform_filter1d

from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError, first_line, some
from robustmix.identity import digest
from robustmix.tensors import batches
from robustmix.text import language_code

_PAUSE_S = 0.2
_SCRIPTS = {"Hans": "simplified", "Hant": "traditional", "Latn": "latin", "Cyrl": "cyrillic"}
"""As MMS spells those whose names do not start with their codes."""


def own_code(model: str, language: str, codes: Collection[str]) -> str:
    """The one of a model's `codes` that stands for `language`, in any spelling."""
    if exact := [code for code in codes if code.lower() == language.lower()]:
        return exact[0]
    wanted = language_code(language)
    stems = {code: re.split("[-_]", code)[0] for code in codes}
    same = [c for c, stem in stems.items() if langcodes.tag_is_valid(stem) and language_code(stem) == wanted]
    if not same:
        raise InputError(f"{model} has no language {language}: it knows {some(sorted(codes))}")
    usual = langcodes.Language.get(language if langcodes.tag_is_valid(language) else wanted).maximize()
    marks = [
        mark.lower() for mark in (usual.script, _SCRIPTS.get(usual.script or ""), usual.territory) if mark
    ]
    marked = [
        c for c in same if any(part.startswith(tuple(marks)) for part in re.split("[-_]", c.lower())[1:])
    ]
    for fitting in (same, marked, [code for code in same if code == stems[code]]):
        if len(fitting) == 1:
            return fitting[0]
    raise InputError(f"{model} has several kinds of {language}: give one of {some(same)} as the language")


def are_whole_units(labels: Iterable[str], separator: str, unit: str) -> bool:
    """Whether a CTC model's labels are phones or words, which need spaces, and not letters that spell them."""
    plain = {label for label in labels if not re.fullmatch(r"<.*>|\[.*\]", label)}
    long, separated = any(len(label) > 1 for label in plain), bool(plain & {separator, " "})
    return long or not separated if unit == "phone" else long and not separated


def require_source(model: str, source: str) -> None:
    if not Path(source).is_dir() and not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise InputError(f"{model} is neither a folder nor a hub name, which has the form owner/model")


def load_failure(model: str, source: str, error: Exception) -> InputError:
    where = "" if Path(source).is_dir() else " (no such folder, so it was sought on the hub)"
    return InputError(f"cannot load {model}{where}: {first_line(error)}")


def contents(files: Iterable[Path]) -> list[str]:
    """A digest of each file. The hub's cache names a large one by its SHA-256, which saves reading it."""

    def one(file: Path) -> str:
        blob = file.resolve()
        named = blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name)
        return digest(bytes.fromhex(blob.name) if named else file)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(one, files))


@contextmanager
def repeatable(device: str = "cpu") -> Iterator[None]:
    """A block in which a model draws the same random numbers each time, and leaves the caller's alone."""
    state, on_gpu = np.random.get_state(), device.startswith("cuda")
    with torch.random.fork_rng([device] if on_gpu else []):
        np.random.seed(0)
        torch.default_generator.manual_seed(0)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(0)
        try:
            yield
        finally:
            np.random.set_state(state)


def pause(samples: Samples, start: int, stop: int, rate: int) -> int:
    """The middle of the quietest stretch between `start` and `stop`."""
    power = uniform_filter1d(np.square(samples[start:stop], dtype=np.float64), int(_PAUSE_S * rate))
    # A long silence is one stretch, and a cut at its edge would touch a word.
    quietest = np.flatnonzero(power <= power.min() + 1e-12)
    return start + int(quietest[len(quietest) // 2])


def pieces(samples: Samples, longest: int, rate: int) -> Iterator[Samples]:
    """All the samples, cut at pauses into pieces of at most `longest`, and of at least a quarter of that."""
    while len(samples) > longest:
        cut = pause(samples, longest // 2, min(longest, len(samples) - longest // 4), rate)
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


@dataclass
class Fed:
    """A recogniser of 16 kHz audio of any length, made of one that takes batches at its own `rate`.

    A batch holds `batch_s` seconds, and equal lengths only, since padding changes what many models output. A
    model that pads every clip to `window_s` itself takes unequal ones, and those that are longer one by one.
    """

    name: str
    transcribe: Callable[[list[Samples]], list[str]]
    device: str
    rate: int
    batch_s: float
    longest_s: float | None = None
    window_s: float = 0
    shortest_s: float = 0.1

    def details(self, decoding: str, language: str | None) -> dict[str, str]:
        """What results record."""
        cut = f", cut at pauses past {self.longest_s:g} s" if self.longest_s else ""
        details = {"decoding": decoding + cut, "language": language or "its own"}
        return details | ({"sample rate": f"{self.rate} Hz"} if self.rate != SAMPLE_RATE else {})

    def __call__(self, arrays: list[Samples]) -> list[str]:
        cut = [list(self._pieces(array)) for array in arrays]
        clips = [clip for of_one in cut for clip in of_one]
        lengths = [max(len(clip), int(self.window_s * self.rate)) for clip in clips]
        texts: dict[int, str] = {}
        for indices in batches(lengths, int(self.batch_s * self.rate), equal=True):
            alone = self.window_s and lengths[indices[0]] > self.window_s * self.rate
            for group in [[index] for index in indices] if alone else [indices]:
                texts.update(zip(group, self._batch([clips[index] for index in group]), strict=True))
        heard = (texts[index] for index in range(len(clips)))
        return [" ".join(filter(None, [next(heard) for _ in of_one])) for of_one in cut]

    def _pieces(self, array: Samples) -> Iterable[Samples]:
        if self.rate != SAMPLE_RATE:
            array = soxr.resample(array, SAMPLE_RATE, self.rate)
        if (lacking := int(self.shortest_s * self.rate) - len(array)) > 0:
            array = np.pad(array, (0, lacking))
        return pieces(array, int(self.longest_s * self.rate), self.rate) if self.longest_s else [array]

    def _batch(self, clips: list[Samples]) -> list[str]:
        try:
            with torch.no_grad(), repeatable(self.device):
                return self.transcribe(clips)
        except Exception as error:  # Someone else's code runs here, and can raise anything.
            seconds = len(clips[-1]) / self.rate
            raise InputError(f"{self.name} fails on {seconds:.1f} s of audio: {first_line(error)}") from error


Ready = tuple[Fed, dict[str, str]]
"""A recogniser, and what results record about it."""
