"""Scores of predicted labels against true ones."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Flags, Floats, Ints
from chronotext._base.errors import ChronotextError
from chronotext._corpus.labels import Labels

METRICS = {
    "accuracy": "accuracy",
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
}


def choose_metric(name: str | None, multi_label: bool) -> str:
    if name is None:
        return "micro_f1" if multi_label else "weighted_f1"
    metric = str(name).lower().replace("-", "_").replace(" ", "_")
    if metric not in METRICS:
        raise ChronotextError(f'--metric: "{name}" is unknown. Choose from {", ".join(METRICS)}.')
    return metric


@dataclass(frozen=True, eq=False)
class Tally:
    """The counts behind every score, as groups of documents x labels.

    Scores come one for each group, and are NaN where they are undefined.
    """

    hits: Floats
    support: Floats
    given: Floats
    exact: Floats  # documents with all their labels right, by group
    documents: Floats

    @classmethod
    def of(
        cls, truth: Labels, predicted: Labels, groups: Ints | None = None, group_count: int = 1
    ) -> "Tally":
        """The names of one of the two must begin with those of the other: see `numbered_like`."""
        width = max(len(truth.names), len(predicted.names))
        groups = np.zeros(len(truth), np.int64) if groups is None else groups

        def count(rows: Ints, labels: Ints) -> Floats:
            cells = np.bincount(groups[rows] * width + labels, minlength=group_count * width)
            return cells.reshape(group_count, width).astype(float)

        right = are_right(truth, predicted)
        right_counts = np.bincount(predicted.rows[right], minlength=len(truth))
        exact = (right_counts == truth.sizes) & (right_counts == predicted.sizes)
        return cls(
            count(predicted.rows[right], predicted.ids[right]),
            count(truth.rows, truth.ids),
            count(predicted.rows, predicted.ids),
            np.bincount(groups, exact, group_count).astype(float),
            np.bincount(groups, minlength=group_count).astype(float),
        )

    def mixed(self, weights: Floats) -> "Tally":
        """New groups, as weighted sums of these: for totals, jackknives and bootstraps."""
        parts = self.hits, self.support, self.given, self.exact, self.documents
        return Tally(*(np.einsum("ng,g...->n...", weights, part) for part in parts))

    def total(self) -> "Tally":
        return self.mixed(np.ones((1, len(self.documents))))

    def leaving_each_out(self) -> "Tally":
        return self.mixed(1 - np.eye(len(self.documents)))

    @property
    def precision(self) -> Floats:
        return _ratio(self.hits, self.given)

    @property
    def recall(self) -> Floats:
        return _ratio(self.hits, self.support)

    @property
    def f1(self) -> Floats:
        return _ratio(2 * self.hits, self.support + self.given)

    def scores(self, metric: str) -> Floats:
        """Macro F1 averages over the labels that truly occur."""
        if metric == "accuracy":
            return _ratio(self.exact, self.documents)
        if metric == "micro_f1":
            return _ratio(2 * self.hits.sum(1), self.support.sum(1) + self.given.sum(1))
        weights = self.support if metric == "weighted_f1" else np.sign(self.support)
        return _ratio((np.nan_to_num(self.f1) * weights).sum(1), weights.sum(1))

    def score(self, metric: str) -> float:
        """Of all the groups together."""
        return float(self.total().scores(metric)[0])


def are_right(truth: Labels, predicted: Labels) -> Flags:
    """For each of `predicted.ids`, whether its document truly has that label."""
    width = max(len(truth.names), len(predicted.names))
    true_cells = np.append(np.sort(truth.rows * width + truth.ids, kind="stable"), -1)
    cells = predicted.rows * width + predicted.ids
    return np.asarray(true_cells[np.searchsorted(true_cells[:-1], cells)] == cells)


def jackknife_error(replicates: Floats) -> float:
    """The standard error of a score, from its values with each group left out."""
    defined = replicates[~np.isnan(replicates)]
    return float(np.sqrt((len(defined) - 1) * defined.var())) if len(defined) else 0.0


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    quotient = np.full(numerator.shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
