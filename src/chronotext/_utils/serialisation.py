"""Dataclasses to JSON values and arrays, and back. A released key never changes."""

import dataclasses
import datetime
import math
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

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
def _attributes_by_key(record_type: Any) -> dict[str, str]:
    keys: dict[str, str | None] = {each.name: each.name for each in dataclasses.fields(record_type)}
    for base in reversed(record_type.__mro__):
        keys |= _KEY_CHANGES.get(base, {})
    return {key: name for name, key in keys.items() if key and not key.startswith("_")}


def to_json(value: Any) -> Any:
    """Return `value` in the types of JSON. NaN and infinity become None."""
    record_type: Any = type(value)
    if hasattr(record_type, "__dataclass_fields__"):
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


class StoredArray:
    """Annotates an array field of a `Stored` dataclass with its type in the file, and its shape.

    A length is a number, None for any length, or a name. A name stands for the keyword of that name
    in `from_state`, or else for one length that all the dataclass's arrays must agree on. With no
    lengths, any shape will do.

    `indexes` names a length that the values are indices into. `loaded_as` is the array's type in
    memory, if that differs.
    """

    def __init__(
        self,
        dtype: type,
        *shape: int | str | None,
        indexes: str | None = None,
        loaded_as: type | None = None,
    ) -> None:
        self.dtype, self.shape, self.indexes = dtype, shape, indexes
        self.loaded_as = loaded_as or dtype

    def load(self, value: Any, key: str, lengths: State) -> "Array":
        """Check a stored array, and add the lengths that it is the first to show to `lengths`."""
        wanted = [
            lengths.setdefault(length, found) if isinstance(length, str) else length
            for length, found in zip(self.shape or value.shape, value.shape, strict=True)
        ]
        array = stored_array({key: value}, key, self.dtype, *wanted)
        if self.indexes:
            check_stored(((array >= 0) & (array < lengths[self.indexes])).all(), key)
        return array.astype(self.loaded_as, copy=False)


@dataclasses.dataclass(frozen=True)
class Within:
    """Annotates a stored number or array with the range of its values, both ends included."""

    low: float
    high: float = math.inf


class Stored:
    """A dataclass that is written to a file, and checked as it is read, by its fields' types.

    A field may be anything that msgspec converts, an annotated array, an object with `state` and
    `from_state`, or a list, dict or optional value of these. `json_keys` renames or omits fields.

    >>> import numpy as np
    >>> @dataclasses.dataclass
    ... class Prior(Stored):
    ...     shares: Annotated[np.ndarray, StoredArray(np.float32, "label_count"), Within(0, 1)]
    >>> Prior.from_state(Prior(np.ones(2)).state(), label_count=3)
    Traceback (most recent call last):
    ValueError: invalid shares
    """

    def state(self) -> State:
        """Return the values and arrays that a file holds of this object."""
        fields = _stored_fields(type(self))  # type: ignore[arg-type]
        return {key: _dump(getattr(self, name), hint) for key, name, hint in fields}

    @classmethod
    def from_state(cls, state: State, /, **given: Any) -> Self:
        """Rebuild an object from its `state()`. A missing key keeps its field's default.

        A keyword that names a field is that field's value. Other keywords are lengths for
        `StoredArray`, and are passed on to the `from_state` of nested objects.
        """
        names = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
        values = {name: given.pop(name) for name in names if name in given}
        lengths = dict(given)
        for key, name, hint in _stored_fields(cls):  # type: ignore[arg-type]
            if name not in values and key in state:
                values[name] = _load(state[key], hint, key, given, lengths)
        restored = cls(**values)
        restored.check_stored()
        return restored

    def check_stored(self) -> None:
        """Refuse loaded values that are wrong in a way that their annotations cannot express."""


@cache
def _stored_fields(record_type: Any) -> list[tuple[str, str, Any]]:
    hints = get_type_hints(record_type, include_extras=True)
    return [(key, name, hints[name]) for key, name in _attributes_by_key(record_type).items()]


@cache
def _unwrap(hint: Any) -> tuple[Any, dict[type, Any], bool]:
    """Return a type without `Annotated` and `| None`, its annotations, and whether it had None."""
    if get_origin(hint) is Annotated:
        inner, _, is_optional = _unwrap(hint.__origin__)
        return inner, {type(note): note for note in hint.__metadata__}, is_optional
    if get_origin(hint) in (Union, UnionType) and get_args(hint)[1:] == (type(None),):
        return *_unwrap(get_args(hint)[0])[:2], True
    return hint, {}, False


def _dump(value: Any, hint: Any) -> Any:
    hint, notes, _ = _unwrap(hint)
    if value is None:
        return None
    if StoredArray in notes:
        return value.astype(notes[StoredArray].dtype, copy=False)
    if get_origin(hint) is list:
        return [_dump(item, get_args(hint)[0]) for item in value]
    if get_origin(hint) is dict:
        return {key: _dump(item, get_args(hint)[1]) for key, item in value.items()}
    return value.state() if hasattr(value, "state") else to_json(value)


def _load(value: Any, hint: Any, key: str, given: State, lengths: State) -> Any:
    import msgspec

    hint, notes, is_optional = _unwrap(hint)
    if value is None and is_optional:
        return None
    if StoredArray in notes:
        value = notes[StoredArray].load(value, key, lengths)
    elif get_origin(hint) is list:
        items = msgspec.convert(value, list)
        value = [_load(item, get_args(hint)[0], key, given, lengths) for item in items]
    elif get_origin(hint) is dict:
        value = {k: _load(v, get_args(hint)[1], key, given, lengths) for k, v in value.items()}
    elif hasattr(hint, "from_state"):
        value = hint.from_state(msgspec.convert(value, dict), **given)
    elif isinstance(hint, type) and dataclasses.is_dataclass(hint):
        value = from_json(hint, value)
    else:
        value = msgspec.convert(value, hint)
    if within := notes.get(Within):
        is_within = (value >= within.low) & (value <= within.high)
        check_stored(is_within.all() if StoredArray in notes else is_within, key)
    return value
