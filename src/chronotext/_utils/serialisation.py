"""Dataclasses to JSON values and back. A released key never changes."""

import dataclasses
import datetime
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from chronotext._utils.arrays import Array

# The form in which fitted things are stored: nested dicts and lists of JSON values and arrays.
State = dict[str, Any]
Record = TypeVar("Record")

_KEY_CHANGES: dict[type, dict[str, str | None]] = {}


def json_keys(
    *properties: str, without: tuple[str, ...] = (), **renamed: str
) -> Callable[[type[Record]], type[Record]]:
    """Declare how a dataclass's keys, in JSON and in stored files, differ from its public fields.

    `properties` are written too, the fields in `without` are not, and `key="field"` writes a field
    under another name. Keys that vary from record to record come from its dict `_more_json`.
    """

    def declare(record_type: type[Record]) -> type[Record]:
        changes = {name: name for name in properties} | dict.fromkeys(without)
        changes |= {name: key for key, name in renamed.items()}
        _KEY_CHANGES[record_type] = changes
        return record_type

    return declare


@cache
def _attributes_by_key(record_type: type) -> dict[str, str]:
    keys: dict[str, str | None] = {each.name: each.name for each in dataclasses.fields(record_type)}
    for base in reversed(record_type.__mro__):
        keys |= _KEY_CHANGES.get(base, {})
    return {key: name for name, key in keys.items() if key and not key.startswith("_")}


def to_json(value: Any) -> Any:
    """Return `value` in the types of JSON. NaN and infinity become None."""
    record_type: Any = type(value)
    if dataclasses.is_dataclass(record_type):
        fields = {
            key: getattr(value, name) for key, name in _attributes_by_key(record_type).items()
        }
        return to_json(fields | getattr(value, "_more_json", {}))
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if hasattr(value, "tolist"):
        return to_json(value.tolist())
    if isinstance(value, datetime.date):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def from_json(record_type: type[Record], values: State) -> Record:
    """Rebuild a record from what `to_json` gave, checking the type of every field.

    The keys of any record nested inside it must be the names of its fields.
    """
    import msgspec

    attributes = _attributes_by_key(record_type)  # type: ignore[arg-type]
    return msgspec.convert({attributes[key]: value for key, value in values.items()}, record_type)


def check_stored(condition: object, what: str) -> None:
    """Refuse a stored value that is out of range. Compiled code would trust it blindly."""
    if not condition:
        raise ValueError(f"invalid {what}")


def stored_array(state: State, key: str, dtype: type, *shape: int | None) -> "Array":
    """Return `state[key]`, a finite array of exactly this type and shape. None is any length."""
    import numpy as np

    array = state[key]
    check_stored(isinstance(array, np.ndarray) and array.dtype == dtype, key)
    check_stored(array.ndim == len(shape), key)
    for wanted, length in zip(shape, array.shape, strict=True):
        check_stored(wanted in (None, length), key)
    check_stored(array.dtype.kind != "f" or np.isfinite(array).all(), key)
    usable: Array = np.require(array, requirements=["C", "W", "A"])
    return usable
