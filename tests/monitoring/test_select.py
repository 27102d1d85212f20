import json

import numpy as np
import polars as pl
import pytest
from planted import stream

import chronotext
from chronotext import ChronotextError
from chronotext._utils.errors import ChronotextWarning


def test_the_sheet_has_the_rows_a_suggestion_and_an_empty_label(model, future):
    pool = future.drop("label").with_row_index("id")
    picked = chronotext.select(model, pool, 50)
    sheet = picked.to_table()
    assert sheet.columns == [*pool.columns, "picked_as", "confidence", "suggested", "label"]
    assert sheet.select(pool.columns).equals(pool[picked.rows])
    assert sheet["suggested"].to_list() == model.predict(sheet["text"]).tolist()
    assert (sheet["label"].null_count(), sheet["id"].n_unique()) == (50, 50)
    assert (sheet["picked_as"] == "random").to_numpy().reshape(10, 5).sum(1).tolist() == [1] * 10


def test_a_rare_new_topic_is_found_and_then_learned(model, future, novel):
    new = novel.filter(label="d")
    pool = pl.concat([future, new[::12]])
    picked = chronotext.select(model, pool.drop("label"), 20)
    sheet = picked.to_table().with_columns(pool["label"][picked.rows])
    assert (sheet["label"] == "d").sum() >= 3  # by chance, fewer than one
    assert np.mean(model.partial_fit(sheet).predict(new[1::12]) == "d") > 0.9


def test_near_copies_do_not_crowd_out_a_smaller_topic(model, future):
    texts = [f"alpha beta gamma {n}" for n in range(200)] + [f"delta zeta {n}x" for n in range(20)]
    sheet = chronotext.select(model, {"text": texts}, 10, random_share=0).to_table()
    assert {text.split()[0] for text in sheet["text"]} == {"alpha", "delta"}


def test_the_random_rows_are_a_fair_sample_that_the_seed_fixes(model, novel):
    def drawn(seed):
        picked = chronotext.select(model, novel.drop("label"), 200, random_share=0.5, seed=seed)
        return np.array(picked.rows)[picked.to_table()["picked_as"] == "random"]

    rows = np.concatenate([drawn(seed) for seed in range(10)])
    assert rows[:100].tolist() == drawn(0).tolist() != drawn(1).tolist()
    assert (novel["label"][rows] == "d").mean() == pytest.approx(1 / 3, abs=0.05)
    assert rows.mean() == pytest.approx(450, abs=25)


def test_no_duplicate_no_empty_text_and_no_labelled_row_is_picked(model):
    texts = ["Aword1, bword2!", "aword1  bword2", "", "?", "cword3", "cword4", "cword3"]
    labels = [None] * 5 + ["c", None]
    with pytest.warns(ChronotextWarning, match="only 2 different texts"):
        picked = chronotext.select(model, {"text": texts, "label": labels}, 5)
    assert sorted(picked.rows) in ([0, 4], [0, 6], [1, 4], [1, 6])


def test_labels_that_are_already_there_are_kept_aside(model, future):
    with pytest.warns(ChronotextWarning, match="every row has a label"):
        picked = chronotext.select(model, future, 10)
    assert picked.to_table()["earlier_label"].equals(future["label"][picked.rows])
    assert picked.to_table()["label"].null_count() == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "`n`"),
        ({"n": 2.5}, "`n`"),
        ({"random_share": np.nan}, "share"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(model, future, options, message):
    with pytest.raises(ChronotextError, match=message):
        chronotext.select(model, future, **options)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_goes_round_to_update_with_the_users_own_columns(cli, tmp_path, suffix):
    table = stream(900, several=True).select(
        pl.col("date").dt.strftime("%d.%m.%Y").alias("Eingang"),
        pl.col("label").str.replace(r"\|", ";").alias("Fach"),
        ("=" + pl.col("text")).alias("Brief"),
    )
    model, sheet, data = tmp_path / "my.model", tmp_path / f"sheet.{suffix}", tmp_path / "data.csv"
    table[:600].write_csv(data)
    cli(
        "train", data, "-o", model, "--method", "plain", "--label", "Fach", "--label-separator", ";"
    )
    table[600:].drop("Fach").write_csv(data)
    picked = json.loads(cli("select", model, data, "-n", 160, "-o", sheet, "--json").stdout)
    assert (picked["random"], picked["label_columns"]) == (32, ["Fach"])
    assert "no row has a label" in cli("update", model, sheet, "-o", model).stderr

    written = chronotext.read(sheet, text="Brief", label="none").table
    assert written["Brief"].equals(table[600:]["Brief"][picked["rows"]])
    assert written["suggested"].str.contains(";").any()
    written.with_columns(table[600:]["Fach"][picked["rows"]]).write_csv(data)
    report = json.loads(cli("update", model, data, "-o", model, "--json").stdout)
    assert (report["documents"], report["random_rows"], report["new_labels"]) == (160, 32, [])


def test_no_learned_text_is_picked(model, past, future):
    redated = past[:400].with_columns(pl.col("text").str.to_uppercase(), date=future["date"][0])
    rows = chronotext.select(model, pl.concat([redated, future[:200]]).drop("label"), 100).rows
    assert min(rows) >= 400


def test_the_default_sheet_refreshes_the_forecast(model, future):
    selection = chronotext.select(model, future.drop("label"))
    sheet = selection.to_table().with_columns(label=future["label"][selection.rows])
    assert model.partial_fit(sheet).info().updates[-1].refreshed
