"""A cluster judges the labels of all parts together, as one machine does."""

import polars as pl
import pytest
from planted import stream

from chronotext import ChronotextError, Classifier


def two_parts(folder, later_label):
    table = stream(300)
    table[:200].write_csv(folder / "1.csv")
    table[200:].with_columns(label=later_label).write_csv(folder / "2.csv")
    return folder


def test_spellings_are_merged_across_parts(client, tmp_path):
    folder = two_parts(tmp_path, pl.col("label").str.to_uppercase())
    assert set(Classifier("plain").fit(folder, cluster=client).classes_) == {"a", "b", "c"}


def test_labels_that_were_all_renamed_stop(client, tmp_path):
    folder = two_parts(tmp_path, pl.col("label").replace({"a": "z", "b": "x", "c": "y"}))
    with pytest.raises(ChronotextError, match="'b': 'x'"):
        Classifier("plain").fit(folder, cluster=client)
