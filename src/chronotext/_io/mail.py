"""Email: mbox files, and files of one message each."""

import csv
import email
import email.policy
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import MessageError
from email.header import decode_header
from email.message import EmailMessage
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import chain, pairwise
from pathlib import PurePath
from typing import Any

import polars as pl
import webencodings
from lxml import etree

from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import value_to_text
from chronotext._io.chunks import CHUNK_ROWS, BadRows, Chunk
from chronotext._io.files import File
from chronotext._utils.messages import pluralise
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import Advance, note

# Python's `mailbox` would also start a message at a sentence that begins with "From ".
_MBOX_SEPARATOR = re.compile(
    rb"From (?:-?\s*$|.*? ((?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [\w ]{5,12} \d\d?:\d\d.*))"
)
_HEADER = re.compile(rb"[!-9;-~]+:")
_ESCAPED_FROM = re.compile(rb">+From ")
_LABEL_HEADERS = ("X-Gmail-Labels", "Keywords", "X-Keywords", "X-Label", "X-Mozilla-Keys")
# The labels with which mail programs record where a message is, and whether it was read.
_STATE = re.compile(
    r"(?i)inbox|unread|opened|archived|important|starred|sent|drafts?|trash|chat|category .*"
    r"|imap_.*|\\.*|\$(?:forwarded|mdnsent|has\w+)|\$?no[nt]junk"
)
# Room for attachments. Parsing a message takes nine times its size in memory.
_MAX_MESSAGE_IN_DOCUMENTS = 2
_BLOCK_TAGS = ("p", "div", "br", "li", "tr", "td", "h1", "h2", "h3", "h4", "blockquote")
_SCHEMA: dict[str, Any] = {
    "file": pl.String,
    "folder": pl.String,
    "date": pl.Date,
    "from": pl.String,
    "to": pl.String,
    "subject": pl.String,
    "body": pl.String,
    "labels": pl.List(pl.String),
}


class Collector:
    """Collects messages from any number of files, one to a row."""

    def __init__(self, options: ReadOptions, remembered: ReadOptions) -> None:
        self.options = options
        self.rows: list[dict[str, Any]] = []
        self.numbers: list[int] = []
        self.deleted = 0

    def add(self, file: File, advance: Advance) -> None:
        bad_rows = BadRows(file.name, self.options.skip_bad_rows)
        is_mbox = file.head(5) == b"From " and file.suffix != ".eml"
        place = {"file": value_to_text(file.name), "folder": _folder_name(file, is_mbox)}
        number = 0
        for number, (content, delivered) in enumerate(self._split(file, is_mbox), 1):
            try:
                message = email.message_from_bytes(content, policy=email.policy.default)
                if _is_deleted(message):
                    self.deleted += 1
                    continue
                fields = _read_message(message, delivered)
            except (MessageError, ValueError, LookupError, AttributeError, RecursionError):
                bad_rows.reject(number, "is not a valid message")
                continue
            self.rows.append(place | fields)
            self.numbers.append(number)
            advance(1)
        bad_rows.check(number)
        bad_rows.report()

    def chunks(self) -> Iterator[Chunk]:
        if self.deleted:
            note(f"Passed over {pluralise(self.deleted, 'deleted message')}.")
        table = pl.DataFrame(self.rows, _SCHEMA)
        if not table["labels"].count():
            table = table.drop("labels")
        locations = RowLocations.from_rows(table["file"].to_list(), self.numbers)
        for rows in chunks(len(table), CHUNK_ROWS):
            yield Chunk(table[rows], locations.take(rows))

    def _split(self, file: File, is_mbox: bool) -> Iterator[tuple[bytes, str]]:
        """Yield each message, with the date of its mbox separator line if it has one."""
        max_bytes = _MAX_MESSAGE_IN_DOCUMENTS * self.options.limits.document_bytes
        message, delivered, number = bytearray(), "", 1
        file.content.seek(0)
        lines = iter(partial(file.content.readline, 2**20), b"")
        for line, following in pairwise(chain(lines, [b""])):
            if is_mbox and (separator := _MBOX_SEPARATOR.match(line)) and _HEADER.match(following):
                if message:
                    yield bytes(message), delivered
                    number += 1
                message, delivered = bytearray(), (separator[1] or b"").decode(errors="replace")
            elif is_mbox and _ESCAPED_FROM.match(line):
                message += line[1:]
            else:
                message += line
            if len(message) > max_bytes:
                raise self.options.limits.too_long(f"{file.name}, row {number}")
        if message.strip():
            yield bytes(message.removeprefix(b"\xef\xbb\xbf")), delivered


def _folder_name(file: File, is_mbox: bool) -> str | None:
    """Return the name of the mail folder: an mbox file's own, or else that of its directory."""
    path = PurePath(file.name)
    if not is_mbox or path.name == "mbox":
        path = path.parent
        if path.name in ("cur", "new"):  # A Maildir.
            path = path.parent
    return value_to_text(re.sub(r"\.(mbox|mbx)(\.\w+)?$", "", path.name))


def _is_deleted(message: EmailMessage) -> bool:
    """Return whether a message is marked as deleted. It stays until its folder is compacted."""
    mozilla_status = int(message.get("X-Mozilla-Status", "0"), 16)
    return bool(mozilla_status & 0x8) or "D" in message.get("X-Status", "")


def _read_message(message: EmailMessage, delivered: str) -> dict[str, Any]:
    # Real addresses and dates are often invalid, so they are not parsed as the standard says.
    headers = {name.lower(): value for name, value in message.raw_items()}

    def header(name: str) -> str:
        parts = decode_header(" ".join(headers.get(name.lower(), "").split()))
        return "".join(_decode(*part) for part in parts)

    fields: dict[str, Any] = {name: header(name) or None for name in ("from", "to", "subject")}
    for written in (header("date"), delivered):
        with suppress(ValueError, OverflowError):
            fields.setdefault("date", parsedate_to_datetime(written).date())
    lists = csv.reader((header(name)[:10_000] for name in _LABEL_HEADERS), skipinitialspace=True)
    fields["labels"] = [
        name for name in chain(*lists) if name and not _STATE.fullmatch(name)
    ] or None
    if (part := message.get_body(("plain", "html"))) is not None:
        fields["body"] = value_to_text(_read_body(part).strip()) or None
    return fields


def _decode(content: bytes | str, charset: str | None) -> str:
    """Decode as browsers do: "gb2312" means GBK, for example. The default is UTF-8."""
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    encoding = charset != "us-ascii" and webencodings.lookup(charset or "")
    return str(webencodings.decode(content, encoding or "utf-8")[0])


def _read_body(part: Any) -> str:
    text = _decode(part.get_payload(decode=True) or b"", part.get_content_charset())
    if part.get_content_subtype() != "html":
        return text.replace("\r\n", "\n")
    root = etree.fromstring(text.encode(errors="replace"), etree.HTMLParser(encoding="utf-8"))
    if root is None:
        return ""
    etree.strip_elements(root, "head", "script", "style", with_tail=False)
    for element in root.iter(*_BLOCK_TAGS):
        element.text, element.tail = f" {element.text or ''}", f" {element.tail or ''}"
    return " ".join(etree.tostring(root, method="text", encoding="unicode").split())
