"""The routes."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, HTTPException, Response, Security
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from chronotext._server.gate import OPEN_PATHS, Gate
from chronotext._server.metrics import Metrics
from chronotext._server.schemas import (
    Answer,
    Answers,
    Document,
    Options,
    Problem,
    Question,
    Questions,
    Status,
    questions_up_to,
)
from chronotext._server.served import Reply
from chronotext._server.settings import ServerSettings
from chronotext._server.watch import ModelReloader
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import quoted
from chronotext._utils.parallel import thread_count
from chronotext._version import __version__

Work = Callable[[Any], Awaitable[Reply]]

_SHORT_TEXT = 5000  # characters; for fewer, handing over to a thread takes longer than answering
_MOST_FAULTS = 1000  # to spell out more would hold up other callers
_PROBLEMS = {
    400: {"model": Problem, "description": "The body is no JSON."},
    408: {"model": Problem, "description": "The body stopped halfway."},
    413: {"model": Problem, "description": "The body or the batch is too large."},
    422: {"model": Problem, "description": "A field is missing or wrong."},
}
_NO_TOKEN = {401: {"model": Problem, "description": "The token is missing or wrong."}}
_PLAIN_TEXT: dict[int, Any] = {200: {"content": {"text/plain": {}}}}


async def _posted(work: Work, schema: type[BaseModel], body: bytes) -> Response:
    try:
        reply = await work(schema.model_validate_json(body))
    except ValidationError as error:
        raise _refusal(error) from None
    except ChronotextError as error:
        raise HTTPException(422, str(error)) from None
    return Response(to_json(reply), media_type="application/json")


def _refusal(error: ValidationError) -> HTTPException:
    if (count := error.error_count()) > _MOST_FAULTS:
        return HTTPException(422, f"The body has {count:,} faults. See /openapi.json.")
    faults = error.errors(include_url=False, include_input=False)
    fault = max(faults[:2], key=lambda fault: len(fault["loc"]))  # of a union, the closer match
    if fault["type"] == "json_invalid":
        return HTTPException(400, f'{fault["msg"]}. Send UTF-8 like {{"text": "..."}}.')
    if fault["type"] == "too_long":
        limit = f"{fault['ctx']['max_length']:,}"
        return HTTPException(
            413, f"The batch has over {limit} texts. Send fewer, or raise --max-batch."
        )
    steps = (str(step) for step in fault["loc"] if step not in ("str", "Document"))
    place = quoted(".".join(steps)) if fault["loc"] else "The body"
    return HTTPException(422, f"{place}: {fault['msg']}. See /openapi.json.")


def create_app(watch: ModelReloader, settings: ServerSettings) -> ASGIApp:
    # Swagger's page would load scripts from the internet.
    app = FastAPI(title="chronotext", version=__version__, docs_url=None, redoc_url=None)
    app.router.redirect_slashes = False
    metrics, workers = Metrics(watch), ThreadPoolExecutor(thread_count())
    page = files("chronotext._server").joinpath("page.html").read_text("utf-8")

    def guarded(responses: dict[int, Any]) -> dict[str, Any]:
        """For OpenAPI alone. `Gate` is what checks the token."""
        if not settings.token:
            return {"responses": responses}
        scheme = Security(HTTPBearer(auto_error=False))
        return {"responses": responses | _NO_TOKEN, "dependencies": [scheme]}

    async def in_thread(work: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(workers.submit(copy_context().run, work, *arguments))

    async def answer(documents: Sequence[Document], options: Options) -> tuple[str, list[Reply]]:
        served = watch.served
        options.min_precision = options.min_precision or settings.min_precision
        if len(documents) == 1 and len(documents[0].text) < _SHORT_TEXT:
            replies = served.answer(documents, options)
        else:
            replies = await in_thread(served.answer, documents, options)
        metrics.documents += len(replies)
        return served.model.id, replies

    async def predict(body: Question) -> Reply:
        """Label one text."""
        model, (reply,) = await answer([body], body)
        return reply | {"model": model}

    async def predict_batch(body: Questions) -> Reply:
        """Label many texts, all by the same model."""
        documents = [Document(text=each) if isinstance(each, str) else each for each in body.texts]
        model, replies = await answer(documents, body)
        return {"model": model, "predictions": replies}

    predict_batch.__annotations__["body"] = questions_up_to(settings.max_batch)
    posts: dict[str, Work] = {"/predict": predict, "/predict/batch": predict_batch}
    for (path, work), reply in zip(posts.items(), (Answer, Answers), strict=True):
        app.post(path, response_model=reply, **guarded(_PROBLEMS))(work)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        """FastAPI only describes the predictions. Its way to them takes as long as they do, and
        quotes faulty input back, which fails for half a surrogate pair or a NaN."""
        responder: ASGIApp = app
        if scope["method"] == "POST" and (work := posts.get(scope["path"])):
            responder = await _posted(work, work.__annotations__["body"], scope["body"])
        await responder(scope, receive, send)

    @app.get("/info", **guarded({}))
    async def info() -> dict[str, Any]:
        """What `chronotext info --json` prints, and whether the model `explains`."""
        described: dict[str, Any] = await in_thread(getattr, watch.served, "info")
        return described

    @app.get("/metrics", response_class=Response, **guarded(_PLAIN_TEXT))
    async def prometheus() -> Response:
        """For Prometheus, with the running estimate of the model's score."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Status:
        """Answers whenever predictions can be made."""
        return Status(model=watch.served.model.id, stale=watch.stale)

    @app.get("/", include_in_schema=False)
    async def try_it() -> Response:
        return HTMLResponse(page)

    return Gate(route, {*OPEN_PATHS, *app.openapi()["paths"]}, settings, metrics)
