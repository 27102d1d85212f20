import sys
from typing import Annotated

import typer

from chronotext._cli.command import GeneralFlags
from chronotext._cli.flags import MinPrecisionFlag, ModelArgument
from chronotext._cli.terminal import show
from chronotext._server.settings import Settings
from chronotext._utils.errors import require_extra
from chronotext._utils.results import Result


def serve(
    model: ModelArgument,
    general: GeneralFlags,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")
    ] = Settings.host,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any that is free.")
    ] = Settings.port,
    token: Annotated[
        str | None,
        typer.Option(
            metavar="SECRET", envvar="CHRONOTEXT_TOKEN", help="What callers must send as Bearer."
        ),
    ] = None,
    max_body_mb: Annotated[
        int, typer.Option(min=1, metavar="N", help="Megabytes in one request.")
    ] = Settings.max_body_mb,
    max_batch: Annotated[
        int, typer.Option(min=1, metavar="N", help="Texts in one request.")
    ] = Settings.max_batch,
    min_precision: MinPrecisionFlag = None,
) -> None:
    """Answer over HTTP, and swap in the model whenever its file is replaced."""
    require_extra("serve", "serve", "fastapi", "uvicorn", "prometheus_client")
    from chronotext._server.run import run_server

    def announce(listening: Result) -> None:
        show(listening, general.as_json)
        sys.stdout.flush()

    settings = Settings(host, port, token, max_body_mb, max_batch, min_precision)
    run_server(model, settings, announce)
