"""Records to JSON values and back, under keys that stay when an attribute is renamed."""

import dataclasses
import datetime
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from chronotext._utils.arrays import Array

# The form in which fitted things are stored: nested dicts and lists of JSON values and arrays.
State = dict[str, Any]
Record = TypeVar("Record")


def json_keys(*keys: str, **renamed: str) -> Callable[[type[Record]], type[Record]]:
    """Declare the keys that a dataclass has in JSON and in stored files, after its bases' keys.

    Each of `keys` holds the attribute of that name; `key="attribute"` holds another one.
    A released key never changes, and a field that is not declared is not written. Keys that
    vary from record to record come from its dict `_more_json`.
    """

    def declare(record_type: type[Record]) -> type[Record]:
        inherited = getattr(record_type, "_json_keys", {})
        record_type._json_keys = inherited | {key: key for key in keys} | renamed  # type: ignore[attr-defined]
        return record_type

    return declare


def to_json(value: Any) -> Any:
    """Return `value` in the types of JSON. NaN and infinity become None."""
    if dataclasses.is_dataclass(value):
        keys = value._json_keys  # type: ignore[union-attr]
        fields = {key: getattr(value, attribute) for key, attribute in keys.items()}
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

    attributes = record_type._json_keys  # type: ignore[attr-defined]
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
