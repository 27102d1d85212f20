"""Plain text that is not a table: one document per file, fastText's lines, other records."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import combinations, pairwise
from pathlib import PurePath

import polars as pl

from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._io.chunks import BadRows, Chunk
from chronotext._io.column_names import is_usual_name
from chronotext._io.encoding import open_utf8
from chronotext._io.files import File
from chronotext._io.json_records import NumberedRecord, records_to_chunks
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, pluralise, quoted
from chronotext._utils.progress import Advance, note

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_FASTTEXT_LINE = re.compile(r"(?<!\S)__label__[^\s,;]+(?!\S)")
_OLD_MAC_LINE_END = re.compile(rb"\r(?=__label__)")

# Formats that keep a record on several lines, or no text at all, by suffix and by a typical line.
_OTHER_SUFFIXES = """
    .arff .bib .ris .nbib .enw .yaml .yml .toml .sql .conll .conllu .iob .bio .html .htm .sgm .sgml
    .rtf .ics .vcf .ttl .svm .libsvm .vw
"""
_OTHER_FORMAT_LINE = re.compile(
    r"""
    (?i:@relation\s|create\ table\ .*\(|insert\ into\ \S+\ ?(?:\(|values))   # ARFF, SQL
    | @[A-Za-z]+\s?\{\S*,\s*$ | \{\\rtf | BEGIN:V[A-Z]+$                      # BibTeX, RTF, vCard
    | -DOCSTART- | \#\ sent_id\ =                                             # CoNLL
    | [-+\d.,]+(?:\ \w+:[-+\d.e]+){2}                                         # SVMlight
    | [-+\d.]+\ (?:\S+\ ?){0,2}\|\w*\ \w                                      # Vowpal Wabbit
    | \[?\{'\w+':\                                                            # Python's dicts
    """,
    re.VERBOSE,
)
# The name of a field at the start of a line: "title: ", "TI  - ", "<title>" or "TI ".
_FIELD_NAME = re.compile(
    r"\s*(?:- )?([A-Za-z][\w/.-]{0,30}) *(?::\s|=\s|- )|\s*(<\w+)[ >]|([A-Z][A-Z0-9]{1,3}|%[A-Z]) "
)


def first_lines(file: File) -> list[str]:
    """Return the first lines that are not blank, roughly decoded, for detecting the format."""
    text = file.head(2**15).replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")
    return [line for line in text.splitlines() if line.strip()][:300]


def is_document(file: File, lines: list[str]) -> bool:
    """Return whether `file` is one of many text files, and does not begin as a table would."""
    if file.is_only_file or file.suffix != ".txt":
        return False
    return not _has_header(lines) and not (lines and all("\t" in s.strip() for s in lines[:5]))


def is_fasttext(lines: list[str]) -> bool:
    """Return whether the first line, and most others, have a word such as __label__sport."""
    has_label = [bool(_FASTTEXT_LINE.search(line)) for line in lines]
    return bool(lines) and has_label[0] and 2 * sum(has_label) >= len(lines)


def refuse_other_formats(file: File, lines: list[str]) -> None:
    """Refuse a format of records that would otherwise be read as one document on each line."""
    if file.suffix in _OTHER_SUFFIXES.split():
        evidence = f"the format {file.suffix}"
    elif file.suffix in (".csv", ".tsv", ".tab") or not lines or _is_header(lines[0]):
        return
    elif line := _telling_line(lines):
        evidence = f"a format with lines such as {quoted(line.strip(), 40)}"
    else:
        return
    raise ChronotextError(
        f"{file.name}: is in {evidence}, which is not read. Export it as CSV or JSON Lines, "
        f"or pass {option('header_row', 0)} if each line really is a document."
    )


def _telling_line(lines: list[str]) -> str | None:
    """Return a line that shows the file to be made of records, if it is."""
    is_signature = [bool(_OTHER_FORMAT_LINE.match(line)) for line in lines]
    prose = (
        index for index, line in enumerate(lines) if not line.startswith(("%", "#", "--", "/*"))
    )
    # A signature counts on the first line that is not a comment, or on many lines.
    first = next(prose, 0)
    if any(is_signature[: first + 1]) or 5 * sum(is_signature) > len(lines):
        return lines[is_signature.index(True)]
    if re.fullmatch(r"\s*<[\w:-]+(\s[^<>]*)?>\s*(<[\w:-]+[ >].*)?", lines[0]):
        root = re.findall(r"[\w:-]+", lines[0])[0]
        if root not in ("p", "b", "i", "a", "div", "span", "br", "h1", "h2", "s", "user", "url"):
            return lines[0]

    # Records name the same fields in a fixed order, which labels in front of texts do not.
    matches = [match for line in lines if (match := _FIELD_NAME.match(line))]
    names = [match[1] or match[2] or match[3] for match in matches]
    if 3 * len(names) < len(lines):
        return None
    frequent = [name for name, count in Counter(names).most_common(12) if count > 1]
    for triple in combinations(frequent, 3):
        if _take_turns([name for name in names if name in triple], 3):
            return matches[names.index(triple[0])].string
    for pair in combinations(frequent, 2):
        are_fields = all(map(is_usual_name, pair))
        if are_fields and _take_turns([name for name in names if name in pair], 2):
            return matches[names.index(pair[0])].string
    return None


def _take_turns(names: list[str], period: int) -> bool:
    """Return whether the names repeat in a fixed cycle of this length."""
    if any(first == second for first, second in pairwise(names)):
        return False
    return names[period:] == names[:-period]


def _has_header(lines: list[str]) -> bool:
    return any(map(_is_header, lines[:5]))


def _is_header(line: str) -> bool:
    if _OTHER_FORMAT_LINE.match(line):
        return False
    cells = re.split("[,;\t|]", line[:4096])
    return sum(map(is_usual_name, cells)) > max(len(cells) / 2, 1)


def read(file: File, options: ReadOptions, remembered: ReadOptions) -> Iterator[Chunk]:
    """Yield the lines of a file in fastText's format, as the columns label and text."""
    bad_rows, limits = BadRows(file.name, options.skip_bad_rows), options.limits

    def records(lines: Iterator[bytes]) -> Iterator[NumberedRecord]:
        for number, line in enumerate(lines, 1):
            if len(line) > limits.document_bytes:
                raise limits.too_long(f"{file.name}, row {number}")
            try:
                text = line.decode()
            except UnicodeError:
                bad_rows.reject(number, "has bytes that are not UTF-8")
                continue
            labels = _FASTTEXT_LABEL.findall(text)
            text = _FASTTEXT_LABEL.sub("", text).strip().removeprefix(", ")
            yield number, len(line), {"label": labels or None, "text": text or None}

    with open_utf8(file, options, remembered) as (content, encoding):
        lines = iter(partial(content.readline, limits.document_bytes + 1), b"")
        lines = (part for line in lines for part in _OLD_MAC_LINE_END.split(line))
        for chunk in records_to_chunks(records(lines), bad_rows, limits):
            yield Chunk(chunk.table, chunk.locations, {"encoding": encoding})


class Collector:
    """Collects text files into the columns file, folder and text. A folder is often a label."""

    def __init__(self, options: ReadOptions, remembered: ReadOptions) -> None:
        self.options, self.remembered = options, remembered
        self.texts: dict[str, str] = {}

    def add(self, file: File, advance: Advance) -> None:
        limits = self.options.limits
        with open_utf8(file, self.options, self.remembered) as (content, _):
            text = content.read(limits.document_bytes + 1)
        if len(text) > limits.document_bytes:
            raise limits.too_long(file.name)
        self.texts[file.name] = text.decode(errors="backslashreplace")
        advance(1)

    def chunks(self) -> Iterator[Chunk]:
        note(f"Read {pluralise(len(self.texts), 'text file')}, each as one document.")
        names = [name.encode(errors="replace").decode() for name in self.texts]
        folders = [PurePath(name).parent.name for name in names]
        table = pl.DataFrame({"file": names, "folder": folders, "text": list(self.texts.values())})
        yield Chunk(table, RowLocations.from_rows(names, [1] * len(names)))
