"""A transcript in each of the forms of OpenAI's transcription API."""

import html
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Segment(NamedTuple):
    start: float
    end: float
    text: str


class Transcript(NamedTuple):
    segments: Sequence[Segment]
    duration: float
    language: str

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)


def _clock(seconds: float, mark: str) -> str:
    ms = round(1000 * seconds)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"


def _cues(transcript: Transcript, mark: str) -> list[str]:
    """A blank line would end a cue, and a player would obey a tag."""
    return [
        f"{_clock(start, mark)} --> {_clock(end, mark)}\n{html.escape(' '.join(text.split()), quote=False)}\n\n"
        for start, end, text in transcript.segments
    ]


def _verbose(transcript: Transcript) -> str:
    segments = [{"id": index, **segment._asdict()} for index, segment in enumerate(transcript.segments)]
    facts = {"task": "transcribe", "language": transcript.language, "duration": transcript.duration}
    return json.dumps(facts | {"text": transcript.text, "segments": segments})


class Form(NamedTuple):
    media_type: str
    timed: bool
    write: Callable[[Transcript], str]


FORMS = {
    "json": Form("application/json", False, lambda heard: json.dumps({"text": heard.text})),
    "text": Form("text/plain", False, lambda heard: f"{heard.text}\n"),
    "verbose_json": Form("application/json", True, _verbose),
    "srt": Form(
        "text/plain", True, lambda heard: "".join(f"{n}\n{c}" for n, c in enumerate(_cues(heard, ","), 1))
    ),
    "vtt": Form("text/vtt", True, lambda heard: "".join(["WEBVTT\n\n", *_cues(heard, ".")])),
}
