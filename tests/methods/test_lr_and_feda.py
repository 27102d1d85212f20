import numpy as np
import pytest
import topics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import chronotext
from chronotext._methods.registry import make_method
from chronotext._utils.parallel import using_threads


@pytest.mark.parametrize("name", ["lr", "feda"])
def test_agrees_with_the_recipe_written_in_scikit_learn(name):
    examples, context = topics.examples_and_context(several=True)
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)
    general = vectoriser.fit_transform(examples.texts).toarray()
    years = np.repeat(np.eye(3), 150, axis=0).T if name == "feda" else []
    training = np.hstack([general, *(general * year[:, None] for year in years)])
    future = np.hstack([general, *(0 * general for _ in years)])
    expected = [
        LogisticRegression(solver="liblinear").fit(training, members).decision_function(future)
        for members in examples.labels.to_indicators().T
    ]
    scores = make_method(name).fit(examples, context).scores(examples).values
    np.testing.assert_allclose(scores.T, expected, atol=0.01)


def test_keeps_the_commonest_terms_whatever_the_threads():
    examples, context = topics.examples_and_context()
    scorers = []
    for threads in 1, 2:
        with using_threads(threads):
            scorers.append(make_method("lr", {"terms": 46}).fit(examples, context))
    assert {scorers[0].space.term(column)[0] for column in range(46)} == {"words"}
    np.testing.assert_equal(scorers[0].state(), scorers[1].state())


def test_placeholders_stand_for_unseen_names_after_loading(tmp_path):
    texts = [f"see {start}{n}" for n in range(30) for start in ("@u", "#t", "https://x.example/")]
    model = chronotext.Classifier("lr", settings={"placeholders": True})
    model.fit(texts, ["user", "tag", "link"] * 30).save(tmp_path / "model")
    new = ["www.else.example", "@nobody", "#new"]
    assert chronotext.load(tmp_path / "model").predict(new).tolist() == ["link", "user", "tag"]


def test_a_label_on_every_document_needs_no_regression():
    model = chronotext.Classifier("lr").fit(["a b", "a c"] * 5, [["all", "b"], ["all"]] * 5)
    assert [sorted(labels) for labels in model.predict(["a b", "a c"])] == [["all", "b"], ["all"]]
