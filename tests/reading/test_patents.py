import datetime
import gzip
import io
import zipfile

import pytest

import chronotext
from chronotext import ChronotextError
from chronotext._data.read_options import IPC_LEVELS
from chronotext._io import patents
from chronotext._io.ipc import truncate_codes
from chronotext._utils.errors import ChronotextWarning

ABSTRACT = '<abstract lang="EN"><p>Traps CO<sub>2</sub>.</p><p>Then vents it.</p></abstract>'
PRIORITIES = "".join(
    f"<priority-claim><document-id><date>{date}</date></document-id></priority-claim>"
    for date in (19930201, 19920911)
)


def marec(number="1", kind="A1", date=19940316, code="B60R  21/16", abstract=ABSTRACT, more=""):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<patent-document ucid="EP-{number}-{kind}" lang="EN" date="{date}"><bibliographic-data>{more}
<classifications-ipcr><classification-ipcr>{code}</classification-ipcr></classifications-ipcr>
<invention-title lang="DE">Falle</invention-title><invention-title lang="EN">Trap</invention-title>
</bibliographic-data>{abstract}</patent-document>
"""


def uspto(root="grant", number="700", kind="B2", date=20070918):
    return f"""<?xml version="1.0"?><!DOCTYPE us-patent-{root} SYSTEM "absent.dtd" [ ]>
<us-patent-{root} lang="EN"><us-bibliographic-data-{root}>
<publication-reference><document-id><country>US</country><doc-number>{number}</doc-number>
<kind>{kind}</kind><date>{date}</date></document-id></publication-reference>
<application-reference><document-id><doc-number>10</doc-number><date>20041118</date></document-id>
</application-reference>
<us-related-documents><us-provisional-application><document-id><date>20010101</date></document-id>
</us-provisional-application></us-related-documents>
<classification-ipc><main-classification>G06F015/00</main-classification></classification-ipc>
<classifications-cpc><main-cpc><classification-cpc><section>Y</section><class>02</class>
<subclass>E</subclass><main-group>10</main-group><subgroup>50</subgroup></classification-cpc>
</main-cpc></classifications-cpc>
<references-cited><citation><classification-ipc><main-classification>A01B001/00
</main-classification></classification-ipc></citation></references-cited>
<applicant app-type="applicant-inventor"><last-name>Surname</last-name>
<first-name>Given</first-name></applicant>
<primary-examiner><last-name>Examiner</last-name></primary-examiner>
</us-bibliographic-data-{root}><abstract><p>Sorts {root}s.</p></abstract></us-patent-{root}>
"""


@pytest.mark.parametrize(
    "written",
    [
        *("H01J 29/76", "H01J029/76", "h01j29/76", "H01J  29/76  20060101AFI20051008RMEP"),
        *("H01J0029760000", "H01J 2976", "H01J 29/76 (2006.01)", "7H 01J 29/76 A", "H 01 J 29/76"),
    ],
)
def test_codes_in_any_offices_spelling(written):
    levels = [code for level in IPC_LEVELS for code in truncate_codes(written, level)[0]]
    assert levels == ["H", "H01", "H01J", "H01J 29/00", "H01J 29/76"]


def test_a_column_of_codes(read):
    content = 'label,text,ipc\nH01,one,"H01J 29/76, H01L 1/00|G06F 17/30"\nA01,two,\n'
    assert read(content).labels == ["H01", "A01"]
    assert read(content, label="ipc").labels == [["H01", "G06"], None]
    assert read(content, ipc_level="subclass").labels == [["H01J", "H01L", "G06F"], None]
    with pytest.raises(ChronotextError, match=r'row 2.*"H01" has no subclass'):
        read(content, label="label", ipc_level="subclass")
    with pytest.raises(ChronotextError, match=r'row 3.*"Z99" is not a patent code'):
        read(content.replace("two,", "two,Z99"), label="ipc")


def test_an_application_and_its_grant_are_one_patent(read, monkeypatch):
    monkeypatch.setattr(patents, "_BLOCK_BYTES", 7)
    weekly = uspto() + uspto("application", "2005", "A1", 20050106)
    corpus = read(gzip.compress(weekly.encode()), "week.xml.gz")
    assert corpus.to_dict() == {"date": ["2004-11-18"], "label": ["G06"], "text": ["Sorts grants."]}
    assert corpus.table.drop("date", "title", "abstract").row(0) == (
        *("US-10", "G06F 15/00", "Y02E 10/50", "Surname, Given", "Surname, Given", "Examiner"),
        "US-2005-A1|US-700-B2",
    )


def test_publications_in_different_folders(saved, tmp_path):
    saved(marec(more=PRIORITIES), "a/1.xml")
    saved(marec("2", date=19950101), "b/2.xml")
    saved(marec(kind="B1", date=19970101, code="G01P 15/08", abstract=""), "c/1.xml")
    assert chronotext.read(tmp_path).to_dict() == {
        "date": ["1992-09-11", "1995-01-01"],
        "label": [["G01", "B60"], ["B60"]],
        "text": ["Trap\nTraps CO2. Then vents it."] * 2,
    }


def test_patents_that_lack_something_are_counted(read):
    with pytest.warns(ChronotextWarning) as caught:
        corpus = read(marec() + marec("2", code=""), "a.xml", language="de")
    assert corpus.texts.to_list() == ["Falle", "Falle"]
    assert [str(warning.message) for warning in caught] == [
        'No abstract with `language="de"`: 2 patents (EP-1, EP-2).',
        "No IPC code: 1 patent (EP-2).",
    ]


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (marec("2", abstract="<abstract><p></abstract>"), "malformed XML at line 10"),
        (marec("2")[:200], "malformed XML"),
    ],
)
def test_a_faulty_document_is_named_or_counted(read, faulty, cause):
    content = marec() + faulty + marec("3")
    with pytest.raises(ChronotextError, match=rf"a.xml, document 2 \(EP-2-A1\): .*{cause}"):
        read(content, "a.xml")
    with pytest.warns(ChronotextWarning, match="Skipped, as unreadable: 1 document"):
        assert read(content, "a.xml", skip_bad_rows=True).table["id"].to_list() == ["EP-1", "EP-3"]


@pytest.mark.parametrize(
    ("written", "codes"),
    [
        ("C 07D 4 3/02", "C07D 403/02"),
        ("A47L 700", "A47L 7/00"),
        ("A47L 904", "A47L 9/04"),
        ("None</classification-ipcr><classification-ipcr>A47L 7/00", "A47L 7/00"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_what_the_offices_parser_accepts(read, written, codes):
    corpus = read(marec(code=written, date=19920000), "a.xml")
    assert corpus.table.select("ipc", "date").row(0) == (codes, datetime.date(1992, 1, 1))


@pytest.mark.parametrize("date", ["10920911", "20920911", "19941399"])
def test_an_odd_code_or_date_is_named_and_ignored(read, date):
    content = marec(code="Q1; B60R 21/16", more=PRIORITIES.replace("19920911", date))
    with pytest.warns(ChronotextWarning, match=f'"{date}" in EP-1-A1, "Q1" in EP-1-A1'):
        corpus = read(content, "a.xml")
    assert (corpus.labels, corpus.dates) == (["B60"], [datetime.date(1993, 2, 1)])


def test_one_coarse_code_refuses_no_file(read):
    content = marec() + marec("2", code="H01; G06F 17/30") + marec("3", code="H01") + marec("4")
    with pytest.warns(ChronotextWarning, match='2 rows .*"H01" has no subclass'):
        corpus = read(content, "a.xml", ipc_level="subclass")
    assert corpus.labels == ["B60R", "G06F", None, "B60R"]


def test_codes_at_the_wrong_level_are_not_to_be_skipped(read):
    with pytest.raises(ChronotextError, match=r"9 of 9 rows.*`ipc_level`") as refusal:
        read("text,label\n" + "one,H01\n" * 9, ipc_level="subclass")
    assert "skip" not in str(refusal.value).partition("row 2")[2]


def test_the_listing_in_a_weekly_archive_is_no_document(read, notes):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("ipgb20070918.xml", uspto())
        archive.writestr("ipgb20070918lst.txt", "07000001\n07000002\n")
        archive.writestr("ipgb20070918rpt.html", "<html><body>Report</body></html>")
    assert read(packed.getvalue(), "week.zip").texts.to_list() == ["Sorts grants."]
    assert any("lst.txt" in note for note in notes)


def test_no_entity_is_fetched_or_expanded(read, saved):
    declarations = f'<!ENTITY a SYSTEM "{saved("private", "other").as_uri()}"><!ENTITY b "inner">'
    document = marec(abstract="<abstract>&a;&b;5&deg; &amp; <![CDATA[&b;]]></abstract>")
    content = document.replace("?>", f"?><!DOCTYPE patent-document [{declarations}]>")
    with pytest.warns(ChronotextWarning, match="without the entities"):
        assert read(content, "a.xml").table["abstract"][0] == "5° & &b;"


def test_the_offices_samples(shared):
    corpus = chronotext.read(shared / "patents" / "*.xml")
    assert corpus.labels == [["B60", "G01"], ["A61"], *[["G06"]] * 5]
    assert corpus.to_dict()["date"] == [
        *("1992-09-11", "2001-10-26", "2003-10-16"),
        *("2001-04-10", "2000-11-01", "2004-11-18", "2012-10-09"),
    ]
