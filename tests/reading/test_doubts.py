"""Files that have two readings: training stops, and each reading has its option."""

import json
import re
import shlex

import polars as pl
import pytest
from planted import stream

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._utils.errors import ChronotextWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")

TABLE = stream(150, noise=0).with_columns(
    pl.col("label").replace({"a": "access", "b": "billing", "c": "printer"})
)
LABELS = {"access", "billing", "printer"}
ROW = pl.int_range(pl.len())


def every_fifth(value, otherwise="label"):
    return pl.when(ROW % 5 == 0).then(pl.lit(value)).otherwise(otherwise)


def cycle(*values):
    return (ROW % len(values)).replace_strict(dict(enumerate(values)))


NUMBERED = pl.col("label").rank("dense").cast(pl.Int64) - 1
AMBIGUOUS = {
    "missing": TABLE.with_columns(label=every_fifth("N/A")),
    "minus one": TABLE.with_columns(label=every_fifth(-1, NUMBERED)),
    "joined": TABLE.with_columns(label=every_fifth("access;billing")),
    "rejected": TABLE.with_columns(answer=every_fifth("reject", pl.lit("accept"))),
    "row per label": stream(150, several=True)
    .with_row_index("id")
    .with_columns(pl.col("label").str.split("|"))
    .explode("label", empty_as_null=False),
    "label in text": TABLE.with_columns(text="[" + pl.col("label") + "] " + pl.col("text")),
    "two fields": TABLE.rename({"label": "assigned_group"}).with_columns(type=cycle("bug", "task")),
    "two labels": TABLE.with_columns(label_2=pl.col("label").reverse()),
    "spreadsheet error": TABLE.with_columns(label=every_fifth("#REF!")),
    "weights": TABLE.with_columns(weight=cycle(1, 50, 2)),
    "corrected": TABLE.with_columns(true_label=every_fifth("access")),
    "row per annotator": pl.concat([TABLE.with_row_index("id")] * 2),
    "intervals": TABLE.with_columns(
        pl.col("label").replace({"access": "[0, 5]", "billing": "[6, 9]", "printer": "[10, 20]"})
    ),
    "terms": TABLE.rename({"text": "title"}).with_columns(
        concepts=cycle("Public economics,Risk analysis,Optics,Law," * 3, "Art,Logic,Geometry," * 7)
    ),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_training_stops_and_the_model_remembers_either_answer(cli, tmp_path, name):
    data, later, model = tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "a.model"
    is_past = pl.col("date").dt.month() == 1
    AMBIGUOUS[name].filter(is_past).write_csv(data)
    AMBIGUOUS[name].filter(~is_past).write_csv(later)
    train = "train", data, "-o", model, "--method", "plain", "--quiet"
    stopped, shown = cli(*train), cli("inspect", data)
    assert (stopped.returncode, stopped.stderr.count("\n"), model.exists()) == (2, 1, False)
    assert shown.returncode == 0
    assert stopped.stderr.removeprefix("Error") in shown.stderr

    answers = re.findall(r"""--[\w-]+ (?:"[^"]*"|'[^']*'|[^\s;,]*[^\s;,.])""", stopped.stderr)
    readings = set()
    for answer in map(shlex.split, answers):
        assert cli(*train, *answer).returncode == 0
        given, remembered = (
            cli("evaluate", model, later, "--json", *flags) for flags in (answer, ())
        )
        assert (remembered.returncode, remembered.stdout) == (0, given.stdout)
        readings.add(repr(json.loads(cli("inspect", data, "--json", *answer).stdout)))
    assert len(readings) == 2


def test_a_corpus_keeps_its_doubts_until_they_matter():
    with pytest.warns(ChronotextWarning, match="could be several labels"):
        corpus = chronotext.read(AMBIGUOUS["joined"])
    with pytest.raises(ChronotextError, match="could be several labels"):
        Classifier("plain").fit(corpus)
    model = Classifier("plain").fit(corpus, TABLE["label"])
    assert set(model.predict(corpus)) == LABELS


@pytest.mark.parametrize(
    ("parameters", "options", "labels"),
    [
        ({}, {"missing_label": "n/a"}, LABELS),
        ({}, {"where": "label!=N/A"}, LABELS),
        ({"retire": "N/A"}, {}, LABELS),
        ({"label_map": {"N/A": "other"}}, {}, {*LABELS, "other"}),
        ({}, {"real_label": "N/A"}, {*LABELS, "N/A"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*retired labels")
def test_every_way_to_settle_a_missing_label(parameters, options, labels):
    model = Classifier("plain", **parameters).fit(AMBIGUOUS["missing"], **options)
    assert set(model.classes_) == labels


def test_labels_that_are_passed_as_y_are_all_meant():
    table = AMBIGUOUS["missing"]
    assert "N/A" in Classifier("plain").fit(table, table["label"]).classes_


@pytest.mark.parametrize(
    "table",
    [
        TABLE.with_columns(label=NUMBERED - 1),
        TABLE.with_columns(label=every_fifth("none")),
        TABLE.rename({"label": "Bereich"}).with_columns(channel=cycle("web", "mail")),
        TABLE.rename({"label": "team"}).with_columns(floor=cycle("low", "high")),
        TABLE.with_columns(text="access, billing or printer? " + pl.col("text")),
    ],
    ids=["scale", "none", "unnamed", "unrelated rival", "prompt"],
)
@pytest.mark.filterwarnings("error")
def test_what_has_one_plain_reading_trains(table):
    assert len(Classifier("plain").fit(table).classes_) >= 3


@pytest.mark.parametrize("column", ["channel", "floor"])
def test_a_column_that_only_describes_the_documents_is_no_label(column):
    table = TABLE.drop("label").with_columns(cycle("web", "mail").alias(column))
    with pytest.raises(ChronotextError, match=f'`label="{column}"`.*`label="none"`'):
        Classifier("plain").fit(table)


def test_a_label_in_the_text_can_be_removed():
    corpus = chronotext.read(AMBIGUOUS["label in text"], label_in_text="remove")
    assert corpus.texts.to_list() == TABLE["text"].to_list()


def test_several_label_columns_must_be_one_set():
    table = TABLE.with_columns(team=cycle("red", "blue"), second=cycle("access", None, "printer"))
    with pytest.raises(ChronotextError, match=r'different fields.*`label="label\*,team\*"`'):
        Classifier("plain").fit(table, label=["label", "team"])
    assert set(Classifier("plain").fit(table, label="label*,team*").classes_) > LABELS
    table = table.with_columns(second=pl.when(pl.col("second") != pl.col("label")).then("second"))
    assert set(Classifier("plain").fit(table, label=["label", "second"]).classes_) == LABELS


@pytest.mark.parametrize(
    ("weights", "fault"),
    [(["1", "1", "2.500"], "2.5000 or as 2500"), (["1", "2", "1"], "the weights 1 and 2")],
)
def test_weights_in_doubt(weights, fault):
    table = {"id": [7, 7, 8], "label": ["a", "a", "b"], "text": ["x", "y", "z"], "w": weights}
    with pytest.raises(ChronotextError, match=fault):
        Classifier("plain").fit(table, id="id", weight="w")
    table["w"] = ["0.500", "0.500", "2.500"]
    assert chronotext.read(table, id="id", weight="w").weights.tolist() == [0.5, 2.5]


def test_two_like_sheets_stop(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for year in ("2020", "2021"):
            TABLE.write_excel(book, year)
    with pytest.raises(ChronotextError, match=r'`sheet="2020"` or `sheet="2021"`'):
        Classifier("plain").fit(tmp_path / "a.xlsx")


def test_continuous_scores_are_no_classes():
    table = TABLE.with_columns(label=(ROW % 30 + 1) / 40)
    with pytest.raises(ChronotextError, match=r'could be scores.*`real_label="0.025"`'):
        Classifier("plain").fit(table)
    assert len(Classifier("plain").fit(table, real_label="0.025").classes_) == 30
    assert len(Classifier("plain").fit(TABLE.with_columns(label=ROW % 10 / 2)).classes_) == 10


def test_weights_that_are_passed_settle_a_column_of_them():
    table = AMBIGUOUS["weights"]
    assert set(Classifier("plain").fit(table, sample_weight=table["weight"]).classes_) == LABELS


def test_cells_that_list_every_label_are_refused():
    cell = json.dumps([{"label": name, "score": 0.5} for name in sorted(LABELS)])
    with pytest.raises(ChronotextError, match="nearly every document has all the labels"):
        Classifier("plain").fit(TABLE.with_columns(label=pl.lit(cell)))


def test_a_short_column_does_not_stand_in_for_the_models_text():
    later = TABLE.drop("text").with_columns(customer="Jane Doe of Acme " + ROW.cast(pl.String))
    with pytest.raises(ChronotextError, match=r"lacks the model's text column.*`text=\"customer"):
        Classifier("plain").fit(TABLE).predict(later)


@pytest.mark.parametrize(
    ("dates", "fault"),
    [
        ([f"19/09/{day}" for day in range(13, 23)], "%y/%m/%d"),
        ([f"2019-{day:02}-09" for day in range(1, 10)] + ["13/09/2019"], "may have swapped"),
    ],
)
def test_dates_whose_parts_may_be_in_another_order(dates, fault):
    with pytest.raises(ChronotextError, match=fault):
        Classifier("plain").fit(TABLE.with_columns(date=cycle(*dates)))


@pytest.mark.parametrize(
    "table",
    [
        TABLE.with_columns(
            label=pl.when(ROW % 4 == 0).then("Team: " + pl.col("label")).otherwise("label")
        ),
        TABLE.with_columns(category_id=NUMBERED).rename({"label": "category_name"}),
        TABLE.with_columns(
            pl.when(pl.col("label") == name).then(pl.lit("x")).alias(name)
            for name in sorted(LABELS)
        ).drop("label"),
        TABLE.select("date", "text", floor=cycle("low", "high"), area="label"),
    ],
    ids=["preamble", "codes beside names", "crosses", "unnamed after a rival"],
)
@pytest.mark.filterwarnings("error")
def test_labels_that_have_one_plain_reading(table):
    assert set(Classifier("plain").fit(table).classes_) == LABELS
