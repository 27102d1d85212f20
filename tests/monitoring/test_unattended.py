"""What a scheduled job relies on: gates, exit statuses, and files that are never lost."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from planted import stream

import chronotext
from chronotext import ChronotextError, Classifier
from chronotext._io.write import table_writer


@pytest.fixture
def path(model_file, tmp_path):
    return shutil.copyfile(model_file, tmp_path / "my.model")


def write(table, path):
    table.write_csv(path)
    return path


def test_overwriting_a_model_keeps_its_parent(cli, path, model_file, future, tmp_path):
    assert cli("update", path, write(future, tmp_path / "new.csv"), "-o", path).returncode == 0
    assert (tmp_path / "my.model.previous").read_bytes() == model_file.read_bytes()
    assert len(chronotext.load(path).info().updates) == 1


def test_rollback_steps_back_over_the_last_five_versions_and_loses_none(cli, path, future):
    contents = {chronotext.info(path).id: path.read_bytes()}
    for batch in future[:700].iter_slices(100):
        report = chronotext.update(path, batch, output=path)
        contents[report.id] = path.read_bytes()
    ids = [*contents]
    assert [version.id for version in chronotext.info(path).versions] == ids[-2:-7:-1]
    assert path.with_name("my.model.previous").read_bytes() == contents[ids[-2]]
    assert json.loads(cli("rollback", path, "--json").stdout)["id"] == ids[-2]
    assert chronotext.rollback(path).id == ids[-3]
    assert path.read_bytes() == contents[ids[-3]]
    assert chronotext.rollback(path, to=ids[-1]).replaced == ids[-3]
    assert path.read_bytes() == contents[ids[-1]]
    assert {version.id for version in chronotext.info(path).versions} == {*ids[-6:-1]}
    with pytest.raises(ChronotextError, match=f'has no version "{ids[0]}".*{ids[-2]}'):
        chronotext.rollback(path, to=ids[0])


def test_rollback_mends_a_damaged_model_and_needs_a_version(path, model_file, future):
    with pytest.raises(ChronotextError, match="has no earlier version"):
        chronotext.rollback(path)
    chronotext.update(path, future, output=path)
    path.write_bytes(path.read_bytes()[:1000])
    assert chronotext.rollback(path).replaced is None
    assert path.read_bytes() == model_file.read_bytes()


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
@pytest.mark.parametrize("command", ["select", "predict"])
def test_labels_that_people_filled_in_are_never_overwritten(path, future, tmp_path, command, name):
    def run(documents):
        options = {"min_precision": 0.9} if command == "predict" else {}
        getattr(chronotext, command)(path, documents.drop("label"), output=sheet, **options)

    sheet, answers = tmp_path / name, dict(future.select("text", "label").rows())
    run(future[:300])
    run(future[:300])  # Nothing is filled in yet.
    rows = chronotext.read(sheet, label="none").table[:100]
    with table_writer(sheet) as save:
        save(rows.with_columns(label=pl.col("text").replace_strict(answers)))
    filled = sheet.read_bytes()
    with pytest.raises(ChronotextError, match="has 100 labels filled in"):
        run(future[300:])
    assert sheet.read_bytes() == filled
    chronotext.update(path, sheet, output=path, origin="random")
    run(future[300:])
    assert sheet.with_stem("sheet-1").read_bytes() == filled != sheet.read_bytes()


@pytest.mark.parametrize(
    "work",
    [
        pl.when(pl.int_range(300) == 7).then(pl.lit("z")).otherwise("predicted").alias("predicted"),
        pl.when(pl.int_range(300) == 7).then(pl.lit("a")).alias("right answer"),
    ],
)
def test_a_routed_file_that_people_have_edited_is_kept(path, future, tmp_path, work):
    routed, documents = tmp_path / "routed.csv", future[:300].drop("label")
    for _ in range(2):
        chronotext.predict(path, documents, routed, min_precision=0.9, top=2, explain=True)
    edited = write(pl.read_csv(routed).with_columns(work), routed).read_bytes()
    chronotext.predict(path, documents, routed, min_precision=0.9)
    assert [file.read_bytes() for file in tmp_path.glob("routed-*")] == [edited]


@pytest.mark.parametrize("next_input", [slice(300), slice(300, 600)])
@pytest.mark.parametrize("labelled", [5, 300])
def test_the_reviewed_output_of_a_labelled_file_is_kept(
    path, future, tmp_path, labelled, next_input
):
    def run(documents):
        labels = pl.when(pl.int_range(pl.len()) < labelled).then("label")
        chronotext.predict(path, documents.with_columns(labels), routed, min_precision=0.9)

    routed = tmp_path / "routed.csv"
    run(future[:300])
    run(future[:300])
    assert not [*tmp_path.glob("routed-*")]
    filled = write(pl.read_csv(routed).with_columns(future["label"][1:301]), routed).read_bytes()
    run(future[next_input])
    assert [file.read_bytes() for file in tmp_path.glob("routed-*")] == [filled]


def test_a_sheet_that_nobody_has_filled_in_holds_nothing_new(path, future):
    sheet = chronotext.select(path, future.drop("label")).to_table()
    with pytest.raises(chronotext.NothingNewError, match="no row has a label yet"):
        chronotext.update(path, sheet, output=path)


def test_a_week_without_rows_leaves_no_old_predictions(cli, path, future, tmp_path):
    output, flags = tmp_path / "routed.csv", ("--min-precision", 0.9, "--top", 2, "--explain")
    future = future.drop("label")
    assert not cli(
        "predict", path, write(future, tmp_path / "a.csv"), "-o", output, *flags
    ).returncode
    header = output.read_text().splitlines(keepends=True)[0]
    ran = cli("predict", path, write(future[:0], tmp_path / "a.csv"), "-o", output, *flags)
    assert (ran.returncode, output.read_text()) == (0, header)


def test_an_id_tells_apart_models_that_predict_differently(past):
    weights = pl.when(label="a").then(100).otherwise(1)
    plain, again, weighted = (
        Classifier("plain").fit(past.with_columns(w=weights), weight=w).info().id
        for w in (None, None, "w")
    )
    assert plain == again != weighted


def test_the_second_of_two_updates_at_once_is_refused(path, future):
    first, second = chronotext.load(path), chronotext.load(path)
    first.partial_fit(future[:300]).save(path)
    with pytest.raises(ChronotextError, match="another update replaced it"):
        second.partial_fit(future[300:]).save(path)
    assert chronotext.load(path).info().id == first.info().id
    first.partial_fit(future[300:]).save(path)
    assert len(chronotext.load(path).info().updates) == 2


def test_only_a_better_model_passes_the_gate(cli, path, model_file, future, novel, tmp_path):
    ran = cli("update", path, write(future, tmp_path / "same.csv"), "-o", path, "--only-if-better")
    assert (ran.returncode, ran.stdout[:9]) == (3, "Not saved")
    assert "That is within chance." in ran.stdout
    assert path.read_bytes() == model_file.read_bytes()

    better = write(novel, tmp_path / "better.csv")
    ran = cli("update", path, better, "-o", path, "--only-if-better", "--json")
    comparison = json.loads(ran.stdout)["comparison"]
    assert (ran.returncode, comparison["beyond_chance"]) == (0, True)
    assert 0 < comparison["low"] < comparison["difference"] < comparison["high"]
    assert "d" in chronotext.load(path).classes_


@pytest.mark.parametrize("command", ["update", "select", "monitor"])
def test_nothing_new_is_not_bad_input(cli, path, past, tmp_path, command):
    data = write(past, tmp_path / "old.csv")
    output = {"update": path, "select": tmp_path / "sheet.csv", "monitor": tmp_path / "page.html"}
    assert cli(command, path, data, "--since", "2030", "-o", output[command]).returncode == 4
    empty = write(past[:0], tmp_path / "empty.csv")
    assert cli(command, path, empty, "-o", output[command]).returncode == 4
    assert cli(command, path, tmp_path / "missing.csv", "-o", output[command]).returncode == 2


def test_a_short_batch_leaves_the_horizon_as_it_was(model, future):
    before = model.forecast_
    after = model.partial_fit(future[:60]).forecast_
    assert after.horizon == before.horizon
    assert after.score != before.score


def test_a_model_with_metadata_learns_its_new_values():
    vague = pl.when(pl.int_range(1200) % 2 == 0).then(pl.lit("filler1")).otherwise("text")
    table = stream(1200, noise=0).with_columns(text=vague, desk="desk " + pl.col("label"))
    later = table[600:].with_columns(desk="new " + pl.col("desk"))
    model = Classifier("plain", meta="desk").fit(table[:600])
    assert model.score(later[300:]) < 0.8
    assert model.partial_fit(later[:300]).score(later[300:]) > 0.95


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_weekly_job_of_the_manual(model_file, future, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/weekly.md").read_text()
    [job] = re.findall(r"```bash\n(.*?)```", manual, re.S)
    script = f'chronotext() {{ "{sys.executable}" -m chronotext "$@"; }}\n{job}'
    path = shutil.copyfile(model_file, tmp_path / "tickets.model")
    answers = dict(future.select("text", "label").rows())

    def newest(name):
        return pl.read_csv(max(tmp_path.glob(f"{name}-*.csv")))

    def run(week):
        write(week.drop("label"), tmp_path / "new.csv")
        (tmp_path / "health.html").unlink(missing_ok=True)
        status = subprocess.run(["bash", "-c", script], cwd=tmp_path).returncode
        assert (tmp_path / "health.html").exists()
        assert newest("routed")["text"].equals(week["text"])
        return status, len(chronotext.load(path).info().updates)

    def review(label):
        rows = newest("routed").filter("needs_review")
        rows = rows.with_columns(label=pl.col("text").replace_strict(answers)).with_columns(label)
        write(rows, tmp_path / "reviewed.csv")

    assert run(future[:600]) == (0, 0)
    review(pl.col("label").replace({"a": "b", "b": "a"}))
    assert run(future[:600]) == (3, 0)
    review(pl.col("label"))
    assert run(future[600:]) == (0, 1)
    assert len(newest("to-label")) == 100
    assert run(future[600:]) == (0, 1)
