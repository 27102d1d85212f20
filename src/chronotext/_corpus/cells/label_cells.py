"""Cells to labels."""

import numpy as np
import polars as pl

from chronotext._base.arrays import Flags
from chronotext._corpus.cells.values import as_text
from chronotext._corpus.labels import Labels
from chronotext._corpus.places import Places
from chronotext._corpus.reading import Reading


def read_labels(
    table: pl.DataFrame, places: Places, reading: Reading, remembered: Reading
) -> tuple[Labels, Flags, Flags, Reading]:
    cells = as_text(table[reading.label]).to_list() if reading.label else [None] * len(table)
    lists = [cell.split("|") if cell else [] for cell in cells]
    labels = Labels.from_lists(lists, any(len(names) > 1 for names in lists))
    return labels, labels.sizes > 0, np.zeros(len(table), np.bool_), reading
