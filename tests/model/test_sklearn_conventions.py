"""`decision_function` and nested settings."""

import numpy as np
import pytest
from planted import stream
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from chronotext import ChronotextError, Classifier, TimeSplit

TEXTS = [*stream(200, several=True, seed=1)["text"], "", "unheard of"]


@pytest.mark.parametrize("method", ["plain", "bayes"])
def test_the_highest_decision_score_is_the_prediction(method):
    model = Classifier(method).fit(stream(300))
    scores = model.decision_function(TEXTS)
    assert np.isfinite(scores).all()
    assert model.classes_[scores.argmax(1)].tolist() == model.predict(TEXTS).tolist()


def test_two_classes_have_one_score_that_is_positive_for_the_second():
    table = stream(300)
    model = Classifier("plain").fit(table["text"], (table["label"] == "a").to_numpy())
    assert (model.decision_function(TEXTS) > 0).tolist() == model.predict(TEXTS).tolist()


@pytest.mark.parametrize("method", ["plain", "winnow"])
def test_with_several_labels_the_positive_scores_are_the_prediction(method):
    model = Classifier(method).fit(stream(300, several=True))
    given = [model.classes_[row > 0].tolist() for row in model.decision_function(TEXTS)]
    assert given == [sorted(labels) for labels in model.predict(TEXTS)]


def test_a_nested_setting_changes_one_and_keeps_the_rest():
    settings = {"half_life": "2y"}
    model = Classifier("decay", settings=settings).set_params(settings__base__c=0.3, seed=1)
    assert (model.settings, settings) == ({"half_life": "2y", "base.c": 0.3}, {"half_life": "2y"})
    assert model.get_params()["settings__base__c"] == 0.3
    assert Classifier(**model.get_params()).get_params() == clone(model).get_params()
    with pytest.raises(ChronotextError, match='no setting "size"'):
        Classifier("plain").set_params(settings__size=1).fit(stream(60))


def test_a_grid_search_tunes_a_nested_setting():
    table = stream(300)
    grid = {"model__settings__terms": [1, 500]}
    search = GridSearchCV(
        Pipeline([("model", Classifier("lr"))]), grid, cv=TimeSplit(table["date"])
    )
    search.fit(table["text"].to_list(), table["label"].to_list())
    assert search.best_params_ == {"model__settings__terms": 500}
    assert search.best_estimator_["model"].info().to_dict()["settings"]["terms"] == 500
