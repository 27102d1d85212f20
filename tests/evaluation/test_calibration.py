from collections import Counter

import numpy as np
import polars as pl
import pytest
from planted import overlapping
from scipy.special import expit, softmax

from chronotext import Classifier
from chronotext._data.labels import Labels
from chronotext._evaluation.calibration import Calibration
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.predictions import OutOfTimePredictions
from chronotext._evaluation.score_matrix import ScoreMatrix

NAMES, PRIOR = ("a", "b", "c", "d"), np.full(4, 0.25)


def calibrate(scores, lists, several):
    truth = Labels.from_lists(lists, several).reindex(NAMES)
    scores = ScoreMatrix.from_dense(scores)
    rows, predicted = np.arange(len(scores)), DecisionRule().apply(scores, PRIOR, NAMES)
    fold = OutOfTimePredictions(rows, rows, truth, predicted, -1, PRIOR, scores)
    calibration = Calibration.fit([fold], DecisionRule(), several)
    return calibration.probabilities(scores, DecisionRule(), PRIOR)


@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_recovers_the_chances_that_made_the_labels(scale):
    random = np.random.default_rng(0)
    logits = random.normal(size=(5000, 4)).astype(np.float32) * 2
    drawn = (logits + random.gumbel(size=logits.shape)).argmax(1)
    chances = calibrate(logits * scale, [[NAMES[label]] for label in drawn], several=False)
    assert abs(chances - softmax(logits, axis=1)).mean() < 0.01
    assert chances.sum(1) == pytest.approx(1)
    assert (chances.argmax(1) == logits.argmax(1)).all()


def test_recovers_them_for_several_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 4)).astype(np.float32)
    drawn = random.random(scores.shape) < expit(2 * scores - 1)
    chances = calibrate(scores, [np.array(NAMES)[row].tolist() for row in drawn], several=True)
    assert abs(chances - expit(2 * scores - 1)).mean() < 0.01


@pytest.mark.parametrize("several", [False, True])
def test_summed_probabilities_give_the_shares_of_many_labels(several):
    table = overlapping(7000, labels=60)
    if several:
        joined = pl.col("label") + "|" + pl.col("label").shift(3, fill_value="CWE-20")
        table = table.with_columns(joined, pl.col("text") + " " + pl.col("text").shift(3))[3:]
    model, later = Classifier("plain").fit(table[:4000]), table[4000:]
    counts = Counter(label for cell in later["label"] for label in {*cell.split("|")})
    true = np.array([counts[label] for label in model.classes_])
    summed, given = model.predict_proba(later).sum(0), (model.decision_function(later) > 0).sum(0)
    if not several:
        given = (model.predict(later)[:, None] == model.classes_).sum(0)

    def distance(found):
        return abs(found / found.sum() - true / true.sum()).sum() / 2

    assert distance(summed) < min(0.08, 0.7 * distance(given))


def test_labels_that_nothing_could_predict_lower_the_confidence():
    scores = np.tile(np.eye(4, dtype=np.float32), (250, 1))
    lists = [[NAMES[row % 4] if row % 5 else "unseen"] for row in range(1000)]
    assert calibrate(scores, lists, several=False).max(1) == pytest.approx(0.8, abs=0.01)


def test_a_few_flawless_documents_give_no_certainty():
    chances = calibrate(np.eye(4, dtype=np.float32), [[name] for name in NAMES], several=False)
    assert 0.5 < chances.max() < 0.99
