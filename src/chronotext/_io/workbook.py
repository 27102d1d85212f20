"""Tables to Excel workbooks."""

import datetime
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO, Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from chronotext._data.values import as_text
from chronotext._utils.errors import ChronotextError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_576, 16_384, 32_767
_REMEDY = "Write a .csv or .parquet file instead."


@contextmanager
def writing_workbook(file: IO[bytes]) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Text goes into cells of the type text, which Excel never runs: it needs no other guard."""
    with tempfile.TemporaryDirectory() as folder:
        packed = BytesIO()
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder})
        sheet = _Sheet(book)
        try:
            yield sheet.add
        except BaseException:
            with suppress(OSError):
                sheet.cells.row_data_fh.close()
            raise
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
        file.write(packed.getbuffer())


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.cells = book.add_worksheet()
        self.day_format = book.add_format({"num_format": "yyyy-mm-dd"})
        self.row = 0

    def add(self, frame: pl.DataFrame) -> None:
        if self.row + len(frame) >= _MOST_ROWS or frame.width > _MOST_COLUMNS:
            raise ChronotextError(
                f"An Excel sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} cells. {_REMEDY}"
            )
        if not self.row:
            self._add_row(frame.columns)
        for values in frame.with_columns(map(_storable, frame)).iter_rows():
            self._add_row(values)

    def _add_row(self, values: Sequence[Any]) -> None:
        for column, value in enumerate(values):
            if isinstance(value, bool):
                self.cells.write_boolean(self.row, column, value)
            elif isinstance(value, int | float) and math.isfinite(value) and abs(value) < 1e15:
                self.cells.write_number(self.row, column, value)
            elif isinstance(value, datetime.date) and value.year > 1900:
                self.cells.write_datetime(self.row, column, value, self.day_format)
            elif value is not None:
                self._add_text(column, str(value))
        self.row += 1

    def _add_text(self, column: int, text: str) -> None:
        if len(text) > _LONGEST_CELL:
            raise ChronotextError(
                f"Row {self.row + 1} of the output has a text of {len(text):,} characters, and "
                f"an Excel cell holds {_LONGEST_CELL:,}. {_REMEDY}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and write it unescaped.
            self.cells.write_rich_string(self.row, column, text[:1], text[1:2], text[2:])
        else:
            self.cells.write_string(self.row, column, text)


def _storable(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    is_native = dtype.is_integer() or dtype in (pl.Float64, pl.Boolean, pl.Date)
    if dtype == pl.Float32:  # Through text, or 0.9 would show as 0.899999976.
        return column.cast(pl.String).cast(pl.Float64)
    return column if is_native else as_text(column)
