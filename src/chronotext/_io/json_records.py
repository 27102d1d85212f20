"""JSON Lines and JSON documents. Nested fields become columns with dotted names."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

import polars as pl

from chronotext._data.locations import BadRows, RowLocations
from chronotext._data.read_options import Limits, ReadOptions
from chronotext._data.values import series_of
from chronotext._io.chunks import CHUNK_BYTES, CHUNK_ROWS, Chunk
from chronotext._io.encoding import as_utf8
from chronotext._io.files import File
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import quoted
from chronotext._utils.progress import note

_MOST_FIELDS = 5_000
_MOST_CELLS = 2_000_000
_VALUE_START = re.compile(r"[^\s,]")

# A record's row, its size in bytes if known, and its value.
Numbered = tuple[int, int, Any]


def read(file: File, reading: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    bad = BadRows(file.name, reading.skip_bad_rows)
    with as_utf8(file, reading, remembered) as (content, encoding):
        is_lines = _has_record_on_each_line(content, file.suffix, reading.limits)
        records = (_of_lines if is_lines else _of_document)(content, bad, reading.limits)
        for table, places in tables_of(records, bad, reading.limits):
            yield Chunk(table, places, {"encoding": encoding})


def tables_of(
    records: Iterable[Numbered], bad: BadRows, limits: Limits
) -> Iterator[tuple[pl.DataFrame, RowLocations]]:
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    size, seen = 0, set[str]()

    def table() -> tuple[pl.DataFrame, RowLocations]:
        padded = {
            name: cells + [None] * (len(numbers) - len(cells)) for name, cells in columns.items()
        }
        return pl.DataFrame([series_of(*c) for c in padded.items()]), RowLocations.in_file(
            bad.file, numbers
        )

    for number, length, record in records:
        if not isinstance(record, dict):
            bad.found(number, 'is not an object such as {"text": "..."}')
            continue
        fields: dict[str, Any] = {}
        try:
            _flatten(record, "", fields, limits.max_nesting)
        except RecursionError:
            raise _too_deep(f"{bad.file}, row {number}", limits) from None
        except ValueError as error:
            bad.found(number, str(error))
            continue
        if not fields:
            continue
        for name, value in fields.items():
            cells = columns.setdefault(name, [])
            cells.extend([None] * (len(numbers) - len(cells)))
            cells.append(value)
        seen.update(fields)
        if len(seen) > _MOST_FIELDS:
            raise ChronotextError(
                f"{bad.file}, row {number}: brings the fields to more than {_MOST_FIELDS:,}. "
                "Give each document one object, with the same few fields."
            )
        numbers.append(number)
        size += length
        if size > CHUNK_BYTES or len(numbers) >= min(CHUNK_ROWS, _MOST_CELLS // len(columns)):
            yield table()
            columns, numbers, size = {}, [], 0
    if numbers:
        yield table()
    bad.report()


def _flatten(record: dict[Any, Any], prefix: str, fields: dict[str, Any], levels: int) -> None:
    for key, value in record.items():
        name = prefix + str(key).encode(errors="replace").decode()
        if isinstance(value, dict | list):
            _check_depth(value, levels - 1)
        if isinstance(value, dict):
            _flatten(value, f"{name}.", fields, levels - 1)
        elif name in fields:
            raise ValueError(f"has the field {quoted(name)} twice")
        else:
            fields[name] = value


def _check_depth(value: Any, levels: int) -> None:
    if levels < 1:
        raise RecursionError
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            _check_depth(item, levels - 1)


def _too_deep(place: str, limits: Limits) -> ChronotextError:
    return ChronotextError(
        f"{place}: is nested more than {limits.max_nesting} levels deep. "
        "Flatten it, or raise --max-nesting."
    )


def _number(written: str) -> float | str:
    """A float, unless that would change how it is written: 1.10 and 1.1 may be two labels."""
    return value if repr(value := float(written)) == written else written


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] != value:
                raise ValueError(f"the field {quoted(name)} has two values")
    return fields


_DECODER = json.JSONDecoder(
    parse_float=_number, parse_constant=lambda _: None, object_pairs_hook=_object, strict=False
)


def _lines(content: IO[bytes], limits: Limits) -> Iterator[bytes]:
    # Escapes can make a document six times as long as it is, but not one that anybody wrote.
    return iter(partial(content.readline, 2 * limits.document_bytes), b"")


def _has_record_on_each_line(content: IO[bytes], suffix: str, limits: Limits) -> bool:
    start = content.tell()
    filled = (line.strip() for line in _lines(content, limits) if line.strip())
    first, second = next(filled, b""), next(filled, b"")
    content.seek(start)
    if first.startswith(b"[") or first == b"{" or b"}\r{" in first:
        return False
    return suffix in (".jsonl", ".ndjson") or (second != b"" and first.endswith((b"}", b"},")))


def _of_lines(content: IO[bytes], bad: BadRows, limits: Limits) -> Iterator[Numbered]:
    for number, line in enumerate(_lines(content, limits), 1):
        if len(line) == 2 * limits.document_bytes:
            raise limits.too_long(f"{bad.file}, row {number}")
        try:
            if text := line.decode().strip().lstrip("\ufeff").removesuffix(","):
                record = _DECODER.decode(text)
            else:
                continue
        except RecursionError:
            raise _too_deep(f"{bad.file}, row {number}", limits) from None
        except ValueError as error:
            bad.found(number, f"is not valid JSON ({_cause(error)})")
        else:
            yield number, len(line), record


def _of_document(content: IO[bytes], bad: BadRows, limits: Limits) -> Iterator[Numbered]:
    values, position = [], 0
    try:
        text = content.read().decode()
        while start := _VALUE_START.search(text, position):
            value, position = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except RecursionError:
        raise _too_deep(bad.file, limits) from None
    except ValueError as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise ChronotextError(
            f"{bad.file}{line}: is not valid JSON ({_cause(error)}). Correct it."
        ) from error
    if len(values) == 1 and isinstance(values[0], dict):
        values = _records_in(values[0], bad.file)
    elif all(isinstance(value, list) for value in values):
        values = [record for value in values for record in value]
    for number, record in enumerate(values, 1):
        yield number, 0, {"text": record} if isinstance(record, str) else record


def _records_in(document: dict[str, Any], file: str) -> list[Any]:
    """The records of one object: as APIs wrap them, as pandas writes them, or the object itself."""
    names, rows = document.get("columns"), document.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(names) for row in rows)
    ):
        return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = list(document.values())
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if all(key.isdigit() for key in parts[0]):
            return [{name: part[key] for name, part in document.items()} for key in parts[0]]
        return parts
    if not isinstance(document.get("text"), str) and (
        found := dict(_record_lists(document, "", 3))
    ):
        path = max(found, key=lambda path: len(found[path]))
        note(f"{file}: the records are those in {quoted(path)}.")
        return found[path]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    return [document]


def _record_lists(
    value: dict[str, Any], prefix: str, levels: int
) -> Iterator[tuple[str, list[Any]]]:
    for key, item in value.items():
        if isinstance(item, list) and item and isinstance(item[0], dict):
            yield prefix + key, item
        elif isinstance(item, dict) and levels:
            yield from _record_lists(item, f"{prefix}{key}.", levels - 1)


def _cause(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at character {error.colno}"
    return "it has bytes that are not UTF-8" if isinstance(error, UnicodeError) else str(error)[:80]
