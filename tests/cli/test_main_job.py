import csv
import io
import json

import polars as pl
import pytest
from planted import stream

import chronotext


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    table = stream(750)
    table[:600].write_csv(folder / "train.csv")
    table[600:].write_csv(folder / "test.csv")
    chronotext.Classifier().fit(folder / "train.csv").save(folder / "my.model")
    return folder


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_train_predict_and_evaluate_agree(cli, folder, tmp_path):
    model, output = tmp_path / "my.model", tmp_path / "out.csv"
    trained = json.loads(cli("train", folder / "train.csv", "-o", model, "--json").stdout)
    assert (trained["method"], trained["metric"]) == ("auto", "weighted_f1")
    assert trained["forecast"]["horizon"] == "150 documents (about 7 weeks)"
    assert cli("predict", model, folder / "test.csv", "-o", output).returncode == 0
    right = [row["predicted"] == row["label"] for row in rows_of(output.read_text())]
    scores = json.loads(cli("evaluate", model, folder / "test.csv", "--json").stdout)
    assert scores["accuracy"] == sum(right) / 150
    assert trained["forecast"]["low"] < scores["weighted_f1"] < trained["forecast"]["high"]


def test_options_of_time_and_method_reach_the_model(cli, folder, tmp_path):
    options = "--since 2020-02 --until 2020-06 --horizon 2w --gap 3d --metric accuracy"
    method = "--method layered --set c=2 --seed 5"
    cli("train", folder / "train.csv", "-o", tmp_path / "m", *options.split(), *method.split())
    info = json.loads(cli("info", tmp_path / "m", "--json").stdout)
    assert (info["first_date"], info["last_date"]) == ("2020-02-01", "2020-06-30")
    assert info["forecast"]["horizon"] == "2 weeks (about 42 documents), after a gap of 3 days"
    assert (info["chosen"], info["metric"], info["seed"]) == ("layered (c=2.0)", "accuracy", 5)


def test_predict_keeps_every_row_and_column(cli, folder, tmp_path):
    (tmp_path / "new.csv").write_text(
        'id,text,date,predicted\n007,bword1 bword2,never,x\n008,,,y\n009,"zzz\n=1",,\n'
    )
    ran = cli("predict", folder / "my.model", tmp_path / "new.csv", "--top", 2, "--explain")
    first, empty, unknown = rows_of(ran.stdout)
    assert list(first.values())[:5] == ["007", "bword1 bword2", "never", "x", "b"]
    assert (first["label_1"], first["probability_1"]) == ("b", first["confidence"])
    assert first["explanation"].startswith("bword")
    assert (empty["id"], unknown["text"]) == ("008", "zzz\n=1")
    assert 0.3 < float(empty["confidence"]) == float(unknown["confidence"]) < 0.45
    assert ran.stderr.count('the new one is "predicted_2"') == 1


def test_the_model_remembers_how_its_data_was_read(cli, tmp_path):
    table = stream().select(
        Opened=pl.col("date").dt.strftime("%d/%m/%Y"),
        Notes=pl.col("label").str.replace("a", "Billing | EU"),
        Summary="text",
    )
    table.write_csv(tmp_path / "train.csv")
    (tmp_path / "day.csv").write_text("Opened,Notes,Summary\n01/02/2021,Billing | EU,aword1\n")
    flags = "--label", "Notes", "--label-separator", "none", "--method", "plain"
    cli("train", tmp_path / "train.csv", "-o", tmp_path / "m", *flags)
    ran = cli("evaluate", tmp_path / "m", tmp_path / "day.csv", "--period", "month", "--json")
    [period] = json.loads(ran.stdout)["periods"]
    assert (period["period"], period["accuracy"]) == ("2021-02", 1)


def test_hostile_labels_stay_text(cli, tmp_path):
    names = {"a": "=1+1", "b": "-5", "c": "[red]<script>\x1b[2J"}
    stream().with_columns(pl.col("label").replace(names)).write_csv(tmp_path / "data.csv")
    cli("train", tmp_path / "data.csv", "-o", tmp_path / "m", "--method", "plain")
    assert r"[red]<script>\x1b[2J" in cli("info", tmp_path / "m").stdout
    rows = rows_of(cli("predict", tmp_path / "m", tmp_path / "data.csv").stdout)
    assert {row["predicted"] for row in rows} == {"'=1+1", "-5", names["c"]}


def test_backtest_gives_the_keys_that_scripts_rely_on(cli, folder):
    ran = cli("backtest", folder / "train.csv", "--method", "plain", "--json", "--quiet")
    assert json.loads(ran.stdout).keys() >= {"metric", "folds", "forecast", "random_split_score"}
    assert ran.stderr == ""


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (None, [], ["data.csv"]),
        ("", [], ["data.csv", "no rows"]),
        ("date,label,text\n2020-01-01,a,x y\n2020-01-02,a,y z\n", [], ['"a"', "label"]),
        ("date,label,text\n2020-01-01,a,x y\n31/31/2020,b,y z\n", [], ["row 3", "31/31/2020"]),
        ("date,label,text\n2020-01-01,a,x y\n2020-01-02,b,z\n", ["--label", "queue"], ["queue"]),
        ("", ["--method", "svm"], ["svm", "layered"]),
        ("", ["--set", "c"], ['"c" has no value']),
        ("", ["--metric", "auc"], ["auc", "macro_f1"]),
        ("", ["--gap", "long"], ["--gap", "6m"]),
        ("", ["--seed", "x"], ["--seed", "integer"]),
        ("", ["--methd", "plain"], ["--methd", "--method"]),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_output(cli, tmp_path, content, flags, words):
    data, model = tmp_path / "data.csv", tmp_path / "my.model"
    if content is not None:
        data.write_text(content)
    model.write_text("precious")
    ran = cli("train", data, "-o", model, "--quiet", *flags)
    [line] = ran.stderr.splitlines()
    assert (ran.returncode, ran.stdout, model.read_text()) == (2, "", "precious")
    assert all(word in line for word in words), line


@pytest.mark.parametrize("command", ["train", "predict"])
def test_naming_the_input_as_the_output_destroys_nothing(cli, folder, command):
    data = folder / "train.csv"
    before, model = data.read_bytes(), [folder / "my.model"] * (command == "predict")
    assert cli(command, *model, data, "-o", data).returncode == 2
    assert data.read_bytes() == before
