import json
import pickle

import numpy as np
import pandas as pd
import pytest

from chronotext import ChronotextError, Corpus
from chronotext._data.labels import Labels
from chronotext._data.read_options import ReadOptions
from chronotext._utils.errors import ChronotextWarning

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def corpus(read):
    return read(
        "date,label,text\n2019-12-31,a,<b>old</b>\n2020-01-01,b,new year\n\n"
        ",a,undated\n2020-12-31,,unlabelled\n2021-01-01,b, \n"
    )


def test_split_tells_of_undated_rows(corpus):
    with pytest.warns(ChronotextWarning, match=r"1 row with no date \(row 5\)"):
        past, future = corpus.split("2020")
    assert (past.labels, future.labels) == (["a"], ["b", None, "b"])


def test_between_covers_whole_years(corpus):
    dated = corpus.take(corpus.dated)
    assert dated.between("2020", "2020").texts.to_list() == ["new year", "unlabelled"]
    assert corpus.between(None, None) is corpus
    with pytest.raises(ChronotextError, match="dates run from 2019-12-31 to 2021-01-01"):
        dated.between(since=2030)


def test_usable_warns_once_for_each_cause(corpus):
    with pytest.warns(ChronotextWarning) as caught:
        assert corpus.usable(labels=True, dates=True).labels == ["a", "b"]
    causes = [str(warning.message).partition("with ")[2] for warning in caught]
    assert causes == ["no text (row 7).", "no label (row 6).", "no date (row 5)."]


def test_dates_are_optional_but_labels_are_not(read):
    corpus = read("text\none\ntwo\n")
    assert len(corpus.usable(labels=False, dates=True)) == 2
    with pytest.raises(ChronotextError, match=r"no row has a label.*`label`"):
        corpus.usable(labels=True, dates=False)
    with pytest.raises(ChronotextError, match=r"no row has a date.*`date`"):
        corpus.split(2020)


def test_take_keeps_everything_in_step(corpus):
    taken = pickle.loads(pickle.dumps(corpus)).take(np.array([3, 0]))
    assert taken.to_table().rows() == [corpus.to_table().row(row) for row in (3, 0)]
    assert taken.locations.numbers.tolist() == [6, 2]
    assert len(corpus.take([])) == 0


def test_it_prints_well(corpus):
    assert "5 documents, 2 labels, 2019-12-31 to 2021-01-01" in " ".join(repr(corpus).split())
    assert "&lt;b&gt;old" in corpus._repr_html_()


@pytest.mark.parametrize("kind", [list, iter, pd.Series, pd.DataFrame, np.array])
def test_from_values(kind):
    corpus = Corpus.from_values(
        kind(["one", None]), Labels.from_lists([["a"], ["b"]]), [2020, 2021]
    )
    assert (corpus.texts.to_list(), corpus.labels) == (["one", ""], ["a", "b"])


def test_from_values_checks_its_input():
    with pytest.raises(ChronotextError, match="dates: there are 1 for 2 texts"):
        Corpus.from_values(["one", "two"], dates=[2020])
    with pytest.raises(ChronotextError, match="Pass a list"):
        Corpus.from_values("one text")


def test_a_reading_survives_json(corpus):
    assert (
        ReadOptions.from_dict(json.loads(json.dumps(corpus.read_options.to_dict())))
        == corpus.read_options
    )


@pytest.mark.parametrize(
    "damage",
    [{"text": "a"}, {"text": [1]}, {"day_first": 1}, {"limits": {"max_labels": 0}}, {"other": 1}],
)
def test_a_damaged_reading_is_refused(damage):
    with pytest.raises((ValueError, TypeError)):
        ReadOptions.from_dict(ReadOptions().to_dict() | damage)
