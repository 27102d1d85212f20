"""Every figure of a model follows from its running record, through any number of updates."""

import copy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from planted import overlapping, stream

import chronotext
from chronotext import Classifier
from chronotext._evaluation import constants
from chronotext._utils import storage

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import weekly

TABLE = overlapping(8000).with_columns(pl.col("date").cast(str))
PAST, FUTURE = TABLE[:4000], TABLE[4000:]
SAVED = Path(__file__).parents[1] / "model/saved"

pytestmark = pytest.mark.filterwarnings("ignore::chronotext.ChronotextWarning")


@pytest.fixture(scope="module")
def trained():
    return Classifier("plain").fit(PAST)


@pytest.fixture
def model(trained):
    return copy.copy(trained)


@pytest.mark.parametrize(
    ("way", "seed"),
    [("sheet", 0), ("unchecked", 0), ("wrong", 0), *(("any_mixture", seed) for seed in range(4))],
)
def test_a_team_that_runs_the_loop_is_told_the_truth(trained, way, seed):
    rounds, routed, last = weekly.run_rounds(trained, FUTURE, weekly.WAYS[way], seed, rounds=12)
    assert (rounds["forecast"] - rounds["truth"]).abs().max() < 0.07
    assert not rounds.filter("is_right")["refused"].any()
    assert weekly.routing(routed)[0] >= 0.88
    assert last.score(FUTURE[-1000:]) > trained.score(FUTURE[-1000:]) - 0.02


def test_thirty_rows_cannot_outvote_three_thousand(model):
    week = FUTURE[:200].with_columns(right=pl.Series(model.predict(FUTURE[:200]).tolist()))
    lucky = week.filter(pl.col("right") == pl.col("label")).drop("right")[:30]
    before, after = model.info(), model.partial_fit(lucky, origin="random").info()
    assert 0 < after.forecast.score - before.forecast.score < 0.015
    assert after.routable_share == pytest.approx(before.routable_share, abs=0.04)


def test_merging_labels_derives_the_forecast_and_the_routing_again(model, tmp_path):
    merged = {"CWE-21": "CWE-20", "CWE-22": "CWE-20"}
    report = chronotext.update(model, output=tmp_path / "m", label_map=merged)
    truth = chronotext.load(tmp_path / "m").score(FUTURE)
    assert truth > model.forecast_.score + 0.05
    assert report.forecast.score == pytest.approx(truth, abs=0.03)
    assert chronotext.info(tmp_path / "m").routable_share > model.info().routable_share


def test_the_record_stays_within_its_limit_and_keeps_the_newest_rows(monkeypatch):
    monkeypatch.setattr(constants, "MAX_RECORD_BYTES", 40_000)
    model = Classifier("plain").fit(PAST)
    for batch in FUTURE[:2000].iter_slices(250):
        record = model.partial_fit(batch)._model.record
        assert 30_000 < len(storage.encode(record.state())) < 60_000
    assert str(model.forecast_.measured_until) == batch["date"].max()
    forecast = model.forecast_
    info = model.partial_fit(FUTURE[2000:], origin="review").info()
    assert info.forecast == forecast
    assert info.record["random"] >= 0.9 * info.record["review"] > 0


def test_copies_of_a_text_calibrate_once(trained):
    copies = PAST[-1:].select(pl.col("date", "label"), text=pl.lit("topic0x0 topic0x1 topic0x2"))
    wrong = pl.concat([copies.with_columns(label=pl.lit("CWE-25"))] * 300)
    flooded = Classifier("plain").fit(pl.concat([PAST, wrong]))
    confidences = [each.predict_proba(FUTURE).max(1).mean() for each in (trained, flooded)]
    assert confidences[1] == pytest.approx(confidences[0], abs=0.02)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_file_keeps_its_figures_until_its_record_is_large_enough(version, tmp_path):
    model = chronotext.load(SAVED / f"format-{version}.model")
    stored, several = model.info(), model.info().multi_label
    later = stream(4000, several=several, seed=3)[3000:]
    assert model.partial_fit(later[:18]).info().precision == stored.precision
    assert model.forecast_ == stored.forecast
    model.partial_fit(later[18:700]).save(tmp_path / "m")
    model = chronotext.load(tmp_path / "m")
    assert model.info().record == {"random": 700}
    assert model.forecast_.score == pytest.approx(model.score(later[700:]), abs=0.04)
    assert not model.needs_review(later[700:], 0.7, per_label=True).all()


def split_in_two(table):
    """Half of the documents of one label go to a new one, and only one word tells which."""
    is_new = (pl.col("label") == "CWE-20") & (pl.int_range(pl.len()) % 2 == 0)
    return table.with_columns(
        label=pl.when(is_new).then(pl.lit("CWE-99")).otherwise("label"),
        text=pl.when(is_new).then(pl.col("text") + " mobile").otherwise("text"),
    )


def passed(model, table):
    return chronotext.predict(model, table, min_precision=0.85).filter(~pl.col("needs_review"))


def test_a_label_that_is_split_goes_to_review_until_the_record_supports_it(model):
    future = split_in_two(FUTURE)
    assert model.partial_fit(future[:100]).info().shifting_labels == ["CWE-20"]
    rows = passed(model, FUTURE[3000:])
    assert "CWE-20" not in rows["predicted"]
    coverage = {point.min_precision: point.coverage for point in model.info().precision}[0.9]
    assert coverage == pytest.approx((~model.needs_review(FUTURE[3000:], 0.9)).mean(), abs=0.04)
    for batch in future[100:3000].iter_slices(200):
        model.partial_fit(batch)
    rows = passed(model, future[3000:])
    assert "CWE-20" in rows["predicted"]
    assert np.mean((rows["predicted"] == rows["label"]).to_numpy()) > 0.83


@pytest.mark.parametrize(
    ("first", "name", "content"),
    [
        ("CWE-20", "map.csv", "old,new\nCWE-20,CWE-20\nCWE-20,CWE-99\n"),
        ("desktop", "map.json", '{"CWE-20": ["desktop", "CWE-99"]}'),
    ],
)
def test_a_split_can_be_declared(model, tmp_path, first, name, content):
    (tmp_path / name).write_text(content)
    chronotext.update(model, output=(path := tmp_path / "m"), label_map=tmp_path / name)
    model = chronotext.load(path)
    future = split_in_two(FUTURE).with_columns(pl.col("label").replace("CWE-20", first))
    assert model.info().split == {"CWE-20": [first, "CWE-99"]}
    assert {first, "CWE-99"}.isdisjoint(passed(model, future)["predicted"])
    for batch in future[:3000].iter_slices(300):
        model.partial_fit(batch, closed_labels=True)
    assert {first, "CWE-99"} <= {*passed(model, future[3000:])["predicted"]}
