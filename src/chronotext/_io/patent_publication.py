"""What one patent document says."""

import datetime
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lxml.etree import _Element as Element

from chronotext._io.ipc import full_codes
from chronotext._utils.messages import quoted

_UNKNOWN_DATES = ("", "00000000", "00010101", "99999999", "99991231")
_WITHIN_A_WORD = {"b", "i", "u", "o", "sub", "sup", "sub2", "sup2", "smallcaps"}
_CODE_PARTS = ("section", "class", "subclass", "main-group", "subgroup")


@dataclass(frozen=True, slots=True)
class Publication:
    # The same for all publications of one patent.
    patent: str
    number: str
    priority: datetime.date | None
    filed: datetime.date | None
    published: datetime.date | None
    title: str
    abstract: str
    ipc: list[str]
    cpc: list[str]
    applicants: list[str]
    inventors: list[str]
    examiners: list[str]


def publication_of(root: Element, language: str) -> Publication:
    """ValueError names an invalid code or date."""
    data = next((part for part in root if "bibliographic-data" in part.tag), root)

    def reference(field: str) -> str:
        return _first_text(data, f"publication-reference//{field}") or root.get(field, "")

    country, serial, kind = map(reference, ("country", "doc-number", "kind"))
    number = root.get("ucid") or "-".join(filter(None, (country, serial, kind)))
    if root.tag == "patent-document":
        patent = "-".join(number.split("-")[:2])
    else:  # A US application and its grant share nothing but the application's number.
        application = _first_text(data, "application-reference//doc-number")
        patent = f"US-{application}" if application else number
    applicants = [*data.iter("applicant", "us-applicant")]
    # Until 2012 a US applicant had to be the inventor, and was listed only once.
    inventing = [party for party in applicants if "inventor" in party.get("app-type", "")]
    return Publication(
        patent=patent,
        number=number,
        priority=_earliest(date.text for date in data.iterfind(".//priority-claim//date")),
        filed=_earliest(date.text for date in data.iterfind("application-reference//date")),
        published=_earliest([reference("date") or root.get("date-publ")]),
        title=_in_language(data.iter("invention-title"), language, root),
        abstract=_in_language(root.iterfind("abstract"), language, root),
        ipc=_codes(data, "classification-ipcr", "classification-ipc"),
        cpc=_codes(data, "classification-cpc"),
        applicants=_names(applicants),
        inventors=_names([*data.iter("inventor"), *inventing]),
        examiners=_names(list(data.iter("primary-examiner", "assistant-examiner", "examiner"))),
    )


def _first_text(element: Element, path: str) -> str:
    return " ".join((element.findtext(path) or "").split())


def _earliest(written: Iterable[str | None]) -> datetime.date | None:
    dates = []
    for text in filter(
        lambda text: text not in _UNKNOWN_DATES, ((t or "").strip() for t in written)
    ):
        try:
            # Offices write 00 for a day that they do not know.
            dates.append(datetime.date.fromisoformat(text[:-1] + "1" if text[6:] == "00" else text))
        except ValueError:
            raise ValueError(f"{quoted(text)} is not a date") from None
    return min(dates, default=None)


def _in_language(versions: Iterable[Element], language: str, root: Element) -> str:
    for version in versions:
        written_in = version.get("lang") or root.get("lang") or language
        if written_in.lower() == language and (text := " ".join("".join(_prose(version)).split())):
            return text
    return ""


def _prose(element: Element) -> Iterator[str]:
    """CO<sub>2</sub> is one word, but two paragraphs are not."""
    yield element.text or ""
    for child in element:
        gap = "" if child.tag in _WITHIN_A_WORD else " "
        yield from (gap, *_prose(child), gap, child.tail or "")


def _codes(data: Element, *tags: str) -> list[str]:
    written = []
    for element in data.iter(*tags):
        # Cited patents and the field of search have codes too, which are not this patent's.
        if any("cit" in part.tag or "search" in part.tag for part in element.iterancestors()):
            continue
        if element.find("section") is not None:
            *subclass, group, subgroup = (_first_text(element, part) for part in _CODE_PARTS)
            written.append("".join(subclass) + (f" {group}/{subgroup or '00'}" if group else ""))
        else:
            listed = element.iter("main-classification", "further-classification", "text")
            written += [part.text or "" for part in (element, *listed)]
    return list(dict.fromkeys(code for text in written for code in full_codes(text)))


def _names(parties: list[Element]) -> list[str]:
    # MAREC lists each party once for each of its sources.
    standard = [party for party in parties if party.get("format") == "epo"]
    names = (
        _first_text(party, ".//orgname")
        or _first_text(party, ".//name")
        or f"{_first_text(party, './/last-name')}, {_first_text(party, './/first-name')}".strip(
            ", "
        )
        for party in standard or parties
    )
    return list(dict.fromkeys(filter(None, names)))
