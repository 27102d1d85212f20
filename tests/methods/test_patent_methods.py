"""`winnow`, `bayes`, and the methods that are built on another one."""

import math

import numpy as np
import polars as pl
import pytest
import yearly

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._features.dataset import Dataset
from chronotext._methods.winnow import Winnow

METHODS = "winnow", "bayes", "window", "decay", "ensemble"


def fitted(method, data, **settings):
    return Classifier(method, settings=settings, period="year").fit(data)


def test_terms_are_selected_and_weighted_as_in_the_paper():
    texts = ["pump pump lid twice", "pump lid twice", "lid solo solo solo", "fan fan", "fan"]
    texts += ["pump lid", "fan"]
    examples = Dataset.from_corpus(chronotext.read({"text": texts, "label": [*"aaabbab"]}))
    space = Winnow().select_terms(examples)
    names = [space.term(column)[1] for column in range(space.width)]
    assert sorted(names) == ["fan", "lid", "pump"]
    row = examples.texts.to_list().index(texts[0])
    strengths = space.transform(examples).to_scipy().toarray()[row]
    ltc = {"pump": (1 + math.log(2)) * math.log(7 / 3), "lid": math.log(7 / 4), "fan": 0}
    assert strengths == pytest.approx([ltc[name] / math.hypot(*ltc.values()) for name in names])
    assert Winnow(terms_per_label=1).select_terms(examples).width == 2


def test_winnow_gives_one_to_four_labels():
    texts, labels = ["many labels", "just two"] * 30, [[*"abcdef"], [*"gh"]] * 30
    predicted = Classifier("winnow").fit(texts, labels).predict(["many", "just two", "unknown"])
    assert [len(found) for found in predicted] == [4, 2, 1]
    assert set(predicted[0]) < set("abcdef")


@pytest.mark.parametrize("method", METHODS)
def test_learns_survives_saving_and_ignores_the_order_of_rows(method, tmp_path):
    past, future = yearly.past_and_future(yearly.stable, years=3)
    model = fitted(method, past)
    assert model.score(future) > 0.9
    model.save(tmp_path / "model")
    loaded, chances = chronotext.load(tmp_path / "model"), model.predict_proba(future)
    assert np.array_equal(loaded.predict_proba(future), chances)
    assert np.array_equal(fitted(method, past.reverse()).predict_proba(future), chances)
    assert loaded.info().top_terms["blue"][0].startswith("blue")
    assert loaded.explain(["w1 blue3 w2"])[0][0][0] == "blue3"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dates", [None, ["2020-01-01"] * 3, ["2001", "2002", "2020"]])
def test_tiny_or_undated_data_still_gives_a_model(method, dates, tmp_path):
    model = Classifier(method).fit(["one", "two", "three"], ["a", "a", "b"], dates=dates)
    model.save(tmp_path / "model")
    assert chronotext.load(tmp_path / "model").predict(["", "four"]).tolist() == ["a", "a"]


@pytest.mark.parametrize("base", ["plain", "winnow", "bayes", "auto"])
@pytest.mark.parametrize("method", ["window", "decay", "ensemble"])
def test_sudden_drift_is_followed_over_any_linear_learner(method, base):
    past, future = yearly.past_and_future(yearly.swapped_in(4, 5, 6))
    assert fitted(method, past, base=base).score(future) > 0.85


def test_without_an_answer_to_drift_the_same_corpus_is_lost():
    past, future = yearly.past_and_future(yearly.swapped_in(4, 5, 6))
    assert fitted("plain", past).score(future) < 0.5


@pytest.mark.parametrize(
    ("size", "oldest_word"), [("2y", 20), ("450", 15), ("50%", 15), ("100%", 0), ("drop", 0)]
)
def test_a_window_holds_what_its_size_says(size, oldest_word):
    model = fitted("window", yearly.table(yearly.gradual, telling=1), size=size)
    known = [bool(terms) for terms in model.explain([f"red{n}" for n in range(30)])]
    assert known.index(True) == oldest_word


def test_a_drop_in_accuracy_restarts_the_window(cli, tmp_path):
    yearly.table(yearly.swapped_in(4, 5)).write_csv(tmp_path / "data.csv")
    options = "--method", "window", "--set", "size=drop", "--period", "year"
    done = cli("train", tmp_path / "data.csv", "-o", tmp_path / "model", *options)
    assert "The window begins on 2004-01-01" in done.stderr


def test_decay_halves_a_documents_weight_with_each_half_life():
    def winner(half_life):
        # Three old votes against one that is two years newer.
        labels, dates = ["old"] * 3 + ["new"], ["2000-01-01"] * 3 + ["2002-01-01"]
        model = Classifier("decay", settings={"half_life": half_life})
        return model.fit(["same text"] * 4, labels, dates=dates).predict(["same text"])[0]

    assert [winner(each) for each in ("12m", "18m", "never")] == ["new", "old", "old"]


def test_an_old_member_returns_under_recurring_drift():
    data = yearly.table(yearly.swapped_in(2, 3, 4), sizes=(300, 300, 300, 300, 300, 70))
    dataset, config = yearly.set_up(data, method="ensemble")
    blend = config.make_method().fit(dataset, config.fit_context(multi_label=False))
    sizes = sorted(member.space.document_count for member in blend.members)
    assert sizes[-2:] == [300, 300]
    assert sum(sizes) <= 670  # none of the three years between
    assert fitted("ensemble", data).score(yearly.table(sizes=(200,), seed=1)) > 0.9


def test_old_members_do_not_outvote_a_new_label():
    data = yearly.table()
    new = data[-150::10].with_columns(label=pl.lit("pink"), text=pl.lit("pink rose w1 w2"))
    assert fitted("ensemble", pl.concat([data, new])).predict(["pink rose w1"])[0] == "pink"


@pytest.mark.parametrize(
    ("method", "setting", "value"),
    [
        ("winnow", "alpha", 1),
        ("winnow", "beta", 1),
        ("winnow", "theta_minus", 3),
        ("winnow", "min_labels", 5),
        ("bayes", "alpha", 0),
        ("window", "size", "soon"),
        ("window", "size", "0"),
        ("window", "size", "120%"),
        ("decay", "half_life", "0y"),
        ("decay", "base", "ensemble"),
        ("ensemble", "temperature", 0),
    ],
)
def test_bad_settings_are_refused(method, setting, value):
    with pytest.raises(ChronotextError, match=rf'settings\["{setting}"\]'):
        fitted(method, yearly.table(sizes=(30,)), **{setting: value})


def test_unseen_terms_are_learned_from_unlabelled_documents(tmp_path):
    past, future = yearly.past_and_future(yearly.gradual, size=300, telling=0.2)
    unlabelled = yearly.table(yearly.gradual, (0,) * 6 + (300, 300), 1, 0.2).drop("label")
    alone = Classifier("plain", horizon="2y").fit(past)
    model = Classifier("plain", horizon="2y").fit(past, unlabelled=unlabelled)
    assert model.info().chosen.startswith("unlabelled")
    assert model.score(future) > alone.score(future)
    model.save(tmp_path / "model")
    unseen = [" ".join(f"{label}{n}" for n in range(45, 50)) for label in yearly.LABELS]
    assert chronotext.load(tmp_path / "model").predict(unseen).tolist() == [*yearly.LABELS]
    assert set(alone.predict(unseen)) == {"red"}


def test_unlabelled_documents_are_dropped_without_a_gain():
    past, future = yearly.past_and_future(yearly.stable, telling=0.9)
    model = Classifier("plain").fit(past, unlabelled=future["text"])
    assert model.info().chosen == "plain"


def with_applicants(data):
    firms = pl.format("{} Works {}|Anyone", "label", pl.int_range(pl.len()) % 4)
    return data.with_columns(applicants=firms)


@pytest.mark.parametrize("method", ["plain", "winnow", "ensemble"])
def test_metadata_is_blended_with_the_text(method, tmp_path):
    past, future = map(with_applicants, yearly.past_and_future(yearly.stable, 3, telling=0.08))
    Classifier(method, meta="applicants").fit(past).save(tmp_path / "model")
    model = chronotext.load(tmp_path / "model")
    assert model.score(future) > 0.95 > 0.8 > Classifier(method).fit(past).score(future)
    blue = " ".join(f"blue{n}" for n in range(20))
    asked = {"text": ["w1 w2", blue], "Applicants": ["GREEN  works 1", "Newcomer"]}
    assert model.predict(asked).tolist() == ["green", "blue"]
    assert model.explain(asked)[0][0][0] == "applicants=green works 1"


def test_a_missing_metadata_column_is_named():
    data = with_applicants(yearly.table(sizes=(100, 100), telling=0.1))
    with pytest.raises(ChronotextError, match=r'no column "inventors".*"applicants"'):
        Classifier("plain", meta="inventors").fit(data)
    with pytest.raises(ChronotextError, match='no column "applicants"'):
        Classifier("plain", meta="applicants").fit(data).predict(["text alone"])
