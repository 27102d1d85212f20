import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chronotext
from chronotext import ChronotextError
from chronotext._data.date_column import parse_days
from chronotext._data.dates import NO_DAY, date_of, day_of, parse_span
from chronotext._utils.errors import ChronotextWarning


def dates_of(*values, **flags):
    corpus = chronotext.read({"date": values, "text": ["words"] * len(values)}, **flags)
    return [date and str(date) for date in corpus.dates]


@pytest.mark.parametrize(
    "written",
    [
        *("2020-01-13T23:59:59.999-11:00", "2020-01-13 00:10+0900", "2020-01-13 10:00:00 UTC"),
        *("2020-01-13T10:00:00.000+0100", "2020-01-13 10:00:00 +0000 UTC", "2020-01-13Z"),
        *("2020-01-13T10:00+01:00[Europe/Paris]", "2020-01-13 10:00:00,123", "2020-1-13"),
        *("2020/01/13", "2020.01.13", "13.01.2020 08:15", "1/13/2020 8:15 PM", "1/13/20"),
        *("13/Jan/20 3:45 PM", "13-JAN-2020", "13JAN2020:10:00:00", "13/Jan/2020:10:00:00 +0100"),
        *("Mon, 13 Jan 2020 10:00:00 GMT", "Mon Jan 13 10:00:00 +0000 2020", "Jan. 13, 2020"),
        *("Mon Jan 13 10:00:00 PST 2020", "Monday, January 13th, 2020 at 3pm", "2020-Jan-13"),
        "Mon Jan 13 2020 10:00:00 GMT+0100 (Central European Standard Time)",
        *(
            "13. Januar 2020",
            "13 janv. 2020",
            "13 de enero de 2020",
            "2020年1月13日",
            "01 13, 2020",
        ),
        *("2020년 1월 13일", "２０２０-０１-１３", "2020-W03-1", "2020-W03", " 2020-01-13\xa0"),
        *("20200113", "20200113.0", "20200113T101500Z", "20200113101500", "202001131015"),
        *("43843", "43843.99", "43843,5", "1578959999", "1578959999.5", "1.5789096E+12"),
        *("1578909600000", "1578909600000000", "1578959999999999999", "1/13/2020 8:15:00\u202fPM"),
    ],
)
def test_spellings_of_one_day(written):
    assert dates_of(written) == ["2020-01-13"]


@pytest.mark.parametrize(
    ("written", "first", "last"),
    [
        (2020, "2020-01-01", "2020-12-31"),
        ("1621", "1621-01-01", "1621-12-31"),
        ("2020-02", "2020-02-01", "2020-02-29"),
        ("March 2020", "2020-03-01", "2020-03-31"),
        ("03/2020", "2020-03-01", "2020-03-31"),
        ("2020Q2", "2020-04-01", "2020-06-30"),
        ("Q4 1851", "1851-10-01", "1851-12-31"),
        ("2020-H2", "2020-07-01", "2020-12-31"),
        ("0800-12-25", "0800-12-25", "0800-12-25"),
        (datetime.datetime(2020, 1, 13, 23), "2020-01-13", "2020-01-13"),
    ],
)
def test_spans(written, first, last):
    assert [str(date_of(day)) for day in parse_span(written)] == [first, last]
    assert dates_of(written) == [first]


@pytest.mark.parametrize("written", ["soon", "01/02/2020", "2020-13", "2020Q5", "", 5])
def test_an_unclear_span_is_refused(written):
    with pytest.raises(ChronotextError, match="Write it as"):
        parse_span(written)


@given(
    st.lists(st.dates(datetime.date(1000, 1, 1), datetime.date(2030, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d", "%d-%m-%Y"]),
)
def test_one_clear_date_settles_the_column(dates, pattern):
    dates = [*dates, datetime.date(1999, 12, 31)]
    assert list(map(date_of, parse_days([date.strftime(pattern) for date in dates]))) == dates


def test_day_and_month_are_never_guessed():
    with pytest.raises(
        ChronotextError, match=r"row 2.*01/02/2020.*`day_first=True` or `day_first=False`"
    ):
        dates_of("03/03/2020", "01/02/2020")
    with pytest.raises(ChronotextError, match="%y-%m-%d"):
        dates_of("20-01-13", "20-02-03")
    assert dates_of("01/02/2020", day_first=True) == ["2020-02-01"]
    assert dates_of("01/02/2020", day_first=False) == ["2020-01-02"]
    assert dates_of("01/01/2020", "02/02/2020") == ["2020-01-01", "2020-02-02"]


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("13/01/2020", "02/14/2020"),
        ("13/01/2020", "31/31/2020"),
        ("2020-01-13", "2020-02-31"),
        ("2020-01-13", "7"),
        ("2020-01-13", "2020-01-13 or later"),
        ("20200113", "20201341"),
        ("1578909600", "1578909600000"),
        ("1578909600000", "1578909600"),
        ("1578909600", "-1"),
    ],
)
def test_a_date_that_does_not_fit_is_named_or_skipped(good, bad):
    with pytest.raises(ChronotextError, match=f'row 3, column "date": "{bad}"'):
        dates_of(good, good, bad)
    if bad != "02/14/2020":
        with pytest.warns(ChronotextWarning, match=r"skipped 1 row \(row 3\)"):
            assert dates_of(good, good, bad, skip_bad_rows=True) == ["2020-01-13"] * 2


def test_gaps_and_placeholders():
    assert dates_of("2020-01-13", "", "N/A", "NULL", "0000-00-00", "-")[1:] == [None] * 5
    with pytest.warns(ChronotextWarning, match="took 9999-12-31 to mean that the date is unknown"):
        dates_of("2020-01-13", "9999-12-31")


def test_epochs_around_1970():
    assert dates_of(-315619200, 0, 946684800) == ["1960-01-01", "1970-01-01", "2000-01-01"]
    assert dates_of(0, 946684800) == [None, "2000-01-01"]


def test_a_format_overrides():
    assert dates_of("20-01-13 10:00", date_format="%y-%m-%d") == ["2020-01-13"]
    assert dates_of("13012020", date_format="%d%m%Y") == ["2020-01-13"]
    assert dates_of("86400", date_format="epoch-seconds") == ["1970-01-02"]
    with pytest.raises(ChronotextError, match="is not a date in the format %Y"):
        dates_of("2020-01-13", date_format="%Y")
    with pytest.raises(ChronotextError, match="is not a format"):
        dates_of("2020-01-13", date_format="DD/MM")


def test_a_later_export_reads_like_the_first(read, read_later):
    def later(first, date):
        return str(read_later(first, f"date,text\n{date},words\n").dates[0])

    first = read("date,text\n13/01/2020,words\n")
    assert later(first, "01/02/2021") == later(first, "2021-02-01") == "2021-02-01"
    with pytest.warns(ChronotextWarning, match="unlike the model's"):
        assert later(first, "01/14/2021") == "2021-01-14"
    formatted = read("date,text\n13012020,words\n", date_format="%d%m%Y")
    assert later(formatted, "01022021") == later(formatted, "2021-02-01") == "2021-02-01"
    assert later(read("date,text\n1578909600,words\n"), "20210201") == "2021-02-01"


LATE = pd.Series(pd.to_datetime(["2020-01-13 23:30", None])).dt.tz_localize("America/New_York")


@pytest.mark.parametrize(
    "values",
    [
        [datetime.date(2020, 1, 13), None],
        [datetime.datetime.fromisoformat("2020-01-13T23:30-11:00"), float("nan")],
        np.array(["2020-01-13", "NaT"], "datetime64[D]"),
        np.array(["2020-01-13T10", "NaT"], "datetime64[s]"),
        np.array([1578909600, np.nan]),
        np.array(["2020-01-13", ""]),
        LATE,
        pl.from_pandas(LATE),
        pd.DatetimeIndex(["2020-01-13", None]),
        pd.Series(["2020-01-13", pd.NA], dtype="string"),
        pd.Series(["2020-01-13", None], dtype="category"),
        pa.chunked_array([[datetime.date(2020, 1, 13)], [None]], pa.date32()),
    ],
)
def test_sequences_of_any_library(values):
    assert parse_days(values).tolist() == [day_of(datetime.date(2020, 1, 13)), NO_DAY]


def test_days_since_1970_or_since_1900(read, read_later):
    content = "date,text\n18631,one\n18656,two\n"
    with pytest.raises(ChronotextError, match=r"2021-01-04 .*epoch-days.* or 1951-01-03 .*excel"):
        read(content)
    for unit, first in (("epoch-days", "2021-01-04"), ("excel", "1951-01-03")):
        corpus = read(content, date_format=unit)
        assert str(corpus.dates[0]) == str(read_later(corpus, content).dates[0]) == first


@pytest.mark.parametrize("placeholder", ["1970-01-01", "1900-01-01", "0001-01-01", "9999-12-31"])
def test_a_placeholder_is_no_date(read, placeholder):
    with pytest.warns(ChronotextWarning, match="the date is unknown"):
        corpus = read(f"date,text\n{placeholder},one\n2021-01-04,two\n")
    assert corpus.dated.tolist() == [False, True]


def test_further_rows_of_a_header_are_named(read):
    content = "date,text\nStart Date,What went wrong?\n" + "2021-01-04,it jams\n" * 5
    with pytest.raises(ChronotextError, match="further row of the header, pass `skip_bad_rows`"):
        read(content)
