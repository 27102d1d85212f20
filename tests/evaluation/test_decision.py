import numpy as np
import pytest

from chronotext._data.labels import Labels
from chronotext._evaluation.decision import DecisionRule, recent_prior
from chronotext._evaluation.score_matrix import ScoreMatrix

PRIOR = np.array([0.1, 0.8, 0.1])


@pytest.mark.parametrize(
    ("rule", "scores", "expected"),
    [
        (DecisionRule(), [0.1, 0.2, -1], ["b"]),
        (DecisionRule(offset=0.1), [0.1, 0.2, -1], ["a"]),
        (DecisionRule(), [np.nan] * 3, ["b"]),
        (DecisionRule(max_labels=9), [0.1, 0.2, -1], ["b", "a"]),
        (DecisionRule(max_labels=9), [-3, -2, -1], ["c"]),
        (DecisionRule(min_labels=0, max_labels=9), [-3, -2, -1], []),
        (DecisionRule(max_labels=2), [3, 1, 2], ["a", "c"]),
        (DecisionRule(max_labels=9, relative=0.5), [3, 1, 2], ["a", "c"]),
        (DecisionRule(max_labels=9, relative=0.5), [-0.2, -0.4, 2], ["c"]),
    ],
)
def test_labels_come_best_first(rule, scores, expected):
    decided = rule.apply(
        ScoreMatrix.from_dense(np.array([scores], np.float32)), PRIOR, ("a", "b", "c")
    )
    assert decided.to_lists() == [expected]


def test_the_prior_follows_the_newest_documents():
    prior = recent_prior(Labels.from_lists([["old"]] * 1500 + [["new"]] * 500), np.arange(2000))
    assert prior == pytest.approx([1, 0], abs=0.01)
    assert prior.min() > 0
    assert prior.sum() == pytest.approx(1)
