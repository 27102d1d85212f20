"""Gives freed memory back to the system."""

import ctypes
from contextlib import suppress


def release_memory() -> None:
    """The GNU C library keeps what arrays of under 32 MB have freed. Elsewhere, nothing happens."""
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
