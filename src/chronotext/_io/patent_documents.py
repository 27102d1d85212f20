"""Cuts the patent documents out of a file, however many it holds.

Only a document's own element reaches the XML parser. It never sees a DOCTYPE, so no DTD or
declared entity can be fetched or expanded.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html.entities import html5
from typing import IO

from lxml import etree

from chronotext._data.read_options import MEGABYTE, Limits
from chronotext._utils.errors import ChronotextError

ROOTS = ("us-patent-grant", "us-patent-application", "patent-document")
_ROOT_TAG = re.compile(rf"<(/?)(?:{'|'.join(ROOTS)})(?:\s*>|\s)".encode())
_ENTITY = re.compile(rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&([A-Za-z_][\w.-]{0,100});", re.DOTALL)
_BLOCK = 2**20
_LONGEST_TAG = 100
# Descriptions and sequence listings dwarf the text that is kept.
_TIMES_A_DOCUMENT = 10


@dataclass(frozen=True)
class Document:
    xml: bytes
    first_line: int

    @property
    def name(self) -> str:
        """Its number, even if it is too damaged to parse."""
        match = re.search(rb'ucid="([\w-]+)|<doc-number>(\w+)', self.xml[:5000])
        return (match[1] or match[2]).decode() if match else "no number"

    def parsed(self) -> tuple[etree._Element, int]:
        """The root, and how many entities were left out. ValueError says what is wrong."""
        unknown = 0

        def character(entity: re.Match[bytes]) -> bytes:
            nonlocal unknown
            if not entity[1]:
                return entity[0]
            standard = html5.get(f"{entity[1].decode()};", "")
            unknown += not standard
            return "".join(f"&#{ord(letter)};" for letter in standard or " ").encode()

        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        xml = _ENTITY.sub(character, self.xml) if b"&" in self.xml else self.xml
        try:
            return etree.fromstring(xml, parser), unknown
        except etree.XMLSyntaxError as error:
            cause = re.sub(r",? line \d+(, column \d+)?", "", error.msg).partition("\n")[0][:120]
            line = self.first_line + (error.lineno or 1) - 1
            raise ValueError(f"is malformed XML at line {line} ({cause})") from error


def documents_in(content: IO[bytes], file: str, limits: Limits) -> Iterator[Document]:
    """A document that is cut short ends where the next begins, and then fails to parse."""
    buffer = bytearray()
    line, searched, is_inside = 1, 0, False

    def take(size: int) -> Document:
        nonlocal line
        taken = Document(bytes(buffer[:size]), line)
        line += taken.xml.count(b"\n")
        del buffer[:size]
        return taken

    while block := content.read(_BLOCK):
        buffer += block
        while tag := _ROOT_TAG.search(buffer, searched):
            is_opening = not tag[1]
            before = take(tag.start() if is_opening else tag.end())
            if is_inside or not is_opening:
                yield before
            is_inside, searched = is_opening, int(is_opening)
        searched = max(searched, len(buffer) - _LONGEST_TAG)
        if len(buffer) > (most := _TIMES_A_DOCUMENT * limits.document_bytes):
            raise ChronotextError(
                f"{file}, line {line}: begins more than {most // MEGABYTE} MB of XML with no end "
                "of a patent. Check the file, or raise --max-document-mb."
            )
    if is_inside:
        yield take(len(buffer))
