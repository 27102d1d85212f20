from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest
from planted import backtester, stream

from chronotext import ChronotextError, Classifier, read
from chronotext._methods.auto import Auto
from chronotext._methods.layered import Layered
from chronotext._methods.plain import Plain
from chronotext._methods.registry import make_method


def choice(table, method=None, **plan):
    return backtester(table, method, **plan).tune()


def test_layers_follow_a_change_of_meaning_and_auto_finds_that_out():
    past, future = read(stream(3000, lambda progress: progress > 0.45)).split("2022-03")
    scores = {m: Classifier(m).fit(past).score(future) for m in ("plain", "layered", "auto")}
    assert scores["plain"] < 0.7
    assert min(scores["layered"], scores["auto"]) > 0.85


def test_layers_that_do_harm_are_dropped():
    # Twice the labels are swapped for a while, and each spell ends just as a fold's training does.
    spells = [(0.56, 0.64), (0.7, 0.8)]
    table = stream(3000, lambda progress: any(a < progress < b for a, b in spells))
    assert type(choice(table)) is Plain


def test_stronger_layers_are_tried_only_where_layers_gain_much():
    stable, changed = (backtester(stream(3000, lambda p, end=end: p > end)) for end in (1, 0.45))
    stable.tune()
    changed.tune()
    assert not any("strength=1" in trial.method for trial in stable.search.trials)
    assert any("strength=1" in trial.method for trial in changed.search.trials)


def test_without_dates_there_are_no_layers():
    assert type(choice(stream(1200).drop("date"))) is Plain


def test_old_documents_that_do_harm_are_left_out():
    table = stream(3000, lambda progress: progress > 0.3, noise=0)
    tester = backtester(table, Auto())
    tester.tune()
    assert any("recent=0.5" in trial.method for trial in tester.search.trials)
    past, future = read(stream(3000, lambda progress: progress > 0.55)).split("2022-03")
    weak = {"strength": 0.01}
    assert Classifier("layered", settings=weak).fit(past).score(future) < 0.6
    assert Classifier("layered", settings=weak | {"recent": 0.25}).fit(past).score(future) > 0.85


def test_more_effort_trusts_no_lucky_candidate():
    # The labels are random, so no candidate is truly better.
    for seed in range(5):
        table = stream(1200, noise=1, seed=seed)
        assert choice(table, Auto(effort="thorough")) == choice(table)


def test_harmless_layers_are_taken_and_pay_when_drift_begins_after_the_back_test():
    past, future = read(stream(3000, lambda progress: progress > 0.74, noise=0)).split("2022-03")
    before = past.split("2022-01")[0]
    assert isinstance(choice(before.table), Layered)
    assert Classifier().fit(past).score(future) > Classifier("plain").fit(past).score(future)


def test_an_old_pattern_that_keeps_returning_does_not_fool_it():
    # In the newest fold a spell happens to last, and layers look good. Twice before, the old
    # pattern came back just as training ended.
    spells = [(0.25, 0.33), (0.39, 0.51), (0.72, 1)]
    table = stream(3000, lambda progress: any(a < progress < b for a, b in spells))
    tester = backtester(table)
    search = tester.search
    assert search.gain(Layered(), Plain(), search.splits[4:])[0] > 0.05
    assert type(tester.tune()) is Plain


def test_a_short_window_does_not_fool_it():
    chosen = [choice(stream(900, noise=0.5, seed=seed), horizon=15) for seed in range(8)]
    assert sum(isinstance(method, Layered) for method in chosen) <= 1


def test_choosing_among_many_does_not_inflate_the_forecast():
    # The labels are random, so every method's true score is the same.
    tables = [stream(400, noise=1, seed=seed) for seed in range(48)]
    plain, choosy = (
        np.mean([model.fit(table).forecast_.score for table in tables])
        for model in (
            Classifier("plain", metric="accuracy"),
            Classifier(settings={"effort": "thorough"}, metric="accuracy"),
        )
    )
    assert choosy < plain + 0.005
    assert choosy == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("limit", ["WORK", "DOCUMENTS"])
def test_a_huge_corpus_is_compared_on_a_sample_but_forecast_from_whole_folds(monkeypatch, limit):
    tester = backtester(stream(3000, lambda progress: progress > 0.45))
    search = tester.search
    examples = search.dataset
    size = len(examples.tokens.ids if limit == "WORK" else examples)
    monkeypatch.setattr(f"chronotext._methods.auto._MAX_SEARCH_{limit}", size // 4)
    sizes = []

    def fit(method, past, context):
        sizes.append(len(past))
        return method.fit(past, context)

    tester.fits.fitter = fit
    chosen = tester.tune()
    assert isinstance(chosen, Layered)
    assert max(sizes) == pytest.approx(600, abs=2)
    search.predict(chosen, search.forecast_splits[-1])
    assert sizes[-1] == pytest.approx(2400, abs=5)


def test_what_the_user_sets_is_kept():
    table = stream(1500, lambda progress: progress > 0.45)
    chosen = choice(table, Auto(features="words", c=2.0, effort="thorough"))
    assert (type(chosen), chosen.features, chosen.c) == (Layered, "words", 2.0)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("auto", {"c": 0.6}), ("window", {"base": "auto", "base.c": "0.6", "base.effort": "quick"})],
)
def test_a_setting_is_kept_even_if_it_equals_the_default(method, settings):
    fitted = Classifier(method, settings=settings, period="month").fit(stream(300)).info().settings
    assert (fitted["base"]["settings"] if "base" in fitted else fitted)["c"] == 0.6


def test_no_fold_is_fitted_on_a_day_that_it_tests():
    @dataclass(frozen=True)
    class Spy(Plain):
        last_days: list = field(default_factory=list, compare=False)

        def fit(self, examples, context):
            self.last_days.append((examples.days.max(), examples.labels.names))
            return super().fit(examples, context)

    late = pl.when(pl.int_range(600) > 590).then(pl.lit("late")).otherwise("label")
    spy = Spy()
    search = backtester(stream().with_columns(label=late), spy, gap="5d").search
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("chronotext._model.fold_fits.describe_method", str)
        outcomes = [search.predict(spy, split) for split in search.splits]
    for (last_day, names), (_, future) in zip(spy.last_days, search.splits, strict=True):
        assert last_day + 5 < future.days.min()
        assert "late" not in names
    assert outcomes[-1].truth.names[-1] == "late"


def test_settings_come_as_text():
    method = make_method("layered", {"C": "2", "layers": "0.4,0.1", "epochs": "none"})
    assert method == Layered(c=2.0, layers=(0.4, 0.1))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("svm", {}, '"svm" is unknown. Choose from auto, plain'),
        ("plain", {"depth": 1}, 'plain has no setting "depth". It has features, c'),
        ("plain", {"c": "high"}, '"high" does not fit. Pass a number'),
        ("plain", {"c": "nan"}, "does not fit"),
        ("plain", {"c": "-1"}, "Pass a number above 0"),
        ("layered", {"layers": "2"}, "shares between 0 and 1"),
        ("auto", {"effort": "huge"}, "one of quick, normal, thorough"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(name, settings, message):
    with pytest.raises(ChronotextError, match=message):
        make_method(name, settings)


def test_with_few_documents_parts_of_words_tell_the_topic():
    # No word occurs twice, and the topic is never at its start.
    table = stream(600, noise=0)
    texts = [f"x{row}y{label * 4}z{row} filler" for row, label in enumerate(table["label"])]
    table = table.with_columns(text=pl.Series(texts).str.replace("x", "prefix"))
    assert Classifier().fit(table[:300]).score(table[300:]) > 0.95
