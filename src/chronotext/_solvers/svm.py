"""One-vs-rest squared-hinge SVM by dual coordinate descent, for sixteen labels at a time.

The weights of one feature for those labels fill a cache line, here called a line.

Rows may lie in nested layers. A row of depth `d` uses each feature's general weights and its first
`d` layers of weights, which sit on the following lines. The fitted model is the sum of all the
layers, as for a row of the greatest depth.
"""

from dataclasses import dataclass

import numpy as np

from chronotext._solvers.lanes import LANES, add_scaled, load, prefetch, store, zero_lines, zeros
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRArrays, CSRMatrix, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map, raise_if_cancelled

# These constants and the defaults of `Svm` affect the fitted weights. All are set by hand.
# Every row has the bias feature, so at a value of 1 it would dominate every step.
BIAS_FEATURE = 0.3
# Rows are shuffled once, and then visited in short runs: nearly random, yet read in sequence.
_MAX_RUN_LENGTH, _MIN_RUNS = 32, 1000
# Shrinking: an epoch skips converged rows, except for the first epochs and every nth epoch.
_FIRST_FULL_EPOCHS, _FULL_EPOCH_INTERVAL = 2, 4

NEGATIVE_MARGIN = -1.0  # the target score of a row that lacks a label
_PREFETCH_DISTANCE = 64  # Weights are fetched this many entries before their use.
_ROWS_PER_JOB = 8192


@dataclass(frozen=True, eq=False)
class Layers:
    """The nested layers of feature augmentation."""

    depths: Ints  # how many layers each row lies in
    strength: float  # the scale of a feature's copy in a layer, relative to the general feature

    @classmethod
    def none(cls, row_count: int) -> "Layers":
        return cls(np.zeros(row_count, np.int64), 0)


@dataclass(frozen=True, eq=False)
class ShuffledRows:
    """Training rows in random order, with the values that an epoch needs for each."""

    matrix: CSRMatrix  # its columns are the features' first lines of weights
    targets: CSRMatrix
    depths: Ints
    layer_scale: np.float32  # the square of the layers' strength
    ridge: Floats  # 1 / (2 C) for each row
    curvature: Floats  # the diagonal of the dual problem's Hessian

    def signs(self, labels: slice) -> Ints:
        """Return rows x lanes: 1 where a row has the label, -1 where not, and 0 in spare lanes."""
        targets = self.targets
        signs = np.zeros((len(targets), LANES), np.int8)
        signs[:, : labels.stop - labels.start] = -1
        in_block = (labels.start <= targets.indices) & (targets.indices < labels.stop)
        entries = np.flatnonzero(in_block)
        rows = np.searchsorted(targets.indptr, entries, side="right") - 1
        signs[rows, targets.indices[entries] - labels.start] = 1
        return signs


@dataclass(frozen=True)
class Svm:
    c: float = 0.6
    epochs: int = 3
    seed: int = 0
    tolerance: float = 0.02  # A row whose dual variables would all move by less is left alone.
    prune_threshold: float = 0.01  # benchmarks/pruning.py measures what this costs.
    bias_feature: float = BIAS_FEATURE

    def fit(
        self,
        matrix: CSRMatrix,
        targets: CSRMatrix,
        sample_weights: Floats | None = None,
        layers: Layers | None = None,
        prior: Weights | None = None,
        description: str | None = "Fitting",
    ) -> Weights:
        """Fit weights to `targets`, an indicator matrix of rows x labels.

        The weights and the bias are regularised towards `prior`, or else towards zero. Progress
        is shown under the `description`.
        """
        count, random = len(matrix), np.random.default_rng(self.seed)
        layers = layers or Layers.none(count)
        line_offsets = _line_offsets(matrix, layers.depths)
        rows = self.shuffle(
            matrix, targets, sample_weights, layers, line_offsets=line_offsets, random=random
        )
        del matrix  # `rows` holds a copy, and the weights need the memory.
        orders = [visiting_order(count, random) for _ in range(self.epochs)]
        # The slowest fits have layers, many labels, and so many rows that they get two epochs.
        # Shrinking saves a quarter of their time at no loss. With few labels it saves nothing.
        always_shrinks = self.epochs == 2 and targets.width > LANES and layers.depths.any()

        def fit_block(labels: slice) -> Weights:
            width, signs = labels.stop - labels.start, rows.signs(labels)
            weights, duals = zero_lines(line_offsets[-1]), zero_lines(count)
            if prior is not None:
                prior.add_to_dense(labels, weights, line_offsets)
                weights[line_offsets[-2], :width] = prior.bias[labels] / self.bias_feature
            active = np.ones(count, np.bool_)
            for epoch, order in enumerate(orders):
                raise_if_cancelled()
                is_last = epoch == self.epochs - 1
                is_full = epoch < _FIRST_FULL_EPOCHS or epoch % _FULL_EPOCH_INTERVAL == 0 or is_last
                if not is_full or always_shrinks:
                    order = order[active[order]]
                self.descend(
                    rows,
                    signs,
                    order,
                    step_sizes=(1.0, 0.0 if is_last else 1.0),
                    active=active,
                    duals=duals,
                    weights=weights,
                )
            return self.to_weights(weights, line_offsets, width)

        return Weights.hstack(parallel_map(fit_block, chunks(targets.width, LANES), description))

    # The steps of `fit`. Training on a cluster calls them for one shard at a time.

    def shuffle(
        self,
        matrix: CSRMatrix,
        targets: CSRMatrix,
        sample_weights: Floats | None,
        layers: Layers,
        line_offsets: Ints,
        random: np.random.Generator,
    ) -> ShuffledRows:
        """Copy the rows in random order, and append the bias feature to each."""
        count, layer_scale = len(matrix), np.float32(layers.strength**2)
        order = random.permutation(count)
        depths = layers.depths[order]
        rows = _reindex_by_line(matrix, order, line_offsets, self.bias_feature)
        costs = self.c * (np.ones(count) if sample_weights is None else sample_weights[order])
        ridge = (0.5 / np.maximum(costs, 1e-12)).astype(np.float32)
        squared_norms = np.empty(count, np.float32)
        _squared_norms(rows.indptr, rows.data, squared_norms)
        return ShuffledRows(
            matrix=rows,
            targets=targets.take(order),
            depths=depths,
            layer_scale=layer_scale,
            ridge=ridge,
            curvature=(squared_norms * (1 + layer_scale * depths) + ridge).astype(np.float32),
        )

    def descend(
        self,
        rows: ShuffledRows,
        signs: Ints,
        order: Ints,
        step_sizes: tuple[float, float],
        active: Mask,
        duals: Floats,
        weights: Floats,
    ) -> None:
        """Run one epoch in place. The step size goes linearly from the first to the second."""
        first_step_size, last_step_size = step_sizes
        _descend(
            rows.matrix.arrays(),
            depths=rows.depths,
            layer_scale=rows.layer_scale,
            signs=signs,
            ridge=rows.ridge,
            curvature=rows.curvature,
            order=order,
            tolerance=np.float32(self.tolerance),
            first_step_size=float(first_step_size),
            step_size_decay=float(first_step_size - last_step_size),
            active=active,
            duals=duals,
            weights=weights,
            steps=zero_lines(1),
        )

    def to_weights(self, lines: Floats, line_offsets: Ints, width: int) -> Weights:
        """Return the model in the first `width` lanes of `lines`, which are overwritten."""
        _sum_layers(lines, line_offsets)
        bias = lines[line_offsets[-2], :width] * self.bias_feature
        return Weights.from_dense(lines, bias, self.prune_threshold, rows=line_offsets[:-2])


def visiting_order(count: int, random: np.random.Generator) -> Ints:
    """Return the rows in short runs of consecutive ones, with the runs in random order."""
    run_length = max(min(_MAX_RUN_LENGTH, count // _MIN_RUNS), 1)
    starts = random.permutation(count // run_length + 2) * run_length - random.integers(run_length)
    rows = (starts[:, None] + np.arange(run_length)).ravel()
    return rows[(rows >= 0) & (rows < count)]


def _line_offsets(matrix: CSRMatrix, depths: Ints) -> Ints:
    """Return each feature's first line of weights, then the bias's, then the number of lines.

    A feature gets no line for a layer in which it never occurs.
    """
    max_depths = np.zeros(matrix.width + 1, np.uint8)
    _max_depths(matrix.indptr, matrix.indices, depths, max_depths)
    return to_indptr(max_depths + 1)


def _reindex_by_line(matrix: CSRMatrix, order: Ints, line_offsets: Ints, bias: float) -> CSRMatrix:
    indptr = to_indptr(np.diff(matrix.indptr)[order] + 1)
    indices = np.zeros(indptr[-1] + _PREFETCH_DISTANCE, np.int32)
    copy = CSRMatrix(indptr, indices, np.empty(indptr[-1], np.float32), int(line_offsets[-1]))
    narrow_offsets = line_offsets.astype(np.int32)

    def copy_rows(job: slice) -> None:
        _copy_rows(matrix.arrays(), order[job], narrow_offsets, bias, copy.arrays(job.start))

    parallel_map(copy_rows, chunks(len(matrix), _ROWS_PER_JOB))
    return copy


@compiled
def _max_depths(indptr: Ints, indices: Ints, depths: Ints, max_depths: Ints) -> None:
    for row in range(len(depths)):
        max_depths[-1] = max(max_depths[-1], depths[row])
        if depths[row]:
            for feature in indices[indptr[row] : indptr[row + 1]]:
                max_depths[np.uint32(feature)] = max(max_depths[np.uint32(feature)], depths[row])


@compiled
def _copy_rows(
    matrix: CSRArrays, rows: Ints, line_offsets: Ints, bias: float, copy: CSRArrays
) -> None:
    indptr, indices, data = matrix
    new_indptr, new_indices, new_data = copy
    for index in range(len(rows)):
        source = slice(indptr[rows[index]], indptr[rows[index] + 1])
        target = slice(new_indptr[index], new_indptr[index + 1])
        features, values = indices[source], data[source]
        lines, new_values = new_indices[target], new_data[target]
        for entry in range(len(features)):
            lines[entry], new_values[entry] = (
                line_offsets[np.uint32(features[entry])],
                values[entry],
            )
        lines[-1], new_values[-1] = line_offsets[-2], bias


@compiled
def _squared_norms(indptr: Ints, data: Floats, squared_norms: Floats) -> None:
    for row in range(len(squared_norms)):
        total = np.float32(0)
        for position in range(indptr[row], indptr[row + 1]):
            total += data[position] * data[position]
        squared_norms[row] = total


@compiled
def _descend(
    matrix: CSRArrays,
    depths: Ints,
    layer_scale: np.float32,
    signs: Ints,
    ridge: Floats,
    curvature: Floats,
    order: Ints,
    tolerance: np.float32,
    first_step_size: float,
    step_size_decay: float,
    active: Mask,
    duals: Floats,
    weights: Floats,
    steps: Floats,
) -> None:
    """Run one epoch. Layer weights are stored multiplied by the strength, so margins are sums."""
    indptr, indices, data = matrix
    for visit, row in enumerate(order):
        # Unsigned positions spare Numba's check for negative ones.
        start, end, depth = np.uint64(indptr[row]), np.uint64(indptr[row + 1]), depths[row]
        margins = zeros()
        for layer in range(depth + 1):
            for position in range(start, end):
                prefetch(weights, indices[position + np.uint64(_PREFETCH_DISTANCE)] + layer)
                line = load(weights, indices[position] + layer)
                margins = add_scaled(margins, data[position], line)
        store(steps, 0, margins)

        large_steps, row_ridge = 0, ridge[row]
        inverse_curvature = np.float32(1) / curvature[row]
        for lane in range(LANES):
            sign, dual = np.float32(signs[row, lane]), duals[row, lane]
            negative_gradient = sign * (sign - steps[0, lane]) - row_ridge * dual
            step = max(negative_gradient * inverse_curvature, -dual)
            steps[0, lane] = step * sign
            large_steps += 1 if abs(step) > tolerance else 0
        active[row] = large_steps > 0
        if not large_steps:
            continue

        # A step size that decays to zero averages out the noise of the last few rows.
        step_size = np.float32(first_step_size - step_size_decay * visit / len(order))
        for lane in range(LANES):
            steps[0, lane] *= step_size
            duals[row, lane] += steps[0, lane] * np.float32(signs[row, lane])
        for layer in range(depth + 1):
            change = add_scaled(zeros(), layer_scale if layer else np.float32(1), load(steps, 0))
            for position in range(start, end):
                line = indices[position] + layer
                store(weights, line, add_scaled(load(weights, line), data[position], change))


@compiled
def _sum_layers(lines: Floats, line_offsets: Ints) -> None:
    """Add each feature's layers to its first line."""
    for feature in range(len(line_offsets) - 1):
        first = line_offsets[feature]
        for line in range(first + 1, line_offsets[feature + 1]):
            store(lines, first, add_scaled(load(lines, first), np.float32(1), load(lines, line)))
