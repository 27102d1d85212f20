"""A linear model's weights, kept sparse: features x labels is never held whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chronotext._base.arrays import Floats, Ints, starts_of
from chronotext._base.matrix import Matrix
from chronotext._base.state import State, check, stored_array
from chronotext._execution.compiled import compiled
from chronotext._execution.jobs import chunks, run_jobs

_ROWS_PER_JOB, _FEATURES_PER_JOB = 1024, 16_384


@dataclass(frozen=True, eq=False)
class Weights:
    by_feature: Matrix  # features x labels
    bias: Floats

    @classmethod
    def from_dense(cls, dense: Floats, bias: Floats, smallest: float = 0) -> "Weights":
        """From features x labels, without the weights that are no larger than `smallest`."""
        dense = np.ascontiguousarray(dense, np.float32)
        lines = np.arange(len(dense))
        return cls.from_lines(dense, lines, bias, smallest)

    @classmethod
    def from_lines(cls, dense: Floats, lines: Ints, bias: Floats, smallest: float) -> "Weights":
        """Likewise, where feature `f` is row `lines[f]`, and columns past `bias` are padding."""
        starts = np.zeros(len(lines) + 1, np.int64)
        room = len(lines) * len(bias) + dense.shape[1]
        labels, values = np.empty(room, np.int32), np.empty(room, np.float32)
        _prune(dense, lines, len(bias), np.float32(smallest), starts, labels, values)
        kept = Matrix(starts, labels[: starts[-1]].copy(), values[: starts[-1]].copy(), len(bias))
        return cls(kept, bias.astype(np.float32))

    @classmethod
    def side_by_side(cls, blocks: Sequence["Weights"]) -> "Weights":
        """One model from those for consecutive blocks of labels."""
        starts = sum((block.by_feature.starts for block in blocks[1:]), blocks[0].by_feature.starts)
        labels, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)

        def join(features: slice) -> None:
            cursors, first = starts[features].copy(), 0
            for part in (block.by_feature for block in blocks):
                given = part.starts[features.start :], part.columns, part.values
                _append(*given, first, cursors, labels, values)
                first += part.width

        run_jobs(join, chunks(len(starts) - 1, _FEATURES_PER_JOB))
        bias = np.concatenate([block.bias for block in blocks])
        return cls(Matrix(starts, labels, values, len(bias)), bias)

    @classmethod
    def stacked(cls, upper: "Weights", lower: "Weights") -> "Weights":
        """The features of one and then of the other, whose bias it has."""
        a, b = upper.by_feature, lower.by_feature
        starts = np.concatenate([a.starts, b.starts[1:] + a.starts[-1]])
        entries = np.concatenate([a.columns, b.columns]), np.concatenate([a.values, b.values])
        return cls(Matrix(starts, *entries, a.width), lower.bias)

    def take(self, features: Ints) -> "Weights":
        """These `features`, where -1 is one without weights."""
        own = self.by_feature
        padded = replace(own, starts=np.append(own.starts, own.starts[-1]))
        return Weights(padded.take(features % len(padded)), self.bias)

    def scaled(self, factors: Floats) -> "Weights":
        """Each feature's weights times its factor."""
        own = self.by_feature
        values = own.values * np.repeat(factors, np.diff(own.starts))
        return Weights(replace(own, values=values), self.bias)

    def regrouped(self, targets: Ints, label_count: int, floor: float) -> "Weights":
        """With label `i` added to label `targets[i]`, or gone where that is -1.

        What adds up is how far a score lies above `floor`, which is all that a new label scores.
        """
        own, kept = self.by_feature, targets >= 0
        bias = floor + np.bincount(targets[kept], self.bias[kept] - floor, label_count)
        own = own if kept.all() else own.keep(kept[own.columns])
        own = Matrix(own.starts, targets.astype(np.int32)[own.columns], own.values, label_count)
        if np.bincount(targets[kept]).max() > 1:
            merged = own.to_scipy()
            merged.sum_duplicates()
            own = Matrix.from_scipy(merged)
        return Weights(own, bias.astype(np.float32))

    def scores(self, matrix: Matrix) -> Floats:
        """Rows x labels."""
        own = self.by_feature
        scores, dense = np.tile(self.bias, (len(matrix), 1)), self._dense_rows

        def multiply(rows: slice) -> None:
            given = matrix.starts[rows.start :], matrix.columns, matrix.values
            _add_product(*given, own.starts, own.columns, own.values, *dense, scores[rows])

        run_jobs(multiply, chunks(len(matrix), _ROWS_PER_JOB))
        return scores

    @cached_property
    def _dense_rows(self) -> tuple[Ints, Floats]:
        """Common features weigh for most labels, and add up fastest as whole rows.

        For each feature, its row or -1; and the rows.
        """
        own = self.by_feature
        full = np.diff(own.starts) >= max(own.width // 4, 8)
        places = np.where(full, np.cumsum(full, dtype=np.int32) - 1, -1)
        rows = np.zeros((full.sum(), own.width), np.float32)
        _spread(own.starts, own.columns, own.values, 0, own.width, places, rows)
        return places, rows

    def put_in_lines(self, labels: slice, dense: Floats, lines: Ints) -> None:
        """The reverse of `from_lines`, for some `labels`."""
        own = self.by_feature
        _spread(own.starts, own.columns, own.values, labels.start, labels.stop, lines, dense)

    def of_label(self, label: int) -> tuple[Ints, Floats]:
        """The features that have a weight for `label`, and those weights."""
        entries = np.flatnonzero(self.by_feature.columns == label)
        features = np.searchsorted(self.by_feature.starts, entries, side="right") - 1
        return features, self.by_feature.values[entries]

    def pulls(self, matrix: Matrix, label_starts: Ints, labels: Ints) -> Floats:
        """For each entry of `matrix`, its feature's total weight for the labels of its row."""
        own, pulls = self.by_feature, np.zeros(len(matrix.columns), np.float32)
        given = matrix.starts, matrix.columns, label_starts, labels
        _add_pulls(*given, own.starts, own.columns, own.values, pulls)
        return pulls

    def compact(self, features: Ints, most: int) -> "Weights":
        """These `features`, with about the `most` largest weights, as precise as when stored."""
        own = self.by_feature
        if len(own.values) > most:
            sample = np.abs(own.values[:: len(own.values) // 100_000 + 1])
            own = own.keep(np.abs(own.values) > np.quantile(sample, 1 - most / len(own.values)))
        own = own.take(features)
        values = own.values.clip(-6e4, 6e4).astype(np.float16).astype(np.float32)
        return Weights(Matrix(own.starts, own.columns, values, own.width), self.bias)

    def state(self) -> State:
        own = self.by_feature
        number = _label_type(own.width)
        return {
            "lengths": np.diff(own.starts).astype(number),
            "labels": own.columns.astype(number),
            "values": own.values.astype(np.float16),
            "bias": self.bias,
        }

    @classmethod
    def from_state(cls, state: State, feature_count: int, label_count: int) -> "Weights":
        number = _label_type(label_count)
        starts = starts_of(stored_array(state, "lengths", number, feature_count))
        labels = stored_array(state, "labels", number, int(starts[-1]))
        values = stored_array(state, "values", np.float16, len(labels))
        check(labels.max(initial=0) < label_count, "labels")
        by_feature = Matrix(starts, labels.astype(np.int32), values.astype(np.float32), label_count)
        return cls(by_feature, stored_array(state, "bias", np.float32, label_count))


def _label_type(label_count: int) -> type:
    return np.min_scalar_type(label_count).type


@compiled
def _prune(
    dense: Floats, lines: Ints, width: int, smallest: np.float32,
    starts: Ints, labels: Ints, values: Floats,
) -> None:  # fmt: skip
    count = 0
    for feature in range(len(lines)):
        line = dense[lines[feature]]
        for label in range(width):
            # Written always and kept sometimes: a branch here would be guessed wrong too often.
            labels[np.uint64(count)], values[np.uint64(count)] = label, line[label]
            count += abs(line[label]) > smallest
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
