"""Folders and files as Spark, Hive, Delta Lake and Hugging Face write them."""

import json

import polars as pl
import pytest
import zstandard

import chronotext
from chronotext import ChronotextError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("pattern", ["", "**/*.csv"])
def test_partitions_are_columns_and_unfinished_parts_are_not_read(saved, tmp_path, pattern):
    saved("text\none\n", "lake/date=2021-01-04/label=a%2Fb/part-0.csv")
    saved("text\ntwo\n", "lake/date=2021-02-04/label=__HIVE_DEFAULT_PARTITION__/part-0.csv")
    saved("text\nunfinished\n", "lake/_temporary/0/date=2021-02-04/label=a/part-1.csv")
    assert chronotext.read(tmp_path / "lake" / pattern).to_dict() == {
        "date": ["2021-01-04", "2021-02-04"],
        "label": ["a/b", None],
        "text": ["one", "two"],
    }


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_is_refused(saved, tmp_path, log):
    saved("text\nperhaps deleted\n", "lake/part-0.csv")
    saved("{}", f"lake/{log}")
    with pytest.raises(ChronotextError, match="also hold deleted rows"):
        chronotext.read(tmp_path / "lake")


def test_many_text_files_beside_tables_are_not_passed_over(saved, tmp_path):
    for number in range(5):
        saved("It jams again.", f"corpus/{number}.txt")
        saved("7\tprinters\n", f"corpus/{number}.tsv")
    with pytest.raises(ChronotextError, match=r'both texts \("0.txt".* and tables \("0.tsv"'):
        chronotext.read(tmp_path / "corpus")


CLASSES = {"names": ["bug", "idea"], "_type": "ClassLabel"}


@pytest.mark.parametrize(
    ("cells", "feature", "labels"),
    [
        ([1, 0, -1], CLASSES, ["idea", "bug", None]),
        ([[0, 1], [1], []], {"feature": CLASSES, "_type": "List"}, [["bug", "idea"], ["idea"], []]),
    ],
)
@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_classes_keep_their_names(tmp_path, cells, feature, labels, name):
    pa = pytest.importorskip("pyarrow", reason="needs pyarrow, in the extra test")
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    columns = {"text": ["one", "two", "three"], "label": cells}
    if name == "a.parquet":
        pl.DataFrame(columns).write_parquet(tmp_path / name, metadata=metadata)
    else:
        table = pa.table(columns, metadata=metadata)
        with pa.ipc.new_stream(str(tmp_path / name), table.schema) as stream:
            stream.write(table)
    assert chronotext.read(tmp_path / name).labels == labels


def test_a_model_of_class_numbers_goes_on_getting_numbers(read, read_later, tmp_path):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": CLASSES}}})}
    pl.DataFrame({"text": ["one"], "label": [1]}).write_parquet(tmp_path / "a", metadata=metadata)
    assert read_later(read("text,label\none,0\n"), (tmp_path / "a").read_bytes()).labels == ["1"]


def test_zstd_with_a_long_window(read):
    parameters = zstandard.ZstdCompressionParameters(window_log=28)
    packer = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    packed = packer.compress(b"text,label\none,a\n") + packer.flush()
    assert zstandard.get_frame_parameters(packed).window_size == 2**28
    assert read(packed, "a.csv.zst").labels == ["a"]
