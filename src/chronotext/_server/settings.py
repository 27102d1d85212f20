"""How a server is set up."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None
    max_body_mb: int = 5
    max_batch: int = 1000
    min_precision: float | None = None  # for the requests that name none
