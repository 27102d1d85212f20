"""A model's answers at the upper levels of its hierarchy, which agree with one another.

A label's score there is the logarithm of the summed probabilities of the labels under it. The best
label of the model puts its ancestor first at every level, and one threshold serves all the levels.
So whatever is given at one level has its parent given at the level above.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from chronotext._data.splits import evenly_spaced
from chronotext._evaluation import constants
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.metrics import DocumentCounts
from chronotext._evaluation.predictions import OutOfTimePredictions, Predictions
from chronotext._evaluation.reference import ReferenceStats
from chronotext._evaluation.routing import PrecisionCurve
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._io.hierarchy import Hierarchy
from chronotext._solvers.neighbours import nearest
from chronotext._utils.arrays import CSRMatrix, Floats, Ints
from chronotext._utils.serialisation import (
    State,
    Stored,
    StoredArray,
    Within,
    check_stored,
)

_MIN_SUM = 1e-6


@dataclass(frozen=True, eq=False)
class Level(Stored):
    """What the back-test showed at one level."""

    labels: tuple[str, ...]  # at the time of the back-test; an update may add others
    calibration: Calibration
    reference: ReferenceStats

    @classmethod
    def from_state(cls, state: State, /, **given: Any) -> Self:
        return super().from_state(state, label_count=len(state["labels"]))

    def check_stored(self) -> None:
        self.calibration.check_stored()


@dataclass(frozen=True, eq=False)
class Levels(Stored):
    """The levels above a model's own labels, from the top down."""

    upper: list[Level]
    rule: DecisionRule
    # For each level, the model's own too: each back-test document's confidence, its number of
    # labels and of correct labels. The shape is levels x 3 x documents.
    tested: Annotated[Floats, StoredArray(np.float32, None, 3, None), Within(0)]

    @classmethod
    def fit(
        cls,
        hierarchy: Hierarchy,
        names: tuple[str, ...],
        folds: Sequence[OutOfTimePredictions],
        rule: DecisionRule,
        calibration: Calibration,
        metric: str,
    ) -> "Levels":
        """Replay the folds through the model's `rule` and `calibration`, and then up the levels."""
        count, multi_label = max(hierarchy.depth(names) - 1, 1), calibration.multi_label
        nodes = [labels for labels, _ in hierarchy.ancestors(names, count)]
        rules = [
            replace(rule, offset=0.0, relative=0.0, threshold=float(np.log(threshold)))
            for threshold in constants.LEVEL_THRESHOLDS
        ]
        if not folds:
            plain = Calibration(multi_label, inverse_temperature=1.0)
            untested = [Level(n, plain, ReferenceStats.untested(np.zeros(len(n)))) for n in nodes]
            return cls(untested, rules[0], np.zeros((count + 1, 3, 0), np.float32))

        folds = [f.take(evenly_spaced(len(f), constants.LEVEL_DOCUMENTS)) for f in folds]
        own = [calibration.replay(fold, rule) for fold in folds]
        by_fold = [_LiftedFold.of(f, p, hierarchy, count) for f, p in zip(folds, own, strict=True)]
        by_level = list(zip(*by_fold, strict=True))
        level_rule = _best_rule(rules, by_level) if multi_label else rules[0]

        upper, tested = [], []
        for labels, lifted in zip(nodes, by_level, strict=True):
            level_folds = [each.predictions(level_rule) for each in lifted]
            fitted = Calibration.fit(level_folds, level_rule, multi_label)
            reference = ReferenceStats.fit(level_folds, level_rule, fitted, labels, metric)
            upper.append(Level(labels, fitted, reference))
            tested.append(
                _outcomes(level_folds, [fitted.replay(f, level_rule) for f in level_folds])
            )
        return cls(upper, level_rule, np.array([*tested, _outcomes(folds, own)], np.float32))

    @property
    def depth(self) -> int:
        """The number of levels, with the model's own."""
        return len(self.upper) + 1

    def min_confidences(self, min_precision: float) -> list[float]:
        """Return the confidence at which a document is answered at each level, from the top down.

        A level is judged only on the documents that no deeper level answered, which are harder than
        the rest. The precision must hold for these documents, and also for their newest third. If
        no confidence reaches it, the level's threshold is infinite.
        """
        count = self.tested.shape[2]
        is_recent = np.arange(count) >= count - max(count // 3, constants.REFERENCE_DOCUMENTS)
        is_left, thresholds = np.ones(count, np.bool_), []
        for outcomes in self.tested[::-1]:
            points = [
                PrecisionCurve.of_documents(*outcomes[:, rows]).operating_point(min_precision)
                for rows in (is_left, is_left & is_recent)
            ]
            thresholds.append(max(point.min_confidence if point else np.inf for point in points))
            is_left &= outcomes[0] < thresholds[-1]
        return thresholds[::-1]

    def check_stored(self) -> None:
        rule = self.rule
        check_stored(self.upper and len(self.tested) == len(self.upper) + 1, "levels")
        check_stored((self.tested[:, 0] <= 1).all(), "levels")
        check_stored(0 <= rule.min_labels <= 1 <= rule.max_labels, "decision rule")
        check_stored(rule.min_labels + rule.max_labels > 1 and rule.threshold <= 0, "decision rule")


def lift(own: Predictions, parents: Ints, rule: DecisionRule) -> ScoreMatrix:
    """Return the scores at the level where label `i` is under `parents[i]`."""
    labels, values = own.labels, own.probabilities.values.astype(np.float32)
    # A given label lifts its ancestors over the threshold, unless it is given only for being best.
    is_chosen = labels.sizes[labels.row_indices] > rule.min_labels
    cells = labels.row_indices[is_chosen], own.probabilities.columns_of(labels)[is_chosen]
    values[cells] = np.maximum(values[cells], 1.001 * np.exp(rule.threshold))

    # A bonus puts the best label's ancestor first. Other nodes are then capped at its sum.
    rows, bonus = np.arange(len(values)), values.sum(1) + 1
    best = own.probabilities.values.argmax(1)
    nodes = parents[own.probabilities.labels]
    best_sum = (values * (nodes == nodes[rows, best, None])).sum(1, keepdims=True)
    values[rows, best] += bonus

    count, indptr = int(parents.max()) + 1, np.arange(len(values) + 1) * values.shape[1]
    identity = CSRMatrix(
        np.arange(count + 1), np.arange(count, dtype=np.int32), np.ones(count, np.float32), count
    )
    queries = CSRMatrix(indptr, nodes.flatten(), values.ravel(), count)
    shortlist, sums = nearest(queries, identity, constants.LEVEL_SHORTLIST_SIZE)
    return ScoreMatrix(np.log(np.minimum(sums, best_sum).clip(_MIN_SUM)), count, shortlist)


def level_prior(prior: Floats, parents: Ints) -> Floats:
    """Return about what share of the documents has each label of a level."""
    return np.bincount(parents, prior).clip(max=1.0).astype(float)


@dataclass(frozen=True, eq=False)
class _LiftedFold:
    """A fold with its true labels at one level, and the model's own predictions."""

    fold: OutOfTimePredictions
    own: Predictions
    names: tuple[str, ...]
    parents: Ints

    @classmethod
    def of(
        cls, fold: OutOfTimePredictions, own: Predictions, hierarchy: Hierarchy, count: int
    ) -> list["_LiftedFold"]:
        """Return the fold at each of the top `count` levels."""
        lifted, known = [], len(fold.predicted.names)
        # The true labels are numbered like the model's, with the unseen ones after.
        for names, parents in hierarchy.ancestors(fold.truth.names, count):
            truth = fold.truth.merge(names, parents)
            at_level = replace(fold, truth=truth, prior=level_prior(fold.prior, parents[:known]))
            lifted.append(cls(at_level, own, names[: len(at_level.prior)], parents[:known]))
        return lifted

    def predictions(self, rule: DecisionRule) -> OutOfTimePredictions:
        scores = lift(self.own, self.parents, rule)
        predicted = rule.apply(scores, self.fold.prior, self.names)
        return replace(self.fold, predicted=predicted, scores=scores)


def _best_rule(
    rules: list[DecisionRule], by_level: Sequence[Sequence[_LiftedFold]]
) -> DecisionRule:
    """Return the rule with the best mean micro F1 over the levels."""
    lowest, totals = min(rules, key=lambda rule: rule.threshold), np.zeros(len(rules))
    for folds in by_level:
        scores = [fold.predictions(lowest).score_rules(rules, "micro_f1") for fold in folds]
        totals += np.average(scores, 0, [each.fold.row_weights.sum() for each in folds])
    return rules[int(totals.round(9).argmax())]


def _outcomes(folds: Sequence[OutOfTimePredictions], predictions: Sequence[Predictions]) -> Floats:
    parts = []
    for fold, each in zip(folds, predictions, strict=True):
        counts = DocumentCounts.observed(fold.truth, each.labels)
        parts.append([each.confidence, counts.predicted, counts.true_positives])
    return np.concatenate(parts, axis=1)
