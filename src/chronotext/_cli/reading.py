"""The argument and the flags of every command that reads data."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from chronotext._data.read_options import IPC_LEVELS, Limits, ReadOptions
from chronotext._utils.errors import ChronotextError

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A file, a folder, a glob, or - for standard input.")
]


def _flag(text: str, *names: str, panel: str = "Reading", **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


def _limit(text: str) -> Any:
    return _flag(text, panel="Limits on input", metavar="N", min=1)


@dataclass(frozen=True)
class ReadingFlags:
    text: Annotated[
        list[str] | None, _flag("The text column. Repeat it to combine several.", metavar="COL")
    ] = None
    label: Annotated[
        list[str] | None,
        _flag("The label column. Repeat it, or use *, for one column per label.", metavar="COL"),
    ] = None
    date: Annotated[str | None, _flag("The date column, or none.", metavar="COL")] = None
    date_format: Annotated[
        str | None, _flag("Such as %d.%m.%Y, excel or epoch-seconds.", metavar="FORMAT")
    ] = None
    day_first: Annotated[bool, _flag("01/02/2020 is 1 February.", "--day-first")] = False
    month_first: Annotated[bool, _flag("01/02/2020 is 2 January.", "--month-first")] = False
    label_separator: Annotated[
        str | None, _flag("What parts the labels in a cell, or none. Default: |", metavar="TEXT")
    ] = None
    ipc_level: Annotated[
        str | None, _flag(f"Cut patent codes to: {', '.join(IPC_LEVELS)}.", metavar="LEVEL")
    ] = None
    language: Annotated[
        str | None, _flag("Of patent titles and abstracts. Default: en", metavar="CODE")
    ] = None
    encoding: Annotated[str | None, _flag("Such as cp1252 or shift_jis.", metavar="NAME")] = None
    separator: Annotated[
        str | None, _flag("What parts the cells of a row, such as ; or tab.", metavar="CHAR")
    ] = None
    quotes: Annotated[
        bool | None, _flag("Whether quotation marks enclose cells.", "--quotes/--no-quotes")
    ] = None
    header_row: Annotated[
        int | None, _flag("The row that names the columns; 0 for none.", metavar="N")
    ] = None
    sheet: Annotated[str | None, _flag("A workbook's sheet, or its number.", metavar="NAME")] = None
    skip_bad_rows: Annotated[
        bool, _flag("Go on past unreadable rows, and count them.", "--skip-bad-rows")
    ] = False
    max_document_mb: Annotated[int, _limit("Megabytes in one document.")] = Limits.max_document_mb
    max_labels: Annotated[int, _limit("Different labels.")] = Limits.max_labels
    max_nesting: Annotated[int, _limit("Levels of JSON.")] = Limits.max_nesting
    max_expansion: Annotated[int, _limit("Times an archive may grow.")] = Limits.max_expansion

    def to_reading(self) -> ReadOptions:
        if self.day_first and self.month_first:
            raise ChronotextError("--day-first and --month-first contradict each other. Pass one.")
        return ReadOptions.from_keywords(
            text=self.text,
            label=self.label,
            date=self.date,
            date_format=self.date_format,
            day_first=self.day_first if self.day_first or self.month_first else None,
            label_separator=self.label_separator,
            ipc_level=self.ipc_level,
            encoding=self.encoding,
            separator=self.separator,
            quotes=self.quotes,
            header_row=self.header_row,
            sheet=self.sheet,
            language=self.language,
            skip_bad_rows=self.skip_bad_rows,
            max_document_mb=self.max_document_mb,
            max_labels=self.max_labels,
            max_nesting=self.max_nesting,
            max_expansion=self.max_expansion,
        )
