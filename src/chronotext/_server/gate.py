"""What every request passes through: the token, the limit on its size, and the count."""

import asyncio
import hmac
import time
import traceback
from collections.abc import Collection

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chronotext._data.read_options import MEGABYTE
from chronotext._server.metrics import Metrics
from chronotext._server.settings import ServerSettings
from chronotext._utils.errors import warn

# Probes and browsers send no token, and these tell nothing of the model but its id.
OPEN_PATHS = "/", "/health", "/openapi.json"
_PATIENCE = 30  # seconds, for the rest of a body that has begun


class Gate:
    """Leaves the whole body in `scope["body"]`."""

    def __init__(
        self, app: ASGIApp, paths: Collection[str], settings: ServerSettings, metrics: Metrics
    ) -> None:
        self.app, self.paths, self.settings, self.metrics = app, paths, settings, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        # Other paths are a caller's own words, and there is no end to them.
        path = scope["path"] if scope["path"] in self.paths else "other"
        try:
            if self.settings.token and path not in OPEN_PATHS:
                _check_token(scope, self.settings.token)
            scope["body"] = await self._body(receive)
            await self.app(scope, receive, noting_status)
        except Exception as error:
            refusal = error if isinstance(error, HTTPException) else _reported(error, path)
            if not status:
                reply = JSONResponse(
                    {"detail": refusal.detail}, refusal.status_code, refusal.headers
                )
                await reply(scope, receive, noting_status)
        self.metrics.count_request(path, status, time.perf_counter() - began)

    async def _body(self, receive: Receive) -> bytes:
        message, limit = await receive(), self.settings.max_body_mb
        body = bytearray(message.get("body", b""))
        while message.get("more_body") and len(body) <= limit * MEGABYTE:
            try:
                message = await asyncio.wait_for(receive(), _PATIENCE)
            except TimeoutError:
                raise HTTPException(408, "The body stopped halfway. Send it again.") from None
            body += message.get("body", b"")
        if len(body) > limit * MEGABYTE:
            raise HTTPException(
                413, f"The body is larger than {limit} MB. Send less, or raise --max-body-mb."
            )
        return bytes(body)


def _check_token(scope: Scope, token: str) -> None:
    scheme, _, sent = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not hmac.compare_digest(sent.strip(), token.encode()):
        raise HTTPException(
            401,
            "The token is missing or wrong. Send the header Authorization: Bearer TOKEN.",
            {"WWW-Authenticate": "Bearer"},
        )


def _reported(error: Exception, path: str) -> HTTPException:
    """Logs its kind and place, but not its message, which may quote a document."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    kind = type(error).__name__
    warn(f"{path}: failed with {kind} in {place.filename}, line {place.lineno}.")
    return HTTPException(500, f"The server failed with {kind}. Its log says where.")
