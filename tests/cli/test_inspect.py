import json

import pytest


def test_the_reported_cases(cli, shared):
    folder = shared / "input_cases"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        ended = cli("inspect", folder / name, "--json")
        if "reads" in expected:
            assert expected["reads"].items() <= json.loads(ended.stdout).items(), name
        else:
            assert (ended.returncode, ended.stderr.count("Error: ")) == (2, 1), name
            assert all(word in ended.stderr for word in expected["refused"]), name


@pytest.mark.parametrize("kind", ["exports", "ambiguous"])
def test_each_export_is_read_rightly_or_stops(cli, shared, tmp_path, kind):
    folder = shared / "input_cases" / kind
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        arguments = folder / expected.get("file", name), *expected.get("options", ())
        result = json.loads(cli("inspect", *arguments, "--json").stdout or "{}")
        is_right = (
            not expected.keys().isdisjoint({"reads", "columns"})
            and expected.get("reads", {}).items() <= result.items()
            and expected.get("columns", {}).items() <= result["columns"].items()
        )
        trained = cli("train", *arguments, "--method", "plain", "-o", tmp_path / "model", "--quiet")
        if not is_right:
            assert trained.returncode == 2, name
            assert all(word in trained.stderr for word in expected["or_stops"]), name
        assert trained.returncode == 0 or not expected.get("trains"), name


def test_flags_and_json(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("a~b~c~d\n01/02/2020~x;y~one~two\n~~three~\n")
    flags = "--separator ~ --date a --label b --text c --text d --label-separator ; --month-first"
    result = json.loads(cli("inspect", path, "--json", *flags.split()).stdout)
    assert result.pop("reading")["day_first"] is False
    assert result == {
        "documents": 2,
        "labels": {"x": 1, "y": 1},
        "multi_label": True,
        "first_date": "2020-01-02",
        "last_date": "2020-01-02",
        "columns": {"text": ["c", "d"], "label": "b", "date": "a", "other": []},
        "unlabelled": 1,
        "undated": 1,
        "without_text": 0,
    }


def test_markup_and_control_characters_show_as_text(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("label,text\n[red]a[/red],\x1b[2Jone\nb,two\n,three\n")
    shown = cli("inspect", path).stdout
    assert "[red]a[/red]" in shown
    assert r"\x1b[2Jone" in shown
    assert "No label: 1 row (row 4)." in shown


def test_contradictory_flags(cli):
    ended = cli("inspect", "a.csv", "--day-first", "--month-first")
    assert (ended.returncode, ended.stdout) == (2, "")
    assert "Pass one" in ended.stderr
