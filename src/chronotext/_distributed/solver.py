"""The SVM on shards: each block of sixteen labels meets one shard after another.

That is the very descent of one machine, so it needs no more passes. Different blocks are on
different workers at a time, and Dask moves the block or the shard, whichever is smaller.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from chronotext._distributed.executor import Remote, current_cluster
from chronotext._distributed.shards import Share
from chronotext._features.space import FeatureSpace
from chronotext._solvers.lanes import LANES, zero_lines
from chronotext._solvers.svm import Layers, ShuffledRows, Svm, in_runs
from chronotext._solvers.weights import Weights
from chronotext._utils.arrays import CSRMatrix, Floats, Ints
from chronotext._utils.parallel import chunks

Descent = tuple[Floats, Floats]  # a block's weights, and its dual variables on one shard


@dataclass(frozen=True)
class ShardedSvm:
    svm: Svm
    depth: int  # every feature has a line for each layer, so that all shards number lines alike

    def lay_out(
        self, space: FeatureSpace, share: Share, number: int, targets: CSRMatrix, costs: Floats,
        layers: Layers,
    ) -> ShuffledRows:  # fmt: skip
        matrix, lines = space.transform(share.documents()), self._first_lines(space.width + 1)
        random = np.random.default_rng([self.svm.seed, number])
        return self.svm.lay_out(matrix, targets, costs, layers, lines, random)

    def fit(self, shards: Sequence[Remote], label_count: int) -> Remote:
        """The `Weights`, from shards that `lay_out` has made."""
        cluster, random = current_cluster(), np.random.default_rng(self.svm.seed)
        route = [int(s) for _ in range(self.svm.epochs) for s in random.permutation(len(shards))]
        blocks, fitted = chunks(label_count, LANES), list[Remote]()
        with cluster.stage("Fitting", len(blocks) * (2 * len(route) + 1)) as submit:
            # No more blocks at a time than can be worked on: their weights are large.
            for wave in [blocks[some] for some in chunks(len(blocks), cluster.threads)]:
                last: list[Remote] = [None] * len(wave)
                duals: dict[tuple[int, int], Remote] = {}
                for step, shard in enumerate(route):
                    paces = self._paces(len(route) - step, len(shards))
                    for lane, labels in enumerate(wave):
                        # Waiting for the duals of the step before lets its weights be freed.
                        own, before = (duals.get((lane, s)) for s in (shard, route[step - 1]))
                        last[lane] = submit(
                            self.visit, shards[shard], labels, step, paces, last[lane], own, before
                        )
                        duals[lane, shard] = submit(itemgetter(1), last[lane])
                fitted += [submit(self.finish, *each) for each in zip(last, wave, strict=True)]
        return cluster.submit(Weights.hstack, fitted)

    def visit(
        self, rows: ShuffledRows, labels: slice, step: int, paces: tuple[float, float],
        last: Descent | None, old_duals: Floats | None, _awaited: object,
    ) -> Descent:  # fmt: skip
        count = len(rows.matrix)
        weights, duals = zero_lines(rows.matrix.width), zero_lines(count)
        if last is not None:
            weights[:] = last[0]
        if old_duals is not None:
            duals[:] = old_duals
        order = in_runs(count, np.random.default_rng([self.svm.seed, step]))
        moving = np.ones(count, np.bool_)
        self.svm.descend(rows, rows.signs(labels), order, paces, moving, duals, weights)
        return weights, duals

    def finish(self, last: Descent, labels: slice) -> Weights:
        lines = self._first_lines(len(last[0]) // (self.depth + 1))
        return self.svm.summed(last[0].copy(), lines, labels.stop - labels.start)

    def _first_lines(self, features: int) -> Ints:
        return np.arange(features + 1) * (self.depth + 1)

    @staticmethod
    def _paces(steps_left: int, shards: int) -> tuple[float, float]:
        """Steps fade to nothing over the last pass, as on one machine.

        >>> [ShardedSvm._paces(left, 2) for left in (3, 2, 1)]
        [(1, 1.0), (1.0, 0.5), (0.5, 0.0)]
        """
        return min(steps_left / shards, 1), min((steps_left - 1) / shards, 1)
