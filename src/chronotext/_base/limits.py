"""Bounds on input, far above real use, so that a wrong or hostile file is refused quickly."""

from dataclasses import dataclass, fields

from chronotext._base.errors import ChronotextError

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Limits:
    """Each is also a flag, and a keyword of `read`."""

    max_document_mb: int = 20
    max_labels: int = 10_000
    max_nesting: int = 50
    max_expansion: int = 200

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or value < 1:
                raise ChronotextError(f"{field.name}: {value!r} is no limit. Pass 1 or more.")

    @property
    def document_bytes(self) -> int:
        return self.max_document_mb * MEGABYTE

    def too_long(self, place: str) -> ChronotextError:
        return ChronotextError(
            f"{place}: is longer than {self.max_document_mb} MB, the limit for one document. "
            "Shorten it, or raise --max-document-mb."
        )
