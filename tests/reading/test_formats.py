"""JSON, workbooks, Parquet, Arrow and tables in memory."""

import datetime
import io
import json
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import chronotext
from chronotext import ChronotextError
from chronotext._utils.errors import ChronotextWarning

COLUMNS = {"date": ["2020-01-13", "2020-02-03"], "label": ["a", "b"], "text": ["one", "two"]}
RECORDS = pl.DataFrame(COLUMNS).to_dicts()


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(COLUMNS),
        json.dumps({"total": 2, "result": {"issues": RECORDS}}, indent=1),
        json.dumps({"T-1": RECORDS[0], "T-2": RECORDS[1]}),
        "\n\n".join(map(json.dumps, RECORDS)),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
        pd.DataFrame(COLUMNS).to_json(),
        pd.DataFrame(COLUMNS).to_json(orient="split"),
    ],
)
@pytest.mark.parametrize("name", ["data.json", "no_extension"])
def test_shapes_of_json(read, content, name):
    assert read(content, name).to_dict() == COLUMNS


def test_nested_fields_have_dotted_names(read):
    lines = '{"fields": {"body": "one", "kind": {"name": "a"}}}\n{"fields": {"body": "two"}}'
    corpus = read(lines, "data.jsonl", label="fields.kind.name")
    assert (corpus.read_options.text, corpus.labels) == (("fields.body",), ["a", None])
    nested = pl.DataFrame({"fields": [{"body": "one", "label": "a"}]})
    assert chronotext.read(nested).table.columns == ["fields.body", "fields.label"]


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        ("1.1", "1.10", ["1.1", "1.10"]),
        ("5", "4.5", ["5", "4.5"]),
        ("5", '"five"', ["5", "five"]),
        ('"a"', '["a", "b"]', [["a"], ["a", "b"]]),
        ("NaN", "123456789012345678901234567890", [None, "123456789012345678901234567890"]),
    ],
)
def test_json_values_of_mixed_types(read, first, second, labels):
    lines = "".join(f'{{"text": "words", "label": {label}}}\n' for label in (first, second))
    assert read(lines, "data.jsonl").labels == labels


def test_half_an_emoji(read):
    assert read(r'{"text": "cut \ud83d"}', "data.jsonl").texts[0] == "cut \ufffd"


@pytest.mark.parametrize("line", ['{"text": "cu', "5", '{"text": "a", "text": "b"}'])
def test_a_bad_line_is_named_or_counted(read, line):
    content = f'{{"text": "one"}}\n\n{line}\n{{"text": "two"}}\n'
    with pytest.raises(ChronotextError, match=r"row 3: .*`skip_bad_rows`"):
        read(content, "data.jsonl")
    with pytest.warns(ChronotextWarning, match=r"skipped 1 row \(row 3\)"):
        assert read(content, "data.jsonl", skip_bad_rows=True).texts.to_list() == ["one", "two"]


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write_row(0, 0, ["Made for", "the board"])
        sheet = book.add_worksheet("Tickets")
        sheet.write(0, 1, "Tickets of 2020")
        sheet.write_row(2, 1, ["Opened", "Label", "Text"])
        shown = book.add_format({"num_format": "mm/dd/yy"})
        sheet.write_datetime(3, 1, datetime.datetime(2020, 1, 2, 23, 30), shown)
        sheet.write_row(3, 2, [5, "NA"])
        sheet.write_row(5, 1, [43843, "5.0", "two"])
        sheet.write_row(6, 1, ["2020-03-25", None, 3])
        book.add_worksheet("Faulty").write_column(0, 0, ["text", "three"])
    return tmp_path / "book.xlsx"


def test_a_workbook_as_people_keep_one(workbook, notes):
    corpus = chronotext.read(workbook)
    assert corpus.to_dict() == {
        "date": ["2020-01-02", "2020-01-13", "2020-03-25"],
        "label": ["5", "5", None],
        "text": ["NA", "two", "3"],
    }
    assert corpus.locations.numbers.tolist() == [4, 6, 7]
    assert any('"Tickets"' in note and "`sheet`" in note for note in notes)


@pytest.mark.parametrize("error", [b"#N/A", b"#SPILL!", b"#GETTING_DATA"])
def test_an_error_cell_is_empty(tmp_path, error):
    with xlsxwriter.Workbook(written := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "one", "two"])
        sheet.write_column(0, 1, ["label", "a"])
        sheet.write_formula(2, 1, "=1/0", None, "#DIV/0!")
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"#DIV/0!", error))
    with pytest.warns(ChronotextWarning, match="read 1 cell with an error"):
        assert chronotext.read(tmp_path / "a.xlsx").labels == ["a", None]


def test_choosing_a_sheet(workbook):
    for sheet in ("faulty", 3):
        assert chronotext.read(workbook, sheet=sheet).texts.to_list() == ["three"]
    with pytest.raises(ChronotextError, match='`sheet` one of "Cover", "Tickets"'):
        chronotext.read(workbook, sheet="Other")


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_columnar_files(tmp_path, read, writer):
    path = tmp_path / "data[1]"
    table = pl.DataFrame(COLUMNS).cast({"label": pl.Categorical})
    table = table.with_columns(pl.col("date").str.to_date())
    getattr(table, writer)(path)
    assert chronotext.read(path).to_dict() == COLUMNS
    with pytest.raises(ChronotextError, match="damaged or cut short"):
        read(path.read_bytes()[:-30])


@pytest.mark.parametrize(
    "table",
    [
        RECORDS,
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS, index=[7, 7]).astype({"label": "category"}),
        pd.DataFrame(COLUMNS).astype({"date": "datetime64[ns]"}).set_index("date"),
        pd.DataFrame({**COLUMNS, 0: [object(), 1.5]}),
    ],
)
def test_tables_in_memory(table):
    assert chronotext.read(table).to_dict() == COLUMNS


def test_a_table_in_memory_keeps_its_blank_rows():
    assert chronotext.read(pd.DataFrame({"text": ["", None, "a"]})).texts.to_list() == ["", "", "a"]


def test_a_false_size_in_an_arrow_file_ends_no_process(read):
    text = "a text that is long enough to lie in a buffer of its own"
    sound = pl.DataFrame({"text": [text]}).write_ipc(None).getvalue()
    damaged = sound.replace(len(text).to_bytes(8, "little"), (2**50).to_bytes(8, "little"))
    with pytest.raises(ChronotextError, match="not valid Arrow"):
        read(damaged, "data.arrow")


@pytest.mark.parametrize("source", [5, None, [], {"text": "one"}, {"text": ["a"], "label": []}])
def test_what_is_no_table(source):
    with pytest.raises(ChronotextError):
        chronotext.read(source)
