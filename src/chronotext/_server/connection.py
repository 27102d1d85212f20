"""Limits on how long a caller may keep the server waiting, and on the number of connections.

Uvicorn times only the pause between two requests, and counts connections only once they have sent
their headers.
"""

import asyncio
import json
from http import HTTPStatus
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Set by hand. A process may often open only 1,024 files.
_MAX_CONNECTIONS = 500
_WAIT_SECONDS = 30  # for a caller to take a reply, and to send the whole of its next request


class BoundedConnection(HttpToolsProtocol):
    """An HTTP connection that is closed when its caller takes too long, or when room is needed."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()
        if len(self.connections) > _MAX_CONNECTIONS:
            # Refusing the newest instead would let idle connections shut out every real caller.
            connections = cast(set[BoundedConnection], self.connections)
            waiting = [each for each in connections if not each._is_working]
            oldest = min(waiting, key=lambda each: each._timer.when())
            oldest._drop(HTTPStatus.SERVICE_UNAVAILABLE, "There are too many connections. Retry.")

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._start_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    @property
    def _is_working(self) -> bool:
        """Whether a whole request has arrived, and the server is working on its reply."""
        cycle = self.cycle
        return bool(cycle) and not (
            cycle.more_body or cycle.response_complete or self.flow.write_paused
        )

    def _start_timer(self) -> None:
        self._timer = self.loop.call_later(_WAIT_SECONDS, self._time_out)

    def _time_out(self) -> None:
        if self._is_working:
            self._start_timer()
        else:
            detail = f"The request took over {_WAIT_SECONDS} seconds to arrive. Send it again."
            self._drop(HTTPStatus.REQUEST_TIMEOUT, detail)

    def _drop(self, status: HTTPStatus, detail: str) -> None:
        """Tell the caller why, and close the connection without waiting for the caller to read."""
        body = json.dumps({"detail": detail})
        reply = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}"
        )
        if not self.transport.is_closing():
            self.transport.write(reply.encode())
        self.transport.abort()
        self.connections.discard(self)
