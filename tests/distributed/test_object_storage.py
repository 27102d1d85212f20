"""Reading and writing through an S3 server that these tests start on loopback."""

import io
import json
import os
import socket
import uuid
from pathlib import Path

import polars as pl
import pytest

import chronotext
from chronotext import ChronotextError

s3fs = pytest.importorskip("s3fs", reason="needs s3fs, in the extra cluster")
moto_server = pytest.importorskip("moto.server", reason="needs moto, in the extra test")

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(scope="module")
def s3(client):
    def set_environment(variables):  # Defined here, it is sent to the workers as code.
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        s3fs.S3FileSystem.clear_instance_cache()

    server = moto_server.ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    variables = CREDENTIALS | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    }
    before = {name: os.environ.get(name) for name in variables}
    set_environment(variables)
    client.run(set_environment, variables)
    yield s3fs.S3FileSystem(use_listings_cache=False)
    set_environment(before)
    client.run(set_environment, before)
    server.stop()


@pytest.fixture
def bucket(s3, parts):
    """The URL of a new bucket, which holds the folder `parts`."""
    name = uuid.uuid4().hex
    s3.mkdir(name)
    s3.pipe({f"{name}/parts/{path.name}": path.read_bytes() for path in parts.iterdir()})
    return f"s3://{name}"


@pytest.fixture(autouse=True)
def nothing_is_written_to_the_current_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("current"))
    yield
    assert list(folder.iterdir()) == []


def rows_in(source):
    return chronotext.read(source).table.cast(pl.String)


def names_in(s3, url):
    return sorted(Path(key).name for key in s3.ls(url))


def test_folders_globs_and_files_read_as_on_a_disk(s3, bucket, parts):
    s3.pipe({f"{bucket}/parts/_SUCCESS": b"", f"{bucket}/parts/.part1.csv": b"hidden"})
    for name in ("", "/", "/*.csv", "/part[13].parquet", "/part2.csv"):
        assert rows_in(f"{bucket}/parts{name}").equals(rows_in(f"{parts}{name}"))
    assert rows_in(f"{bucket}/p*").equals(rows_in(parts))


def test_the_main_job_on_one_machine(cli, s3, bucket, tmp_path):
    model, data = f"{bucket}/my.model", f"{bucket}/parts/part[1-3].*"
    s3.pipe(f"{bucket}/map.json", b'{"a": "first"}')
    flags = "--method", "plain", "--label-map", f"{bucket}/map.json"
    assert f"Saved {model} (" in cli("train", data, "-o", model, *flags).stderr
    assert "first" in chronotext.load(model).classes_
    for name in ("out.csv.gz", "out.parquet", "out.xlsx"):
        for folder in (bucket, tmp_path):
            assert cli("predict", model, data, "-o", f"{folder}/{name}").returncode == 0
        assert rows_in(f"{bucket}/{name}").equals(rows_in(tmp_path / name))
    newer = f"{bucket}/parts/part4.csv"
    assert "has no lock" in cli("update", model, newer, "-o", model).stderr
    assert cli("update", model, newer, "-o", f"{bucket}/new.model").returncode == 0
    assert not [name for name in names_in(s3, bucket) if name.startswith(".")]


def test_workers_write_a_folder_and_resume(cli, s3, address, bucket, model_file, parts, table):
    def predict():
        output = f"{bucket}/out/"
        return cli("predict", model_file, f"{bucket}/parts", "-o", output, "--cluster", address)

    assert predict().stderr.count("text from") == 1
    expected = chronotext.predict(model_file, parts)
    assert rows_in(f"{bucket}/out")["id", "predicted"].equals(expected["id", "predicted"])
    changed = table[100:200].reverse().write_csv().encode()  # of the same size
    s3.pipe(f"{bucket}/parts/part2.csv", changed)
    assert "An earlier run finished 9 of 10 parts." in predict().stderr
    assert rows_in(f"{bucket}/out/part2.csv")["id"][0] == "199"
    assert not [name for name in names_in(s3, f"{bucket}/out") if name.endswith(".part")]
    s3.pipe(f"{bucket}/out/mine.csv", b"text\nmine\n")
    assert "is the output of no part" in predict().stderr


def test_workers_write_one_file(s3, client, bucket, model_file, parts, table):
    chronotext.load(model_file).predict_files(parts, f"{bucket}/all.csv", cluster=client)
    assert pl.read_csv(io.BytesIO(s3.cat(f"{bucket}/all.csv")))["id"].to_list() == [*range(900)]
    assert names_in(s3, bucket) == ["all.csv", "parts"]


def test_workers_train_and_monitor(cli, client, address, bucket, parts, monkeypatch):
    monkeypatch.setattr("chronotext._distributed.shards.SHARD_BYTES", 2**20)
    monkeypatch.setattr("chronotext._methods.plain._MAX_EPOCHS", 3)
    model = f"{bucket}/my.model"
    chronotext.train(f"{bucket}/parts/part[1-3].*", model, method="plain", cluster=client)
    there = cli("monitor", model, f"{bucket}/parts", "--json", "--cluster", address)
    assert json.loads(there.stdout) == json.loads(cli("monitor", model, parts, "--json").stdout)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_slips_are_one_line(cli, s3, address, bucket, model_file, on_cluster):
    data, before = f"{bucket}/parts", s3.find(bucket)
    for source, output, fault in (
        (f"{bucket}/nothing", f"{bucket}/out.csv", "no such file"),
        (f"{bucket}/*.json", f"{bucket}/out.csv", "no file matches"),
        ("s3://no-such-bucket/a.csv", f"{bucket}/out.csv", "no such"),
        (data, "s3://no-such-bucket/out.csv", "no such bucket"),
        (data, f"{data}/part2.csv", "is also an input"),
        (data, data, "holds the input" if on_cluster else "is a folder"),
    ):
        flags = ["--cluster", address] if on_cluster else []
        ran = cli("predict", model_file, source, "-o", output, "--quiet", *flags)
        assert (ran.returncode, ran.stderr.count("\n"), fault in ran.stderr) == (2, 1, True), ran
    assert s3.find(bucket) == before


def test_a_failed_write_leaves_the_old_object(s3, bucket, model_file, parts):
    s3.pipe(f"{bucket}/out.csv", b"precious")
    (parts / "part9.parquet").write_bytes(b"damaged")
    with pytest.raises(ChronotextError, match="part9"):
        chronotext.predict(model_file, parts, f"{bucket}/out.csv")
    assert s3.cat(f"{bucket}/out.csv") == b"precious"


@pytest.mark.parametrize("fault", ["credentials", "connect"])
def test_a_service_that_cannot_be_used_is_one_line(cli, bucket, parts, monkeypatch, fault):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if fault == "connect":
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
            monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
            monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
        else:
            monkeypatch.delenv("AWS_ACCESS_KEY_ID")
            monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        s3fs.S3FileSystem.clear_instance_cache()
        runs = [
            cli("inspect", f"{bucket}/parts"),
            cli("info", f"{bucket}/my.model"),
            cli("train", parts, "-o", f"{bucket}/my.model"),
        ]
        s3fs.S3FileSystem.clear_instance_cache()
    for ran in runs:
        assert (ran.returncode, ran.stderr.count("\n"), fault in ran.stderr) == (2, 1, True), ran


def test_a_url_is_refused_where_only_a_disk_works(cli, bucket, model_file, parts):
    for arguments in (
        ["demo", "-o", f"{bucket}/demo"],
        ["embed", parts, "-o", f"{bucket}/vectors"],
        ["compare", parts, "--methods", "plain", "--keep", f"{bucket}/runs"],
        ["serve", f"{bucket}/my.model", "--port", 0],
    ):
        ran = cli(*arguments)
        assert (ran.returncode, "a URL does not work here" in ran.stderr) == (2, True), ran
    for output, fault in (
        (Path(f"{bucket}/out.csv"), "Pass it as a string"),
        (
            "nonsense://me:secret@host/out.csv",
            r'^"nonsense://\.\.\.@host/out.csv": is not',
        ),
    ):
        with pytest.raises(ChronotextError, match=fault):
            chronotext.predict(model_file, parts, output)
