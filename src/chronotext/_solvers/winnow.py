"""Balanced Winnow with a thick threshold (Dagan et al., 1997), for sixteen labels at a time.

Each term has a positive and a negative weight for each label, and a document scores the sum of
their differences times the terms' strengths. Only mistakes change weights, by multiplying them.
"""

from dataclasses import dataclass

import numpy as np

from chronotext._solvers.lanes import LANES, add_scaled, load, no_lanes, store, zero_lines
from chronotext._solvers.weights import FilledWeights, Weights
from chronotext._utils.arrays import CSRMatrix, Floats, Ints, Mask
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map, raise_if_cancelled

# Far beyond what the paper's settings reach, and low enough that no setting overflows float32.
_HEAVIEST = np.float32(1e4)


@dataclass(frozen=True)
class BalancedWinnow:
    alpha: float = 1.02
    beta: float = 0.98
    theta_plus: float = 2.0
    theta_minus: float = 0.5
    epochs: int = 10
    seed: int = 0
    # Mistakes move about two weights in five, so many labels would give an all but dense matrix.
    max_weights: int = 25_000_000

    def fit(
        self, matrix: CSRMatrix, targets: CSRMatrix, sample_weights: Floats | None = None
    ) -> FilledWeights:
        """A row of weight 2 changes the weights as much as two mistakes would."""
        count = len(matrix)
        # So that the average document scores 1.
        start = np.float32(count / (matrix.data.sum(dtype=float) or count))
        powers = np.ones(count) if sample_weights is None else sample_weights
        factors = np.power([self.alpha, self.beta], powers[:, None]).astype(np.float32)
        random = np.random.default_rng(self.seed)
        orders = [random.permutation(count) for _ in range(self.epochs)]
        rows, thresholds = targets.row_indices, (self.theta_plus, self.theta_minus)

        def fit_block(labels: slice) -> Weights:
            width = labels.stop - labels.start
            inside = (targets.indices >= labels.start) & (targets.indices < labels.stop)
            members = np.zeros((count, width), np.bool_)
            members[rows[inside], targets.indices[inside] - labels.start] = True
            net, negative = zero_lines(matrix.width), zero_lines(matrix.width)
            net[:] = negative[:] = start
            for order in orders:
                raise_if_cancelled()
                data = matrix.indptr, matrix.indices, matrix.data, members, factors
                if not _correct(*data, order, *thresholds, net, negative, zero_lines(1)):
                    break
            net -= start
            least = _least_kept(net[:, :width], self.max_weights * width // targets.width)
            return Weights.from_lines(net, np.arange(matrix.width), np.zeros(width), least)

        moved = Weights.hstack(parallel_map(fit_block, chunks(targets.width, LANES), "Fitting"))
        return FilledWeights(moved.by_feature, moved.bias, np.full(targets.width, start))


def _least_kept(moves: Floats, most: int) -> float:
    """The size that no more than `most` of the `moves` exceed."""
    if moves.size <= most:
        return 0
    return float(np.partition(np.abs(moves).ravel(), -most - 1)[-most - 1])


@compiled
def _correct(
    starts: Ints, columns: Ints, values: Floats, members: Mask, factors: Floats, order: Ints,
    theta_plus: float, theta_minus: float, net: Floats, negative: Floats, scores: Floats,
) -> int:  # fmt: skip
    """One pass; counts its mistakes. Scoring reads only `net`, the positive minus the negative."""
    mistakes = 0
    for row in order:
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        total = no_lanes()
        for position in range(begin, end):
            total = add_scaled(total, values[position], load(net, columns[position]))
        store(scores, 0, total)
        for lane in range(members.shape[1]):
            if members[row, lane] and scores[0, lane] < theta_plus:
                for_positive, for_negative = factors[row, 0], factors[row, 1]
            elif not members[row, lane] and scores[0, lane] > theta_minus:
                for_positive, for_negative = factors[row, 1], factors[row, 0]
            else:
                continue
            mistakes += 1
            for position in range(begin, end):
                term = np.uint32(columns[position])
                positive = min((net[term, lane] + negative[term, lane]) * for_positive, _HEAVIEST)
                negative[term, lane] = min(negative[term, lane] * for_negative, _HEAVIEST)
                net[term, lane] = positive - negative[term, lane]
    return mistakes
