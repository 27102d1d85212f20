"""Context variables that hold a value for the length of a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")


@contextmanager
def assigning(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give `variable` this value inside the block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
