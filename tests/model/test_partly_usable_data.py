"""Rows with no date, texts that carry their label, and later rows marked as unlabelled."""

import re

import polars as pl
import pytest
from planted import overlapping, stream

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._utils.errors import ChronotextWarning

ROW = pl.int_range(pl.len())


def test_undated_rows_teach_the_final_model_and_no_fold():
    table = overlapping(4000)
    past, future = table[:3000], table[3000:]
    rare = past[:3].with_columns(label=pl.lit("rare"), text=pl.lit("zebra crossing"), date=None)
    partly = pl.concat([past.with_columns(date=pl.when(ROW % 10 == 0).then("date")), rare])
    model, dated = Classifier("plain").fit(partly), Classifier("plain").fit(partly.drop_nulls())
    assert model.info().documents == 3003
    assert model.predict(["zebra crossing"]).tolist() == ["rare"]
    assert model.score(future) > dated.score(future) + 0.08
    assert model.score(future) == pytest.approx(
        Classifier("plain").fit(past).score(future), abs=0.02
    )
    assert model.forecast_.horizon == dated.forecast_.horizon


def test_a_handful_of_dates_is_no_back_test():
    with pytest.warns(ChronotextWarning, match="too few to use their dates"):
        model = Classifier("plain").fit(stream().with_columns(date=pl.when(ROW < 5).then("date")))
    assert (model.info().documents, model.forecast_) == (600, None)


def test_the_score_without_the_tags_in_some_texts_is_given():
    tagged = pl.when(ROW % 3 > 0).then("[" + pl.col("label") + "] " + pl.col("text"))
    with pytest.warns(
        ChronotextWarning, match="[67].% of the texts carry their own label"
    ) as caught:
        Classifier("plain").fit(stream(900, noise=1).with_columns(text=tagged.otherwise("text")))
    without, with_tags = map(float, re.findall(r"0\.\d{3}", str(caught[-1].message)))
    assert without == pytest.approx(1 / 3, abs=0.12)
    assert with_tags == pytest.approx(7 / 9, abs=0.1)


def test_a_later_mark_of_a_missing_label_stops():
    model = Classifier("plain").fit(stream(300))
    later = stream(60, seed=1).with_columns(
        label=pl.when(ROW % 6 > 0).then("label").otherwise(pl.lit("N/A"))
    )
    with pytest.raises(ChronotextError, match='`missing_label="N/A"`'):
        chronotext.evaluate(model, later)
    with pytest.warns(ChronotextWarning, match="left out 10 rows with no label"):
        assert chronotext.evaluate(model, later, missing_label="N/A").documents == 50
