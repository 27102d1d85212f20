"""From a model file to a listening process."""

import ipaddress
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from chronotext._server.app import create_app
from chronotext._server.settings import ServerSettings
from chronotext._server.watch import ModelReloader
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import quoted
from chronotext._utils.results import Result, Section
from chronotext._utils.serialisation import json_keys

_SECONDS_TO_FINISH = 10  # for the requests that are under way at Ctrl-C or SIGTERM


@json_keys("url", "model")
@dataclass(frozen=True, repr=False)
class Listening(Result):
    url: str
    model: str

    def sections(self) -> list[Section]:
        return [f"Serving model {self.model} at {self.url} until Ctrl-C."]


def run_server(
    path: Path, settings: ServerSettings, announce: Callable[[Listening], object]
) -> None:
    if settings.token is not None and not re.fullmatch(r"[!-~]+", settings.token):
        raise ChronotextError("--token: is empty or unfit for a header. Use ASCII without spaces.")
    with _bound(settings) as listener:
        watch = ModelReloader(path)
        if settings.min_precision is not None:
            watch.served.model.reference.precision_curve.min_confidence(settings.min_precision)
        config = uvicorn.Config(
            create_app(watch, settings),
            # An access log would hold whatever a caller puts in an address.
            access_log=False,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        host, port = listener.getsockname()[:2]
        if not (ipaddress.ip_address(host).is_loopback or settings.token):
            warn(f"--host: anyone who can reach {host} can use the model. See --token.")
        listener.listen(config.backlog)
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        announce(Listening(url, watch.served.model.id))
        with watch.running():
            uvicorn.Server(config).run([listener])


def _bound(settings: ServerSettings) -> socket.socket:
    """Bound here, so that a taken port is told of at once, in one line."""
    listener = None
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found)  # IPv4, where there is the choice
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        raise ChronotextError(
            f"cannot listen on {quoted(settings.host)}, port {settings.port} "
            f"({getattr(error, 'strerror', error)}). Change --host or --port."
        ) from None
    return listener
