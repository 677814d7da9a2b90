"""The columns of a manifest that select a span or a channel. Each is obeyed, or the manifest is refused."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from robustmix.audio import EVERY_CHANNEL
from robustmix.corpus.entries import Entry, number
from robustmix.errors import InputError

_SECONDS, _MILLISECONDS, _SAMPLES = 1.0, 0.001, 0.0
"""Seconds in a unit. What a sample lasts is known only from its file."""
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], _SECONDS),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], _MILLISECONDS),
    **dict.fromkeys(["sample", "samples"], _SAMPLES),
}
_ROLES = {
    **dict.fromkeys(["start", "begin", "onset", "offset", "from", "tmin"], "start"),
    **dict.fromkeys(["stop", "end", "to", "tmax"], "stop"),
    **dict.fromkeys(["duration", "dur"], "duration"),
}
_TIME = re.compile(
    rf"(?:(?:seg|segment|utt|utterance|audio|clip|speech|t|(?P<before>time|sample|frame))_?)?"
    rf"(?P<role>{'|'.join(_ROLES)})_?(?P<time>time|timestamp|ts)?_?(?:in_)?"
    rf"(?P<unit>{'|'.join(_UNITS)}|frames?|min|minutes|idx|index)?"
)
_CHANNEL = re.compile(r"(?:audio_)?(?:channel|chan)(?:_?(?:id|idx|index|no|num|number|selector))?")
_CHANNELS = {
    **dict.fromkeys(["a", "l", "left"], 0),
    **dict.fromkeys(["b", "r", "right"], 1),
    **dict.fromkeys(["both", "average", "mono"], EVERY_CHANNEL),
}
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""480.000 may be a count of samples as a German spreadsheet shows it, and 1,500 a second and a half."""
_SAMPLES_A_LETTER = 200
"""A letter takes about 70 ms, which even at 8 kHz is over 500 samples."""
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


def parse_channel(cell: str, place: str) -> int:
    if cell.lower() in _CHANNELS:
        return _CHANNELS[cell.lower()]
    if not (found := re.fullmatch(r"\[?(\d+)(?:\.0)?\]?", cell)):
        raise InputError(f"{place}: channel must be a number from 0, A, B, left, right or both, not {cell!r}")
    return int(found[1])


def selects(name: str) -> bool:
    """Whether a column of this name would be read as a span, a duration or a channel."""
    return bool(_TIME.fullmatch(name) or _CHANNEL.fullmatch(name)) and name not in ("from", "to")


def seconds(cell: str, place: str, what: str) -> float:
    """A plain number, one with a decimal comma, or a time such as 1:02.5."""
    if found := _CLOCK.fullmatch(cell):
        return 3600 * int(found[1] or 0) + 60 * int(found[2]) + float(found[3].replace(",", "."))
    return number(cell.replace(",", ".") if cell.count(",") == 1 else cell, place, what)


def _duration(cell: str) -> float:
    """0 for a placeholder such as "n/a" or -1."""
    try:
        value = float(cell)
        return value if 0 < value < 1e12 else 0
    except ValueError:
        with suppress(InputError):
            return seconds(cell, "", "")
        return 0


class Columns:
    """Where a manifest keeps its start, stop, duration and channel, and in which unit."""

    def __init__(self, path: Path, names: Sequence[str], first_rows: Sequence[Sequence[str]]) -> None:
        times = {at: found for at, name in enumerate(names) if (found := _TIME.fullmatch(name))}
        roles = {at: _ROLES[found["role"]] for at, found in times.items()}
        if any(found["role"] == "onset" for found in times.values()):
            roles |= {at: "stop" for at, found in times.items() if found["role"] == "offset"}
        # Elsewhere "from" and "to" name people or languages.
        roles = {
            at: role
            for at, role in roles.items()
            if names[at] not in ("from", "to") or _are_times(at, first_rows)
        }
        # Alone, a length may count words. Beside a start without an end, it is the span's.
        if set(roles.values()) == {"start"}:
            roles |= {
                at: "duration" for at, name in enumerate(names) if re.fullmatch(r"len(?:gth)?(?:_s)?", name)
            }
        channels = [at for at, name in enumerate(names) if _CHANNEL.fullmatch(name)]
        self._options = names.index("wav_opts") if "wav_opts" in names else -1
        self.taken = {*roles, *channels, self._options}

        def column(role: str, candidates: list[int]) -> int:
            """The one with the plain name, else the only one. −1 is the empty cell at the end of each row."""
            candidates = [at for at in candidates if names[at] == role] or candidates
            if len(candidates) > 1 and role != "duration":
                both = " and ".join(names[at] for at in candidates)
                raise InputError(f"{path}: {both} each give a {role}; rename those that do not apply")
            return candidates[0] if candidates else -1

        self._start, self._stop, self._duration = (
            column(role, [at for at in roles if roles[at] == role]) for role in ("start", "stop", "duration")
        )
        self._channel = column("channel", channels)
        self._duration_unit = _UNITS.get(times[self._duration]["unit"], 1) if self._duration in times else 1
        units = {_unit(path, times[at]) for at in (self._start, self._stop) if at >= 0} - {None}
        if len(units) > 1:
            raise InputError(f"{path}: give {names[self._start]} and {names[self._stop]} in one unit")
        cells = [row[at] for row in first_rows for at in (self._start, self._stop) if at >= 0]
        self._decimal_comma = any(re.fullmatch(r"\d+,\d+", c) and not _GROUPED.fullmatch(c) for c in cells)
        self._is_named = bool(units)
        self._unit = (units.pop() or _SAMPLES) if units else self._shown_unit(first_rows)

    def _shown_unit(self, rows: Iterable[Sequence[str]]) -> float:
        """Plain `start` and `stop` count samples, unless their values can only be seconds."""
        if self._decimal_comma:
            return _SECONDS
        for row in rows if max(self._start, self._stop) >= 0 else ():
            start, stop, duration = ([*row, ""][at] for at in (self._start, self._stop, self._duration))
            for cell in (start, stop):
                if ":" in cell or (_duration(cell) % 1 and not _GROUPED.fullmatch(cell)):
                    return _SECONDS
            lasts = _duration(duration) * self._duration_unit
            if 0 < lasts < 160 and stop and abs(_duration(stop) - _duration(start) - lasts) < 0.02:
                return _SECONDS
            # A start and a duration, as Libriheavy has them. Nothing writes samples so.
            if lasts and self._stop < 0 and "." in start and not _GROUPED.fullmatch(start):
                return _SECONDS
        return _SAMPLES

    def check_pace(self, path: Path, rows: Sequence[Sequence[str]], text_at: int) -> None:
        """Refuse times under names that mean samples: no one could say the transcripts in such spans."""
        if self._is_named or self._unit or min(self._stop, text_at) < 0 or self._duration >= 0:
            return
        spans = [_duration(row[self._stop]) - _duration([*row, ""][self._start]) for row in rows]
        said = sum(len(row[text_at].encode()) for row, span in zip(rows, spans, strict=True) if span > 0)
        if 0 < sum(span for span in spans if span > 0) < _SAMPLES_A_LETTER * said:
            raise InputError(
                f"{path}: as samples, the spans are too short for their transcripts; "
                "name the columns start_s and stop_s, or start_ms and stop_ms"
            )

    def apply(self, entry: Entry, cells: Sequence[str]) -> None:
        start, stop, channel = cells[self._start], cells[self._stop], cells[self._channel]
        unit = self._unit
        if cells[self._options]:
            # Older SpeechBrain manifests give the span as "start:0 stop:16000".
            options = dict(option.partition(":")[::2] for option in cells[self._options].split())
            if options.keys() & {"start", "stop", "frames"}:
                start, stop, unit = options.get("start", ""), options.get("stop", ""), _SAMPLES
                if "frames" in options:
                    frames = number(options["frames"], entry.place, "frames")
                    stop = f"{number(start or 0, entry.place, 'start') + frames:.0f}"
            channel = options.get("channel", channel)
        if cells[self._duration]:
            entry.duration_s = _duration(cells[self._duration]) * self._duration_unit
        if channel:
            entry.channel = parse_channel(channel, entry.place)
        if not (start or stop):
            return
        entry.in_seconds = bool(unit)
        if self._decimal_comma:
            start, stop = start.replace(",", "."), stop.replace(",", ".")
        if not stop and cells[self._duration] and not entry.duration_s:
            number(cells[self._duration], entry.place, "duration")
        entry.start = _time(start, unit, entry.place, "start") if start else 0
        if stop and stop not in ("-1", "-1.0"):
            # To SpeechBrain a span from 0 to 0 is the whole file.
            entry.stop = _time(stop, unit, entry.place, "stop") or (0 if entry.start else None)
        elif not stop and entry.duration_s and unit:
            entry.stop = entry.start + entry.duration_s
        elif not stop and entry.duration_s and self._is_named:
            entry.ends_by_duration = True


def _are_times(at: int, rows: Iterable[Sequence[str]]) -> bool:
    return all(re.fullmatch(r"[\d.,:]*", row[at]) for row in rows)


def _unit(path: Path, name: re.Match[str]) -> float | None:
    """The unit that a column's name gives, if any."""
    if unit := name["unit"] or (name["before"] != "time" and name["before"]):
        if unit not in _UNITS:
            raise InputError(f"{path}: the unit of {name[0]} is unclear; end its name in _s, _ms or _samples")
        return _UNITS[unit]
    return (
        _SECONDS if name["time"] or name["before"] or name["role"] not in ("start", "stop", "end") else None
    )


def _time(cell: str, unit: float, place: str, what: str) -> float:
    if cell.isdecimal():
        return int(cell) * (unit or 1)
    if _GROUPED.fullmatch(cell) and (unit != _SECONDS or "," in cell):
        raise InputError(
            f"{place}: {what} is {cell}: write whole samples, without a point, or seconds, with a point and "
            f"under {what}_s"
        )
    if ":" in cell and unit:
        return seconds(cell, place, what)
    return seconds(cell, place, what) * unit if unit else number(cell, place, what)
