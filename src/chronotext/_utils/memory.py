"""Control over when the GNU C library gives freed memory back. Elsewhere, nothing happens."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as in <malloc.h>
# The values that glibc's adaptive thresholds reach once a program has freed large arrays.
_USUAL_MMAP, _USUAL_TRIM = 32 * 2**20, 64 * 2**20
_RETAINED = 2**30


def release_memory() -> None:
    """Return freed memory to the system. glibc would keep that of arrays under 32 MB."""
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def retaining_memory() -> Iterator[None]:
    """Keep freed memory inside the block, for loops that allocate the same large arrays anew."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    set_option = ctypes.CDLL(None).mallopt
    if not set_option(_MMAP_THRESHOLD, _RETAINED):  # old versions allow no more than the usual
        set_option(_MMAP_THRESHOLD, _USUAL_MMAP)
    set_option(_TRIM_THRESHOLD, _RETAINED)
    try:
        yield
    finally:
        set_option(_MMAP_THRESHOLD, _USUAL_MMAP)
        set_option(_TRIM_THRESHOLD, _USUAL_TRIM)
