"""Short names for the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


def starts_of(lengths: Ints) -> NDArray[np.int64]:
    """Where each of consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def gather_runs(starts: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """The starts of the chosen `runs` laid end to end, and the old position of each item."""
    lengths = starts[runs + 1] - starts[runs]
    gathered = starts_of(lengths)
    return gathered, np.repeat(starts[runs] - gathered[:-1], lengths) + np.arange(gathered[-1])
