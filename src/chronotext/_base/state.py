"""The form in which fitted things are stored: nested dicts and lists of JSON values and arrays."""

import dataclasses
import datetime
import math
import types
import typing
from typing import Any, TypeVar

import numpy as np

from chronotext._base.arrays import Array

State = dict[str, Any]
Record = TypeVar("Record")


def check(condition: object, what: str) -> None:
    """For stored values, which compiled code would trust blindly."""
    if not condition:
        raise ValueError(f"invalid {what}")


def stored_array(state: State, name: str, dtype: type, *shape: int | None) -> Array:
    """The finite array `name`, of exactly this type and shape; None allows any length."""
    array = state[name]
    check(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape), name)
    check(all(wanted in (None, got) for wanted, got in zip(shape, array.shape, strict=True)), name)
    check(array.dtype.kind != "f" or np.isfinite(array).all(), name)
    usable: Array = np.require(array, requirements=["C", "W", "A"])
    return usable


def stored_record(kind: type[Record], state: State) -> Record:
    """The dataclass that `results.plain` made `state` of, with every field's type checked."""
    hints = typing.get_type_hints(kind)
    return kind(**{name: _typed(value, hints[name], name) for name, value in state.items()})


def _typed(value: Any, kind: Any, name: str) -> Any:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # `X | None`
        return None if value is None else _typed(value, options[0], name)
    if origin in (list, tuple):
        check(isinstance(value, list), name)
        return origin(_typed(item, options[0], name) for item in value)
    if origin is dict:
        return {key: _typed(item, options[1], name) for key, item in value.items()}
    if kind is datetime.date:
        return datetime.date.fromisoformat(value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return stored_record(kind, value)
    if kind is float:
        check(math.isfinite(value), name)
        return float(value)
    check(isinstance(value, kind), name)
    if kind is str:
        value.encode()  # JSON can hold half a surrogate pair, which nothing can print
    return value
