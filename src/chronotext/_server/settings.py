"""The options and the result of `serve`. Importing this needs none of the server's libraries."""

import re
from dataclasses import dataclass

from chronotext._data.read_options import MEGABYTE
from chronotext._utils.errors import ChronotextError, check_integer
from chronotext._utils.messages import option
from chronotext._utils.results import Result, Section


@dataclass(frozen=True)
class ServerSettings:
    """The options of `serve`."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None
    no_token: bool = False
    allowed_hosts: tuple[str, ...] = ()  # With none, a server off loopback answers to any name.
    max_body_mb: int = 5
    max_batch: int = 1000
    min_precision: float | None = None  # the default for requests
    per_label: bool = False  # the default for requests

    def __post_init__(self) -> None:
        check_integer("port", self.port, minimum=0, maximum=65535)
        check_integer("max_body_mb", self.max_body_mb, minimum=1)
        check_integer("max_batch", self.max_batch, minimum=1)
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise ChronotextError(
                f"{option('token')}: is empty or not valid in a header. Use ASCII without spaces."
            )

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb * MEGABYTE


@dataclass(frozen=True, repr=False)
class Listening(Result):
    """A server that has begun to accept connections."""

    url: str
    """Where it listens."""
    model: str
    """The id of the model that it started with."""

    def sections(self) -> list[Section]:
        return [f"Serving model {self.model} at {self.url} until Ctrl-C."]
