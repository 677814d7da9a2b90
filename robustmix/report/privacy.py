"""What a private report leaves out of the text that sweeps and training runs stored."""

import re

from robustmix.results.loading import Results

_PATH = re.compile(r"[/\\]|\w\.[A-Za-z][A-Za-z\d]{1,6}\b")
_ASIDE = re.compile(r" \(.*\)", re.DOTALL)
_HOLD_PATHS = ("source", "command")


class Privacy:
    def __init__(self, results: Results) -> None:
        self._models = [name for name in (*results.models, *results.phone_pairs) if _PATH.search(name)]
        self._names = {*results.counts.speaker.unique(), *results.counts.utterance.unique()}
        for facts in results.models.values():
            self._names.update(facts.get("training speakers", ()))

    def note(self, text: str) -> str:
        """A note without its list of names in brackets, and without any name that is left. Or none of it."""
        text = _ASIDE.sub("", text)
        if _PATH.search(re.sub("|".join(map(re.escape, self._models)), "", text)):
            return "A note that names a file is left out of this private report."
        for name in sorted((name for name in self._names if name in text), key=len, reverse=True):
            # Speakers are often numbered, and a note's count stands first or after a colon.
            count = r"(?<!^)(?<!: (?=\d+\.$))" if name.isdigit() else ""
            text = re.sub(rf"{count}(?<!\w){re.escape(name)}(?!\w)", "…", text)
        return text

    def hides(self, key: str, value: object) -> bool:
        """Whether a fact about a model holds a name or a path."""
        if isinstance(value, dict):
            return any(self.hides("", part) for item in value.items() for part in item)
        if isinstance(value, list):
            return any(self.hides("", item) for item in value)
        return key in _HOLD_PATHS or (
            isinstance(value, str) and (value in self._names or bool(_PATH.search(value)))
        )
