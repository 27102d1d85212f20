"""Callers who are slow, or too many. The server runs on loopback, in the test's own event loop."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

uvicorn = pytest.importorskip("uvicorn", reason="needs the extra serve")

from chronotext._server import connection  # noqa: E402

REQUEST = b"POST /%s HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
LARGE = 30_000_000  # bytes, more than the system buffers


async def application(scope, receive, send):
    """Reads the body, unless the path is /early. Then /slow takes its time."""
    while scope["path"] != "/early" and (message := await receive()).get("more_body", True):
        if message["type"] == "http.disconnect":
            return
    await asyncio.sleep(0.5 if scope["path"] == "/slow" else 0)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": bytes(LARGE * (scope["path"] == "/large"))})


@asynccontextmanager
async def serving():
    """Yield a function that opens a connection and sends some bytes, and the open connections."""
    config = uvicorn.Config(application, log_config=None, timeout_keep_alive=600)
    state, writers = uvicorn.server.ServerState(), []

    async def call(sent):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(sent)
        writers.append(writer)
        return reader, writer

    server = await asyncio.get_running_loop().create_server(
        lambda: connection.BoundedConnection(config, state, {}), "127.0.0.1", 0
    )
    try:
        async with asyncio.timeout(60):
            yield call, state.connections
    finally:
        server.close()
        for writer in writers:
            writer.close()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "_WAIT_SECONDS", 0.2)


@pytest.mark.parametrize(
    "sent", [b"", b"POST / HT", REQUEST % (b"", 9) + b"{"], ids=["nothing", "headers", "body"]
)
def test_a_request_that_stops_is_told_so(impatient, sent):
    async def stall():
        async with serving() as (call, _):
            reader, _ = await call(sent)
            return await reader.read()

    assert asyncio.run(stall()).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize(
    "sent",
    [b"GET / HTTP/1.1\r\nx: ", REQUEST % (b"", 10**6), REQUEST % (b"early", 10**6)],
    ids=["headers", "body", "after the reply"],
)
def test_a_byte_at_a_time_does_not_keep_a_connection(impatient, sent):
    async def dribble():
        async with serving() as (call, connections):
            _, writer = await call(sent)
            with suppress(ConnectionError):
                while True:
                    writer.write(b"x")
                    await writer.drain()
                    await asyncio.sleep(0.01)
            return connections

    assert not asyncio.run(dribble())


def test_a_caller_who_does_not_take_its_reply_is_dropped(impatient):
    async def ignore_the_reply():
        async with serving() as (call, connections):
            reader, _ = await call(REQUEST % (b"large", 0))
            await reader.readline()
            while connections:
                await asyncio.sleep(0.01)
            return await reader.read()

    assert len(asyncio.run(ignore_the_reply())) < LARGE


def test_the_servers_own_time_does_not_count(impatient):
    async def wait():
        async with serving() as (call, _):
            reader, _ = await call(REQUEST % (b"slow", 0))
            return await reader.readline()

    assert asyncio.run(wait()).startswith(b"HTTP/1.1 200")


def test_idle_connections_make_room_for_real_callers(monkeypatch):
    async def crowd():
        async with serving() as (call, connections):
            idle = [await call(b"") for _ in range(10)]
            real, _ = await call(REQUEST % (b"", 0))
            return (await real.readline())[9:12], (await idle[0][0].read())[9:12], len(connections)

    monkeypatch.setattr(connection, "_MAX_CONNECTIONS", 4)
    assert asyncio.run(crowd()) == (b"200", b"503", 4)
