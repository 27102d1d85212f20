"""CSV, TSV and their kin. Sound stretches go through Polars, and the rest row by row."""

import re
from collections.abc import Iterator
from typing import IO

import polars as pl

from chronotext._data.locations import BadRows, RowCounter, RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._io.chunks import CHUNK_BYTES, Chunk
from chronotext._io.dialect import Layout, find_layout
from chronotext._io.encoding import as_utf8
from chronotext._io.files import File
from chronotext._io.formulas import unguard
from chronotext._io.header import column_names
from chronotext._io.records import Parser, Quoting, Record
from chronotext._io.sound_blocks import read_sound
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import pluralise

_SAMPLE_BYTES = 2**19
_MOST_COLUMNS = 20_000
_UNDECODED = re.compile("[\udc80-\udcff]")


def read(file: File, reading: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    with as_utf8(file, reading, remembered) as (content, encoding):
        start = content.tell()
        sample = _decoded(content.read(_SAMPLE_BYTES))
        if not sample.strip():
            return
        layout = find_layout(sample, file.suffix, reading, remembered)
        content.seek(start + len(_encoded(sample[: layout.start])))
        decided = {
            "encoding": encoding,
            "separator": layout.dialect.separator,
            "header_row": layout.header.rows if layout.header.cells else 0,
        }
        for table, places in _Body(file.name, layout, reading).tables(content):
            yield Chunk(table, places, decided, schema_is_final=True)


class _Body:
    """The rows below the header."""

    def __init__(self, file: str, layout: Layout, reading: ReadOptions) -> None:
        self.file, self.limits, self.header = file, reading.limits, layout.header
        self.parser = Parser(layout.dialect)
        self.width = layout.header.width
        self.row = layout.header.rows
        if self.width > _MOST_COLUMNS:
            raise ChronotextError(
                f"{file}: has {self.width:,} columns, and the limit is {_MOST_COLUMNS:,}. "
                "Check its line ends and --separator."
            )
        names = [_UNDECODED.sub("\ufffd", name) for name in column_names(layout.header, file)]
        bare = unguard(pl.Series(names)).to_list()
        self.names = bare if len(set(bare)) == len(bare) else names

        self.bad = BadRows(file, reading.skip_bad_rows)
        self.short = RowCounter(
            file, "{rows} had too few cells; the last ones were taken as empty."
        )
        self.stray = RowCounter(
            file, "in {rows}, a stray quotation mark was taken as part of the text."
        )
        self.repeated = RowCounter(file, "passed over {rows} that repeated the header.")

    def tables(self, content: IO[bytes]) -> Iterator[tuple[pl.DataFrame, RowLocations]]:
        size = CHUNK_BYTES
        while block := content.read(size):
            is_last = len(block) < size
            table, places, used = self._parse(block, is_last)
            content.seek(used - len(block), 1)
            if not used and size > 2 * self.limits.document_bytes:
                raise self.limits.too_long(f"{self.file}, row {self.row + 1}")
            size = CHUNK_BYTES if used else size + max(size, self.limits.document_bytes)
            yield self._tidied(table, places)
        for tally in (self.bad, self.short, self.stray, self.repeated):
            tally.report()

    def _parse(self, block: bytes, is_last: bool) -> tuple[pl.DataFrame, RowLocations, int]:
        """The whole records of `block`, and the bytes that they take."""
        if sound := read_sound(block, self.parser, self.width):
            table, used = sound
            places = RowLocations.from_count(self.file, len(table), self.row + 1)
            self.row += len(table)
            return table, places, used

        newline = self.parser.dialect.newline
        # A last "\r" may be the first half of "\r\n".
        text = _decoded(block if is_last else block[: block.rfind(newline.encode(), 0, -1) + 1])
        can_grow = not is_last and len(block) <= self.limits.document_bytes
        rows, numbers, position = [], [], 0
        while position < len(text):
            record = self.parser.record(text, position, self.width)
            if record.quoting is Quoting.OPEN and not is_last:
                if position or can_grow:
                    break
                if len(self.parser.record(text, record.end).cells) != self.width:
                    raise self.limits.too_long(f"{self.file}, row {self.row + 1}")
            self.row += 1
            is_unended = record.end == len(text) and not text.endswith(("\n", "\r"))
            if cells := self._mended(record, is_unended):
                rows.append(cells)
                numbers.append(self.row)
            position = record.end
        columns = zip(*rows, strict=True) if rows else [()] * self.width
        table = pl.DataFrame([pl.Series(f"{i}", c, pl.String) for i, c in enumerate(columns)])
        return table, RowLocations.in_file(self.file, numbers), len(_encoded(text[:position]))

    def _mended(self, record: Record, is_unended: bool) -> list[str | None] | None:
        """The cells of a row, as many as there are columns; None for a blank or a bad one."""
        cells, width = record.cells, self.width
        joined = "".join(cells)
        if not joined.strip(" \t\r\n\x1a"):  # Some old programs end a file with Ctrl-Z.
            return None
        if len(joined) > self.limits.document_bytes:
            raise self.limits.too_long(f"{self.file}, row {self.row}")
        count = f"has {pluralise(len(cells), 'cell')} where the table has {width}"
        if not joined.isascii() and _UNDECODED.search(joined):
            self.bad.found(self.row, "has bytes that are not UTF-8", "Correct it, pass --encoding")
        elif is_unended and (len(cells) < width or self._is_cut_in_quotes(record)):
            self.bad.found(self.row, "stops short, as if the file were cut off", "Copy it again")
        elif "".join(cells[width:]).strip():
            self.bad.found(self.row, count, "Put quotes around cells that hold the separator")
        elif 2 * len(cells) <= width:
            self.bad.found(self.row, count, "Put quotes around cells that hold a line break")
        else:
            if len(cells) < width:
                self.short.add(self.row)
            if record.quoting is not Quoting.SOUND:
                self.stray.add(self.row)
            return [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
        return None

    def _is_cut_in_quotes(self, record: Record) -> bool:
        return record.quoting is Quoting.OPEN and self.parser.separator != "\t"

    def _tidied(
        self, table: pl.DataFrame, places: RowLocations
    ) -> tuple[pl.DataFrame, RowLocations]:
        columns = zip(self.names, table, strict=True)
        table = pl.DataFrame([unguard(column).alias(name) for name, column in columns])
        if self.header.known_names > 1 and self.header.cells:
            # Files joined end to end keep their headers.
            is_header = pl.repeat(True, len(table), eager=True)
            for column, cell in zip(table, self.header.cells, strict=True):
                if cell and not _UNDECODED.search(cell) and is_header.any():
                    is_header &= column.str.strip_prefix("\ufeff").eq_missing(cell)
            if is_header.any():
                for number in places.numbers[is_header.to_numpy()]:
                    self.repeated.add(int(number))
                return table.filter(~is_header), places.take(~is_header.to_numpy())
        return table, places


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
