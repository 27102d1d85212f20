"""One-vs-rest squared-hinge SVM by dual coordinate descent, for sixteen labels at a time.

Rows may lie in nested layers. A row of depth `d` uses each feature's general weight and its first
`d` layer weights, which sit on the cache lines right after it. The result is their sum: the model
for a row that lies in every layer.
"""

from dataclasses import dataclass

import numpy as np

from chronotext._solvers.lanes import LANES, add_scaled, load, no_lanes, prefetch, store, zero_lines
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix, Floats, Ints, Mask, to_indptr
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map, raise_if_cancelled

# Rows are shuffled once, and then visited in short runs: nearly random, yet read in sequence.
_ROWS_PER_RUN = 32
_AHEAD = 64  # weights are fetched this many entries before their use
# Every row has the bias feature, so at full strength it would dominate every step.
BIAS_FEATURE = 0.3


@dataclass(frozen=True, eq=False)
class Layers:
    depths: Ints  # how many layers each row lies in
    strength: float  # of a feature in a layer, beside 1 for the general one


@dataclass(frozen=True, eq=False)
class ShuffledRows:
    """Shuffled, with lines of weights for columns, and with all else that a pass needs of them."""

    matrix: CSRMatrix
    targets: CSRMatrix
    depths: Ints
    share: np.float32
    ridge: Floats
    curvature: Floats

    def signs(self, labels: slice) -> Ints:
        """Rows x lanes: 1 for a member of the label, -1 for any other, and 0 in a spare lane."""
        targets, used = self.targets, np.arange(LANES) < labels.stop - labels.start
        members = np.flatnonzero(
            (labels.start <= targets.indices) & (targets.indices < labels.stop)
        )
        signs = np.tile(-used.astype(np.int8), (len(targets), 1))
        rows = np.searchsorted(targets.indptr, members, side="right") - 1
        signs[rows, targets.indices[members] - labels.start] = 1
        return signs


@dataclass(frozen=True)
class Svm:
    c: float = 0.6
    epochs: int = 3
    seed: int = 0
    tolerance: float = 0.02  # a row whose dual variables would all move by less is left alone
    prune_threshold: float = 0.01
    bias_feature: float = BIAS_FEATURE

    def fit(
        self,
        matrix: CSRMatrix,
        targets: CSRMatrix,
        sample_weights: Floats | None = None,
        layers: Layers | None = None,
        prior: Weights | None = None,
    ) -> Weights:
        """`targets` is rows x labels, with an entry for each member. The bias is regularised.

        Weights are drawn towards `prior` in place of zero, if it is given.
        """
        count, random = len(matrix), np.random.default_rng(self.seed)
        layers = layers or Layers(np.zeros(count, np.int64), 0)
        first_lines = _first_lines(matrix, layers.depths)
        rows = self.lay_out(matrix, targets, sample_weights, layers, first_lines, random)
        orders = [in_runs(count, random) for _ in range(self.epochs)]

        def fit_block(labels: slice) -> Weights:
            width, signs = labels.stop - labels.start, rows.signs(labels)
            weights, duals = zero_lines(first_lines[-1]), zero_lines(count)
            if prior is not None:
                prior.put_in_lines(labels, weights, first_lines)
                weights[first_lines[-2], :width] = prior.bias[labels] / self.bias_feature
            moving = np.ones(count, np.bool_)
            for epoch, order in enumerate(orders):
                raise_if_cancelled()
                # Settled rows are skipped, but looked at again now and then, and at the end.
                last = epoch == self.epochs - 1
                visited = order if epoch < 2 or epoch % 4 == 0 or last else order[moving[order]]
                self.descend(rows, signs, visited, (1, 1 - last), moving, duals, weights)
            return self.summed(weights, first_lines, width)

        return Weights.hstack(parallel_map(fit_block, chunks(targets.width, LANES), "Fitting"))

    # The steps of `fit`, which training on a cluster takes for one shard of the rows at a time.

    def lay_out(
        self, matrix: CSRMatrix, targets: CSRMatrix, sample_weights: Floats | None, layers: Layers,
        first_lines: Ints, random: np.random.Generator,
    ) -> ShuffledRows:  # fmt: skip
        count, share = len(matrix), np.float32(layers.strength**2)
        shuffle = random.permutation(count)
        depths = layers.depths[shuffle]
        rows = _in_lines(matrix, shuffle, first_lines, self.bias_feature)
        costs = self.c * (np.ones(count) if sample_weights is None else sample_weights[shuffle])
        ridge = (0.5 / np.maximum(costs, 1e-12)).astype(np.float32)
        squares = np.empty(count, np.float32)
        _add_squares(rows.indptr, rows.data, squares)
        curvature = (squares * (1 + share * depths) + ridge).astype(np.float32)
        return ShuffledRows(rows, targets.take(shuffle), depths, share, ridge, curvature)

    def descend(
        self, rows: ShuffledRows, signs: Ints, order: Ints, paces: tuple[float, float],
        moving: Mask, duals: Floats, weights: Floats,
    ) -> None:  # fmt: skip
        """One pass, in place. The share of each step that is taken goes evenly between `paces`."""
        _descend(
            rows.matrix.indptr, rows.matrix.indices, rows.matrix.data, rows.depths, rows.share,
            signs, rows.ridge, rows.curvature, order, np.float32(self.tolerance), float(paces[0]),
            float(paces[0] - paces[1]), moving, duals, weights, zero_lines(1),
        )  # fmt: skip

    def summed(self, weights: Floats, first_lines: Ints, width: int) -> Weights:
        """The model in the first `width` lanes of `weights`, which are used up."""
        _sum_layers(weights, first_lines)
        bias = weights[first_lines[-2], :width] * self.bias_feature
        return Weights.from_lines(weights, first_lines[:-2], bias, self.prune_threshold)


def _first_lines(matrix: CSRMatrix, depths: Ints) -> Ints:
    """Each feature's first line of weights.

    The bias is one more feature, which every row has. A feature gets no line for a layer in
    which it never occurs.
    """
    deepest = np.zeros(matrix.width + 1, np.uint8)
    _find_deepest(matrix.indptr, matrix.indices, depths, deepest)
    return to_indptr(deepest + 1)


def _in_lines(matrix: CSRMatrix, shuffle: Ints, first_lines: Ints, bias: float) -> CSRMatrix:
    starts = to_indptr(np.diff(matrix.indptr)[shuffle] + 1)
    lines, values = np.zeros(starts[-1] + _AHEAD, np.int32), np.empty(starts[-1], np.float32)
    source = matrix.indptr, matrix.indices, matrix.data, first_lines.astype(np.int32)

    def copy(part: slice) -> None:
        _copy_rows(*source, bias, shuffle[part], starts[part], lines, values)

    parallel_map(copy, chunks(len(matrix), 8192))
    return CSRMatrix(starts, lines, values, int(first_lines[-1]))


def in_runs(count: int, random: np.random.Generator) -> Ints:
    run = max(min(_ROWS_PER_RUN, count // 1000), 1)
    firsts = random.permutation(count // run + 2) * run - random.integers(run)
    rows = (firsts[:, None] + np.arange(run)).ravel()
    return rows[(rows >= 0) & (rows < count)]


@compiled
def _find_deepest(starts: Ints, columns: Ints, depths: Ints, deepest: Ints) -> None:
    for row in range(len(depths)):
        deepest[-1] = max(deepest[-1], depths[row])
        if depths[row]:
            for position in range(starts[row], starts[row + 1]):
                deepest[columns[position]] = max(deepest[columns[position]], depths[row])


@compiled
def _copy_rows(
    starts: Ints, columns: Ints, values: Floats, first_lines: Ints, bias: float,
    rows: Ints, places: Ints, new_lines: Ints, new_values: Floats,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        place = places[index]
        for position in range(starts[rows[index]], starts[rows[index] + 1]):
            new_lines[place], new_values[place] = first_lines[columns[position]], values[position]
            place += 1
        new_lines[place], new_values[place] = first_lines[-2], bias


@compiled
def _add_squares(starts: Ints, values: Floats, squares: Floats) -> None:
    for row in range(len(squares)):
        total = np.float32(0)
        for position in range(starts[row], starts[row + 1]):
            total += values[position] * values[position]
        squares[row] = total


@compiled
def _descend(
    starts: Ints, lines: Ints, values: Floats, depths: Ints, share: np.float32, signs: Ints,
    ridge: Floats, curvature: Floats, order: Ints, tolerance: np.float32, pace: float,
    fading: float, moving: Mask, duals: Floats, weights: Floats, steps: Floats,
) -> None:  # fmt: skip
    """One pass. Layer weights are kept times their strength, so that margins are plain sums."""
    for turn, row in enumerate(order):
        # Unsigned positions spare the check for negative ones.
        begin, end, depth = np.uint64(starts[row]), np.uint64(starts[row + 1]), depths[row]
        margins = no_lanes()
        for layer in range(depth + 1):
            for position in range(begin, end):
                prefetch(weights, lines[position + np.uint64(_AHEAD)] + layer)
                line = load(weights, lines[position] + layer)
                margins = add_scaled(margins, values[position], line)
        store(steps, 0, margins)

        movers, stiffness, reach = 0, ridge[row], np.float32(1) / curvature[row]
        for lane in range(LANES):
            sign, dual = np.float32(signs[row, lane]), duals[row, lane]
            step = max((sign * (sign - steps[0, lane]) - stiffness * dual) * reach, -dual)
            steps[0, lane] = step * sign
            movers += abs(step) > tolerance
        moving[row] = movers > 0
        if not movers:
            continue

        # Steps that fade to nothing average out the pull of the last few rows. That is worth
        # more than twice the passes.
        fade = np.float32(pace - fading * turn / len(order))
        for lane in range(LANES):
            steps[0, lane] *= fade
            duals[row, lane] += steps[0, lane] * np.float32(signs[row, lane])
        for layer in range(depth + 1):
            change = add_scaled(no_lanes(), share if layer else np.float32(1), load(steps, 0))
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
