import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import ndcg_score, top_k_accuracy_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from taxonomy import subjects

import chronotext
from chronotext import ChronotextError, ChronotextWarning, Classifier
from chronotext._data.labels import Labels
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.metrics import ConfusionCounts, resolve_metric
from chronotext._evaluation.ranking import top_columns
from chronotext._evaluation.score_matrix import ScoreMatrix

NAMES = tuple("abcdefghijklmn")


def ranked(scores):
    return DecisionRule().apply(ScoreMatrix.from_dense(scores), np.full(len(NAMES), 0.1), NAMES)


@pytest.mark.parametrize("k", [1, 3, 10])
def test_the_metrics_agree_with_scikit_learn_and_their_definitions(k):
    random = np.random.default_rng(k)
    scores = random.random((200, len(NAMES)), np.float32)
    is_true = random.random(scores.shape) < 0.3 * scores
    truth = Labels.from_lists(np.array(NAMES)[row].tolist() for row in is_true).reindex(NAMES)
    counts = ConfusionCounts.from_labels(truth, ranked(scores))
    hits = np.take_along_axis(is_true, np.argsort(-scores)[:, :k], 1).sum(1)
    assert counts.score(f"ndcg_at_{k}") == pytest.approx(ndcg_score(is_true, scores, k=k))
    assert counts.score(f"precision_at_{k}") == pytest.approx(hits.mean() / k)
    assert counts.score(f"recall_at_{k}") == pytest.approx((hits / is_true.sum(1).clip(1)).mean())

    one = np.arange(200) % len(NAMES)
    single = Labels(NAMES, np.arange(201), one, multi_label=False)
    hit_rate = ConfusionCounts.from_labels(single, ranked(scores)).score(f"hit_rate_at_{k}")
    assert hit_rate == pytest.approx(top_k_accuracy_score(one, scores, k=k))


def test_the_top_columns_are_those_of_a_stable_sort():
    values = np.random.default_rng(0).integers(4, size=(50, 12)).astype(float)
    for count in (0, 1, 5, 10, 20):
        assert (top_columns(values, count) == np.argsort(-values, kind="stable")[:, :count]).all()


def test_a_ranking_follows_its_labels_through_merges_and_renumbering():
    labels = ranked(-np.arange(len(NAMES), dtype=np.float32)[None]).rename({"b": "a"})
    joined = Labels.concatenate([Labels.from_lists([["z", "c"]]), labels])
    names = np.array([*joined.names, ""])
    assert names[joined.ranked(3)].tolist() == [["z", "c", ""], ["a", "c", "d"]]


def test_names_of_metrics():
    assert resolve_metric("nDCG@5", multi_label=True) == "ndcg_at_5"
    with pytest.raises(ChronotextError, match=r'"ndcg_at_11" is unknown.*K from 1 to 10'):
        resolve_metric("ndcg_at_11", multi_label=True)


@pytest.fixture(scope="module")
def table():
    return subjects(1600, fields=2, several=True)


def ndcg_of_the_columns(table, k):
    truth = pl.col("label").str.split("|")
    gains = 1 / np.log2(np.arange(k) + 2)
    hits = table.select(
        truth.list.contains(pl.col(f"label_{i + 1}")).alias(str(i)) for i in range(k)
    )
    sizes = table.select(truth.list.len()).to_series().to_numpy()
    return (hits.to_numpy() @ gains / gains.cumsum()[sizes - 1]).mean()


@pytest.mark.parametrize("metric", ["ndcg_at_2", None])
def test_evaluate_scores_the_ranking_that_predict_writes(table, metric):
    model = Classifier("plain", metric=metric).fit(table[:1200])
    expected = ndcg_of_the_columns(chronotext.predict(model, table[1200:], top=2), 2)
    result = chronotext.evaluate(model, table[1200:], metric="ndcg_at_2", period="month")
    assert result.score == result.to_dict()["ndcg_at_2"] == pytest.approx(expected)
    assert result.low < result.score < result.high
    assert all(0.5 < period.ndcg_at_2 <= 1 for period in result.periods)
    assert f"among the top five for {result.hit_rate_at_5:.0%}" in repr(result)


def test_a_ranking_metric_is_forecast_monitored_and_updated(table, tmp_path):
    Classifier("plain", metric="hit_rate_at_2").fit(table[:1200]).save(tmp_path / "my.model")
    model, later = chronotext.load(tmp_path / "my.model"), table[1200:]
    score = model.score(later)
    assert model.forecast_.low < score < model.forecast_.high
    health = chronotext.monitor(model, later.drop("label"))
    assert health.metric == "hit rate at 2"
    assert health.estimate.score == pytest.approx(score, abs=0.05)
    assert chronotext.monitor(model, later).estimate.score == pytest.approx(score)
    report = chronotext.update(model, later, output=tmp_path / "new.model")
    assert f"hit rate at 2 was {score:.3f}" in " ".join(repr(report).split())


def test_methods_are_back_tested_and_compared_by_a_ranking_metric(table, tmp_path):
    options = {"metric": "recall_at_3", "period": "quarter"}
    first, again = (chronotext.compare(table, ["plain"], keep=tmp_path, **options) for _ in "12")
    assert first.results[0].recall_at_3 == again.results[0].score > first.majority.recall_at_3
    assert "recall at 3" in repr(first)
    result = chronotext.backtest(table, method="plain", **options)
    assert result.folds[-1].score == result.folds[-1].recall_at_3 > 0.7


def test_a_classifier_without_a_ranking_is_said_to_have_none():
    table = subjects(400, fields=1)
    estimator = make_pipeline(CountVectorizer(), MultinomialNB()).fit(table["text"], table["label"])
    with pytest.warns(ChronotextWarning, match="gives no ranking"):
        result = chronotext.evaluate(estimator, table, metric="hit_rate_at_5")
    assert result.score == result.accuracy < 1
