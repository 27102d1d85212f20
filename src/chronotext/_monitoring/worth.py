"""Which documents would teach a model most, given those that are already picked.

A label teaches the model about a document's words. That is worth more:
- the more of the doubtful and recent documents share a word (uncertainty, but no outliers);
- the fewer training documents held it (novelty);
- the fewer picked documents hold it (variety).
"""

import heapq
from collections.abc import Iterator

import numpy as np

from chronotext._monitoring.observed import Observations
from chronotext._utils.arrays import Floats, Ints

_RECENCY = 2  # the newest document counts e to this power times as much as the oldest
_MEMORY = 0.03  # what a training document has taught of a word, beside 1 for a picked one


def by_worth(observed: Observations, trained_on: int, picked: Ints, among: Ints) -> Iterator[int]:
    """Rows of `among`, each the best to label after `picked` and those before it."""
    matrix, rows = observed.usage.matrix, observed.usage.matrix.row_indices
    values, doubt = _values(observed, trained_on), 1 - observed.confidence
    need = doubt * np.exp(_RECENCY * _newness(observed.days))
    demand = np.bincount(matrix.indices, values * need[rows], matrix.width)
    stakes = values * demand[matrix.indices] * np.sqrt(need)[rows]
    taught = (
        1 + _MEMORY * observed.usage.train_df.astype(float) + observed.usage.frequencies(picked)
    )

    worths = np.bincount(rows, stakes * _left_to_learn(taught)[matrix.indices], len(observed))
    queue = list(zip((-worths[among]).tolist(), among.tolist(), strict=True))
    heapq.heapify(queue)
    # Worth only ever falls, so a row that is still ahead once it is reckoned anew is the best.
    while queue:
        row = heapq.heappop(queue)[1]
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        words = matrix.indices[entries]
        worth = float((stakes[entries] * _left_to_learn(taught[words])).sum())
        if queue and -worth > queue[0][0]:
            heapq.heappush(queue, (-worth, row))
        else:
            taught[words] += 1
            yield row


def _left_to_learn(taught: Floats) -> Floats:
    return np.asarray(1 / (taught * np.sqrt(taught + 1)))


def _values(observed: Observations, trained_on: int) -> Floats:
    """Of each entry, with rows of unit length. A word that no other document holds has none."""
    usage, held = observed.usage, observed.usage.frequencies()
    rare_now = np.log((len(observed) + 1) / (held + 0.5))
    rare_before = np.log((trained_on + 2) / (usage.train_df + 1)).clip(0)
    squares, rows = (
        (rare_now * rare_before * (held > 1))[usage.matrix.indices],
        usage.matrix.row_indices,
    )
    return np.asarray(np.sqrt(squares / np.bincount(rows, squares).clip(1e-9)[rows]))


def _newness(days: Ints) -> Floats:
    """The share of the documents that are older. Undated ones count as the oldest."""
    ordered = np.sort(days)
    places = np.searchsorted(ordered, days) + np.searchsorted(ordered, days, side="right")
    return np.asarray(places / 2 / len(days))
