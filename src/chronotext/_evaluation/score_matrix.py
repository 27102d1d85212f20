"""The scores of a batch of documents: for all labels, or for a shortlist of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.labels import Labels
from chronotext._evaluation.ranking import is_among, top_columns
from chronotext._utils.arrays import Array, Floats, Ints, Mask, Rows


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """Scores or probabilities, with a row for each document.

    There is a column for each label, unless there are very many labels. Then each row holds only
    a few candidates, and `shortlist` gives the label in each cell.
    """

    values: Floats  # a row is NaN if the scorer could not read the document
    label_count: int
    shortlist: Ints | None = None

    @classmethod
    def from_dense(cls, values: Floats, shortlist_size: int | None = None) -> "ScoreMatrix":
        """Wrap documents x labels. With a `shortlist_size`, keep only each row's best labels."""
        if (size := shortlist_size) is None:
            return cls(values, values.shape[1])
        best = np.argpartition(-values, size - 1, axis=1)[:, :size].astype(np.int32)
        return cls(np.take_along_axis(values, best, axis=1), values.shape[1], best)

    @classmethod
    def concatenate(cls, parts: Sequence["ScoreMatrix"]) -> "ScoreMatrix":
        shortlists = [part.shortlist for part in parts if part.shortlist is not None]
        values = np.concatenate([part.values for part in parts])
        return cls(values, parts[0].label_count, np.concatenate(shortlists) if shortlists else None)

    def __len__(self) -> int:
        return len(self.values)

    def __add__(self, addend: Floats) -> "ScoreMatrix":
        return self.with_values(self.values + addend)

    @property
    def is_shortlisted(self) -> bool:
        return self.shortlist is not None

    @property
    def is_unreadable(self) -> Mask:
        """Whether each document has no scores."""
        return np.asarray(np.isnan(self.values[:, 0]))

    @property
    def labels(self) -> Ints:
        """The label in each cell, as a read-only array."""
        labels = self.per_cell(np.arange(self.label_count, dtype=np.int32))
        return np.broadcast_to(labels, self.values.shape)

    def with_values(self, values: Floats) -> "ScoreMatrix":
        return replace(self, values=values)

    def take(self, rows: Rows) -> "ScoreMatrix":
        shortlist = None if self.shortlist is None else self.shortlist[rows]
        return ScoreMatrix(self.values[rows], self.label_count, shortlist)

    def per_cell(self, by_label: Array) -> Array:
        """Arrange a value for each label so that it broadcasts against `values`."""
        return by_label if self.shortlist is None else by_label[self.shortlist]

    def gather(self, dense: Floats) -> Floats:
        """Return the cells of a documents x labels array that this matrix has."""
        return dense if self.shortlist is None else np.take_along_axis(dense, self.shortlist, 1)

    def labels_at(self, rows: Ints, columns: Ints) -> Ints:
        """Return the labels in these cells."""
        return columns if self.shortlist is None else self.shortlist[rows, columns]

    def columns_of(self, labels: Labels) -> Ints:
        """Return the column of each of `labels.ids` in its row, or -1 if it has no score."""
        if self.shortlist is None:
            return np.where(labels.ids < self.label_count, labels.ids, -1)
        matches = self.shortlist[labels.row_indices] == labels.ids[:, None]
        return np.where(matches.any(1), matches.argmax(1), -1)

    def values_of(self, labels: Labels) -> Floats:
        """Return the value of each of `labels.ids`, or 0 if it has none."""
        columns = self.columns_of(labels)
        return np.where(columns >= 0, self.values[labels.row_indices, columns], 0)

    def indicators(self, labels: Labels) -> Mask:
        """Mark the cells whose label is among the document's `labels`."""
        if self.shortlist is None:
            return labels.to_indicators()[:, : self.label_count]
        return is_among(labels, self.shortlist)

    def top(self, count: int) -> tuple[Ints, Floats]:
        """Return each document's best labels, best first, and their values."""
        rows, columns = np.arange(len(self))[:, None], top_columns(self.values, count)
        return self.labels_at(rows, columns), self.values[rows, columns]

    def listing_commonest(self, prior: Floats) -> "ScoreMatrix":
        """Put the commonest labels on the shortlists of the unreadable documents."""
        if self.shortlist is None or not self.is_unreadable.any():
            return self
        commonest = np.argsort(-prior, kind="stable")[: self.values.shape[1]].astype(np.int32)
        shortlist = np.where(self.is_unreadable[:, None], commonest, self.shortlist)
        return replace(self, shortlist=shortlist)

    def to_dense(self, fill: float | None = None) -> Floats:
        """Return documents x labels. Unlisted labels get `fill`, or 1 less than any listed one."""
        if self.shortlist is None:
            return self.values
        dense = np.empty((len(self), self.label_count), self.values.dtype)
        dense[:] = self.values.min(1, keepdims=True) - 1 if fill is None else fill
        np.put_along_axis(dense, self.shortlist, self.values, axis=1)
        return dense
