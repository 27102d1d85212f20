"""One-vs-rest squared-hinge SVM by dual coordinate descent, for sixteen labels at a time.

Rows may lie in nested layers. A row of depth `d` uses each feature's general weight and its first
`d` layer weights, which sit on the cache lines right after it. The result is their sum: the model
for a row that lies in every layer.
"""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints, starts_of
from chronotext._base.matrix import Matrix
from chronotext._execution.compiled import compiled
from chronotext._execution.jobs import chunks, run_jobs, stop_if_cancelled
from chronotext._learners.lanes import (
    LANES,
    add_scaled,
    load,
    no_lanes,
    store,
    zero_lines,
)
from chronotext._learners.weights import Weights

_AHEAD = 32


@dataclass(frozen=True, eq=False)
class Layers:
    depths: Ints  # how many layers each row lies in
    strength: float  # of a feature in a layer, beside 1 for the general one


@dataclass(frozen=True)
class Svm:
    c: float = 0.6
    epochs: int = 6
    seed: int = 0
    smallest_weight: float = 0.01
    tolerance: float = 0.02
    slack: float = 1

    def fit(
        self,
        matrix: Matrix,
        targets: Matrix,
        row_weights: Floats | None = None,
        layers: Layers | None = None,
    ) -> Weights:
        count = len(matrix)
        depths = layers.depths if layers else np.zeros(count, np.int64)
        deepest, squares = np.zeros(matrix.width + 1, np.uint8), np.ones(count, np.float32)
        _survey(matrix.starts, matrix.columns, matrix.values, depths, deepest, squares)
        first_lines = starts_of(deepest + 1)
        lines = np.empty(len(matrix.columns) + _AHEAD, np.int32)
        first_lines.astype(np.int32).take(matrix.columns, out=lines[:-_AHEAD], mode="wrap")
        lines[-_AHEAD:] = 0
        share = np.float32(layers.strength**2 if layers else 0)
        ridge = (0.5 / (self.c * (np.ones(count) if row_weights is None else row_weights))).astype(
            np.float32
        )
        curvature = (squares * (1 + share * depths) + ridge).astype(np.float32)
        random = np.random.default_rng(self.seed)
        orders = [random.permutation(count) for _ in range(self.epochs)]
        target_rows = targets.rows

        def fit_block(labels: slice) -> Weights:
            members = (targets.columns >= labels.start) & (targets.columns < labels.stop)
            signs = np.zeros((count, LANES), np.float32)
            signs[:, : labels.stop - labels.start] = -1
            signs[target_rows[members], targets.columns[members] - labels.start] = 1
            weights, duals = zero_lines(first_lines[-1]), zero_lines(count)
            settled = np.zeros(count, np.bool_)
            for epoch, order in enumerate(orders):
                stop_if_cancelled()
                if epoch == self.epochs - 1 or epoch == 1:
                    settled[:] = False
                _descend(
                    matrix.starts, lines, matrix.values, depths, first_lines[-2], share, signs, ridge,
                    curvature, order[~settled[order]], np.float32(self.tolerance), np.float32(self.slack), settled, duals, weights, zero_lines(1),
                )  # fmt: skip
            _sum_layers(weights, first_lines)
            bias = weights[first_lines[-2], : labels.stop - labels.start]
            return Weights.from_lines(weights, first_lines[:-2], bias, self.smallest_weight)

        return Weights.side_by_side(run_jobs(fit_block, chunks(targets.width, LANES), "Fitting"))


@compiled
def _survey(
    starts: Ints, columns: Ints, values: Floats, depths: Ints, deepest: Ints, squares: Floats
) -> None:
    """Each feature's deepest row (the bias is the last feature), and each row's squared length."""
    for row in range(len(depths)):
        total = np.float32(0)
        for position in range(starts[row], starts[row + 1]):
            total += values[position] * values[position]
            deepest[columns[position]] = max(deepest[columns[position]], depths[row])
        squares[row] += total
        deepest[-1] = max(deepest[-1], depths[row])


@compiled
def _descend(
    starts: Ints, lines: Ints, values: Floats, depths: Ints, bias_line: int, share: np.float32,
    signs: Floats, ridge: Floats, curvature: Floats, order: Ints, tolerance: np.float32, slack: np.float32,
    settled: Flags, duals: Floats, weights: Floats, scratch: Floats,
) -> None:  # fmt: skip
    one = np.float32(1)
    for row in order:
        begin, end, depth = np.uint64(starts[row]), np.uint64(starts[row + 1]), depths[row]
        total = no_lanes()
        for layer in range(depth + 1):
            total = add_scaled(total, one, load(weights, bias_line + layer))
            for position in range(begin, end):
                total = add_scaled(total, values[position], load(weights, lines[position] + layer))
        store(scratch, 0, total)

        largest, closest = np.float32(0), np.float32(np.inf)
        for lane in range(LANES):
            sign, dual = signs[row, lane], duals[row, lane]
            gradient = sign * scratch[0, lane] - sign * sign + ridge[row] * dual
            step = max(-gradient / curvature[row], -dual)
            scratch[0, lane] = step * sign
            largest = max(largest, abs(step))
        settled[row] = largest <= tolerance * slack
        if largest <= tolerance:
            continue

        for lane in range(LANES):
            duals[row, lane] += scratch[0, lane] * signs[row, lane]
        for layer in range(depth + 1):
            change = add_scaled(no_lanes(), share if layer else one, load(scratch, 0))
            store(
                weights,
                bias_line + layer,
                add_scaled(load(weights, bias_line + layer), one, change),
            )
            for position in range(begin, end):
                line = lines[position] + layer
                store(weights, line, add_scaled(load(weights, line), values[position], change))


@compiled
def _sum_layers(weights: Floats, first_lines: Ints) -> None:
    for feature in range(len(first_lines) - 1):
        first = first_lines[feature]
        for line in range(first + 1, first_lines[feature + 1]):
            store(
                weights, first, add_scaled(load(weights, first), np.float32(1), load(weights, line))
            )
