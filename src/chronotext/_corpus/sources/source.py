"""Any source as a run of pieces."""

import os
from collections.abc import Iterator
from typing import Any

import polars as pl

from chronotext._base.errors import ChronotextError
from chronotext._corpus.places import Places
from chronotext._corpus.reading import Reading
from chronotext._corpus.sources.pieces import Piece


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the table"


def read_pieces(source: Any, reading: Reading, remembered: Reading) -> Iterator[Piece]:
    name = name_of(source)
    try:
        if not isinstance(source, str | os.PathLike):
            table = pl.DataFrame(source)
        elif ".parquet" in name:
            table = pl.read_parquet(name)
        elif ".jsonl" in name:
            table = pl.read_ndjson(name)
        else:
            table = pl.read_csv(name, separator="\t" if ".tsv" in name else ",", infer_schema=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise ChronotextError(f"{name}: cannot be read ({error}).") from error
    yield Piece(table, Places.counted(name, len(table), 2), schema_is_final=True)
