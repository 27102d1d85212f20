"""Estimators and columns of predictions, in `evaluate`, `compare`, `monitor` and `select`."""

import json

import numpy as np
import polars as pl
import pytest
from planted import stream
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import chronotext
from chronotext import ChronotextError

TABLE = stream(1500, noise=0.2)
PAST, LATER = TABLE[:600], TABLE[600:]


@pytest.fixture(scope="module")
def estimator():
    return make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(PAST["text"], PAST["label"])


@pytest.fixture(scope="module")
def model():
    return chronotext.Classifier("plain").fit(PAST)


def judged(count, hard_share, seed):
    """An overconfident judge: at 0.99 it is right 9 times in 10, and at 0.9 only 4 times."""
    table, random = stream(count, seed=seed), np.random.default_rng(seed)
    is_hard = random.random(count) < hard_share
    is_right = random.random(count) < np.where(is_hard, 0.4, 0.9)
    wrong = table["label"].replace({"a": "b", "b": "c", "c": "a"})
    return table.with_columns(
        category=table["label"].zip_with(pl.Series(is_right), wrong),
        sure=pl.Series(np.where(is_hard, 0.9, 0.99)),
    )


COLUMNS = {"predicted": "category", "confidence": "sure"}


def test_a_model_and_the_columns_that_it_wrote_are_scored_alike(model):
    ours = chronotext.evaluate(model, LATER)
    table = chronotext.predict(model, LATER)
    columns = chronotext.evaluate(table, predicted="predicted", confidence="confidence")
    for name in "score", "low", "high", "periods", "labels", "confusions":
        assert getattr(columns, name) == getattr(ours, name)
    assert [b.precision for b in columns.calibration] == [b.precision for b in ours.calibration]
    assert ours.low < ours.score < ours.high


@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearSVC()])
def test_a_fitted_estimator_scores_as_in_scikit_learn(classifier):
    fitted = make_pipeline(TfidfVectorizer(), classifier).fit(PAST["text"], PAST["label"])
    result = chronotext.evaluate(fitted, LATER)
    expected = f1_score(LATER["label"], fitted.predict(LATER["text"]), average="weighted")
    assert result.score == pytest.approx(expected)
    assert bool(result.calibration) == hasattr(classifier, "predict_proba")


def test_several_labels_come_from_a_matrix_or_from_cells():
    table = stream(500, several=True)
    y = MultiLabelBinarizer().fit_transform(table["label"].str.split("|"))
    fitted = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LogisticRegression(C=0.3)))
    matrix = fitted.fit(table["text"][:200], y[:200]).predict(table["text"][200:])
    cells = ["|".join(np.array([*"abc"])[row > 0]) for row in matrix]
    assert "" in cells
    later = table[200:].with_columns(llm=pl.Series(cells))
    for result in chronotext.evaluate(fitted, later), chronotext.evaluate(later, predicted="llm"):
        assert result.score == pytest.approx(f1_score(y[200:], matrix, average="micro"))


def test_a_column_needs_no_text_and_is_never_taken_for_the_truth(cli, tmp_path):
    table = pl.DataFrame({"label": ["Yes", "NO.", "", "no"], "class": ["yes", "no", "no", "yes"]})
    table.with_columns(p=pl.lit("0,75")).write_csv(tmp_path / "llm.csv", separator=";")
    flags = "--predicted", "label", "--confidence", "p", "--json"
    ended = cli("evaluate", tmp_path / "llm.csv", *flags)
    result = json.loads(ended.stdout)
    assert (result["accuracy"], result["documents"]) == (0.5, 4)
    assert {(each["true"], each["predicted"], each["count"]) for each in result["confusions"]} == {
        ("no", "(no prediction)", 1),
        ("yes", "no", 1),
    }
    assert "1 row with no prediction" in ended.stderr
    assert result["calibration"][-1]["confidence"] == pytest.approx(0.75)


def test_a_label_map_gives_the_score_that_a_suggested_merge_promised(model):
    twin = (pl.col("label") == "a") & (pl.int_range(pl.len()) % 3 == 0)
    table = LATER.with_columns(label=pl.when(twin).then(pl.lit("z")).otherwise("label"))
    result = chronotext.evaluate(model, table)
    (merge,) = result.merges
    assert "`label_map`" in repr(result)
    assert (
        chronotext.evaluate(model, table, label_map={merge.label: merge.into}).score == merge.score
    )


def test_variants_of_the_models_labels_match_with_a_note(cli, model, tmp_path):
    model.save(tmp_path / "m")
    LATER.with_columns(pl.col("label").replace({"a": "A", "b": "b."})).write_csv(tmp_path / "d.csv")
    ended = cli("evaluate", tmp_path / "m", tmp_path / "d.csv", "--json")
    assert json.loads(ended.stdout)["score"] == chronotext.evaluate(model, LATER).score
    assert '"A" as "a"' in ended.stderr


def test_rows_that_were_picked_for_being_hard_are_not_scored(model):
    reasons = np.where(np.arange(len(LATER)) % 3, "informative", "random")
    result = chronotext.evaluate(model, LATER.with_columns(picked_as=pl.Series(reasons)))
    assert result.labels == chronotext.evaluate(model, LATER.gather_every(3)).labels


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_routing_audit_counts_the_rows_that_predict_passes(model):
    table = LATER.with_columns(pl.col("label").replace({"c": "b"}))
    routing = chronotext.evaluate(model, table, min_precision=0.75).routing
    passed = chronotext.predict(model, table, min_precision=0.75).filter(needs_review=False)
    assert 0 < routing.routed == len(passed)
    for row in routing.labels:
        given = passed.filter(predicted=row.label)
        assert (row.routed, row.precision) == (len(given), (given["label"] == row.label).mean())
    assert [row.label for row in routing.labels if row.missed] == ["c"]


def test_a_reference_sets_the_routing_of_an_outside_classifier():
    options = {**COLUMNS, "reference": judged(1500, 0.5, 1), "min_precision": 0.8}
    routing = chronotext.evaluate(judged(1000, 0.5, 2), **options).routing
    assert (routing.coverage, routing.precision) == pytest.approx((0.5, 0.9), abs=0.04)


def test_results_draw_themselves(model):
    for result in chronotext.evaluate(model, LATER), chronotext.backtest(PAST, "plain", folds=2):
        assert result._repr_html_().count("<svg") == len(result.charts()) >= 3


@pytest.mark.parametrize(("hard_share", "verdict"), [(0.2, "ok"), (0.8, "retrain")])
def test_monitor_sees_through_overconfidence_without_labels(hard_share, verdict):
    data = judged(1200, hard_share, 2)
    health = chronotext.monitor(data.drop("label"), reference=judged(1500, 0.2, 1), **COLUMNS)
    accuracy = (data["label"] == data["category"]).mean()
    assert health.estimate.score == pytest.approx(accuracy, abs=0.04)
    assert (health.verdict, health.labelled) == (verdict, 0)
    assert "back-test" not in repr(health)


def test_monitor_takes_an_estimator_and_writes_a_page(estimator, tmp_path):
    data = LATER[450:]
    options = {"reference": LATER[:450], "output": tmp_path / "health.html"}
    health = chronotext.monitor(estimator, data.drop("label"), **options)
    assert health.estimate.low < estimator.score(data["text"], data["label"]) < health.estimate.high
    assert "LogisticRegression" in (tmp_path / "health.html").read_text()


def test_select_picks_what_the_outside_classifier_doubts(estimator):
    data = judged(600, 0.3, 1).drop("label")
    data = data.with_columns(pl.col("sure").replace(0.9, 0.4))
    sheet = chronotext.select(data, n=40, random_share=0, **COLUMNS).to_table()
    assert (sheet["sure"] == 0.4).mean() > 0.9
    assert sheet["suggested"].equals(sheet["category"])
    sheet = chronotext.select(estimator, LATER.drop("label"), 40, random_share=0).to_table()
    assert sheet["confidence"].mean() < estimator.predict_proba(LATER["text"]).max(1).mean()


def test_select_takes_no_other_column_for_the_label():
    data = judged(200, 0.3, 1).drop("label").with_columns(shift=pl.Series(["day", "night"] * 100))
    selection = chronotext.select(data, 20, **COLUMNS)
    assert (selection.selected, selection.label_columns) == (20, ["label"])


def test_predictions_keep_the_index_of_a_pandas_table(model):
    pytest.importorskip("pandas", reason="needs pandas, in the extra test")
    frame = LATER[:40].to_pandas().set_axis(range(80, 0, -2)).assign(thread=np.arange(40) // 2)
    whole = chronotext.predict(model, frame)
    assert whole[frame.columns].equals(frame)
    assert whole["predicted"].tolist() == model.predict(LATER[:40]).tolist()
    assert chronotext.predict(model, frame, where="label=a").equals(whole[frame["label"] == "a"])
    assert chronotext.predict(model, frame, since=LATER["date"][30]).equals(whole[30:])
    assert chronotext.predict(model, frame, id="thread").index.equals(frame.index[::2])
    assert chronotext.predict(model, frame["text"])["predicted"].equals(whole["predicted"])


def test_the_gate_fails_only_for_a_worse_model(cli, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("good.model")
    confused = PAST.with_columns(pl.col("label").replace({"c": "b"}))
    chronotext.Classifier("plain").fit(confused).save("poor.model")
    LATER.write_csv("later.csv")

    def compare(models, *flags):
        return cli("compare", "later.csv", "--models", models, "--fail-on", "worse", *flags)

    assert compare("poor.model,good.model").returncode == 0
    ended = compare("good.model,poor.model", "--json", "-o", "changed.csv")
    old, new = json.loads(ended.stdout)["results"]
    assert (ended.returncode, new["versus"]["verdict"]) == (3, "worse")
    evaluation = chronotext.evaluate(model, LATER)
    assert (old["score"], old["low"]) == pytest.approx((evaluation.score, evaluation.low))
    assert [row["label"] for row in new["labels"] if row["verdict"] == "worse"] == ["c", "b"]
    changed = pl.read_csv("changed.csv")
    assert len(changed) == new["changed"]
    assert (changed["true"] == changed["good.model"]).sum() == new["broken"]
    assert "poor.model is worse than good.model" in compare("good.model,poor.model").stdout
    for style in "markdown", "csv":
        assert "poor.model" in compare("good.model,poor.model", "--format", style).stdout


@pytest.mark.parametrize(("broken", "fixed"), [(0, 0), (5, 0), (6, 0), (30, 20), (40, 20)])
def test_the_paired_test_of_accuracy_agrees_with_mcnemars(broken, fixed):
    old = ["b"] * fixed + ["a"] * (200 - fixed)
    table = pl.DataFrame(
        {"label": ["a"] * 200, "old": old, "new": ["a"] * (200 - broken) + ["b"] * broken}
    )
    result = chronotext.compare(table, predicted="old,new", metric="accuracy")
    is_significant = bool(broken) and binomtest(broken, broken + fixed).pvalue < 0.05
    assert result.worse == (["new"] if is_significant else [])
    assert (result.results[1].broken, result.results[1].fixed) == (broken, fixed)


def test_columns_estimators_and_models_are_compared_together(model, estimator):
    table = LATER.with_columns(llm=pl.Series(estimator.predict(LATER["text"]).tolist()))
    result = chronotext.compare(table, models=["llm", estimator, model])
    assert [each.method for each in result.results] == ["llm", "LogisticRegression", "Classifier"]
    assert result.results[1].changed == 0


@pytest.mark.filterwarnings("ignore:.*no later than")
def test_rows_that_one_model_has_learned_do_not_test_it(model):
    models = {"old": model, "new": chronotext.Classifier("plain").fit(TABLE[:900])}
    with pytest.warns(UserWarning, match="left out 300 rows that new has learned"):
        assert chronotext.compare(LATER, models=models).documents == 600
    with pytest.raises(ChronotextError, match="learned from all of these rows"):
        chronotext.compare(LATER[:300], models=models)


def test_each_model_reads_its_own_columns_and_its_renamed_labels(model):
    past, later = (t.with_columns(title="label", text=pl.lit("same")) for t in (PAST, LATER))
    new = chronotext.Classifier("plain", label_map={"a": "z"}).fit(past, text="title")
    later = later.with_columns(text=LATER["text"])
    old_scores, new_scores = chronotext.compare(later, models=[model, new]).results
    assert old_scores.score == pytest.approx(chronotext.evaluate(model, LATER).score)
    assert new_scores.score == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("evaluate DATA --predicted other", "shares no label with the truth"),
        ("evaluate DATA --predicted nope", 'has no column "nope"'),
        (
            "evaluate DATA --predicted category --label category",
            "both the prediction and the truth",
        ),
        ("evaluate DATA --predicted category --confidence percent", '"99.0" is not a confidence'),
        ("evaluate DATA --predicted category --confidence other", "row 2"),
        ("evaluate DATA --predicted category --min-precision 0.9", "--reference"),
        ("evaluate DATA", "--predicted"),
        ("evaluate DATA DATA --predicted category", "takes the place of a model"),
        ("evaluate DATA DATA --confidence sure", "needs --predicted"),
        ("monitor DATA --predicted category --confidence sure", "--reference"),
        ("monitor DATA --predicted category --reference FEW", "calibration takes 30"),
        ("select DATA --predicted category", "--confidence"),
        ("compare DATA --predicted category", "takes two"),
        ("compare DATA --models category,gone.model", "neither a file nor a column"),
        ("compare DATA --models category,other", "shares no label"),
        ("compare DATA --models category,other --methods lr", "--methods: has no effect"),
        ("compare DATA --methods lr --fail-on worse", "without --models"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, arguments, words):
    table = judged(60, 0, 1).with_columns(other=pl.lit("x"), percent=100 * pl.col("sure"))
    files = {"DATA": tmp_path / "data.csv", "FEW": tmp_path / "few.csv"}
    table.write_csv(files["DATA"])
    table[:10].write_csv(files["FEW"])
    ended = cli(*(files.get(word, word) for word in arguments.split()), "--quiet")
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1), ended.stderr
    assert words in ended.stderr


def test_an_estimator_that_is_unfitted_or_takes_no_texts_is_refused():
    with pytest.raises(ChronotextError, match="LinearSVC: is not fitted"):
        chronotext.evaluate(make_pipeline(TfidfVectorizer(), LinearSVC()), LATER)
    with pytest.raises(ChronotextError, match="cannot take texts"):
        chronotext.evaluate(LinearSVC().fit([[0], [1]], ["a", "b"]), LATER)


@pytest.mark.parametrize("labelled", [True, False])
def test_the_probability_of_one_class_is_no_confidence(labelled):
    random = np.random.default_rng(0)
    chances = random.random(400)
    table = pl.DataFrame(
        {
            "text": [f"word{number}" for number in range(400)],
            "label": np.where(random.random(400) < chances, "yes", "no"),
            "guess": np.where(chances > 0.5, "yes", "no"),
            "of_yes": chances,
            "sure": np.maximum(chances, 1 - chances),
        }
    )
    command, data = (
        (chronotext.evaluate, table) if labelled else (chronotext.select, table.drop("label"))
    )
    with pytest.raises(chronotext.ChronotextError, match='runs backwards for "no"'):
        command(data, predicted="guess", confidence="of_yes")
    assert command(data, predicted="guess", confidence="sure").documents == 400
