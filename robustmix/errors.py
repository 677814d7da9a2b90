"""The one exception that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line: the cause, the place, the fix."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def first_line(error: BaseException) -> str:
    """A library's error, short enough to stand inside a one-line message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
