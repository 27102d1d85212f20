"""How a server is set up."""

from dataclasses import dataclass

from chronotext._utils.errors import check_integer


@dataclass(frozen=True)
class ServerSettings:
    """The options of `serve`."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None
    max_body_mb: int = 5
    max_batch: int = 1000
    min_precision: float | None = None  # for the requests that name none

    def __post_init__(self) -> None:
        check_integer("port", self.port, minimum=0, maximum=65535)
        check_integer("max_body_mb", self.max_body_mb, minimum=1)
        check_integer("max_batch", self.max_batch, minimum=1)
