"""Past a limit comes a quick refusal, in a process that is short of memory and time."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest
import xlsxwriter
import zstandard

from chronotext import ChronotextError

PYTHON_PATH = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
UNDER_A_CAP = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import chronotext
for path in sys.argv[1:]:
    try:
        chronotext.read(path, max_expansion=50)
    except chronotext.ChronotextError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="sets limits as Linux does")
def test_hostile_files(saved, tmp_path):
    megabyte = b"a" * 1_000_000
    with xlsxwriter.Workbook(tmp_path / "sparse.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD1048576", "far away")
    repeated = pl.select(text=pl.repeat("word " * 20_000, 30_000, dtype=pl.Categorical))
    repeated.write_parquet(tmp_path / "repeated.parquet")
    repeated.write_ipc(tmp_path / "repeated.arrow", compression="zstd")
    with xlsxwriter.Workbook(tmp_path / "repeated.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text", *["word " * 6_000] * 2_000])
    with closing(sqlite3.connect(tmp_path / "repeated.db")) as database, database:
        database.execute("CREATE TABLE a (id, text AS (printf('%.100000c', 'a')))")
        database.executemany("INSERT INTO a VALUES (?)", [[1]] * 30_000)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    remedies = {
        saved(gzip.compress(gzip.compress(megabyte) * 5000), "nested.gz"): "`max_expansion`",
        saved(zstandard.compress(megabyte) * 5000, "a.zst"): "`max_expansion`",
        saved(
            gzip.compress(b"label,text\na,") + gzip.compress(megabyte) * 45, "a.gz"
        ): "`max_document_mb`",
        saved('{"text": ' + "[" * 100_000, "deep.jsonl"): "`max_nesting`",
        saved('{"text": ' * 60 + "1" + "}" * 60, "deep.json"): "`max_nesting`",
        saved("".join(f'{{"k{n}": 1}}\n' for n in range(50_000)), "keys.jsonl"): "few fields",
        saved("text" + ",a" * 500_000 + "\n1\n", "wide.csv"): "columns",
        saved(f"<!DOCTYPE a [{entities}]><a>&e12;</a>", "laughs.xml"): "holds no patent",
        tmp_path / "sparse.xlsx": "stray cells",
        tmp_path / "repeated.parquet": "`max_expansion`",
        tmp_path / "repeated.arrow": "`max_expansion`",
        tmp_path / "repeated.xlsx": "`max_expansion`",
        tmp_path / "repeated.db": "`max_expansion`",
    }
    ended = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *remedies],
        capture_output=True,
        env={"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"} | PYTHON_PATH,
        timeout=120,
    )
    assert ended.returncode == 0, ended.stderr
    for line, remedy in zip(ended.stdout.splitlines(), remedies.values(), strict=True):
        assert remedy in json.loads(line)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'label,text\na,"{}"\n'),
        ("a.jsonl", '{{"text": "{}"}}'),
        ("a.json", '[{{"text": "{}"}}]'),
        ("a.txt", "{}"),
    ],
)
def test_the_size_of_a_document_can_be_raised(read, name, content):
    content = content.format("word " * 300_000)
    with pytest.raises(ChronotextError, match="longer than 1 MB"):
        read(content, name, max_document_mb=1)
    assert len(read(content, name, max_document_mb=2).texts[0]) == 1_500_000


def test_nesting_can_be_raised(read):
    content = '{"a": ' * 59 + '{"text": "deep"}' + "}" * 59
    assert read(content, "a.jsonl", max_nesting=60).texts[0] == "deep"
