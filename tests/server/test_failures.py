"""What cannot be brought about, or timed, from outside the process."""

import asyncio
import json
import socket
import threading

import pytest
from planted import stream

from chronotext import ChronotextWarning, Classifier
from chronotext._methods.base import Scorer
from chronotext._methods.linear import LinearScorer
from chronotext._utils.parallel import raise_if_cancelled, using_threads

pytest.importorskip("fastapi", reason="needs the extra serve")
httpx = pytest.importorskip("httpx", reason="needs the extra test")

from chronotext._server import app  # noqa: E402
from chronotext._server.loaded_model import LoadedModel, ModelReloader  # noqa: E402
from chronotext._server.settings import ServerSettings  # noqa: E402

LARGE_BATCH = {"texts": ["aword1 " * 100] * 1000}


@pytest.fixture(scope="module")
def make_app(tmp_path_factory):
    path = tmp_path_factory.mktemp("failures") / "my.model"
    Classifier("plain").fit(stream()).save(path)

    def make():
        with using_threads(1):
            return app.create_app(ModelReloader(path), ServerSettings())

    return make


def client_of(application):
    return httpx.AsyncClient(transport=httpx.ASGITransport(application), base_url="http://local")


@pytest.fixture
def post(make_app):
    async def send(path, **request):
        async with client_of(make_app()) as client:
            return await asyncio.wait_for(client.post(path, **request), 60)

    return lambda path="/predict", **request: asyncio.run(send(path, **request))


def test_a_failure_is_logged_without_its_message(post, monkeypatch):
    def fail(_self, documents, _options):
        raise KeyError(documents[0].text)

    monkeypatch.setattr(LoadedModel, "predict", fail)
    with pytest.warns(ChronotextWarning, match="KeyError") as logged:
        assert post(json={"text": "secret"}).status_code == 500
    assert "secret" not in str(logged[0].message)


def test_a_model_without_term_weights_refuses_only_to_explain(post, monkeypatch):
    monkeypatch.setattr(LinearScorer, "explain", Scorer.explain)
    assert post(json={"text": "aword1"}).json()["predicted"] == "a"
    reply = post(json={"text": "aword1", "explain": True})
    assert (reply.status_code, "no term weights" in reply.json()["detail"]) == (422, True)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/predict", {"text": "\ufdfa" * 500_000}),
        ("/predict", {"text": "a", "metadata": {"desk": "\u3300" * 500_000}}),
        ("/predict/batch", {"texts": ["\ufdfa" * 500] * 1000}),
    ],
    ids=["text", "metadata", "batch"],
)
def test_the_size_limit_holds_after_normalisation(post, monkeypatch, path, body):
    monkeypatch.setattr(LoadedModel, "predict", None)
    reply = post(path, content=json.dumps(body, ensure_ascii=False))
    assert (reply.status_code, "`max_body_mb`" in reply.json()["detail"]) == (413, True)


def test_long_text_that_does_not_grow_is_accepted(post):
    assert post(json={"text": "aword1 " + "слово " * 30_000}).json()["predicted"] == "a"


def test_a_large_batch_keeps_its_order_across_chunks(post):
    texts = [f"{'abc'[row % 3]}word1 " * (20_000 if row == 400 else 1) for row in range(700)]
    replies = post("/predict/batch", json={"texts": texts}).json()["predictions"]
    assert [reply["predicted"] for reply in replies] == [text[0] for text in texts]


def test_small_requests_do_not_wait_for_large_ones(make_app, monkeypatch):
    started, release, predict = threading.Event(), threading.Event(), LoadedModel.predict

    def stall_on_large(self, documents, options):
        if len(documents) > 2:
            started.set()
            release.wait(60)
        return predict(self, documents, options)

    async def race():
        async with client_of(make_app()) as client:
            large = asyncio.ensure_future(client.post("/predict/batch", json=LARGE_BATCH))
            await asyncio.to_thread(started.wait, 60)
            try:
                async with asyncio.timeout(20):
                    await client.post("/predict/batch", json={"texts": ["aword1", "bword1"]})
                    await client.post("/predict", json={"text": "aword1 " * 2000})
                    await client.get("/info")
            finally:
                release.set()
            assert len((await large).json()["predictions"]) == 1000

    monkeypatch.setattr(LoadedModel, "predict", stall_on_large)
    asyncio.run(race())


def test_work_stops_when_the_caller_leaves(make_app, monkeypatch):
    started, stopped, calls = threading.Event(), threading.Event(), []

    def work_until_cancelled(_self, documents, _options):
        calls.append(len(documents))
        started.set()
        try:
            for _ in range(2000):
                raise_if_cancelled()
                stopped.wait(0.01)
        finally:
            stopped.set()

    async def call_and_leave():
        messages = [{"type": "http.request", "body": json.dumps(LARGE_BATCH).encode()}]

        async def receive():
            if messages:
                return messages.pop()
            await asyncio.to_thread(started.wait, 60)
            return {"type": "http.disconnect"}

        scope = {"method": "POST", "path": "/predict/batch", "headers": [], "query_string": b""}
        await (application := make_app())({"type": "http", **scope}, receive, None)
        async with client_of(application) as client:
            return (await client.get("/metrics")).text

    monkeypatch.setattr(LoadedModel, "predict", work_until_cancelled)
    metrics = asyncio.run(call_and_leave())
    assert stopped.wait(10)
    assert len(calls) == 1
    assert calls[0] < 1000
    assert 'path="/predict/batch",status="499"' in metrics


def test_on_windows_the_port_is_bound_exclusively(monkeypatch):
    # An option that every system has stands in for the one that only Windows has.
    monkeypatch.setattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_KEEPALIVE, raising=False)
    with app._bind(ServerSettings(port=0)) as listener:
        assert listener.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert not listener.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)
