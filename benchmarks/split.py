"""Splits a corpus by date: the oldest four fifths are the past, and no day lies on both sides.

    python benchmarks/split.py CORPUS.csv FOLDER [LABEL_COLUMN]

The corpus has the columns date (as 2024-01-31), label and text, with `|` between several labels.
A column `split`, of `train` and `test`, is a published split, and is kept.
"""

import sys
from pathlib import Path

import polars as pl

METADATA = "project", "reporter", "type", "publisher"  # the columns that `--meta` is measured on


def main(corpus, folder, label="label"):
    table = pl.read_csv(corpus, infer_schema=False).sort("date", maintain_order=True)
    if "split" in table.columns:
        is_past = table["split"] == "train"
    else:
        is_past = table["date"] < table["date"][len(table) * 4 // 5]
    metadata = [column for column in METADATA if column in table.columns]
    table = table.select("date", pl.col(label).alias("label"), "text", *metadata)
    Path(folder).mkdir(parents=True, exist_ok=True)
    table.filter(is_past).write_csv(Path(folder, "train.csv"))
    table.filter(~is_past).write_csv(Path(folder, "test.csv"))
    table.filter(~is_past).drop("label").write_csv(Path(folder, "unlabelled.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
