"""The form in which fitted things are stored: nested dicts and lists of JSON values and arrays."""

from typing import Any

import numpy as np

from chronotext._base.arrays import Array

State = dict[str, Any]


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
    return np.require(array, requirements=["C", "W", "A"])
