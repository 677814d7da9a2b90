"""An engine behind OpenAI's transcription API."""

import io
import logging
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from threading import Event
from typing import Any
from urllib.parse import urlsplit

import soundfile

from robustmix import text
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.errors import InputError, first_line
from robustmix.identity import digest
from robustmix.recognizers.model import Model

logger = logging.getLogger(__name__)

SENT_TO = "audio is sent to"
"""Among a model's details."""

AT_ONCE = 8
TIMEOUT_S = 120
PATIENCE_S = 300
"""How long one request may go on failing."""
_AGAIN = (408, 409, 429)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def key_name(url: str) -> str:
    """The variable that holds an engine's key. No two hosts or ports share one."""
    parts = urlsplit(url)
    marks = {".": "_", "-": "__"}
    host = re.sub(
        r"[^A-Z\d]", lambda sign: marks.get(sign[0]) or f"x{ord(sign[0]):x}", (parts.hostname or "").upper()
    )
    return f"ROBUSTMIX_KEY_{host}" + (f"_PORT_{parts.port}" if parts.port else "")


def load_remote(target: str, language: str | None, unit: str) -> Model:
    try:
        import httpx
    except ImportError:
        raise InputError("api: models need the serve extra: pip install '.[serve]'") from None
    # Neither a password nor a query may pass, as the address is stored with the results.
    found = re.fullmatch(
        r"(.+?)@(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?(?:/[\w.~/-]*)?/v1)/?", target, re.A
    )
    if not found or int((re.findall(r":(\d+)/", found[2]) or [0])[0]) >= 1 << 16:
        raise InputError(
            "an engine is api:NAME@URL, with a URL that ends in /v1 and holds no password or query"
        )
    name, url = found.groups()
    key, local = os.environ.get(key_name(url), "").strip(), is_loopback(urlsplit(url).hostname or "")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_name(url)} holds characters that no key has")
    if url.startswith("http:") and not local:
        logger.warning(
            "%s is not https, so the audio%s travels in the clear.", url, " and the key" * bool(key)
        )
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # A redirect would take the audio and the key elsewhere, and so would a proxy for this machine's own address.
    client = httpx.Client(headers=headers, timeout=TIMEOUT_S, follow_redirects=False, trust_env=not local)
    code = language and text.language_code(language)
    fields = {"model": name, "response_format": "json"} | ({"language": code} if code else {})
    details = {SENT_TO: url, "language": code or "its own"}
    return Model(name, _Remote(client, url, fields, key), unit, digest(name, url, code), details=details)


def announce(model: Model, seconds: float) -> None:
    if (url := model.details.get(SENT_TO)) and seconds:
        logger.warning(
            "Sending up to %s minutes of audio to %s for %s.", f"{seconds / 60:,.1f}", url, model.name
        )


class _Remote:
    def __init__(self, client: Any, url: str, fields: dict[str, str], key: str) -> None:
        self._client, self._url, self._fields, self._key = client, url, fields, key

    def __call__(self, arrays: list[Samples]) -> list[str]:
        pool, stopped = ThreadPoolExecutor(AT_ONCE), Event()
        try:
            return list(pool.map(lambda array: self._transcript(array, stopped), arrays))
        finally:
            stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def _transcript(self, array: Samples, stopped: Event) -> str:
        import httpx

        # As floats, so that the engine hears the very samples that any other model does.
        soundfile.write(wav := io.BytesIO(), array, SAMPLE_RATE, "FLOAT", format="WAV")
        files, began, pause_s = {"file": ("audio.wav", wav.getvalue(), "audio/wav")}, time.monotonic(), 0.25
        while True:
            wait_s = pause_s * random.Random().uniform(1, 1.5)
            try:
                response = self._client.post(
                    f"{self._url}/audio/transcriptions", data=self._fields, files=files
                )
            except httpx.HTTPError as error:
                fault = first_line(error)
            else:
                if response.status_code == 200:
                    return self._text(response)
                fault = f"{response.status_code} {_message(response)}"
                passing = response.status_code in _AGAIN or response.status_code >= 500
                if not passing or response.headers.get("x-should-retry") == "false":
                    fix = f"; its key goes in {key_name(self._url)}" * (response.status_code in (401, 403))
                    raise self._failure(f"answers {fault}", fix)
                wait_s = max(wait_s, _asked_wait_s(response.headers))
            if pause_s == 1:
                logger.warning("%s", self._failure(f"is being tried again: {fault}"))
            if time.monotonic() + wait_s - began > PATIENCE_S or stopped.wait(wait_s):
                raise self._failure(f"keeps failing: {fault}", "; the same command resumes a sweep")
            pause_s = min(2 * pause_s, 16)

    def _text(self, response: Any) -> str:
        with suppress(ValueError, KeyError, TypeError):
            if isinstance(said := (body := response.json())["text"], str) and not body.get("error"):
                # Half of a character, where an engine cut its output, cannot be stored.
                return said.encode(errors="replace").decode()
        raise self._failure(f"answers without a transcript: {response.text}")

    def _failure(self, what: str, fix: str = "") -> InputError:
        """An engine may quote the key that it was given."""
        what = what.replace(self._key, "…") if self._key else what
        return InputError(f"{self._url} {' '.join(''.join(filter(str.isprintable, what)).split()):.300}{fix}")


def _message(response: Any) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(response.json()["error"]["message"])
    return response.text or response.reason_phrase


def _asked_wait_s(headers: Any) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
