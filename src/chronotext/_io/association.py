"""A permutation test of whether the words of the texts depend on a column's values."""

import numpy as np
import polars as pl

from chronotext._utils.arrays import Ints

# All are set by hand.
_MIN_Z = 2.5
_SHUFFLES = 20
_MAX_CHARACTERS = 600
_MIN_WORD_ROWS = 3
_WORD = r"\p{Han}|[^\W\p{Han}]+"


def are_related(texts: pl.Series, values: pl.Series) -> bool:
    """Return whether the words predict the values better than they predict shuffled values."""
    table = pl.DataFrame({"word": texts, "value": values}).drop_nulls()
    words = pl.col("word").str.head(_MAX_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)
    pairs = table.select(words.list.unique()).with_row_index().explode("word", empty_as_null=False)
    pairs = pairs.filter(pl.len().over("word") >= _MIN_WORD_ROWS)
    rows, word_ids = pairs["index"].to_numpy(), pairs["word"].rank("dense").to_numpy()
    value_ids = table["value"].rank("dense").to_numpy().astype(np.int64)

    def likelihood(ids: Ints) -> float:
        """Return the log-likelihood of the words given the values, up to a constant."""
        cells, counts = np.unique(ids[rows] << 32 | word_ids, return_counts=True)
        return float(counts @ np.log(counts / np.bincount(ids[rows])[cells >> 32]))

    random = np.random.default_rng(0)
    shuffled = [likelihood(random.permutation(value_ids)) for _ in range(_SHUFFLES)]
    return bool(likelihood(value_ids) > np.mean(shuffled) + _MIN_Z * np.std(shuffled))
