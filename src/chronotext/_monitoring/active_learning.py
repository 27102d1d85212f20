"""Active learning: which documents would teach a model most, given those already picked.

A label teaches the model about a document's words. It is the more informative:
- the more of the doubtful and recent documents share a word (uncertainty, but no outliers);
- the fewer training documents held it (novelty);
- the fewer picked documents hold it (diversity).
"""

import numpy as np

from chronotext._monitoring import constants
from chronotext._monitoring.observations import Observations
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, raise_if_cancelled

_PICKS_PER_CALL = 50


def most_informative(
    observations: Observations, train_size: int, picked: Ints, candidates: Ints, count: int
) -> Ints:
    """Return `count` of the `candidates`, each the best after `picked` and those before it."""
    words, matrix = observations.words, observations.words.matrix
    rows, values = matrix.row_indices, _word_values(observations, train_size)
    need = (1 - observations.confidence) * np.exp(constants.RECENCY * _recency(observations.days))
    demand = np.bincount(matrix.indices, values * need[rows], matrix.width)
    gains = values * demand[matrix.indices] * np.sqrt(need)[rows]
    coverage = 1 + constants.TRAINING_COVERAGE * words.train_df.astype(float)
    coverage += words.frequencies(picked)

    candidates = np.sort(candidates)
    bounds = np.full(len(candidates), np.inf)
    chosen = np.empty(min(count, len(candidates)), np.int64)
    for part in chunks(len(chosen), _PICKS_PER_CALL):
        raise_if_cancelled()
        _pick_greedily(
            matrix.indptr, matrix.indices, gains, coverage, candidates, bounds, chosen[part]
        )
    return chosen


@compiled
def _pick_greedily(
    indptr: Ints,
    indices: Ints,
    gains: Floats,
    coverage: Floats,
    candidates: Ints,
    bounds: Floats,
    chosen: Ints,
) -> None:
    """Fill `chosen` by lazy greedy search: a row's last value bounds its next, as it only falls."""
    discounts = 1 / (coverage * np.sqrt(coverage + 1))
    for pick in range(len(chosen)):
        best, highest = 0, -1.0
        for index, row in enumerate(candidates):
            if bounds[index] > highest:
                value = 0.0
                for entry in range(indptr[row], indptr[row + 1]):
                    value += gains[entry] * discounts[indices[entry]]
                bounds[index] = value
                if value > highest:
                    best, highest = index, value
        chosen[pick], bounds[best] = candidates[best], -np.inf
        for word in indices[indptr[chosen[pick]] : indptr[chosen[pick] + 1]]:
            coverage[word] += 1
            discounts[word] = 1 / (coverage[word] * np.sqrt(coverage[word] + 1))


def _word_values(observations: Observations, train_size: int) -> Floats:
    """Return each entry's IDF, in rows of unit norm. A word of only one document has none."""
    words, df = observations.words, observations.words.frequencies()
    idf_now = np.log((len(observations) + 1) / (df + 0.5))
    idf_before = np.log((train_size + 2) / (words.train_df + 1)).clip(0)
    squares = np.where(df > 1, idf_now * idf_before, 0)[words.matrix.indices]
    rows = words.matrix.row_indices
    return np.asarray(np.sqrt(squares / np.bincount(rows, squares).clip(1e-9)[rows]))


def _recency(days: Ints) -> Floats:
    """Return the share of the documents that are older than each. Undated ones are the oldest."""
    ordered = np.sort(days)
    ranks = np.searchsorted(ordered, days) + np.searchsorted(ordered, days, side="right")
    return np.asarray(ranks / 2 / len(days))
