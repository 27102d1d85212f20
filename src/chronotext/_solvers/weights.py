"""A linear model's weights, kept sparse: features x labels is never held whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chronotext._solvers.lanes import LANES, prefetch
from chronotext._solvers.neighbours import transpose
from chronotext._utils.arrays import CSRArrays, CSRMatrix, Floats, Ints, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map
from chronotext._utils.serialisation import State, check_stored, stored_array

_ROWS_PER_JOB, _SHORTLISTS_PER_JOB, _FEATURES_PER_JOB = 1024, 2048, 16_384
_QUANTILE_SAMPLE_SIZE = 100_000
_MAX_STORED_WEIGHT = 6e4  # float16 overflows a little above this.


@dataclass(frozen=True, eq=False)
class Weights:
    by_feature: CSRMatrix  # features x labels
    bias: Floats

    @classmethod
    def from_dense(
        cls, dense: Floats, bias: Floats, threshold: float = 0, rows: Ints | None = None
    ) -> "Weights":
        """Keep the weights of `dense`, features x labels, whose magnitude exceeds `threshold`.

        With `rows`, feature `f` is row `rows[f]`. Columns past the length of `bias` are ignored.
        """
        dense = np.ascontiguousarray(dense, np.float32)
        if rows is None:
            rows = np.arange(len(dense))
        matrix = CSRMatrix.empty(len(rows), len(bias), len(rows) * len(bias) + dense.shape[1])
        _prune(dense, rows, len(bias), np.float32(threshold), matrix.arrays())
        matrix = matrix.trimmed()
        # Copying frees the unused capacity.
        matrix = replace(matrix, indices=matrix.indices.copy(), data=matrix.data.copy())
        return cls(matrix, bias.astype(np.float32))

    @classmethod
    def hstack(cls, blocks: Sequence["Weights"]) -> "Weights":
        """Join the weights of consecutive blocks of labels."""
        if len(blocks) == 1:
            return blocks[0]
        matrices = [block.by_feature for block in blocks]
        indptr = sum((matrix.indptr for matrix in matrices[1:]), matrices[0].indptr)
        bias = np.concatenate([block.bias for block in blocks])
        joined = CSRMatrix.unfilled(indptr, len(bias))

        def join(features: slice) -> None:
            cursors, first_label = indptr[features].copy(), 0
            for matrix in matrices:
                _append_columns(
                    matrix.arrays(features.start), first_label, cursors, joined.arrays()
                )
                first_label += matrix.width

        parallel_map(join, chunks(len(indptr) - 1, _FEATURES_PER_JOB))
        return cls(joined, bias)

    @classmethod
    def vstack(cls, upper: "Weights", lower: "Weights") -> "Weights":
        """Join the features of `upper` and of `lower`, with the bias of `lower`."""
        return cls(CSRMatrix.vstack([upper.by_feature, lower.by_feature]), lower.bias)

    def take(self, features: Ints) -> "Weights":
        """Return the weights of these features, where -1 stands for one without weights."""
        matrix = self.by_feature
        with_empty_row = replace(matrix, indptr=np.append(matrix.indptr, matrix.indptr[-1]))
        return Weights(with_empty_row.take(features % len(with_empty_row)), self.bias)

    def scaled(self, factors: Floats) -> "Weights":
        """Return each feature's weights times its factor."""
        return Weights(self.by_feature.scale_rows(factors), self.bias)

    def merge_labels(self, targets: Ints, label_count: int, floor: float) -> "Weights":
        """Add label `i` to label `targets[i]`, or drop it where that is -1.

        Biases are added relative to `floor`, which is also the constant score of a new label.
        """
        matrix, kept = self.by_feature, targets >= 0
        bias = floor + np.bincount(targets[kept], self.bias[kept] - floor, label_count)
        if not kept.all():
            matrix = matrix.filter_entries(kept[matrix.indices])
        indices = targets.astype(np.int32)[matrix.indices]
        matrix = replace(matrix, indices=indices, width=label_count)
        if np.bincount(targets[kept]).max() > 1:
            merged = matrix.to_scipy()
            merged.sum_duplicates()
            matrix = CSRMatrix.from_scipy(merged)
        return Weights(matrix, bias.astype(np.float32))

    def scores(self, matrix: CSRMatrix) -> Floats:
        """Return the scores of the rows of `matrix`, rows x labels."""
        scores = np.tile(self.bias, (len(matrix), 1))
        weights, (dense_rows, dense) = self.by_feature.arrays(), self._dense_features

        def multiply(rows: slice) -> None:
            _add_product(matrix.arrays(rows.start), weights, dense_rows, dense, scores[rows])

        parallel_map(multiply, chunks(len(matrix), _ROWS_PER_JOB))
        return scores

    @cached_property
    def _dense_features(self) -> tuple[Ints, Floats]:
        """A dense copy of the features with many weights, which are faster to add as whole rows.

        The first array has each feature's row in the second, or -1.
        """
        width = self.by_feature.width
        is_dense = np.diff(self.by_feature.indptr) >= max(width // 4, 8)
        rows = np.where(is_dense, np.cumsum(is_dense, dtype=np.int32) - 1, -1)
        dense = np.zeros((is_dense.sum(), width), np.float32)
        self.add_to_dense(slice(0, width), dense, rows)
        return rows, dense

    def add_to_dense(self, labels: slice, dense: Floats, rows: Ints) -> None:
        """Add feature `f`'s weights for `labels` to row `rows[f]` of `dense`, unless that is -1."""
        _add_to_dense(self.by_feature.arrays(), labels.start, labels.stop, rows, dense)

    @cached_property
    def by_label(self) -> CSRMatrix:
        """The weights as labels x features."""
        return transpose(self.by_feature)

    def of_label(self, label: int) -> tuple[Ints, Floats]:
        """Return the features that have a weight for `label`, and those weights."""
        matrix = self.by_label
        entries = slice(matrix.indptr[label], matrix.indptr[label + 1])
        return matrix.indices[entries], matrix.data[entries]

    def scores_of(self, matrix: CSRMatrix, shortlist: Ints) -> Floats:
        """Return each row's scores for only the labels in its row of `shortlist`."""
        scores, weights = self.bias[shortlist], self.by_label

        def multiply(rows: slice) -> None:
            labels, dense = shortlist[rows].ravel(), np.zeros(weights.width, np.float32)
            _add_listed_products(
                matrix.arrays(rows.start),
                weights.arrays(),
                labels,
                np.argsort(labels),
                dense,
                scores[rows],
            )

        parallel_map(multiply, chunks(len(matrix), _SHORTLISTS_PER_JOB))
        return scores

    def contributions(self, matrix: CSRMatrix, label_indptr: Ints, label_ids: Ints) -> Floats:
        """Return, for each entry of `matrix`, its feature's total weight for its row's labels."""
        totals, weights = np.zeros(len(matrix.indices), np.float32), self.by_label
        rows = np.repeat(np.arange(len(matrix)), np.diff(label_indptr))
        order, dense = np.argsort(label_ids, kind="stable"), np.zeros(weights.width, np.float32)
        _sum_label_weights(matrix.arrays(), weights.arrays(), rows, label_ids, order, dense, totals)
        return totals

    def compact(self, features: Ints, max_weights: int) -> "Weights":
        """Keep these features and about the `max_weights` largest weights, rounded to float16."""
        matrix, count = self.by_feature, len(self.by_feature.data)
        if count > max_weights:
            sample = np.abs(matrix.data[:: count // _QUANTILE_SAMPLE_SIZE + 1])
            threshold = np.quantile(sample, 1 - max_weights / count)
            matrix = matrix.filter_entries(np.abs(matrix.data) > threshold)
        matrix = matrix.take(features)
        rounded = matrix.data.clip(-_MAX_STORED_WEIGHT, _MAX_STORED_WEIGHT).astype(np.float16)
        return Weights(replace(matrix, data=rounded.astype(np.float32)), self.bias)

    def state(self) -> State:
        matrix = self.by_feature
        label_type = _label_type(matrix.width)
        return {
            "lengths": np.diff(matrix.indptr).astype(label_type),
            "labels": matrix.indices.astype(label_type),
            "values": matrix.data.astype(np.float16),
            "bias": self.bias,
        }

    @classmethod
    def from_state(
        cls, state: State, feature_count: int, label_count: int, **_: object
    ) -> "Weights":
        label_type = _label_type(label_count)
        indptr = to_indptr(stored_array(state, "lengths", label_type, feature_count))
        indices = stored_array(state, "labels", label_type, int(indptr[-1]))
        data = stored_array(state, "values", np.float16, len(indices))
        check_stored(indices.max(initial=0) < label_count, "labels")
        matrix = CSRMatrix(indptr, indices.astype(np.int32), data.astype(np.float32), label_count)
        return cls(matrix, stored_array(state, "bias", np.float32, label_count))


@dataclass(frozen=True, eq=False)
class FilledWeights(Weights):
    """A weight is its label's `fill` value, plus whatever `by_feature` holds for it."""

    fill: Floats

    def scores(self, matrix: CSRMatrix) -> Floats:
        row_sums = np.bincount(matrix.row_indices, matrix.data, len(matrix)).astype(np.float32)
        return super().scores(matrix) + row_sums[:, None] * self.fill

    def compact(self, features: Ints, max_weights: int) -> "FilledWeights":
        sparse = super().compact(features, max_weights)
        return type(self)(sparse.by_feature, sparse.bias, self.fill)

    def state(self) -> State:
        return {**super().state(), "fill": self.fill}

    @classmethod
    def from_state(
        cls, state: State, feature_count: int, label_count: int, **_: object
    ) -> "FilledWeights":
        sparse = Weights.from_state(state, feature_count, label_count)
        fill = stored_array(state, "fill", np.float32, label_count)
        return cls(sparse.by_feature, sparse.bias, fill)


def _label_type(label_count: int) -> type:
    return np.min_scalar_type(label_count).type


@compiled
def _prune(dense: Floats, rows: Ints, width: int, threshold: np.float32, pruned: CSRArrays) -> None:
    indptr, indices, data = pruned
    count = 0
    for feature in range(len(rows)):
        weights = dense[rows[feature]]
        for label in range(width):
            # Always written and only sometimes kept: a branch would often be mispredicted.
            indices[np.uint64(count)], data[np.uint64(count)] = label, weights[label]
            count += int(abs(weights[label]) > threshold)
        indptr[feature + 1] = count


@compiled
def _add_to_dense(
    weights: CSRArrays, first_label: int, end_label: int, rows: Ints, dense: Floats
) -> None:
    indptr, indices, data = weights
    for feature in range(len(indptr) - 1):
        if rows[feature] < 0:
            continue
        for position in range(indptr[feature], indptr[feature + 1]):
            if first_label <= indices[position] < end_label:
                dense[rows[feature], indices[position] - first_label] += data[position]


@compiled
def _append_columns(matrix: CSRArrays, offset: int, cursors: Ints, joined: CSRArrays) -> None:
    indptr, indices, data = matrix
    _, new_indices, new_data = joined
    for row in range(len(cursors)):
        for position in range(indptr[row], indptr[row + 1]):
            new_indices[cursors[row]] = offset + indices[position]
            new_data[cursors[row]] = data[position]
            cursors[row] += 1


@compiled
def _add_product(
    matrix: CSRArrays, weights: CSRArrays, dense_rows: Ints, dense: Floats, scores: Floats
) -> None:
    indptr, indices, data = matrix
    weight_indptr, weight_indices, weight_data = weights
    for row in range(len(scores)):
        totals, entries = scores[row], range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
        # This loop has no branch to mispredict, so many weights are fetched at the same time.
        for position in entries:
            feature = np.uint32(indices[position])
            prefetch(weight_indices, weight_indptr[feature] // LANES)
            prefetch(weight_data, weight_indptr[feature] // LANES)
            prefetch(dense, dense_rows[feature] * len(totals) // LANES)
        for position in entries:
            feature, value = np.uint32(indices[position]), data[position]
            if dense_rows[feature] >= 0:
                dense_weights = dense[np.uint32(dense_rows[feature])]
                for label in range(len(totals)):
                    totals[label] += value * dense_weights[label]
                continue
            # Unsigned indices spare Numba's check for negative ones.
            start, end = np.uint64(weight_indptr[feature]), np.uint64(weight_indptr[feature + 1])
            for entry in range(start, end):
                totals[np.uint32(weight_indices[entry])] += value * weight_data[entry]


@compiled
def _switch_label(weights: CSRArrays, old: int, new: int, dense: Floats) -> None:
    """Replace the weights of label `old` in `dense` by those of `new`. `old` is -1 at first."""
    indptr, indices, data = weights
    if old >= 0:
        for feature in indices[indptr[old] : indptr[old + 1]]:
            dense[np.uint32(feature)] = 0
    for entry in range(np.uint64(indptr[new]), np.uint64(indptr[new + 1])):
        dense[np.uint32(indices[entry])] = data[entry]


@compiled
def _add_listed_products(
    matrix: CSRArrays, weights: CSRArrays, labels: Ints, order: Ints, dense: Floats, scores: Floats
) -> None:
    """Visit the cells of `scores` in an `order` that unpacks each label's weights only once."""
    indptr, indices, data = matrix
    label, width = -1, scores.shape[1]
    for cell in order:
        if labels[cell] != label:
            _switch_label(weights, label, labels[cell], dense)
            label = labels[cell]
        row, total = cell // width, np.float32(0)
        for position in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[position] * dense[np.uint32(indices[position])]
        scores[row, cell % width] += total


@compiled
def _sum_label_weights(
    matrix: CSRArrays,
    weights: CSRArrays,
    rows: Ints,
    labels: Ints,
    order: Ints,
    dense: Floats,
    totals: Floats,
) -> None:
    indptr, indices, _ = matrix
    label = -1
    for pair in order:
        if labels[pair] != label:
            _switch_label(weights, label, labels[pair], dense)
            label = labels[pair]
        for position in range(indptr[rows[pair]], indptr[rows[pair] + 1]):
            totals[position] += dense[indices[position]]
