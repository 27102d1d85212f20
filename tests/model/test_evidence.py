"""Evidence for predictions, labels that are left out, and labels' own names."""

import numpy as np
import polars as pl
import pytest
from planted import stream
from taxonomy import subjects

import chronotext
from chronotext import ChronotextError, Classifier


@pytest.fixture(scope="module")
def table():
    return stream(400, noise=0)


@pytest.mark.parametrize("method", ["plain", "bayes"])
def test_an_excluded_label_gives_way_to_the_next(table, method):
    model = Classifier(method).fit(table)
    before = chronotext.predict(model, table, top=2)
    after = chronotext.predict(model, table, exclude="A", top=5, explain=True)
    expected = np.where(before["label_1"] == "a", before["label_2"], before["label_1"])
    assert (after["predicted"].to_numpy() == expected).mean() > 0.98
    assert {*after["label_2"]} == {"b", "c"}
    assert "label_3" not in after
    assert after.filter(label="c")["explanation"].str.starts_with("cword").all()
    with pytest.raises(ChronotextError, match='"z" is not a label'):
        chronotext.predict(model, table, exclude="z")
    with pytest.raises(ChronotextError, match="no label would be left"):
        chronotext.predict(model, table, exclude=["a", "b", "c"])


def test_each_top_label_has_its_own_words(table):
    model = Classifier("plain", settings={"features": "words,stems,chars"}).fit(table)
    text = {"text": ["aword1 aword2 bword77"]}
    row = chronotext.predict(model, text, top=2, explain=True).row(0, named=True)
    assert (row["label_1"], row["label_2"]) == ("a", "b")
    assert {*row["explanation_1"].split(", ")} == {"aword1", "aword2"}
    assert row["explanation_2"].startswith("bword77")


def test_similar_documents_are_earlier_ones_with_their_labels(table, tmp_path, cli):
    table.write_csv(archive := tmp_path / "archive.csv")
    Classifier("plain").fit(table).save(model := tmp_path / "my.model")
    assert not cli(
        "predict", model, archive, "--similar", archive, "-o", tmp_path / "out.csv"
    ).returncode
    found = pl.read_csv(tmp_path / "out.csv")
    assert found["similar_1_row"][:3].is_null().all()
    later = found[100:]
    assert (later["similar_3_date"] < later["date"]).all()
    assert (later["similar_1_cosine"] >= later["similar_2_cosine"]).all()
    assert (later["similar_1_labels"] == later["label"]).mean() > 0.7

    undated = chronotext.predict(model, {"text": [table["text"][7], "zzz"]}, similar=archive)
    assert undated["similar_1_row"].to_list() == [f"{archive}, row 9", None]
    assert undated["similar_1_cosine"][0] == 1


@pytest.mark.filterwarnings("ignore:Labels that had")
@pytest.mark.parametrize("method", ["plain", "shortlist"])
def test_a_label_with_no_example_is_suggested_by_its_name(method, tmp_path):
    # Subjects come and go, and half of the documents name their own.
    number, random = np.arange(1500) // 25, np.random.default_rng(0)
    topics = number + random.integers(12, size=1500)
    words = [f"name{topic}x" if random.random() < 0.5 else "" for topic in topics]
    table = subjects(1500).with_columns(
        label=pl.Series([f"T{topic}" for topic in topics]),
        text=pl.col("text") + " " + pl.Series(words),
    )
    rows = [f"T{topic},name{topic}x" for topic in range(90)]
    (names := tmp_path / "names.csv").write_text("\n".join(["label,name", *rows, "T89,other word"]))
    settings = {"size": 10} if method == "shortlist" else {}
    chronotext.train(
        table, path := tmp_path / "my.model", method=method, settings=settings, label_names=names
    )
    model = chronotext.load(path)
    assert model.info(0).labels["T88"] == 0
    assert model.predict(["filler1 name88x", "other word"]).tolist() == ["T88", "T89"]
    assert model.forecast_.score > 0.3
    assert (
        chronotext.predict(model, {"text": ["name88x name87x"]}, exclude="T87")["predicted"][0]
        == "T88"
    )


def test_names_of_other_labels_are_refused(table):
    with pytest.raises(ChronotextError, match="has none of the labels"):
        Classifier(label_names=["x", "y"]).fit(table)
