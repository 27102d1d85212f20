"""Which columns hold the text, the labels and the date."""

from dataclasses import replace

import polars as pl

from chronotext._corpus.reading import Reading


def choose_text(
    table: pl.DataFrame, source: str, reading: Reading, remembered: Reading
) -> tuple[str, ...]:
    return reading.text or remembered.text or ("text",)


def choose_columns(
    table: pl.DataFrame, source: str, reading: Reading, remembered: Reading
) -> Reading:
    return replace(
        reading,
        text=choose_text(table, source, reading, remembered),
        label=reading.label or ("label" if "label" in table else None),
        date=reading.date or ("date" if "date" in table else None),
    )


def describe_columns(reading: Reading) -> str:
    return ", ".join(reading.column_names)
