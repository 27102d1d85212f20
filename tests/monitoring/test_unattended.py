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


def test_the_second_of_two_updates_at_once_is_refused(path, future):
    first, second = chronotext.load(path), chronotext.load(path)
    first.partial_fit(future[:300]).save(path)
    with pytest.raises(ChronotextError, match="another update replaced it"):
        second.partial_fit(future[300:]).save(path)
    assert chronotext.load(path).info().id == first.info().id
    first.partial_fit(future[300:]).save(path)
    assert len(chronotext.load(path).info().updates) == 2


def test_only_a_better_model_passes_the_gate(cli, path, model_file, future, novel, tmp_path):
    # The older half teaches the wrong labels, and the newer half is as the model expects.
    wrong = future[:450].with_columns(pl.col("label").replace({"a": "b", "b": "a"}))
    worse = write(pl.concat([wrong, future[450:]]), tmp_path / "worse.csv")
    ran = cli("update", path, worse, "-o", path, "--only-if-better")
    assert (ran.returncode, ran.stdout[:9]) == (3, "Not saved")
    assert path.read_bytes() == model_file.read_bytes()

    better = write(novel, tmp_path / "better.csv")
    ran = cli("update", path, better, "-o", path, "--only-if-better", "--json")
    comparison = json.loads(ran.stdout)["comparison"]
    assert ran.returncode == 0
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
    write(future[300:].drop("label"), tmp_path / "new.csv")

    def run(labelled):
        write(labelled, tmp_path / "labelled.csv")
        status = subprocess.run(["bash", "-c", script], cwd=tmp_path).returncode
        return status, len(chronotext.load(path).info().updates)

    assert run(future[:300].with_columns(pl.col("label").shuffle(0))) == (1, 0)
    assert run(future[:300]) == (0, 1)
    assert len(pl.read_csv(tmp_path / "to-label.csv")) == 100
    assert run(future[:300]) == (0, 1)
