import numpy as np
import polars as pl
import pytest
from taxonomy import subjects

import chronotext
from chronotext import ChronotextError, ChronotextWarning, Classifier
from chronotext._io.hierarchy import Hierarchy

SHORT = {"size": 20, "negatives": 8, "epochs": 3}


def cut(label, level):
    return "/".join(label.split("/")[:level])


def sets(column):
    return [set(cell.split("|")) for cell in column]


@pytest.fixture(scope="module", params=["one label, all scored", "several, on a shortlist"])
def trained(request, tmp_path_factory):
    several = request.param.startswith("several")
    table, path = subjects(2600, 3, several=several), tmp_path_factory.mktemp("tree") / "my.model"
    # Some texts also hold the next one, so that every level is in doubt.
    mixed = pl.format("{} {}", "text", pl.col("text").shift(fill_value=""))
    table = table.with_columns(text=pl.when(pl.row_index() % 6 == 0).then(mixed).otherwise("text"))
    options = {"method": "shortlist", "settings": SHORT} if several else {"method": "plain"}
    chronotext.train(table[:2000], path, hierarchy="/", **options)
    return chronotext.load(path), table[2000:]


def test_the_levels_agree_and_evaluate_scores_what_predict_gives(trained):
    model, later = trained
    given = {level: chronotext.predict(model, later, level=level, top=2) for level in (1, 2, 3)}
    for level in (1, 2):
        upper, lower = given[level], given[level + 1]
        assert [cut(label, level) for label in lower["label_1"]] == upper["label_1"].to_list()
        for parents, children in zip(
            sets(upper["predicted"]), sets(lower["predicted"]), strict=True
        ):
            assert {cut(child, level) for child in children} <= parents

    result = chronotext.evaluate(model, later)
    assert [(row.level, row.labels) for row in result.levels] == [("1", 3), ("2", 12), ("3", 60)]
    assert result.levels[0].micro_f1 > result.levels[1].micro_f1 > result.micro_f1
    truth = [{cut(label, 2) for label in labels} for labels in sets(later["label"])]
    exact = np.mean([a == b for a, b in zip(truth, sets(given[2]["predicted"]), strict=True)])
    assert result.levels[1].accuracy == pytest.approx(exact)
    assert chronotext.evaluate(model, later, level=2).accuracy == pytest.approx(exact)
    assert "By level" in repr(result)


def test_each_row_gets_the_deepest_level_that_is_precise_enough(trained):
    model, later = trained
    table = chronotext.predict(model, later, min_precision=0.88).filter(~pl.col("needs_review"))
    assert table["level"].n_unique() > 1
    assert len(table) > 0.7 * len(later)
    right = [
        label in {cut(true, int(level)) for true in truth.split("|")}
        for truth, predicted, level in table.select("label", "predicted", "level").iter_rows()
        for label in predicted.split("|")
    ]
    result = chronotext.evaluate(model, later, min_precision=0.88)
    assert result.routing.precision == pytest.approx(np.mean(right))
    assert np.mean(right) > 0.82  # The folds had half the data, so the thresholds fit loosely.
    assert result.levels[2].coverage == pytest.approx((table["level"] == "3").sum() / len(later))


def test_a_branch_can_be_excluded_and_a_level_explained(trained):
    model, later = trained
    table = chronotext.predict(model, later, level=2, exclude=["f0", "f1/g1"], top=7, explain=True)
    ranked = {label for rank in range(1, 8) for label in table[f"label_{rank}"]}
    assert ranked == {"f1/g0", "f1/g2", "f1/g3", "f2/g0", "f2/g1", "f2/g2", "f2/g3"}
    own = table.filter(
        pl.col("label").str.starts_with("f2"), pl.col("label_1").str.starts_with("f2")
    )
    assert own["explanation_1"].str.contains("f2g").mean() > 0.9


def test_an_update_adds_a_branch(tmp_path):
    table, is_new = subjects(2400, 3), pl.col("label").str.starts_with("f2")
    model = Classifier("plain", hierarchy="/").fit(table[:800].filter(~is_new))
    with pytest.warns(ChronotextWarning):
        chronotext.update(model, table[800:2100], output=tmp_path / "my.model")
    given = chronotext.predict(tmp_path / "my.model", table[2100:].filter(is_new), level=1)
    assert (given["predicted"] == "f2").mean() > 0.9


def test_a_table_of_parents_may_be_ragged_and_needs_no_back_test(tmp_path):
    (path := tmp_path / "tree.csv").write_text(
        "label,parent\ncat,pet\ndog,pet\npet,animal\nrock,\n"
    )
    model = Classifier(hierarchy=path).fit(["meow", "woof", "granite"], ["cat", "dog", "rock"])
    model.save(tmp_path / "my.model")
    path.unlink()
    texts = {"text": ["woof", "granite"]}
    by_level = [chronotext.predict(tmp_path / "my.model", texts, level=n) for n in (1, 2, 3)]
    given = [table["predicted"].to_list() for table in by_level]
    assert given == [["animal", "rock"], ["pet", "rock"], ["dog", "rock"]]


@pytest.mark.parametrize("hierarchy", [None, "ipc"])
def test_patent_codes_are_scored_at_a_coarser_level(hierarchy):
    codes = pl.col("label").str.replace(r"f(\d)/g(\d)/s(\d)", "A0${1}B 1${2}/0${3}")
    table = subjects(900, 2).with_columns(ipc=codes).drop("label")
    model = Classifier("plain", hierarchy=hierarchy).fit(
        table[:700], label="ipc", ipc_level="group"
    )
    coarse = chronotext.evaluate(model, table[700:], ipc_level="class")
    assert {row.label for row in coarse.labels} == {"A00", "A01"}
    assert coarse.accuracy > 0.98
    if hierarchy:
        assert chronotext.evaluate(model, table[700:], level="class").accuracy == coarse.accuracy
        with pytest.raises(
            ChronotextError, match=r'"subgroup" is not a level.* to 4, or .*group\.$'
        ):
            chronotext.predict(model, table, level="subgroup")


def test_patent_codes_that_are_finer_than_the_models_are_refused():
    table = subjects(300, 2).with_columns(
        label=pl.format("A0{}B 1/02", pl.col("label").str.slice(1, 1))
    )
    model = Classifier("plain").fit(table[:200], ipc_level="class")
    with pytest.raises(ChronotextError, match="shares no label with the truth"):
        chronotext.evaluate(model, table[200:], ipc_level="subclass")


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"a": "b", "b": "c", "c": "b"}, 'a cycle, "b" under "c" under "b"'),
        ({"a": "top"}, '1 label not in the hierarchy: "b"'),
        ("ipc", 'not in the patent classification: "x y"'),
        ("/", "gives no label a parent"),
        ("missing.csv", '"missing.csv" is not a file'),
    ],
)
def test_a_bad_hierarchy_is_named(hierarchy, message):
    labels = ["A01B", "x y"] if hierarchy == "ipc" else ["a", "b"]
    with pytest.raises(ChronotextError, match=message):
        Classifier(hierarchy=hierarchy).fit(["one", "two"], labels)


def test_two_parents_and_a_level_without_a_hierarchy_are_refused(tmp_path):
    (path := tmp_path / "tree.csv").write_text("a,top\nb,top\na,other\n")
    with pytest.raises(ChronotextError, match='row 3: "a" already has the parent "top"'):
        Hierarchy.parse(path)
    model = Classifier().fit(["one", "two"], ["a", "b"])
    with pytest.raises(ChronotextError, match="has no hierarchy"):
        chronotext.predict(model, {"text": ["one"]}, level=1)
