"""A method's scores on documents that it was not fitted on, and the rule that suits them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Floats
from chronotext._corpus.labels import Labels
from chronotext._validation.decision import Rule
from chronotext._validation.metrics import Tally


@dataclass(frozen=True, eq=False)
class Outcome:
    names: tuple[str, ...]  # the labels that training knew
    prior: Floats
    scores: Floats  # documents, oldest first, x names
    truth: Labels  # numbered like names; labels that training never saw come after

    def predicted(self, rule: Rule) -> Labels:
        return rule.decide(self.scores, self.prior, self.names)

    def tally(self, rule: Rule, stretches: int = 1) -> Tally:
        return tally_in_stretches(self.truth, self.predicted(rule), stretches)


def tally_in_stretches(truth: Labels, predicted: Labels, stretches: int) -> Tally:
    """Grouped into equal stretches of consecutive documents."""
    return Tally.of(truth, predicted, np.arange(len(truth)) * stretches // len(truth), stretches)


def recency_weights(fold_count: int) -> Floats:
    """How much each fold counts, oldest first: each one and a half times the one before."""
    weights = 1.5 ** np.arange(fold_count)
    return np.asarray(weights / weights.sum())


def score_rules(outcome: Outcome, rules: Sequence[Rule], metric: str) -> Floats:
    return np.nan_to_num([outcome.tally(rule).score(metric) for rule in rules])


def best_rule(rules: Sequence[Rule], scores_by_fold: Sequence[Floats]) -> Rule:
    """The first rule, unless the folds prefer another."""
    if not scores_by_fold:
        return rules[0]
    means = np.average(scores_by_fold, axis=0, weights=recency_weights(len(scores_by_fold)))
    return rules[int(np.argmax(means.round(9)))]
