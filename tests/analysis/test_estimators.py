"""scikit-learn estimators in `backtest` and `compare`, and the back-test's predictions."""

import numpy as np
import polars as pl
import pytest
from planted import stream
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import chronotext
from chronotext import ChronotextError

TABLE = stream(600, noise=0.3)


def pipeline(classifier):
    return make_pipeline(TfidfVectorizer(), classifier)


class Contrary(BaseEstimator):
    """Always gives "c", though its probabilities favour "a"."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)

    def predict(self, X):
        return ["c"] * len(X)

    def predict_proba(self, X):
        return np.tile([0.7, 0.2, 0.1], (len(X), 1))


def split_at(table, fold):
    return table.filter(pl.col("date") <= fold.train_end), table.filter(
        pl.col("date").is_between(fold.test_start, fold.test_end)
    )


@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearSVC(random_state=0)])
def test_a_fold_scores_what_the_estimator_does_when_fitted_on_its_past(classifier):
    estimator = pipeline(classifier)
    result = chronotext.backtest(TABLE, estimator, folds=2)
    assert not hasattr(classifier, "coef_")
    assert result.method == result.folds[0].chosen == type(classifier).__name__
    for fold in result.folds:
        train, test = split_at(TABLE, fold)
        predicted = estimator.fit(train["text"], train["label"]).predict(test["text"])
        assert fold.score == pytest.approx(f1_score(test["label"], predicted, average="weighted"))
    assert result.forecast.low < result.folds[-1].score < result.forecast.high


def test_an_estimator_learns_several_labels_from_a_matrix():
    table, estimator = stream(400, several=True), pipeline(OneVsRestClassifier(MultinomialNB()))
    (fold,) = chronotext.backtest(table, estimator, folds=1).folds
    train, test = split_at(table, fold)
    y, truth = (
        MultiLabelBinarizer().fit_transform(t["label"].str.split("|")) for t in (train, test)
    )
    predicted = estimator.fit(train["text"], y).predict(test["text"])
    assert fold.score == pytest.approx(f1_score(truth, predicted, average="micro"))


def test_an_estimators_own_decision_stands():
    result = chronotext.backtest(TABLE, Contrary(), folds=1)
    assert [row.label for row in result.labels if row.predicted] == ["c"]


def test_whole_number_labels_reach_the_estimator_as_numbers():
    table = TABLE.with_columns(pl.col("label").replace_strict({"a": 1, "b": 2, "c": 10}))
    estimator = pipeline(LogisticRegression(class_weight={1: 1e-6, 2: 1, 10: 1}))
    labels = chronotext.backtest(table, estimator, folds=1).labels
    assert {row.label for row in labels if row.predicted} == {"2", "10"}


def test_an_estimator_that_takes_dates_gets_them():
    table = stream(600, lambda progress: progress > 0.5)
    (ours,) = chronotext.backtest(table, "layered", folds=1).folds
    (wrapped,) = chronotext.backtest(table, chronotext.Classifier("layered"), folds=1).folds
    assert wrapped.score == pytest.approx(ours.score, abs=0.03)


def test_estimators_are_compared_beside_methods_and_never_cached(tmp_path):
    methods = ["plain", pipeline(SGDClassifier(max_iter=1, tol=None)), ("never", Contrary())]
    result = chronotext.compare(TABLE, methods, period="quarter", seeds=3, keep=tmp_path)
    plain, sgd, never = result.results
    assert [each.method for each in result.results] == ["plain", "SGDClassifier", "never"]
    assert never.versus.verdict == "worse"
    assert len(set(sgd.by_seed)) > 1
    assert len(list(tmp_path.iterdir())) == len(plain.by_seed)
    twins = chronotext.compare(TABLE, [Contrary(), Contrary()], period="quarter", keep=False)
    assert [each.method for each in twins.results] == ["Contrary", "Contrary 2"]


def test_an_estimator_runs_in_a_study():
    result = chronotext.backtest(TABLE, pipeline(MultinomialNB()), study="window", period="2m")
    assert result.method == "MultinomialNB"
    assert result.rows[-1].micro_f1 > 0.6


@pytest.mark.parametrize(
    ("table", "estimator", "options", "message"),
    [
        (TABLE, LogisticRegression(), {}, "LogisticRegression: cannot take texts.*TfidfVectorizer"),
        (TABLE, MultinomialNB(), {}, "cannot take texts"),
        (TABLE, LogisticRegression, {}, "is a class"),
        (TABLE, TfidfVectorizer(), {}, "has no `predict`"),
        (TABLE, pipeline(LinearSVC(C=-1)), {}, "`fit` raised InvalidParameterError"),
        (TABLE, pipeline(LinearSVC()), {"settings": {"c": 1}}, "`settings`: has no effect"),
        (stream(several=True), pipeline(LinearSVC()), {}, "OneVsRestClassifier"),
        (
            TABLE.with_columns(pl.col("label").rank("dense")),
            pipeline(LinearRegression()),
            {},
            "not a regressor",
        ),
    ],
)
def test_an_unsuitable_estimator_gets_one_line(table, estimator, options, message):
    with pytest.raises(ChronotextError, match=message) as caught:
        chronotext.backtest(table, estimator, **options)
    assert "\n" not in str(caught.value)


def test_the_written_predictions_are_those_that_were_scored(cli, tmp_path):
    TABLE.with_row_index("id").reverse().write_csv(data := tmp_path / "data.csv")
    output = tmp_path / "predictions.parquet"
    result = chronotext.backtest(data, "plain", folds=2, predictions=output)
    written = pl.read_parquet(output)
    assert written["text"].equals(TABLE["text"].gather(written["id"].cast(int)))
    for number, fold in enumerate(result.folds, 1):
        rows = written.filter(fold=number)
        assert rows["trained_until"].unique().to_list() == [fold.train_end]
        score = f1_score(rows["label"], rows["predicted"], average="weighted")
        assert score == pytest.approx(fold.score)
    accuracy = (written["true"] == written["predicted"]).mean()
    assert written["confidence"].mean() == pytest.approx(accuracy, abs=0.08)
    printed = cli("backtest", data, "--method", "plain", "--folds", 2, "--predictions", "-").stdout
    assert len(printed.splitlines()) == len(written) + 1
    assert cli("backtest", data, "--predictions", data).returncode == 2


def test_the_backtest_gives_the_forecast_of_training():
    assert chronotext.backtest(TABLE, "plain").forecast == (
        chronotext.Classifier("plain").fit(TABLE).forecast_
    )
