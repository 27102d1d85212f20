import polars as pl
import pytest
from planted import stream

import chronotext
from chronotext import ChronotextError


def test_a_random_split_hides_what_the_future_shows():
    def alternating(progress):
        return int(progress * 10) % 2

    table = stream(1500, alternating).with_row_index()
    era = pl.col("text").str.replace_all("word", pl.format("era{}x", pl.col("index") // 150))
    result = chronotext.backtest(table.with_columns(era).drop("index"), "plain")
    assert result.random_split_score > result.forecast.high


def test_the_random_split_is_blind_to_time_even_for_a_method_that_is_not():
    table = stream(1500, lambda progress: progress > 0.7)
    plain, layered = (
        chronotext.backtest(table, m).random_split_score for m in ("plain", "layered")
    )
    assert layered == pytest.approx(plain, abs=0.05)


def test_folds_periods_and_labels_cover_the_same_documents():
    result = chronotext.backtest(stream(900), "plain", folds=3, gap="1w", settings={"c": 1})
    tested = sum(fold.test_documents for fold in result.folds)
    assert len(result.folds) == len(result.to_table()) == 3
    assert sum(period.documents for period in result.periods) == tested
    assert sum(label.documents for label in result.labels) == tested
    assert all((fold.test_start - fold.train_end).days == 8 for fold in result.folds)
    assert result.forecast.score == pytest.approx(result.random_split_score, abs=0.07)
    assert result.duplicate_share == 0


def test_named_periods_become_the_folds():
    result = chronotext.backtest(stream(1095), "plain", period="quarter")
    assert [str(fold.test_start) for fold in result.folds] == [
        "2020-04-01",
        "2020-07-01",
        "2020-10-01",
    ]


def test_duplicates_and_unseen_labels_are_told_of():
    table = stream(500)
    texts, labels = table["text"].to_list(), table["label"].to_list()
    texts[-25:], labels[-1] = texts[:25], "brand new"
    table = table.with_columns(text=pl.Series(texts), label=pl.Series(labels))
    result = chronotext.backtest(table, "plain", folds=1)
    assert result.duplicate_share == 25 / result.folds[0].test_documents
    assert result.unseen_labels == ["brand new"]
    assert '"brand new"' in repr(result)


def test_an_empty_period_has_no_score():
    model = chronotext.Classifier("plain").fit(stream(90))
    later = stream(600).filter(pl.col("date").dt.month().is_in([3, 5]))
    periods = chronotext.evaluate(model, later, period="month").to_dict()["periods"]
    assert [(p["period"], p["accuracy"] is None) for p in periods] == [
        ("2020-03", False),
        ("2020-04", True),
        ("2020-05", False),
    ]


def test_evaluating_on_the_training_period_gets_a_warning():
    model = chronotext.Classifier("plain").fit(stream(90))
    with pytest.warns(UserWarning, match="90 of the documents are no later"):
        chronotext.evaluate(model, stream(120, seed=1))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (stream().drop("date"), {}, "no dates"),
        (stream(), {"horizon": "9y"}, "shorter `horizon`"),
        (stream(), {"period": "year"}, '`period="month"` would give 7'),
    ],
)
def test_says_why_it_cannot_run(table, options, message):
    with pytest.raises(ChronotextError, match=message):
        chronotext.backtest(table, "plain", **options)
