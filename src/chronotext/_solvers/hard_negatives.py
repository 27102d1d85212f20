"""The one-vs-rest SVM for very many labels: each is fitted only on the rows that could confuse it.

Labels go in blocks of sixteen similar ones. A block is fitted on its labels' own rows and on the
hard negatives: the rows that have one of its labels among their nearest centroids. A row lies in
a bounded number of blocks, so the work grows with the rows, and hardly with the labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chronotext._solvers.centroids import Centroids
from chronotext._solvers.lanes import LANES
from chronotext._solvers.neighbours import keep_largest, similar_groups, transpose
from chronotext._solvers.svm import NEGATIVE_MARGIN, Layers, Svm
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRArrays, CSRMatrix, Floats, Ints
from chronotext._utils.compiled import compiled
from chronotext._utils.parallel import chunks, parallel_map, using_threads

_GROUPING_FEATURES = 60  # Set by hand, for speed: only a centroid's largest features group it.
_BLOCKS_PER_JOB = 16

FittedBlock = tuple[CSRMatrix, Floats]  # its labels' weights, as labels x features, and biases


@dataclass(frozen=True, eq=False)
class LabelBlocks:
    """Blocks of labels, and the rows that each is fitted on."""

    labels: Sequence[Ints]
    rows: Sequence[Ints]  # sorted

    @classmethod
    def find(
        cls,
        labels: Sequence[Ints],
        centroids: Centroids,
        matrix: CSRMatrix,
        targets: CSRMatrix,
        negatives: int,
    ) -> "LabelBlocks":
        """Put each row in the blocks of its own labels, and of its `negatives` nearest ones."""
        count, block_of = len(matrix), np.empty(targets.width, np.int64)
        block_of[np.concatenate(labels)] = np.repeat(range(len(labels)), [*map(len, labels)])
        near, _ = centroids.nearest(matrix, negatives)
        own_cells = block_of[targets.indices] * count + targets.row_indices
        cells = np.sort(np.append(block_of[near] * count + np.arange(count)[:, None], own_cells))
        cells = cells[np.diff(cells, prepend=-1) > 0]
        starts = np.searchsorted(cells, np.arange(1, len(labels)) * count)
        return cls(labels, np.split(cells % max(count, 1), starts))

    def take(self, blocks: slice) -> "LabelBlocks":
        return LabelBlocks(self.labels[blocks], self.rows[blocks])


def group_labels(centroids: Centroids, seed: int) -> list[Ints]:
    """Return blocks of labels with similar centroids. Such labels share their hard negatives."""
    return similar_groups(keep_largest(centroids.by_label, _GROUPING_FEATURES), LANES, seed)


@dataclass(frozen=True)
class HardNegativeSvm(Svm):
    """A label has weights only for the features of its block's own rows, and of its prior."""

    blocks: LabelBlocks = field(kw_only=True)

    def fit(
        self,
        matrix: CSRMatrix,
        targets: CSRMatrix,
        sample_weights: Floats | None = None,
        layers: Layers | None = None,
        prior: Weights | None = None,
        description: str | None = "Fitting",
    ) -> Weights:
        """Like `Svm.fit`. The default prior has a negative bias, which rejects unvisited rows."""
        parts = self.fit_blocks(matrix, targets, sample_weights, layers, prior, description)
        return join_blocks(parts, self.blocks.labels)

    def fit_blocks(
        self,
        matrix: CSRMatrix,
        targets: CSRMatrix,
        sample_weights: Floats | None = None,
        layers: Layers | None = None,
        prior: Weights | None = None,
        description: str | None = "Fitting",
    ) -> list[FittedBlock]:
        """Fit the blocks, which need not hold all the labels."""
        if prior is None:
            no_weights = CSRMatrix.empty(matrix.width, targets.width)
            prior = Weights(no_weights, np.full(targets.width, NEGATIVE_MARGIN, np.float32))
        members, start, biases = transpose(targets), prior.by_label, prior.bias
        row_weights = np.ones(len(matrix)) if sample_weights is None else sample_weights
        all_layers = layers or Layers.none(len(matrix))

        def fit_block(labels: Ints, rows: Ints, columns: Ints) -> FittedBlock:
            own, old = members.take(labels), start.take(labels)
            if not len(rows):
                return old, biases[labels]
            features, local = _narrow(matrix, rows, own.indices, old.indices, columns)
            old = replace(old, indices=columns[old.indices], width=len(features))
            columns[features] = -1
            places = np.searchsorted(rows, own.indices).astype(np.int32)
            fitted = Svm.fit(
                self,
                local,
                transpose(replace(own, indices=places, width=len(rows))),
                row_weights[rows],
                replace(all_layers, depths=all_layers.depths[rows]),
                Weights(transpose(old), biases[labels]),
                description=None,
            )
            weights = fitted.by_label
            widened = replace(weights, indices=features[weights.indices], width=matrix.width)
            return widened, fitted.bias

        def fit_job(job: slice) -> list[FittedBlock]:
            blocks, columns = self.blocks.take(job), np.full(matrix.width, -1, np.int32)
            with using_threads(1):
                pairs = zip(blocks.labels, blocks.rows, strict=True)
                return [fit_block(labels, rows, columns) for labels, rows in pairs]

        jobs = parallel_map(fit_job, chunks(len(self.blocks.labels), _BLOCKS_PER_JOB), description)
        return [part for job in jobs for part in job]


def join_blocks(parts: Sequence[FittedBlock], labels: Sequence[Ints]) -> Weights:
    """Return the weights of all the labels, from what `fit_blocks` gave for these blocks."""
    order = np.concatenate(labels).astype(np.int32)
    by_feature = transpose(CSRMatrix.vstack([weights for weights, _ in parts]))
    bias = np.empty(len(order), np.float32)
    bias[order] = np.concatenate([biases for _, biases in parts])
    return Weights(replace(by_feature, indices=order[by_feature.indices]), bias)


def _narrow(
    matrix: CSRMatrix, rows: Ints, own_rows: Ints, other_features: Ints, columns: Ints
) -> tuple[Ints, CSRMatrix]:
    """Return the features of `own_rows` with `other_features`, and `rows` in only these columns.

    `columns` must be all -1. On return it maps each of these features to its new column.
    """
    capacity = int((matrix.indptr[rows + 1] - matrix.indptr[rows]).sum()) + 1
    features = np.empty(capacity + len(other_features), np.int32)
    count = _number_features(matrix.arrays(), own_rows, other_features, columns, features)
    narrow = CSRMatrix.empty(len(rows), count, capacity)
    _copy_columns(matrix.arrays(), rows, columns, narrow.arrays())
    return features[:count], narrow.trimmed()


@compiled
def _number_features(
    matrix: CSRArrays, rows: Ints, others: Ints, columns: Ints, features: Ints
) -> int:
    indptr, indices, _ = matrix
    count = 0
    for place in range(len(rows) + 1):
        found = (
            indices[indptr[rows[place]] : indptr[rows[place] + 1]] if place < len(rows) else others
        )
        for feature in found:
            if columns[feature] < 0:
                columns[feature], features[count] = count, feature
                count += 1
    return count


@compiled
def _copy_columns(matrix: CSRArrays, rows: Ints, columns: Ints, narrow: CSRArrays) -> None:
    indptr, indices, data = matrix
    new_indptr, new_indices, new_data = narrow
    count = 0
    for place, row in enumerate(rows):
        # Unsigned indices spare Numba's check for negative ones.
        for position in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = columns[np.uint32(indices[position])]
            # Always written and only sometimes kept: a branch would often be mispredicted.
            new_indices[np.uint64(count)], new_data[np.uint64(count)] = column, data[position]
            count += 1 if column >= 0 else 0
        new_indptr[place + 1] = count
