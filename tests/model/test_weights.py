"""Sample weights, from a column or an array, reach every fit."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import stream
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import chronotext
from chronotext import ChronotextError, Classifier

DISPUTED = "disputed phrase"


def disputed(trusted, count=240, seed=0):
    """Every third text is the same, and is as often an "a" as a "b". One side has the weight."""
    row = pl.int_range(pl.len())
    is_disputed = row % 3 == 0
    side = pl.when(row % 2 == 0).then(pl.lit("a")).otherwise(pl.lit("b"))
    return stream(count, noise=0, seed=seed).with_columns(
        text=pl.when(is_disputed).then(pl.lit(DISPUTED)).otherwise("text"),
        label=pl.when(is_disputed).then(side).otherwise("label"),
        trust=pl.when(is_disputed & (side != trusted)).then(0.05).otherwise(1.0),
    )


@pytest.mark.parametrize("trusted", "ab")
@pytest.mark.parametrize(
    "method",
    ["auto", "layered", "shortlist", "lr", "bayes", "winnow", "decay", "window", "ensemble"],
)
def test_the_heavier_side_wins(method, trusted):
    model = Classifier(method).fit(disputed(trusted), weight="trust")
    assert model.predict([DISPUTED]).tolist() == [trusted]


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_networks_loss_counts_a_weight_of_two_as_two_rows(multi_label):
    torch = pytest.importorskip("torch", reason="needs the extra neural")
    from chronotext._data.labels import Labels
    from chronotext._methods.neural.training import label_loss

    logits, labels = torch.tensor([[0.3, -1], [2, 0.5]]), Labels.from_lists([["a"], ["b"]], False)
    labels, repeated = replace(labels, multi_label=multi_label), np.array([0, 0, 1])
    weighted = label_loss(logits, labels, np.array([2, 1]) / 1.5)
    assert weighted == pytest.approx(label_loss(logits[repeated], labels.take(repeated)))


def test_only_the_ratios_count_however_they_are_passed():
    table = disputed("a")
    texts = table["text"].to_list()
    by_column = Classifier("plain").fit(table.reverse(), weight="trust")
    by_array = Classifier("plain").fit(
        texts, table["label"], table["date"], sample_weight=table["trust"] * 1024
    )
    assert (by_column.predict_proba(texts) == by_array.predict_proba(texts)).all()


def test_a_weight_of_zero_leaves_the_row_out():
    table = stream(200)
    is_kept = table["label"] != "c"
    weighted = Classifier("plain").fit(table, sample_weight=is_kept)
    without = Classifier("plain").fit(table.filter(is_kept))
    assert weighted.info().to_dict() == without.info().to_dict()
    assert (weighted.predict_proba(table) == without.predict_proba(table)).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("method", ["plain", "winnow", "bayes"])
def test_one_huge_weight_breaks_no_solver(method):
    table, weights = stream(6000, noise=0), np.ones(6000)
    weights[7] = 1e12
    model = Classifier(method).fit(table, sample_weight=weights)
    assert np.isfinite(model.decision_function(table[:20])).all()
    assert model.predict(table[7]).tolist() == [table["label"][7]]


@pytest.mark.parametrize("trusted", "ab")
def test_update_remembers_the_column(cli, tmp_path, trusted):
    old, new, model = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "a.model"
    stream(200, seed=1).with_columns(trust=1).write_csv(old)
    disputed(trusted).write_csv(new)
    assert cli("train", old, "--weight", "trust", "--method", "plain", "-o", model).returncode == 0
    by_array = chronotext.load(model).partial_fit(
        disputed(trusted).drop("trust"), sample_weight=disputed(trusted)["trust"]
    )
    ended = cli("update", model, new, "-o", model)
    assert 'training weights from "trust"' in ended.stderr
    for updated in (by_array, chronotext.load(model)):
        assert updated.predict([DISPUTED]).tolist() == [trusted]


def test_scores_are_weighted_as_in_scikit_learn():
    table, weights = stream(200, noise=0.3, seed=1), np.random.default_rng(0).random(200)
    model = Classifier("plain").fit(stream(200))
    expected = f1_score(
        table["label"], model.predict(table), average="weighted", sample_weight=weights
    )
    assert model.score(table, sample_weight=weights) == pytest.approx(expected)
    search = GridSearchCV(Classifier("plain"), {"seed": [0]}, cv=2, error_score="raise")
    search.fit(table["text"].to_list(), table["label"].to_list(), sample_weight=weights)
    assert search.best_score_ > 0.5


def test_evaluate_says_that_it_counts_all_alike():
    model = Classifier("plain").fit(stream(200).drop("date"))
    with pytest.warns(UserWarning, match="`weight` only weighs training"):
        chronotext.evaluate(model, disputed("a", seed=1), weight="trust", origin="random")


def test_an_estimator_gets_the_weights_or_is_refused():
    table = stream(600).with_columns(trust=pl.when(label="a").then(1e6).otherwise(1))
    bayes = make_pipeline(CountVectorizer(), MultinomialNB())
    scores = [chronotext.backtest(table, bayes, weight=w).to_dict() for w in (None, "trust")]
    assert scores[0] != scores[1]
    neighbours = make_pipeline(CountVectorizer(), KNeighborsClassifier())
    with pytest.raises(ChronotextError, match="KNeighborsClassifier cannot weigh documents"):
        chronotext.backtest(table, neighbours, weight="trust")


@pytest.mark.parametrize(
    ("weights", "fault"),
    [
        ([1, -1], "position 1: -1.0 is not a weight"),
        ([1, None], "position 1: nan"),
        ([1, 2, 3], "one number for each text"),
        (["much", 1], "more than numbers"),
        ([0, 0], "every weight is 0"),
    ],
)
def test_what_are_no_weights(weights, fault):
    with pytest.raises(ChronotextError, match=fault):
        Classifier().fit(["one", "two"], ["a", "b"], sample_weight=weights)
