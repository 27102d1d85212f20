"""Counts of right and wrong labels, and the metrics that follow from them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from chronotext._data.labels import Labels
from chronotext._evaluation.ranking import MAX_RANK, RANKING_METRICS, ranking_sums
from chronotext._utils.arrays import ByDocument, Floats, Ints, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option


class _MetricNames(dict[str, str]):
    """A dict of the four standard metrics, in which a ranking metric can be looked up too."""

    def __missing__(self, metric: str) -> str:
        return str(RANKING_METRICS[metric])


# Each metric's key, and its name in a sentence.
METRICS = _MetricNames(
    accuracy="accuracy", micro_f1="micro F1", macro_f1="macro F1", weighted_f1="weighted F1"
)


def resolve_metric(name: str | None, multi_label: bool) -> str:
    """Return the key of the metric that the user named, or of the default metric."""
    if name is None:
        return "micro_f1" if multi_label else "weighted_f1"
    metric = str(name).lower().replace("-", "_").replace(" ", "_").replace("@", "_at_")
    if metric not in METRICS and metric not in RANKING_METRICS:
        raise ChronotextError(
            f'{option("metric")}: "{name}" is unknown. Choose from {", ".join(METRICS)}; or '
            f"precision_at_K, recall_at_K, hit_rate_at_K or ndcg_at_K, with K from 1 to {MAX_RANK}."
        )
    return metric


@dataclass(frozen=True, eq=False)
class ConfusionCounts:
    """The counts behind every metric, as groups of documents x labels.

    A metric has one value for each group, which is NaN where the metric is undefined.
    """

    true_positives: Floats
    support: Floats  # true positives + false negatives
    predicted: Floats  # true positives + false positives
    exact_matches: Floats  # by group: the documents with all their labels right
    documents: Floats  # by group
    ranking: Floats  # by group: the table of `ranking_sums`

    @classmethod
    def from_labels(
        cls,
        truth: Labels,
        predicted: Labels,
        groups: Ints | None = None,
        group_count: int = 1,
        weights: Floats | None = None,
    ) -> "ConfusionCounts":
        """Count by group. `truth` and `predicted` must number the labels alike: see `reindex`."""
        width = max(len(truth.names), len(predicted.names))
        groups = np.zeros(len(truth), np.int64) if groups is None else groups

        def count(rows: Ints, labels: Ints) -> Floats:
            by_row = None if weights is None else weights[rows]
            cells = np.bincount(groups[rows] * width + labels, by_row, group_count * width)
            return cells.reshape(group_count, width).astype(float)

        correct = is_correct(truth, predicted)
        correct_counts = np.bincount(predicted.row_indices[correct], minlength=len(truth))
        exact = (correct_counts == truth.sizes) & (correct_counts == predicted.sizes)
        return cls(
            true_positives=count(predicted.row_indices[correct], predicted.ids[correct]),
            support=count(truth.row_indices, truth.ids),
            predicted=count(predicted.row_indices, predicted.ids),
            exact_matches=np.bincount(
                groups, exact if weights is None else exact * weights, group_count
            ).astype(float),
            documents=np.bincount(groups, weights, group_count).astype(float),
            ranking=ranking_sums(truth, predicted, groups, group_count, weights),
        )

    def only_for(self, metric: str) -> "ConfusionCounts":
        """Sum the counts over the labels, which saves time, unless the metric needs each label."""
        if metric in ("macro_f1", "weighted_f1"):
            return self
        by_label = "true_positives", "support", "predicted"
        return replace(self, **{key: getattr(self, key).sum(1, keepdims=True) for key in by_label})

    def weighted_sums(self, weights: Floats) -> "ConfusionCounts":
        """Return a weighted sum of the groups for each row of `weights`."""
        sums = {
            name: np.einsum("ng,g...->n...", weights, counts) for name, counts in vars(self).items()
        }
        return ConfusionCounts(**sums)

    def take(self, group: int) -> "ConfusionCounts":
        return ConfusionCounts(**{name: counts[[group]] for name, counts in vars(self).items()})

    def total(self) -> "ConfusionCounts":
        return self.weighted_sums(np.ones((1, len(self.documents))))

    def leave_one_out(self) -> "ConfusionCounts":
        """Return the jackknife replicates: the total without each group in turn."""
        return ConfusionCounts(**{name: each.sum(0) - each for name, each in vars(self).items()})

    @property
    def precision(self) -> Floats:
        return ratio(self.true_positives, self.predicted)

    @property
    def recall(self) -> Floats:
        return ratio(self.true_positives, self.support)

    @property
    def f1(self) -> Floats:
        return ratio(2 * self.true_positives, self.support + self.predicted)

    def scores(self, metric: str) -> Floats:
        """Return the metric of each group. Macro F1 averages over the labels that truly occur."""
        if metric in RANKING_METRICS:
            return ratio(self.ranking[:, *RANKING_METRICS[metric].cell], self.documents)
        if metric == "accuracy":
            return ratio(self.exact_matches, self.documents)
        if metric == "micro_f1":
            labels = self.support.sum(1) + self.predicted.sum(1)
            return ratio(2 * self.true_positives.sum(1), labels)
        weights = self.support if metric == "weighted_f1" else np.sign(self.support)
        return ratio((np.nan_to_num(self.f1) * weights).sum(1), weights.sum(1))

    def score(self, metric: str) -> float:
        """Return the metric of all the groups together."""
        return float(self.total().scores(metric)[0])


@dataclass(frozen=True, eq=False)
class DocumentCounts(ByDocument):
    """The counts behind micro F1 for each document: observed, or expected from probabilities.

    For a ranking metric, `true_positives` holds each document's value, and the other counts are 1.
    """

    true_positives: Floats
    predicted: Floats
    support: Floats

    @classmethod
    def of_values(cls, values: Floats) -> "DocumentCounts":
        return cls(values, np.ones(len(values)), np.ones(len(values)))

    @classmethod
    def observed(cls, truth: Labels, predicted: Labels, metric: str = "") -> "DocumentCounts":
        """Count for `metric` if that is a ranking metric, and otherwise for micro F1."""
        if metric in RANKING_METRICS:
            return cls.of_values(RANKING_METRICS[metric].observed(truth, predicted))
        correct = np.bincount(predicted.row_indices, is_correct(truth, predicted), len(predicted))
        return cls(correct.astype(float), predicted.sizes.astype(float), truth.sizes.astype(float))

    def weighted(self, weights: Floats) -> "DocumentCounts":
        return DocumentCounts(*(counts * weights for counts in vars(self).values()))

    @property
    def sizes(self) -> Floats:
        """Each document's part of the denominator of micro F1."""
        return (self.predicted + self.support) / 2

    @property
    def score(self) -> float:
        """Micro F1, which is accuracy where each document has one label."""
        return float(self.true_positives.sum() / max(self.sizes.sum(), 1e-9))

    @property
    def standard_error(self) -> float:
        """The binomial standard error of an expected `score`, assuming exact probabilities."""
        precisions = self.true_positives / np.maximum(self.predicted, 1)
        variances = (self.true_positives * (1 - precisions)).clip(0)
        return float(np.sqrt(variances.sum()) / max(self.sizes.sum(), 1))


def is_correct(truth: Labels, predicted: Labels) -> Mask:
    """Return, for each of `predicted.ids`, whether its document truly has that label."""
    width = max(len(truth.names), len(predicted.names))
    true_cells = np.append(np.sort(truth.row_indices * width + truth.ids, kind="stable"), -1)
    cells = predicted.row_indices * width + predicted.ids
    return np.asarray(true_cells[np.searchsorted(true_cells[:-1], cells)] == cells)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Return the quotient, with NaN where the denominator is not positive."""
    divisor = np.where(np.asarray(denominator) > 0, denominator, np.nan)
    return np.asarray(np.asarray(numerator) / divisor)
