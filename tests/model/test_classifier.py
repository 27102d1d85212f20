import pickle
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from planted import stream
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import chronotext
from chronotext import ChronotextError, Classifier, TimeSplit

TABLE = stream()
TEXTS, LABELS, DATES = (TABLE[name].to_list() for name in ("text", "label", "date"))
NEW = ["aword1 aword2 aword3", "cword1 cword2 cword3"]


@pytest.fixture(scope="module")
def fitted():
    return Classifier().fit(TEXTS, LABELS, dates=DATES)


def test_the_example_of_the_manual(tmp_path):
    past, future = chronotext.read(TABLE).split("2020-06-01")
    model = Classifier().fit(past)
    evaluation = chronotext.evaluate(model, future)
    assert model.forecast_.low < evaluation.weighted_f1 < model.forecast_.high
    assert model.score(future) == evaluation.weighted_f1
    model.save(tmp_path / "my.model")
    assert chronotext.evaluate(tmp_path / "my.model", future).to_dict() == evaluation.to_dict()


@pytest.mark.parametrize("convert", [lambda t: t, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_tables_bring_their_own_labels_and_dates(fitted, convert):
    model = Classifier().fit(convert(TABLE))
    assert model.forecast_ == fitted.forecast_
    assert model.predict(convert(TABLE.select("text"))).tolist() == fitted.predict(TEXTS).tolist()


@pytest.mark.parametrize("classes", [(10, 2, -5), (0.5, 1.5, 2.0), ("x|y", " z", "")])
def test_labels_come_back_in_their_own_type(classes, tmp_path):
    labels = pd.Series([classes["abc".index(label)] for label in LABELS])
    Classifier("plain").fit(np.array(TEXTS), labels).save(tmp_path / "my.model")
    model = chronotext.load(tmp_path / "my.model")
    assert model.classes_.tolist() == sorted(classes)
    predicted = model.predict(NEW).tolist()
    assert [(type(p), p) for p in predicted] == [(type(c), c) for c in classes[::2]]
    assert model.classes_[model.predict_proba(NEW).argmax(1)].tolist() == predicted


def test_several_labels_come_back_in_their_own_shape():
    table = stream(several=True)
    lists, both = table["label"].str.split("|").to_list(), [" ".join(NEW)]
    assert sorted(Classifier("plain").fit(table["text"], lists).predict(both)[0]) == ["a", "c"]
    matrix = MultiLabelBinarizer(classes=["never", *"abc"]).fit_transform(lists)
    for indicators in (matrix, matrix.tolist(), pd.DataFrame(matrix)):
        model = Classifier("plain").fit(table["text"], indicators)
        assert model.predict(both).tolist() == [[0, 1, 0, 1]]
        assert model.predict_proba(both).round().tolist() == [[0, 1, 0, 1]]


def test_no_label_is_an_answer_where_training_had_it():
    model = Classifier("plain").fit(TEXTS, [[] if label == "c" else [label] for label in LABELS])
    assert model.predict(NEW) == [["a"], []]


def test_follows_the_conventions_of_scikit_learn(fitted):
    assert is_classifier(fitted)
    assert clone(Classifier("plain", settings={"c": 2})).get_params()["settings"] == {"c": 2}
    with pytest.raises(NotFittedError):
        clone(fitted).predict(NEW)
    copy = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(copy.predict_proba(TEXTS), fitted.predict_proba(TEXTS))


def test_dates_reach_it_through_pipelines_and_searches():
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), Classifier("plain"))
    assert pipeline.fit(TEXTS, LABELS, classifier__dates=DATES)[-1].forecast_ is not None
    grid = {"classifier__settings": [{"features": "stems*1"}, {"features": "pairs"}]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=TimeSplit(DATES, 2), error_score="raise")
        search.fit(TEXTS, LABELS, dates=DATES)
    assert search.best_index_ == 0
    assert search.best_estimator_[-1].forecast_ is not None
    scores = cross_val_score(
        Classifier("plain"), TEXTS, LABELS, cv=TimeSplit(DATES), scoring="f1_macro"
    )
    assert scores.min() > 0.8


@pytest.mark.parametrize("several", [False, True])
def test_row_order_label_names_and_threads_change_no_prediction(several):
    # More labels than one block holds, equally common ones, and twins with different labels.
    table = stream(900, lambda progress: progress > 0.5, several=several)
    lists = [
        [f"{label}{row % 7}" for label in labels.split("|")]
        for row, labels in enumerate(table["label"])
    ]
    lists += [["twin1"], ["twin2"], ["twin2"], ["twin3"]]
    rows = [*range(900), 5, 5, 9, 9]
    texts, dates = table["text"].gather(rows), table["date"].gather(rows)

    def chances(order, rename, threads):
        labels = [[rename(label) for label in lists[row]] for row in order]
        labels = labels if several else [only for (only,) in labels]
        model = Classifier(threads=threads).fit(texts.gather(order), labels, dates.gather(order))
        names = sorted({label for each in lists for label in each})
        columns = [model.classes_.tolist().index(rename(name)) for name in names]
        return model.predict_proba(TEXTS)[:, columns]

    shuffled = np.random.default_rng(0).permutation(len(rows))
    expected = chances(np.arange(len(rows)), str, 1)
    assert np.array_equal(chances(shuffled, lambda name: name[::-1], 3), expected)


def test_one_document_or_a_batch(fitted):
    alone = np.concatenate([fitted.predict_proba([text]) for text in TEXTS[:20]])
    assert np.array_equal(alone, fitted.predict_proba(TEXTS)[:20])
    assert fitted.predict_proba([]).shape == (0, 3)


def test_a_text_with_no_known_word_gets_the_recent_prior():
    labels = ["a"] * 700 + ["a", "b", "b", "b"] * 75
    model = Classifier().fit(
        [f"about {x}" for x in labels], labels, np.arange(1000).astype("M8[D]")
    )
    assert model.predict(["", None, "zzz aboutness ..."]).tolist() == ["b"] * 3
    assert model.predict_proba([""])[0] == pytest.approx([0.25, 0.75], abs=0.01)


def test_confidence_matches_accuracy_on_later_documents():
    past, future = chronotext.read(stream(4000, noise=0.4)).split("2022-10")
    model = Classifier().fit(past)
    accuracy = np.mean(model.predict(future) == future.labels)
    assert model.predict_proba(future).max(1).mean() == pytest.approx(accuracy, abs=0.04)


def test_explains_with_the_words_that_decided(fitted):
    [terms] = fitted.explain(["filler1 aword3 filler2 unheard"])
    assert terms[0][0] == "aword3"


def test_top_terms_are_the_words_of_their_label():
    # The planted words of a topic share their stem, which would take all of their weight.
    words = sorted({word for text in TEXTS for word in text.split()})
    spelling = {word: f"{zlib.crc32(word.encode()):x}" for word in words}
    texts = [" ".join(map(spelling.get, text.split())) for text in TEXTS]
    top_terms = Classifier().fit(texts, LABELS, dates=DATES).info().top_terms["b"]
    assert {*top_terms[:3]} <= {spelling[word] for word in words if word.startswith("bword")}


@pytest.mark.parametrize(
    ("dates", "why"),
    [(None, "no dates"), (["2020-01-01"] * 600, "share one date")],
)
def test_without_time_there_is_a_model_but_no_forecast(dates, why):
    model = Classifier().fit(TEXTS, LABELS, dates)
    assert model.predict(NEW).tolist() == ["a", "c"]
    assert model.forecast_ is None
    assert why in repr(model.info())


def test_awkward_labels_and_texts_still_train():
    model = Classifier().fit(
        [*TEXTS, "lonely"], ["a"] * 590 + ["b"] * 10 + ["once"], [*DATES, DATES[0]]
    )
    assert model.classes_.tolist() == ["a", "b", "once"]
    assert Classifier().fit(["?", "!", "!!"], [0, 1, 1]).predict(["?"]).tolist() == [1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TEXTS, LABELS[1:]), "599 for 600 texts"),
        ((TEXTS, ["a"] * 600), "label"),
        ((TEXTS,), "label"),
        (("one text", ["a"]), "is one string"),
        ((NEW, ["a", 1]), "int and str"),
        ((np.eye(2), [0, 1]), "is not text"),
        ((NEW, ["a", "b"], ["2020-01-01", "soon"]), "soon"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ChronotextError, match=message):
        Classifier().fit(*arguments)
