"""From a model's record to its figures. Training and updating both end here."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.levels import Levels
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.ranking import MAX_RANK, RANKING_METRICS, top_columns
from chronotext._evaluation.record import Record
from chronotext._evaluation.reference import ReferenceStats
from chronotext._io.hierarchy import Hierarchy
from chronotext._model.history import MIN_EXAMPLES, History, WeakLabel
from chronotext._utils.arrays import Floats

_WEAK_LABELS_KEPT = 5
_MIN_WEAK_LABEL_SHARE = 0.005  # of the tested documents; rarer labels are weak as a rule


class Figures(NamedTuple):
    """The fields of a `Model` that are functions of its record. The forecast is separate."""

    calibration: Calibration
    reference: ReferenceStats
    levels: Levels | None
    history: History

    @classmethod
    def of(
        cls,
        record: Record,
        rule: DecisionRule,
        labels: tuple[str, ...],
        prior: Floats,
        history: History,
        hierarchy: Hierarchy | None,
    ) -> "Figures":
        metric, folds = history.metric, record.measuring(rule)
        calibration = Calibration.fit(record.calibrating(rule), rule, history.multi_label, metric)
        levels = None
        if hierarchy:
            levels = Levels.fit(hierarchy, labels, folds, rule, calibration, metric)
        if not folds:
            return cls(calibration, ReferenceStats.untested(prior), levels, history)
        shifting = record.shifting_labels
        reference = ReferenceStats.fit(folds, rule, calibration, labels, metric, shifting)
        pooled = OutOfTimePredictions.concatenate(folds)
        # The record ranks labels by score, and `predict` does so only in these two cases.
        ranks_by_score = metric in RANKING_METRICS or folds[-1].kept_scores.is_shortlisted
        shows_hit_rate = ranks_by_score and len(labels) > 5
        majority = OutOfTimePredictions.concatenate([*map(_always_commonest, folds)])
        history = replace(
            history,
            majority_score=float(np.nan_to_num(majority.score(metric))),
            routable_share=reference.routable_share,
            hit_rate_at_5=pooled.score("hit_rate_at_5") if shows_hit_rate else None,
            weakest_labels=_weakest_labels(pooled),
        )
        return cls(calibration, reference, levels, history)


def _always_commonest(fold: OutOfTimePredictions) -> OutOfTimePredictions:
    """Return the predictions of always giving the label that was commonest lately."""
    ids = np.full(len(fold), fold.prior.argmax(), np.int32)
    ranking = np.tile(top_columns(fold.prior[None], MAX_RANK), (len(fold), 1))
    indptr = np.arange(len(fold) + 1)
    return replace(fold, predicted=replace(fold.predicted, indptr=indptr, ids=ids, ranking=ranking))


def _weakest_labels(tested: OutOfTimePredictions) -> list[WeakLabel]:
    """Return the labels with the lowest F1, from the worse half of the well-tested ones."""
    support, f1 = tested.truth.counts(), tested.counts().f1[0]
    enough = np.flatnonzero(support >= max(MIN_EXAMPLES, _MIN_WEAK_LABEL_SHARE * len(tested)))
    weakest = enough[np.argsort(f1[enough], kind="stable")][: (len(enough) + 1) // 2]
    return [
        WeakLabel(tested.truth.names[label], int(support[label]), float(f1[label]))
        for label in weakest[:_WEAK_LABELS_KEPT]
    ]
