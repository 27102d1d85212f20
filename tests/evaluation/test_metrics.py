import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from chronotext._data.labels import Labels
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.significance import Estimate

NAMES = ("a", "b", "c", "d")


def labels(lists):
    return Labels.from_lists(lists).reindex(NAMES)


label_sets = st.lists(st.sampled_from(NAMES), unique=True)


@given(st.lists(st.tuples(label_sets.filter(bool), label_sets), min_size=1))
def test_agrees_with_scikit_learn(pairs):
    truth, predicted = map(labels, zip(*pairs, strict=True))
    tally = ConfusionCounts.from_labels(truth, predicted, np.arange(len(pairs)) % 3, 3)
    true, given_ = truth.to_indicators(), predicted.to_indicators()
    assert tally.score("accuracy") == pytest.approx(accuracy_score(true, given_))
    for average in ("micro", "macro", "weighted"):
        among = np.flatnonzero(true.any(0)) if average == "macro" else None
        expected = f1_score(true, given_, average=average, labels=among, zero_division=0)
        assert tally.score(f"{average}_f1") == pytest.approx(expected)


def test_a_label_that_training_never_saw_is_an_error():
    predicted = Labels.from_lists([["a"], ["a"]])
    truth = Labels.from_lists([["new"], ["a"]]).reindex(predicted.names)
    assert ConfusionCounts.from_labels(truth, predicted).score("accuracy") == 0.5


def test_an_empty_group_has_no_score():
    tally = ConfusionCounts.from_labels(labels([["a"]]), labels([["a"]]), np.array([1]), 2)
    assert tally.scores("weighted_f1") == pytest.approx([np.nan, 1], nan_ok=True)


def test_the_jackknife_gives_the_standard_error_of_a_mean():
    right = np.random.default_rng(0).random(50) < 0.7
    predicted = labels([["a" if hit else "b"] for hit in right])
    tally = ConfusionCounts.from_labels(labels([["a"]] * 50), predicted, np.arange(50), 50)
    error = Estimate.of(tally, "accuracy").error
    assert error == pytest.approx(right.std(ddof=1) / 50**0.5)
