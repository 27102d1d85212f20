"""A permutation test of whether the words of the texts depend on a column's values."""

import numpy as np
import polars as pl

from chronotext._utils.arrays import Ints

# All are set by hand.
_MIN_Z = 2.5
_SHUFFLES = 20
_MAX_CHARACTERS = 600
_MIN_WORD_ROWS = 3
_MAX_VALUES = 100  # Rows with rarer values are left out.
_WORD = r"\p{Han}|[^\W\p{Han}]+"


class Association:
    """The words of some texts, against which any number of columns can be tested."""

    def __init__(self, texts: pl.Series) -> None:
        words = texts.str.head(_MAX_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)
        pairs = words.list.unique().to_frame("word").with_row_index()
        pairs = pairs.explode("word", empty_as_null=False).drop_nulls()
        pairs = pairs.filter(pl.len().over("word") >= _MIN_WORD_ROWS)
        self.rows, self.word_ids = pairs["index"].to_numpy(), pairs["word"].rank("dense").to_numpy()

    def predicts(self, values: pl.Series) -> bool:
        """Return whether the words predict the values better than they predict shuffled values."""
        uses = values.drop_nulls().alias("value").value_counts()
        commonest = uses.sort("count", "value", descending=True)["value"].head(_MAX_VALUES)
        ids = values.replace_strict(commonest, np.arange(len(commonest)), default=-1).to_numpy()
        is_tested, width = ids >= 0, int(self.word_ids.max(initial=0)) + 1
        kept = is_tested[self.rows]
        rows, word_ids = (np.cumsum(is_tested) - 1)[self.rows[kept]], self.word_ids[kept]

        def likelihood(value_ids: Ints) -> float:
            """Return the log-likelihood of the words given the values, up to a constant."""
            counts = np.bincount(value_ids[rows] * width + word_ids)
            cells = np.flatnonzero(counts)
            totals = np.bincount(cells // width, counts[cells])
            return float(counts[cells] @ np.log(counts[cells] / totals[cells // width]))

        random, value_ids = np.random.default_rng(0), ids[is_tested].astype(np.int64)
        shuffled = [likelihood(random.permutation(value_ids)) for _ in range(_SHUFFLES)]
        return bool(likelihood(value_ids) > np.mean(shuffled) + _MIN_Z * np.std(shuffled))
