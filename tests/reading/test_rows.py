"""`where`, `id` and `weight`, and the messages that name them."""

import csv
import io

import polars as pl
import pytest
from planted import stream

import chronotext
from chronotext import ChronotextError
from chronotext._utils.errors import ChronotextWarning

pytestmark = pytest.mark.filterwarnings("error")

TICKETS = """label,text,team,tags,level
a,one,North,"[""vip"", ""web""]",5.0
b,two,south,[],4
a,three,,"[""web""]",5
b,four,east,"[""mail""]",1
"""
PARTS = """id,date,label,text
7,2020-03-01,a,first
8,2020-02-01,b,other
7,2020-01-01,b,first
,2020-01-05,a,alone
7,,a,second
,2020-01-06,a,alone
"""


@pytest.mark.parametrize(
    ("where", "texts"),
    [
        ("team=north", ["one"]),
        (["team=north", "team=south"], ["one", "two"]),
        (["team!=north", "label=a"], ["three"]),
        ("team=", ["three"]),
        ("tags=web", ["one", "three"]),
        ("level>=4", ["one", "two", "three"]),
        (["level > 1", "level<5"], ["two"]),
        ("team=*", ["one", "two", "three", "four"]),
        ({"level": 5, "Team": [None, "east"]}, ["three"]),
    ],
)
def test_where(read, where, texts):
    assert read(TICKETS, where=where).texts.to_list() == texts


@pytest.mark.parametrize(
    ("where", "fault"),
    [
        ("team=west", '"team" has "North", "east", "south"'),
        ("crew=north", 'has no column "crew"'),
        ("north", "COLUMN=VALUE"),
        ("team>3", 'row 2, column "team": "North" is not a number'),
        ("level>high", "needs a number or a date"),
    ],
)
def test_a_condition_that_cannot_be_met(read, where, fault):
    with pytest.raises(ChronotextError, match=fault):
        read(TICKETS, where=where)


def test_rows_that_are_left_out_cannot_be_at_fault(read):
    corpus = read("date,label,text,ok\nnever,a,one,no\n2020-01-13,b,two,yes\n", where="ok=yes")
    assert (corpus.labels, corpus.locations.numbers.tolist()) == (["b"], [3])


def test_id_joins_texts_and_labels_under_the_earliest_date(read):
    assert read(PARTS, id="id").to_dict() == {
        "date": ["2020-01-01", "2020-02-01", "2020-01-05", "2020-01-06"],
        "label": [["a", "b"], ["b"], ["a"], ["a"]],
        "text": ["first\nsecond", "other", "alone", "alone"],
    }


@pytest.mark.parametrize(
    ("where", "rows"),
    [("date>2020-01", [2, 3]), ("date<=2020-01-05", [4, 5]), ("date<2021", [2, 3, 4, 5, 7])],
)
def test_dates_are_compared_as_dates(read, where, rows):
    assert read(PARTS, where=where, id="none").locations.numbers.tolist() == rows


def test_a_missing_id_joins_nothing(read):
    ids = ["0", "0", "N/A", "N/A", "NULL", "NULL", "-", "-"]
    assert len(read("id,text\n" + "".join(f"{each},words\n" for each in ids), id="id")) == 7


def test_weights(read):
    content = 'label,text,w\na,one,2\nb,two,"0,5"\n,three,\n'
    assert read(content, weight="w").weights.tolist() == [2, 0.5, 1]
    for cell in ("", "-1", "much", "inf"):
        with pytest.raises(ChronotextError, match=f'row 2, column "w": "{cell}" is not a weight'):
            read(content.replace(",2", f",{cell}"), weight="w")


@pytest.mark.parametrize(
    ("column", "cells", "advice"),
    [
        ("answer", ["accept", "reject"], 'where="answer=accept"'),
        ("was_cancelled", ["true", "false"], 'where="was_cancelled!=true"'),
        ("sample_weight", ["0.5", "2"], 'weight="sample_weight"'),
    ],
)
def test_an_option_that_is_plainly_needed_is_named(column, cells, advice):
    with pytest.warns(ChronotextWarning, match=advice):
        chronotext.read(stream(40).with_columns(pl.Series(column, cells * 20)))


def test_a_scale_may_begin_at_minus_one():
    assert len(chronotext.read({"text": ["bad", "good"], "label": [-1, 1]})) == 2


def test_the_options_from_training_to_prediction(cli, tmp_path):
    documents = stream(200, several=True).with_row_index("id")
    rows = documents.with_columns(pl.col("label").str.split("|"), split=pl.col("id") < 150)
    data, model = tmp_path / "rows.csv", tmp_path / "a.model"
    rows.explode("label", empty_as_null=False).write_csv(data)
    assert "pass --id id" in cli("inspect", data).stderr

    flags = "--id", "id", "--where", "split!=false", "--method", "plain"
    assert cli("train", data, *flags, "-o", model).returncode == 0
    info = chronotext.load(model).info().to_dict()
    assert (info["documents"], info["multi_label"]) == (150, True)
    assert chronotext.evaluate(model, data, where="split=false").documents == 50

    written = cli("predict", model, data, "--id", "id", "--where", "split=false").stdout
    assert [int(row["id"]) for row in csv.DictReader(io.StringIO(written))] == [*range(150, 200)]


def test_a_model_stores_no_private_condition(tmp_path):
    table = stream(60).with_columns(customer=pl.lit("ann"), answer=pl.lit("accept"))
    where = "customer!=bob@example.org", "answer=accept"
    chronotext.train(table, tmp_path / "a.model", method="plain", where=where)
    assert chronotext.load(tmp_path / "a.model")._model.read_options.where == ("answer=accept",)
