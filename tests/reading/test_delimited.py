import pytest

from chronotext import ChronotextError, Classifier
from chronotext._io import delimited
from chronotext._utils.errors import ChronotextWarning

pytestmark = pytest.mark.filterwarnings("error")

HEADER = "date,label,text\n"
ROWS = "2020-01-13,a,first one\n2020-02-03,b,second one\n"
TWO = [("2020-01-13", "a", "first one"), ("2020-02-03", "b", "second one")]


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS.rstrip(),
        "\ufeff" + HEADER + ROWS,
        (HEADER + ROWS).replace("\n", "\r"),
        (HEADER + ROWS).replace("\n", "\r\r\n"),
        (HEADER + ROWS).replace("\n", "\n\n,,\n  \n"),
        "sep=^\n" + (HEADER + ROWS).replace(",", "^"),
        "Support tickets\n\n" + HEADER + ROWS,
        "Reviews\n" + (HEADER + ROWS).replace(",", ";"),
        "Tickets of 2020,,\nExported:,2021-01-05,\n,,\n" + HEADER + ROWS,
        "# made by a script, version 2\n" + HEADER + ROWS,
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER + ROWS + "\x1a",
        " DATE , Label ,TEXT\n" + ROWS,
        ROWS,
    ],
)
def test_layouts(read, content):
    assert read(content).table.rows() == TWO


def test_index_column_is_kept_and_not_chosen(read):
    corpus = read(",date,label,text\n0,2020-01-13,a,first one\n1,2020-02-03,b,second one\n")
    assert corpus.table.columns == ["column_1", "date", "label", "text"]
    assert corpus.labels == ["a", "b"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('a 5" screen', 'a 5" screen'),
        ('"one, ""two""\r\nthree"', 'one, "two"\r\nthree'),
        (r'"say \"hi\", then go"', 'say "hi", then go'),
        (r'"C:\temp\"', "C:\\temp\\"),
        (' "one, two"', "one, two"),
        ('"one\ntwo,three,four"', "one\ntwo,three,four"),
        ("NA", "NA"),
    ],
)
def test_quoting(read, cell, text):
    corpus = read(f"{HEADER}2020-01-01,a,{cell}\n{ROWS}")
    assert corpus.texts.to_list() == [text, "first one", "second one"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("last", ['a 5" screen', 'a screen of 5"', "no quote"])
def test_a_stray_quote_swallows_no_row(read, separator, last):
    content = f'{HEADER}2020-01-01,a,"it jams\n{ROWS}2020-03-01,b,{last}\n'
    with pytest.warns(ChronotextWarning, match=r"\(row 2\), a stray quotation mark"):
        corpus = read(content.replace(",", separator))
    assert corpus.texts.to_list() == ['"it jams', "first one", "second one", last]


def test_quotes_can_be_obeyed_or_ignored(read):
    content = HEADER + '2020-01-01,a,"one\n2020-01-02,b,two"\n'
    assert read(content, quotes=True).texts.to_list() == ["one\n2020-01-02,b,two"]
    assert read(content, quotes=False).texts.to_list() == ['"one', 'two"']


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (b"2020-03-01,a,one, two\n", "has 4 cells where the table has 3"),
        (b"the rest of a text\n", "has 1 cell where"),
        (b"2020-03-01,a", "cut off"),
        (b'2020-03-01,a,"it sto', "cut off"),
        ("2020-03-01,a,é é ".encode() + b"\xff\n", "not UTF-8"),
    ],
)
def test_a_bad_row_is_named_or_counted(read, row, fault):
    content = (HEADER + ROWS).encode() + row
    with pytest.raises(ChronotextError, match=f"data.csv, row 4: .*{fault}.*`skip_bad_rows`"):
        read(content)
    with pytest.warns(ChronotextWarning, match=r"skipped 1 row \(row 4\)"):
        assert read(content, skip_bad_rows=True).table.rows() == TWO


def test_missing_last_cells_are_told_of(read):
    with pytest.warns(ChronotextWarning, match=r"\(row 2\) had too few cells"):
        assert read("date,text,label\n2020-01-01,one\n2020-01-02,two,b\n").labels == [None, "b"]


def test_columns_that_share_a_name_are_all_kept(read):
    with pytest.warns(ChronotextWarning, match='"Labels_2"'):
        corpus = read("text,Labels,Labels\none,a,b\ntwo,c,\n")
    assert corpus.labels == [["a", "b"], ["c"]]


def test_files_joined_end_to_end(read):
    with pytest.warns(ChronotextWarning, match=r"\(row 4\) that repeated the header"):
        assert read(("\ufeff" + HEADER + ROWS) * 2).table.rows() == TWO * 2


@pytest.mark.parametrize(
    ("name", "header"), [("a.csv", "text\n"), ("a.txt", ""), ("a.txt", "Text\n")]
)
def test_one_column_keeps_its_commas(read, name, header):
    lines = ["Great review", "slow, but it works", "no; never, ever, again"]
    assert read(header + "\n".join(lines), name).texts.to_list() == lines


def test_a_quotation_does_not_join_lines_of_prose(read):
    lines = ['"It began well', 'and it ended badly"', '"Quoted"']
    assert read("\n".join(lines), "a.txt").texts.to_list() == lines


def test_row_numbers_hold_across_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 64)
    content = HEADER + '2020-01-01,a,"two\nlines"\n\n' * 20 + "2020-02-31,a,text\n"
    with pytest.raises(ChronotextError, match="row 42, "):
        read(content)


def test_a_stray_quote_far_from_the_end_of_the_file(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**18)
    content = 'label\ttext\na\t"it jams\n' + f"b\t{'word ' * 200}\n" * 2000
    with pytest.warns(ChronotextWarning, match="stray"):
        assert len(read(content, max_document_mb=1)) == 2001


WORDS = {
    "cp1252": "Le matériel livré l’été dernier est déjà cassé, et la réparation coûte 5 €",
    "cp1250": "Zażółć gęślą jaźń, drukarka się zacięła",
    "cp1251": "Принтер снова зажевал бумагу",
    "cp1254": "Yazıcı yine sıkıştı, lütfen iade edin",
    "mac_roman": "Größe für Übergänge, matériel",
    "gbk": "打印机又卡纸了，请退还我上个月的费用",
    "shift_jis": "プリンターがまた詰まりました",
    "euc_kr": "프린터에 용지가 또 걸렸습니다 환불해 주세요",
    "utf-16": "打印机 é",
    "utf-16-be": "打印机 é",
    "utf-32": "打印机 é",
}


@pytest.mark.parametrize("encoding", WORDS)
def test_encodings_are_found(read, encoding, recwarn, notes):
    content = f"label;text\na;{WORDS[encoding]}\n".encode(encoding)
    assert read(content).texts[0] == WORDS[encoding]
    assert not recwarn
    assert any("is not UTF-8" in note for note in notes)


def test_an_encoding_that_is_only_a_guess_stops(saved):
    path = saved("label;text\na;a £5 fee\nb;no fee\n".encode("cp1252"))
    with pytest.raises(ChronotextError, match=r'"£5".*`encoding="cp1252"`'):
        Classifier("plain").fit(path)


def test_an_accent_far_down_decides_the_encoding(read, notes):
    text = "Le café est très bon à côté de l’hôtel"
    corpus = read((HEADER + ROWS * 20_000 + f"2020-01-01,a,{text}\n").encode("cp1252"))
    assert corpus.texts[-1] == text
    assert any("cp1252" in note and "`encoding`" in note for note in notes)


def test_a_remembered_encoding_yields_to_the_evidence(read, read_later):
    first = read("text\nПринтер снова\n".encode("cp1251"), encoding="cp1251")
    for text, encoding in [("да", "cp1251"), ("да", "utf-8"), (WORDS["cp1252"], "cp1252")]:
        assert read_later(first, f"text\n{text}\n".encode(encoding)).texts[0] == text


def test_a_remembered_encoding_settles_a_short_file(read, read_later):
    first = read("text\nmañana\n".encode("cp1252"), encoding="cp1252")
    assert read_later(first, "text\nmañana señor\n".encode("cp1252")).texts[0] == "mañana señor"


@pytest.mark.parametrize(
    ("encoding", "fault"), [("nonsense", "is unknown"), ("zip", "is unknown"), ("ascii", "line 2")]
)
def test_a_wrong_encoding_is_refused(read, encoding, fault):
    with pytest.raises(ChronotextError, match=fault):
        read("text\ncafé\n", encoding=encoding)
