import polars as pl
import pytest
from taxonomy import subjects

import chronotext
from chronotext import ChronotextWarning, Classifier
from chronotext._evaluation.score_matrix import ScoreMatrix
from chronotext._methods import shortlist
from chronotext._methods.plain import Plain

SHORT = {"size": 12, "negatives": 8, "epochs": 4}


@pytest.fixture(scope="module", params=[False, True], ids=["one label", "several"])
def trained(request):
    table = subjects(2500, several=request.param)
    return Classifier("shortlist", settings=SHORT).fit(table[:2000]), table[:2000], table[2000:]


@pytest.fixture
def never_dense(monkeypatch):
    monkeypatch.setattr(ScoreMatrix, "to_dense", lambda *_: pytest.fail("scored every label"))


def test_it_scores_as_well_as_with_every_label_and_forecasts_that(trained):
    model, past, future = trained
    score = model.score(future)
    assert score > Classifier("layered", settings={"epochs": 4}).fit(past).score(future) - 0.03
    assert model.forecast_.low < score < model.forecast_.high


def test_probabilities_are_calibrated_and_stand_under_their_labels(trained):
    model, _, future = trained
    table = chronotext.predict(model, future, top=3)
    right = sum(
        table.select(pl.col("label").str.contains(pl.col(f"label_{k}"))).to_series().cast(int)
        for k in "123"
    )
    promised = sum(table[f"probability_{k}"] for k in "123")
    assert promised.mean() == pytest.approx(right.mean(), rel=0.05)
    probabilities = model.predict_proba(future)
    assert (model.classes_[probabilities.argmax(1)] == table["label_1"].to_numpy()).all()
    assert ((probabilities > 0).sum(1) == 12).all()


def test_a_text_of_no_known_word_gets_the_commonest_labels(trained):
    row = chronotext.predict(trained[0], {"text": ["zzz"]}, top=2).row(0, named=True)
    shares = trained[0].info(0).recent_shares
    assert row["predicted"] == row["label_1"] == max(shares, key=shares.get)
    assert row["confidence"] == pytest.approx(max(shares.values()), abs=1e-4)


def test_the_file_and_the_thread_count_change_nothing(trained, tmp_path):
    model, past, future = trained
    Classifier("shortlist", settings=SHORT, threads=3).fit(past).save(tmp_path / "my.model")
    loaded = chronotext.load(tmp_path / "my.model")
    assert (loaded.predict_proba(future) == model.predict_proba(future)).all()


def test_no_command_scores_every_label(trained, never_dense):
    model, _, future = trained
    explained = chronotext.predict(model, future, top=5, explain=True, min_precision=0.6)
    assert explained["explanation"].str.contains("f[0-9]g[0-9]s").mean() > 0.9
    estimate = chronotext.monitor(model, future.drop("label")).to_dict()["estimate"]["score"]
    assert estimate == pytest.approx(chronotext.evaluate(model, future).micro_f1, abs=0.07)
    assert chronotext.select(model, future.drop("label"), n=20).selected == 20


def test_an_update_learns_new_labels_and_keeps_the_old(never_dense, tmp_path):
    table = subjects(4000, fields=7)
    is_new = pl.col("label").str.starts_with("f6")
    model = Classifier("shortlist", settings=SHORT).fit(table[:1500].filter(~is_new))
    old, new = table[3500:].filter(~is_new), table[3500:].filter(is_new)
    before = model.score(old)
    with pytest.warns(ChronotextWarning, match="20 labels that the model lacks"):
        model.partial_fit(table[1500:3500])
    assert model.score(old) > before
    assert model.score(new) > before - 0.15

    changes = {"label_map": {"f0/g0/s0": "f0/g0/s1"}, "retire": "f1/g0/s0"}
    chronotext.update(model, output=tmp_path / "my.model", **changes)
    given = chronotext.predict(tmp_path / "my.model", old)
    assert not {"f0/g0/s0", "f1/g0/s0"} & {*given["predicted"]}
    assert given.filter(label="f0/g0/s0")["predicted"].mode()[0] == "f0/g0/s1"


def test_auto_takes_it_for_many_labels_with_the_users_settings(monkeypatch, never_dense):
    monkeypatch.setattr(shortlist, "MANY_LABELS", 100)
    model = Classifier(settings={"epochs": 2}).fit(subjects(800))
    assert model.info(0).chosen == "shortlist (epochs=2)"


def test_audit_and_drift_fit_shortlists_for_many_labels(monkeypatch):
    monkeypatch.setattr(shortlist, "MANY_LABELS", 30)
    monkeypatch.setattr(Plain, "fit", lambda *_: pytest.fail("fitted every label on every row"))
    table = subjects(600, fields=2)
    wrong = pl.when(pl.row_index() == 7).then(pl.lit("f1/g0/s0")).otherwise("label")
    assert table["label"][7].startswith("f0")
    suspects = chronotext.audit(table.with_columns(label=wrong), n=10).to_table()
    assert table["text"][7] in suspects["text"]
    assert chronotext.drift(table, analysis="causes").to_dict()


@pytest.mark.parametrize("method", ["meta", "ensemble"])
def test_wrappers_keep_to_a_shortlist(method):
    table = subjects(2100).with_columns(office=pl.col("label").str.slice(0, 5))
    settings = {f"base.{key}": value for key, value in SHORT.items()} | {"base": "shortlist"}
    model = Classifier("ensemble", settings=settings, period="quarter")
    if method == "meta":
        model = Classifier("shortlist", settings=SHORT, meta="office")
    model.fit(table[:1800])
    assert ((model.predict_proba(table[1800:]) > 0).sum(1) == 12).all()
    assert model.score(table[1800:]) > 0.45
