"""A linear model's weights, kept sparse: features x labels is never held whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chronotext._utils.arrays import CSRMatrix, Floats, Ints, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map
from chronotext._utils.serialisation import State, check_stored, stored_array

_ROWS_PER_JOB, _FEATURES_PER_JOB = 1024, 16_384


@dataclass(frozen=True, eq=False)
class Weights:
    by_feature: CSRMatrix  # features x labels
    bias: Floats

    @classmethod
    def from_dense(cls, dense: Floats, bias: Floats, threshold: float = 0) -> "Weights":
        """From features x labels, without the weights that are no larger than `threshold`."""
        dense = np.ascontiguousarray(dense, np.float32)
        lines = np.arange(len(dense))
        return cls.from_lines(dense, lines, bias, threshold)

    @classmethod
    def from_lines(cls, dense: Floats, lines: Ints, bias: Floats, threshold: float) -> "Weights":
        """Likewise, where feature `f` is row `lines[f]`, and columns past `bias` are padding."""
        starts = np.zeros(len(lines) + 1, np.int64)
        room = len(lines) * len(bias) + dense.shape[1]
        labels, values = np.empty(room, np.int32), np.empty(room, np.float32)
        _prune(dense, lines, len(bias), np.float32(threshold), starts, labels, values)
        kept = CSRMatrix(
            starts, labels[: starts[-1]].copy(), values[: starts[-1]].copy(), len(bias)
        )
        return cls(kept, bias.astype(np.float32))

    @classmethod
    def hstack(cls, blocks: Sequence["Weights"]) -> "Weights":
        """One model from those for consecutive blocks of labels."""
        starts = sum((block.by_feature.indptr for block in blocks[1:]), blocks[0].by_feature.indptr)
        labels, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)

        def join(features: slice) -> None:
            cursors, first = starts[features].copy(), 0
            for part in (block.by_feature for block in blocks):
                given = part.indptr[features.start :], part.indices, part.data
                _append(*given, first, cursors, labels, values)
                first += part.width

        parallel_map(join, chunks(len(starts) - 1, _FEATURES_PER_JOB))
        bias = np.concatenate([block.bias for block in blocks])
        return cls(CSRMatrix(starts, labels, values, len(bias)), bias)

    @classmethod
    def vstack(cls, upper: "Weights", lower: "Weights") -> "Weights":
        """The features of one and then of the other, whose bias it has."""
        a, b = upper.by_feature, lower.by_feature
        starts = np.concatenate([a.indptr, b.indptr[1:] + a.indptr[-1]])
        entries = np.concatenate([a.indices, b.indices]), np.concatenate([a.data, b.data])
        return cls(CSRMatrix(starts, *entries, a.width), lower.bias)

    def take(self, features: Ints) -> "Weights":
        """These `features`, where -1 is one without weights."""
        own = self.by_feature
        padded = replace(own, indptr=np.append(own.indptr, own.indptr[-1]))
        return Weights(padded.take(features % len(padded)), self.bias)

    def scaled(self, factors: Floats) -> "Weights":
        """Each feature's weights times its factor."""
        own = self.by_feature
        values = own.data * np.repeat(factors, np.diff(own.indptr))
        return Weights(replace(own, data=values), self.bias)

    def merge_labels(self, targets: Ints, label_count: int, floor: float) -> "Weights":
        """With label `i` added to label `targets[i]`, or gone where that is -1.

        What adds up is how far a score lies above `floor`, which is all that a new label scores.
        """
        own, kept = self.by_feature, targets >= 0
        bias = floor + np.bincount(targets[kept], self.bias[kept] - floor, label_count)
        own = own if kept.all() else own.filter_entries(kept[own.indices])
        own = CSRMatrix(own.indptr, targets.astype(np.int32)[own.indices], own.data, label_count)
        if np.bincount(targets[kept]).max() > 1:
            merged = own.to_scipy()
            merged.sum_duplicates()
            own = CSRMatrix.from_scipy(merged)
        return Weights(own, bias.astype(np.float32))

    def scores(self, matrix: CSRMatrix) -> Floats:
        """Rows x labels."""
        own = self.by_feature
        scores, dense = np.tile(self.bias, (len(matrix), 1)), self._dense_rows

        def multiply(rows: slice) -> None:
            given = matrix.indptr[rows.start :], matrix.indices, matrix.data
            _add_product(*given, own.indptr, own.indices, own.data, *dense, scores[rows])

        parallel_map(multiply, chunks(len(matrix), _ROWS_PER_JOB))
        return scores

    @cached_property
    def _dense_rows(self) -> tuple[Ints, Floats]:
        """Common features weigh for most labels, and add up fastest as whole rows.

        For each feature, its row or -1; and the rows.
        """
        own = self.by_feature
        full = np.diff(own.indptr) >= max(own.width // 4, 8)
        places = np.where(full, np.cumsum(full, dtype=np.int32) - 1, -1)
        rows = np.zeros((full.sum(), own.width), np.float32)
        _spread(own.indptr, own.indices, own.data, 0, own.width, places, rows)
        return places, rows

    def put_in_lines(self, labels: slice, dense: Floats, lines: Ints) -> None:
        """The reverse of `from_lines`, for some `labels`."""
        own = self.by_feature
        _spread(own.indptr, own.indices, own.data, labels.start, labels.stop, lines, dense)

    def of_label(self, label: int) -> tuple[Ints, Floats]:
        """The features that have a weight for `label`, and those weights."""
        entries = np.flatnonzero(self.by_feature.indices == label)
        features = np.searchsorted(self.by_feature.indptr, entries, side="right") - 1
        return features, self.by_feature.data[entries]

    def contributions(self, matrix: CSRMatrix, label_starts: Ints, labels: Ints) -> Floats:
        """For each entry of `matrix`, its feature's total weight for the labels of its row."""
        own, pulls = self.by_feature, np.zeros(len(matrix.indices), np.float32)
        given = matrix.indptr, matrix.indices, label_starts, labels
        _add_pulls(*given, own.indptr, own.indices, own.data, pulls)
        return pulls

    def compact(self, features: Ints, max_weights: int) -> "Weights":
        """These `features`, with about the `most` largest weights, as precise as when stored."""
        own = self.by_feature
        if len(own.data) > max_weights:
            sample = np.abs(own.data[:: len(own.data) // 100_000 + 1])
            own = own.filter_entries(
                np.abs(own.data) > np.quantile(sample, 1 - max_weights / len(own.data))
            )
        own = own.take(features)
        values = own.data.clip(-6e4, 6e4).astype(np.float16).astype(np.float32)
        return Weights(CSRMatrix(own.indptr, own.indices, values, own.width), self.bias)

    def state(self) -> State:
        own = self.by_feature
        number = _label_type(own.width)
        return {
            "lengths": np.diff(own.indptr).astype(number),
            "labels": own.indices.astype(number),
            "values": own.data.astype(np.float16),
            "bias": self.bias,
        }

    @classmethod
    def from_state(cls, state: State, feature_count: int, label_count: int) -> "Weights":
        number = _label_type(label_count)
        starts = to_indptr(stored_array(state, "lengths", number, feature_count))
        labels = stored_array(state, "labels", number, int(starts[-1]))
        values = stored_array(state, "values", np.float16, len(labels))
        check_stored(labels.max(initial=0) < label_count, "labels")
        by_feature = CSRMatrix(
            starts, labels.astype(np.int32), values.astype(np.float32), label_count
        )
        return cls(by_feature, stored_array(state, "bias", np.float32, label_count))


def _label_type(label_count: int) -> type:
    return np.min_scalar_type(label_count).type


@compiled
def _prune(
    dense: Floats, lines: Ints, width: int, threshold: np.float32,
    starts: Ints, labels: Ints, values: Floats,
) -> None:  # fmt: skip
    count = 0
    for feature in range(len(lines)):
        line = dense[lines[feature]]
        for label in range(width):
            # Written always and kept sometimes: a branch here would be guessed wrong too often.
            labels[np.uint64(count)], values[np.uint64(count)] = label, line[label]
            count += abs(line[label]) > threshold
        starts[feature + 1] = count


@compiled
def _spread(
    starts: Ints, labels: Ints, values: Floats, first: int, end: int, lines: Ints, dense: Floats
) -> None:
    for feature in range(len(starts) - 1):
        for position in range(starts[feature], starts[feature + 1] * (lines[feature] >= 0)):
            if first <= labels[position] < end:
                dense[lines[feature], labels[position] - first] += values[position]


@compiled
def _append(
    starts: Ints, labels: Ints, values: Floats, first_label: int,
    cursors: Ints, all_labels: Ints, all_values: Floats,
) -> None:  # fmt: skip
    for feature in range(len(cursors)):
        for position in range(starts[feature], starts[feature + 1]):
            all_labels[cursors[feature]] = first_label + labels[position]
            all_values[cursors[feature]] = values[position]
            cursors[feature] += 1


@compiled
def _add_product(
    starts: Ints, features: Ints, strengths: Floats,
    weight_starts: Ints, labels: Ints, weights: Floats, places: Ints, dense: Floats, scores: Floats,
) -> None:  # fmt: skip
    for row in range(len(scores)):
        totals = scores[row]
        for position in range(starts[row], starts[row + 1]):
            feature, strength = features[position], strengths[position]
            if places[feature] >= 0:
                whole = dense[places[feature]]
                for label in range(len(totals)):
                    totals[label] += strength * whole[label]
                continue
            # Unsigned indices spare the check for negative ones.
            for entry in range(
                np.uint64(weight_starts[feature]), np.uint64(weight_starts[feature + 1])
            ):
                totals[np.uint32(labels[entry])] += strength * weights[entry]


@compiled
def _add_pulls(
    starts: Ints, features: Ints, wanted_starts: Ints, wanted: Ints,
    weight_starts: Ints, labels: Ints, weights: Floats, pulls: Floats,
) -> None:  # fmt: skip
    for row in range(len(starts) - 1):
        for label in wanted[wanted_starts[row] : wanted_starts[row + 1]]:
            for position in range(starts[row], starts[row + 1]):
                feature = features[position]
                for entry in range(weight_starts[feature], weight_starts[feature + 1]):
                    pulls[position] += weights[entry] * (labels[entry] == label)


@dataclass(frozen=True, eq=False)
class FilledWeights(Weights):
    """A weight is its label's `fill`, plus whatever `by_feature` holds for it."""

    fill: Floats

    def scores(self, matrix: CSRMatrix) -> Floats:
        totals = np.bincount(matrix.row_indices, matrix.data, len(matrix)).astype(np.float32)
        return super().scores(matrix) + totals[:, None] * self.fill

    def compact(self, features: Ints, max_weights: int) -> "FilledWeights":
        sparse = super().compact(features, max_weights)
        return type(self)(sparse.by_feature, sparse.bias, self.fill)

    def state(self) -> State:
        return {**super().state(), "fill": self.fill}

    @classmethod
    def from_state(cls, state: State, feature_count: int, label_count: int) -> "FilledWeights":
        sparse = Weights.from_state(state, feature_count, label_count)
        fill = stored_array(state, "fill", np.float32, label_count)
        return cls(sparse.by_feature, sparse.bias, fill)
