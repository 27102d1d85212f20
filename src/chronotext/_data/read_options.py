"""Bounds on input, far above real use, so that a wrong or hostile file is refused quickly."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from chronotext._utils.errors import ChronotextError

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Limits:
    """Each is also a flag, and a keyword of `read`."""

    max_document_mb: int = 20
    max_labels: int = 10_000
    max_nesting: int = 50
    max_expansion: int = 200

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if type(value) is not int or value < 1:
                raise ChronotextError(f"{limit.name}: {value!r} is no limit. Pass 1 or more.")

    @property
    def document_bytes(self) -> int:
        return self.max_document_mb * MEGABYTE

    def too_long(self, place: str) -> ChronotextError:
        return ChronotextError(
            f"{place}: is longer than {self.max_document_mb} MB, the limit for one document. "
            "Shorten it, or raise --max-document-mb."
        )


IPC_LEVELS = ("section", "class", "subclass", "group", "subgroup")
NO_SEPARATOR = "none"


@dataclass(frozen=True)
class ReadOptions:
    """A field left at its default is found from the data."""

    text: tuple[str, ...] = ()
    label: str | None = None
    # In place of `label`, where the labels are spread over several columns.
    label_columns: tuple[str, ...] = ()
    date: str | None = None

    date_format: str | None = None
    day_first: bool | None = None

    label_separator: str | None = None
    multi_label: bool | None = None
    whole_number_labels: bool | None = None
    ipc_level: str | None = None

    encoding: str | None = None
    separator: str | None = None
    quotes: bool | None = None
    header_row: int | None = None
    sheet: str | None = None
    language: str | None = None

    skip_bad_rows: bool = False
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        for option in fields(self):
            if not _is_of_type(value := getattr(self, option.name), option.type):
                raise ChronotextError(f"{option.name}: {value!r} is of the wrong type.")
        if self.ipc_level not in (None, *IPC_LEVELS):
            raise ChronotextError(
                f'--ipc-level: "{self.ipc_level}" is no level. Pass one of {", ".join(IPC_LEVELS)}.'
            )
        if self.label_separator == "":
            raise ChronotextError("--label-separator: is empty. To keep labels whole, pass none.")
        if (mark := self.separator) is not None and not _can_separate(mark):
            raise ChronotextError(
                f'--separator: "{mark}" cannot separate cells. Pass one ASCII character, or tab.'
            )
        if self.header_row is not None and self.header_row < 0:
            raise ChronotextError(f"--header-row: {self.header_row} is no row. Pass 0 for none.")

    @property
    def label_names(self) -> tuple[str, ...]:
        """The columns that hold labels, be they one or many."""
        return self.label_columns if self.label is None else (self.label,)

    @property
    def column_names(self) -> tuple[str, ...]:
        return (*self.text, *self.label_names, *([] if self.date is None else [self.date]))

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self).items()
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in dict(stored).items()
        }
        return cls(**{**values, "limits": Limits(**values["limits"])})


def label_fields(names: tuple[str, ...]) -> dict[str, Any]:
    """The fields of a `ReadOptions` whose `label_names` are `names`."""
    if len(names) == 1:
        return {"label": names[0], "label_columns": ()}
    return {"label": None, "label_columns": names}


def _is_of_type(value: object, declared: Any) -> bool:
    if declared == tuple[str, ...]:
        return isinstance(value, tuple) and all(isinstance(item, str) for item in value)
    return isinstance(value, declared)


def _can_separate(mark: str) -> bool:
    return len(mark) == 1 and mark.isascii() and mark not in '"\r\n'
