"""Why a model does worse on later documents than on a random test set.

One model is tested on held-out old documents and on the newest ones. The old test set is then
weighted to resemble the new one, first in its labels and then also in how many of its words the
model never saw. The fall in score at each step is attributed to that cause. The remaining loss is
on documents with the same labels and equally familiar words, so the words have changed label.
"""

import numpy as np

from chronotext._analysis.drift import constants
from chronotext._analysis.drift.dataset import PeriodDataset, rarest_labels
from chronotext._analysis.drift.results import CAUSE_NAMES, Cause, Causes
from chronotext._data.dates import date_of
from chronotext._data.splits import past_and_future_fold
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._methods.base import FitContext
from chronotext._methods.fitting import fit_method
from chronotext._methods.plain import Plain
from chronotext._methods.shortlist import affordable
from chronotext._utils.arrays import Floats, Ints, Mask


def loss_causes(data: PeriodDataset, context: FitContext) -> Causes | None:
    """Split the loss by cause, or return None if too few documents precede the newest fifth."""
    random = np.random.default_rng(data.seed)
    split = past_and_future_fold(data.dataset.days, random)
    if split is None:
        return None
    is_tested, first_later_day = split
    train, test = data.take(~is_tested), data.take(is_tested)
    method = affordable(Plain(), train.labels)
    rule = method.decision_rules(train.labels)[0]
    predictions = fit_method(method, train.dataset, context).test(test.dataset, rule)

    is_unseen = train.presence.sum(0) < 2
    unseen_shares = test.presence @ is_unseen / test.presence.sum(1).clip(1)
    label_bins = rarest_labels(test.labels).clip(max=constants.MAX_LABELS) + 1
    unseen_bins = np.searchsorted(constants.UNSEEN_SHARE_BINS, unseen_shares)
    bins, strata = np.unique(np.stack([label_bins, unseen_bins]), axis=1, return_inverse=True)

    def scores_of(is_later: Mask) -> Floats:
        return _reweighted_scores(predictions, is_later, strata, bins[0], context.metric)

    is_later = predictions.days >= first_later_day
    scores = scores_of(is_later)
    shuffled = np.array(
        [scores_of(random.permutation(is_later)) for _ in range(constants.SHUFFLES)]
    )
    parts = zip(CAUSE_NAMES, -np.diff(scores), np.abs(np.diff(shuffled)).mean(0), strict=True)
    total_shuffled = float(np.abs(shuffled[:, 0] - shuffled[:, -1]).mean())
    return Causes(
        metric=context.metric,
        tested_from=date_of(first_later_day).isoformat(),
        past_score=float(scores[0]),
        future_score=float(scores[-1]),
        total=Cause("all", float(scores[0] - scores[-1]), total_shuffled),
        causes=[Cause(name, float(loss), float(noise)) for name, loss, noise in parts],
    )


def _reweighted_scores(
    predictions: OutOfTimePredictions,
    is_later: Mask,
    strata: Ints,
    stratum_labels: Ints,
    metric: str,
) -> Floats:
    """Return four scores: old documents, reweighted by label, also by unseen words, and new.

    A document's stratum is its rarest label together with how unfamiliar its words are.
    """
    count = len(stratum_labels)
    groups = np.where(is_later, strata + count, strata)
    counts = ConfusionCounts.from_labels(
        predictions.truth, predictions.predicted, groups, 2 * count
    )
    old_sizes, new_sizes = counts.documents.reshape(2, count)

    def importance_weights(pools: Ints) -> Floats:
        old, new = np.bincount(pools, old_sizes)[pools], np.bincount(pools, new_sizes)[pools]
        has_old = (old >= constants.MIN_OLD_DOCUMENTS) | (old >= constants.MIN_OLD_PER_NEW * new)
        # A stratum with too few old documents is scored by its new documents instead.
        return np.concatenate([np.where(has_old, new / old.clip(1), 0), np.where(has_old, 0, 1)])

    weights = [
        np.repeat([1, 0], count),
        importance_weights(stratum_labels),
        importance_weights(np.arange(count)),
        np.repeat([0, 1], count),
    ]
    return np.nan_to_num(counts.weighted_sums(np.stack(weights)).scores(metric))
