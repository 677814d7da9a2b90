"""OpenAI's transcription API, in front of any model."""

import asyncio
import hmac
import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from robustmix import text
from robustmix.audio import SAMPLE_RATE, Samples
from robustmix.audiobook.transcription import spans_of
from robustmix.deployment.batching import Batcher
from robustmix.deployment.formats import FORMS, Segment, Transcript
from robustmix.deployment.uploads import TooLong, read_upload
from robustmix.errors import InputError
from robustmix.recognizers import Model
from robustmix.recognizers.remote import is_loopback

logger = logging.getLogger(__name__)

KEY = "ROBUSTMIX_SERVE_KEY"
MOST_BYTES = 25 << 20
LONGEST_S = 1800
MOST_REQUESTS = 64
MOST_HELD_S = 4 * LONGEST_S
"""Of decoded audio, over all requests: 460 MB."""

_WHOLE_S = 60
"""Audio up to this long is heard in one piece, as a sweep plays it, unless times are asked for."""
_FORM_BYTES = 1 << 16
_PIECES_AT_ONCE = 8
"""Of one request, so that a long recording does not hold up the short ones."""
_PATIENCE_S = 60


def serve(load: Callable[[], Model], host: str, port: int) -> None:
    """The address is taken, and checked, before the model is loaded."""
    key = os.environ.get(KEY, "").strip()
    try:
        family, *_, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not (key or ip_address(address[0]).is_loopback):
            raise InputError(f"others can reach {host}, so the server needs a key: set {KEY}")
        if not 0 <= port < 1 << 16:
            raise OverflowError("a port is from 0 to 65535")
        listener = socket.create_server(address, family=family, backlog=1024)
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}"
        ) from None
    with listener:
        model, place = load(), f"[{host}]" if ":" in host else host
        config = uvicorn.Config(application(model, key), log_level="warning", server_header=False)
        logger.info("Serving %s at http://%s:%d/v1", model.name, place, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


def application(model: Model, key: str = "") -> Starlette:
    service = _Service(model, key)
    routes = [
        Route("/health", lambda _: JSONResponse({"status": "ok", "requests": service.requests})),
        Route("/v1/models", service.models),
        Route("/v1/audio/transcriptions", service.transcriptions, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _as_openai_does})


def _as_openai_does(_: Request, error: Any) -> Response:
    kind = "server_error" if error.status_code >= 500 else "invalid_request_error"
    body = {"error": {"message": error.detail, "type": kind, "param": None, "code": None}}
    return JSONResponse(body, error.status_code, error.headers)


def _busy() -> HTTPException:
    return HTTPException(429, "the server's queue is full", {"Retry-After": "1"})


class _Service:
    """Its counts are touched by the event loop's thread alone."""

    def __init__(self, model: Model, key: str) -> None:
        self._model, self._key, self._batcher = model, key, Batcher(model)
        self._decoders, self.requests, self._held_s = asyncio.Semaphore(2), 0, 0.0
        self._language = _code(str(model.details.get("language")))

    def _admit(self, request: Request) -> None:
        if self._key:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if not (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._key.encode())):
                raise HTTPException(401, "the key is wrong or missing", {"WWW-Authenticate": "Bearer"})
        # A page in a browser can reach loopback too, by a form or under a name of its own.
        elif "origin" in request.headers or not is_loopback(request.url.hostname or ""):
            raise HTTPException(403, f"without {KEY}, the server answers programs on this machine alone")

    async def models(self, request: Request) -> Response:
        self._admit(request)
        model = {"id": self._model.name, "object": "model", "created": 0, "owned_by": "robustmix"}
        return JSONResponse({"object": "list", "data": [model]})

    async def transcriptions(self, request: Request) -> Response:
        self._admit(request)
        _require_small(int(request.headers.get("content-length", 0)) - _FORM_BYTES)
        if self.requests >= MOST_REQUESTS:
            raise _busy()
        self.requests += 1
        try:
            async with _limited(request).form(
                max_files=1, max_fields=32, max_part_size=_FORM_BYTES
            ) as fields:
                form = FORMS[self._checked(fields)]
                samples = await self._decoded(fields.get("file"))
            with self._holding(len(samples) / SAMPLE_RATE):
                return Response(
                    form.write(await self._heard(samples, form.timed)), media_type=form.media_type
                )
        except ClientDisconnect:
            return Response(status_code=400)
        finally:
            self.requests -= 1

    def _checked(self, fields: FormData) -> str:
        """The form of the response. What the server cannot do is refused, and never passed over."""
        form, language = str(fields.get("response_format") or "json"), str(fields.get("language") or "")
        if form not in FORMS:
            raise HTTPException(400, f"response_format is one of {', '.join(FORMS)}")
        if str(fields.get("stream")).lower() == "true" or "word" in fields.getlist(
            "timestamp_granularities[]"
        ):
            raise HTTPException(400, "this server gives neither streams nor the times of words")
        if language and self._language and _code(language) != self._language:
            raise HTTPException(400, f"this server's model is set to the language {self._language}")
        return form

    async def _decoded(self, upload: object) -> Samples:
        if not isinstance(upload, UploadFile):
            raise HTTPException(400, "send the audio as the field named file, in multipart/form-data")
        _require_small(upload.size or 0)
        async with self._decoders:
            try:
                return await asyncio.to_thread(read_upload, upload.file, LONGEST_S)
            except InputError as error:
                raise HTTPException(413 if isinstance(error, TooLong) else 400, str(error)) from None

    @contextmanager
    def _holding(self, seconds: float) -> Iterator[None]:
        if self._held_s + seconds > MOST_HELD_S:
            raise _busy()
        self._held_s += seconds
        try:
            yield
        finally:
            self._held_s -= seconds

    async def _heard(self, samples: Samples, timed: bool) -> Transcript:
        spans = [(0, len(samples))]
        if timed or len(samples) > _WHOLE_S * SAMPLE_RATE:
            spans = await asyncio.to_thread(spans_of, samples)
        texts: list[str] = []
        for first in range(0, len(spans), _PIECES_AT_ONCE):
            jobs = (
                self._batcher.submit(samples[slice(*span)]) for span in spans[first : first + _PIECES_AT_ONCE]
            )
            try:
                texts += await asyncio.gather(*map(asyncio.wrap_future, jobs))
            except RuntimeError as error:
                raise HTTPException(500, str(error), {"x-should-retry": "false"}) from None
        segments = [
            Segment(round(start / SAMPLE_RATE, 3), round(stop / SAMPLE_RATE, 3), said)
            for (start, stop), said in zip(spans, texts, strict=True)
            if said.strip()
        ]
        return Transcript(segments, len(samples) / SAMPLE_RATE, self._language or "unknown")


def _code(language: str) -> str | None:
    try:
        return None if language in ("None", "detected", "its own") else text.language_code(language)
    except InputError:
        return None


def _require_small(size: int) -> None:
    if size > MOST_BYTES:
        raise HTTPException(413, f"the file is over {MOST_BYTES >> 20} MiB")


def _limited(request: Request) -> Request:
    """The request, with a body that ends at the limit whatever its headers say, and that may not stall."""
    size = 0

    async def receive() -> Any:
        nonlocal size
        try:
            message = await asyncio.wait_for(request.receive(), _PATIENCE_S)
        except TimeoutError:
            raise HTTPException(408, "the upload has stalled") from None
        size += len(message.get("body", b""))
        _require_small(size - _FORM_BYTES)
        return message

    return Request(request.scope, receive)
