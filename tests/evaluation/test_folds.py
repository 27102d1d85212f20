import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronotext import ChronotextError, TimeSplit
from chronotext._data.dates import day_of
from chronotext._data.periods import Duration, PeriodSpec
from chronotext._data.splits import Horizon, advise_period, merge_thin, rolling_folds, thin_periods


def day(text):
    return day_of(datetime.date.fromisoformat(text))


DAILY = np.arange(day("2018-01-01"), day("2022-01-01"))


@given(
    st.lists(st.integers(-200, 200), min_size=1, max_size=300),
    st.sampled_from([None, 7, "30d", "2m"]),
    st.sampled_from([0, 1, 20]),
)
def test_training_ends_a_gap_before_the_test_and_no_day_is_split(days, horizon, gap):
    days = np.sort(days * 3)
    folds = rolling_folds(days, Horizon.parse(horizon, f"{gap}d"), 4)
    for fold in folds:
        assert days[fold.train].max() + gap < days[fold.test].min()
        assert set(days[fold.test]).isdisjoint(np.delete(days, fold.test))
        assert days[fold.train.stop] + gap >= days[fold.test].min()
    assert [fold.test.stop for fold in folds] == [*(f.test.start for f in folds), len(days)][1:]


def test_a_horizon_in_time_gives_folds_of_that_time():
    folds = rolling_folds(DAILY, Horizon.parse("6m", "1y"), 2)
    assert [DAILY[fold.test][0] for fold in folds] == [day("2021-01-01"), day("2021-07-01")]
    assert DAILY[folds[-1].train][-1] == day("2020-06-30")


@pytest.mark.parametrize(
    ("horizon", "gap", "expected"),
    [
        (None, None, "365 documents (about 12 months)"),
        ("6m", None, "6 months (about 184 documents)"),
        (70, "18m", "70 documents (about 2 months), after a gap of 18 months"),
    ],
)
def test_a_horizon_is_shown_as_a_count_and_a_time(horizon, gap, expected):
    assert Horizon.parse(horizon, gap).describe(DAILY) == expected


@pytest.mark.parametrize("horizon", ["soon", "0", "0m", "-3m", "1.5y"])
def test_a_bad_horizon_is_named(horizon):
    with pytest.raises(ChronotextError, match=f'`horizon`: "{horizon}"'):
        Horizon.parse(horizon, None)


def test_time_split_takes_rows_in_any_order():
    dates = np.random.default_rng(0).permutation(DAILY).astype("M8[D]")
    splits = list(TimeSplit(dates, 3, gap="10d").split(dates))
    assert len(splits) == 3
    assert all(dates[test].min() - dates[train].max() == 11 for train, test in splits)
    with pytest.raises(ChronotextError, match="5 documents, but 1461 dates"):
        TimeSplit(dates).split(range(5))


def test_a_month_before_the_31st_is_the_end_of_february():
    assert Duration(months=1).before(day("2020-03-31")) == day("2020-02-29")


@pytest.mark.parametrize(
    ("period", "boundaries", "first_names"),
    [
        (None, None, ["2018", "2019"]),
        ("quarter", None, ["2018-Q1", "2018-Q2"]),
        ("month", None, ["2018-01", "2018-02"]),
        ("week", None, ["2018-01-01 to 2018-01-07", "2018-01-08 to 2018-01-14"]),
        ("5y", None, ["2015–2019", "2020–2024"]),
        (None, "2021,2019,1900", ["2018", "2019–2020"]),
    ],
)
def test_periods_are_round_and_hold_every_document(period, boundaries, first_names):
    periods = PeriodSpec.parse(period, boundaries).divide(DAILY)
    assert periods.names[:2] == first_names
    assert periods.sizes(DAILY).tolist() == np.histogram(DAILY, periods.edges)[0].tolist()


def test_thin_periods_are_named_and_merged():
    days = np.r_[day("2016-05-05"), DAILY, day("2022-01-02")]
    periods = PeriodSpec.parse("year", None).divide(days)
    assert [periods.names[index] for index in thin_periods(days, periods)] == [
        "2016",
        "2017",
        "2022",
    ]
    assert merge_thin(days, periods).names == ["2016–2018", "2019", "2020", "2021–2022"]


def test_advice_names_the_longest_period_that_would_do():
    assert advise_period(DAILY, 6) == '`period="quarter"` would give 16.'
