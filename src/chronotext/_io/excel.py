"""Workbooks. Every cell is read as text, so no column's type is guessed from its first rows."""

import re
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from chronotext._data.locations import RowLocations
from chronotext._data.read_options import Limits, ReadOptions
from chronotext._io.chunks import Chunk
from chronotext._io.files import Allowance, File, unpacking
from chronotext._io.header import TOP_ROWS, Header, column_names, find_header
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import quote_all, quoted
from chronotext._utils.progress import note

# A sheet is held as a full grid, however few of its cells are filled.
_MOST_CELLS = 100_000_000
_CELL = re.compile(rb"""\br=["']([A-Za-z]{1,7})([0-9]{1,12})["'][^>]*(?<!/)>""")
_MIDNIGHT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$"


def read(file: File, reading: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    if file.head(2) == b"PK":
        _check_size(file, reading.limits)
    try:
        book = fastexcel.read_excel(file.head(file.size))
        names = _sheets_to_try(book.sheet_names, file.name, reading, remembered)
        sheets = {name: grid for name in names if len(grid := _grid(book, name, len(names) == 1))}
    except BaseException as error:
        # A panic in the library's Rust is no ordinary exception, and has no name to import.
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, fastexcel.FastExcelError)):
            raise
        raise ChronotextError(
            f"{file.name}: is not a workbook, or is damaged or locked by a password. "
            "Save it again as .xlsx or CSV."
        ) from error
    if not sheets:
        return
    rows = TOP_ROWS + (reading.header_row or 0)
    headers = {
        n: find_header(grid[:rows].rows(), reading, remembered) for n, grid in sheets.items()
    }
    name = _choose_sheet(headers, file.name)
    header, body = headers[name], sheets[name][headers[name].rows :]
    body.columns = column_names(header, file.name)
    table = pl.DataFrame([column.str.replace(_MIDNIGHT, "$1") for column in body])
    places = RowLocations.from_count(file.name, len(table), header.rows + 1)
    yield Chunk(table, places, {"sheet": name}, schema_is_final=True)


def _check_size(file: File, limits: Limits) -> None:
    allowance = Allowance(file, limits)
    with unpacking(file.name), zipfile.ZipFile(file.content) as archive:
        for entry in archive.infolist():
            rows = columns = 0
            tail = b""
            for block in allowance.blocks(archive.open(entry)):
                if cells := _CELL.findall(tail + block):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    columns = max(columns, *map(_column_number, letters))
                    rows = max(rows, *map(int, numbers))
                tail = block[-200:]
            if rows * columns > _MOST_CELLS:
                raise ChronotextError(
                    f"{file.name}: a sheet spans {rows:,} rows and {columns:,} columns. "
                    "Delete the stray cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter % 32) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheets_to_try(
    names: list[str], file: str, reading: ReadOptions, remembered: ReadOptions
) -> list[str]:
    if reading.sheet is None:
        return [remembered.sheet] if remembered.sheet in names else names
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = numbered | {name.casefold(): name for name in names}
    if reading.sheet.casefold() not in known:
        raise ChronotextError(
            f"{file}: has no sheet {quoted(reading.sheet)}. Pass --sheet one of {quote_all(names)}."
        )
    return [known[reading.sheet.casefold()]]


def _grid(book: fastexcel.ExcelReader, name: str, even_if_hidden: bool) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    return pl.DataFrame(sheet) if even_if_hidden or sheet.visible == "visible" else pl.DataFrame()


def _choose_sheet(headers: dict[str, Header], file: str) -> str:
    """The first of those whose columns have the most familiar names: a cover sheet has none."""
    best = max(header.known_names for header in headers.values())
    chosen, *tied = [name for name, header in headers.items() if header.known_names == best]
    if others := [name for name in headers if name != chosen]:
        (warn if tied else note)(
            f"{file}: read the sheet {quoted(chosen)}, not {quote_all(others, 4)}. "
            "Choose with --sheet."
        )
    return chosen
