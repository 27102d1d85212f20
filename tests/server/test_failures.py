"""What cannot be brought about from outside the process."""

import asyncio

import pytest
from planted import stream

from chronotext import Classifier
from chronotext._methods.base import Scorer
from chronotext._methods.linear import LinearScorer
from chronotext._utils.errors import ChronotextWarning

pytest.importorskip("fastapi", reason="needs the extra serve")
httpx = pytest.importorskip("httpx", reason="needs the extra test")


@pytest.fixture
def post(tmp_path):
    from chronotext._methods.neural.settings import Settings
    from chronotext._server.app import create_app
    from chronotext._server.watch import ModelReloader

    Classifier("plain").fit(stream()).save(tmp_path / "my.model")

    async def send(**request):
        transport = httpx.ASGITransport(
            create_app(ModelReloader(tmp_path / "my.model"), Settings())
        )
        async with httpx.AsyncClient(transport=transport, base_url="http://in-process") as client:
            return await client.post("/predict", **request)

    return lambda **request: asyncio.run(send(**request))


def test_a_failure_is_logged_without_its_message(post, monkeypatch):
    def fail(_self, documents, _options):
        raise KeyError(documents[0].text)

    monkeypatch.setattr("chronotext._server.served.LoadedModel.answer", fail)
    with pytest.warns(ChronotextWarning, match="KeyError") as logged:
        assert post(json={"text": "secret"}).status_code == 500
    assert "secret" not in str(logged[0].message)


def test_a_model_without_term_weights_refuses_only_to_explain(post, monkeypatch):
    monkeypatch.setattr(LinearScorer, "explain", Scorer.explain)
    assert post(json={"text": "aword1"}).json()["predicted"] == "a"
    reply = post(json={"text": "aword1", "explain": True})
    assert (reply.status_code, "no term weights" in reply.json()["detail"]) == (422, True)


def test_a_body_that_stops_halfway_is_given_up_on(post, monkeypatch):
    async def stalling():
        yield b'{"text": '
        await asyncio.Event().wait()

    monkeypatch.setattr("chronotext._server.gate._PATIENCE", 0.01)
    assert post(content=stalling()).status_code == 408
