"""JSON Lines and JSON documents. Nested fields become columns with dotted names."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

import polars as pl

from chronotext._data.locations import RowLocations
from chronotext._data.read_options import Limits, ReadOptions
from chronotext._data.values import list_to_series
from chronotext._io.chunks import CHUNK_BYTES, CHUNK_ROWS, BadRows, Chunk
from chronotext._io.column_names import LABEL, TEXT, TITLE, is_named
from chronotext._io.encoding import open_utf8
from chronotext._io.files import File
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, quoted
from chronotext._utils.progress import note

_MAX_FIELDS = 5_000
_MAX_CELLS_PER_CHUNK = 2_000_000
_MAX_WRAPPER_DEPTH = 5
_VALUE_START = re.compile(r"[^\s,]")

# A record's row, its size in bytes (0 if that is unknown), and its value.
NumberedRecord = tuple[int, int, Any]


def read(file: File, options: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    """Yield the records of a JSON or JSON Lines file."""
    bad_rows = BadRows(file.name, options.skip_bad_rows)
    with open_utf8(file, options, remembered) as (content, encoding):
        if _is_json_lines(content, file.suffix, options.limits):
            records = _parse_lines(content, bad_rows, options.limits)
        else:
            records = _parse_document(content, file.name, options.limits)
        for chunk in records_to_chunks(records, bad_rows, options.limits):
            yield Chunk(chunk.table, chunk.locations, {"encoding": encoding})


def records_to_chunks(
    records: Iterable[NumberedRecord], bad_rows: BadRows, limits: Limits
) -> Iterator[Chunk]:
    """Gather records into chunks, with a column for every field of any of them."""
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    all_names: set[str] = set()
    size = number = 0
    max_length = limits.document_bytes

    def chunk() -> Chunk:
        for cells in columns.values():
            cells.extend([None] * (len(numbers) - len(cells)))
        # The label 5 must not become 5.0 just because the column also has 4.5.
        series = [
            list_to_series(cells, name, keep_integers=is_named(name, LABEL))
            for name, cells in columns.items()
        ]
        return Chunk(pl.DataFrame(series), RowLocations.in_file(bad_rows.file, numbers))

    for number, length, record in records:
        if not isinstance(record, dict):
            bad_rows.reject(number, 'is not an object such as {"text": "..."}')
            continue
        fields: dict[str, Any] = {}
        try:
            _flatten(record, "", fields, limits.max_nesting)
        except RecursionError:
            raise _too_deep(f"{bad_rows.file}, row {number}", limits) from None
        except ValueError as error:
            bad_rows.reject(number, str(error))
            continue
        if not fields:
            continue
        for name, value in fields.items():
            if not length and isinstance(value, str) and len(value) > max_length:
                raise limits.too_long(f"{bad_rows.file}, row {number}, column {quoted(name)}")
            cells = columns.setdefault(name, [])
            cells.extend([None] * (len(numbers) - len(cells)))
            cells.append(value)
        all_names.update(fields)
        if len(all_names) > _MAX_FIELDS:
            raise ChronotextError(
                f"{bad_rows.file}, row {number}: brings the fields to more than {_MAX_FIELDS:,}. "
                "Give each document one object, with the same few fields."
            )
        numbers.append(number)
        size += length
        max_rows = min(CHUNK_ROWS, _MAX_CELLS_PER_CHUNK // len(columns))
        if size > CHUNK_BYTES or len(numbers) >= max_rows:
            bad_rows.check(number)
            yield chunk()
            columns, numbers, size = {}, [], 0
    bad_rows.check(max(number, len(numbers) + bad_rows.count))
    if numbers:
        yield chunk()
    bad_rows.report()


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
        f"Flatten it, or raise {option('max_nesting')}."
    )


def _parse_float(text: str) -> float | str:
    """Return a float, unless that would change the spelling: 1.10 and 1.1 may be two labels."""
    value = float(text)
    return value if repr(value) == text else text


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] != value:
                raise ValueError(f"the field {quoted(name)} has two values")
    return fields


_DECODER = json.JSONDecoder(
    parse_float=_parse_float,
    parse_constant=lambda _: None,
    object_pairs_hook=_build_object,
    strict=False,
)


def _lines(content: IO[bytes], limits: Limits) -> Iterator[bytes]:
    # Escapes make a line longer than the document in it.
    return iter(partial(content.readline, 2 * limits.document_bytes), b"")


def _is_json_lines(content: IO[bytes], suffix: str, limits: Limits) -> bool:
    start = content.tell()
    filled = (line.strip() for line in _lines(content, limits) if line.strip())
    first, second = next(filled, b""), next(filled, b"")
    content.seek(start)
    if first.startswith(b"[") or first == b"{" or b"}\r{" in first:
        return False
    return suffix in (".jsonl", ".ndjson") or (second != b"" and first.endswith((b"}", b"},")))


def _parse_lines(content: IO[bytes], bad_rows: BadRows, limits: Limits) -> Iterator[NumberedRecord]:
    for number, line in enumerate(_lines(content, limits), 1):
        if len(line) == 2 * limits.document_bytes:
            raise limits.too_long(f"{bad_rows.file}, row {number}")
        try:
            text = line.decode().strip().lstrip("\ufeff").removesuffix(",")
            if not text:
                continue
            record = _DECODER.decode(text)
        except RecursionError:
            raise _too_deep(f"{bad_rows.file}, row {number}", limits) from None
        except ValueError as error:
            bad_rows.reject(number, f"is not valid JSON ({_describe_error(error)})")
        else:
            yield number, len(line), record


def _parse_document(content: IO[bytes], file: str, limits: Limits) -> Iterator[NumberedRecord]:
    values, position = [], 0
    try:
        text = content.read().decode()
        while start := _VALUE_START.search(text, position):
            value, position = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except RecursionError:
        raise _too_deep(file, limits) from None
    except ValueError as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise ChronotextError(
            f"{file}{line}: is not valid JSON ({_describe_error(error)}). Correct it."
        ) from error
    if len(values) == 1 and isinstance(values[0], dict):
        values = _unwrap_records(values[0], file)
    elif all(isinstance(value, list) for value in values):
        values = [record for value in values for record in value]
    for number, record in enumerate(values, 1):
        yield number, 0, {"text": record} if isinstance(record, str) else record


def _unwrap_records(document: dict[str, Any], file: str) -> list[Any]:
    """Return the records that an API or pandas has wrapped in an object, or else the object."""
    names, rows = document.get("columns"), document.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(names) for row in rows)
    ):
        return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = list(document.values())
    lists = dict(_find_record_lists(document, "", _MAX_WRAPPER_DEPTH))
    path = max(lists, key=lambda path: (_has_text(lists[path][0]), len(lists[path])), default=None)
    if parts and all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if all(key.isdigit() for key in parts[0]):
            return [{name: part[key] for name, part in document.items()} for key in parts[0]]
        if len(parts) > 1 or not lists or _has_text(parts[0]):
            return parts
    # A single record may have lists too, such as its labels or its comments.
    is_record = any(
        isinstance(each.get("text"), str) for each in (document, rows) if isinstance(each, dict)
    )
    if path and _has_text(document) and "labels" in document:
        is_record = is_record or "labels" not in lists[path][0]
    if path and not is_record:
        note(f"{file}: the records are those in {quoted(path)}.")
        return lists[path]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    return [document]


def _has_text(record: dict[str, Any]) -> bool:
    return any(
        isinstance(value, str) and is_named(name, TEXT, TITLE) for name, value in record.items()
    )


def _find_record_lists(
    value: dict[str, Any], prefix: str, levels: int
) -> Iterator[tuple[str, list[Any]]]:
    for key, item in value.items():
        if isinstance(item, list) and item and isinstance(item[0], dict):
            yield prefix + key, item
        elif isinstance(item, dict) and levels:
            yield from _find_record_lists(item, f"{prefix}{key}.", levels - 1)


def _describe_error(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at').lower()} at character {error.colno}"
    return "it has bytes that are not UTF-8" if isinstance(error, UnicodeError) else str(error)[:80]
