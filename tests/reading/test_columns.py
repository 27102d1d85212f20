import pytest

from chronotext import ChronotextError
from chronotext._utils.errors import ChronotextWarning

pytestmark = pytest.mark.filterwarnings("error")

CELLS = {
    "d": ["2020-01-13", "2020-02-03", "2020-03-25", "2020-11-04"],
    "D": ["2021-01-13", "2021-02-03", "2021-03-25", "2021-11-04"],
    "l": ["toner", "billing", "toner", "billing"],
    "t": [f"the {thing} is broken again today" for thing in ("tray", "bill", "drum", "card")],
    "s": ["tray broken", "bill broken", "drum broken", "card broken"],
    "n": ["43001", "43002", "43003", "43004"],
}


def table(header, kinds):
    rows = zip(*(CELLS[kind] for kind in kinds), strict=True)
    return "\n".join([header, *map(",".join, rows)]) + "\n"


def chosen(corpus):
    return "+".join(corpus.read_options.text), corpus.read_options.label, corpus.read_options.date


@pytest.mark.parametrize(
    ("header", "kinds", "expected"),
    [
        ("a,b,c,d", "ntld", ("b", "c", "d")),
        ("id,Updated,createdAt,Topic,Body", "nddlt", ("Body", "Topic", "createdAt")),
        (
            "Summary,Issue id,Issue Type,Created,Description",
            "snldt",
            ("Summary+Description", "Issue Type", "Created"),
        ),
        (
            "review_id,review_date,review_text,stars",
            "ndtl",
            ("review_text", "stars", "review_date"),
        ),
        ("title,text,category_id,category", "stnl", ("text", "category", None)),
        ("Datum,Kategorie,Beschreibung", "dlt", ("Beschreibung", "Kategorie", "Datum")),
        ("headline,content_type,year,date", "slnd", ("headline", "content_type", "date")),
        ("serial,text,predicted", "ntl", ("text", None, None)),
    ],
)
def test_columns_are_found_and_told(read, notes, header, kinds, expected):
    assert chosen(read(table(header, kinds))) == expected
    assert any(f'text from "{expected[0].split("+")[0]}"' in note for note in notes)


@pytest.mark.parametrize(
    ("header", "kinds", "flag"),
    [("text,a,b", "tll", "label"), ("a,b,label", "ttl", "text"), ("text,a,b", "tdD", "date")],
)
def test_a_tie_gives_both_readings(read, header, kinds, flag):
    with pytest.warns(ChronotextWarning, match=f'Choose with `{flag}="a"` or `{flag}="b"`'):
        read(table(header, kinds))


def test_a_less_likely_column_is_mentioned(read, notes):
    assert read(table("text,priority,category", "tll")).read_options.label == "category"
    assert any('could also be "priority"; see `label`' in note for note in notes)


def test_named_columns_win_in_any_case(read):
    corpus = read(table("Head,Rest,label,Team,date", "stlld"), text=["rest", "HEAD"], label="team")
    assert chosen(corpus) == ("Rest+Head", "Team", "date")
    assert corpus.texts[0] == "the tray is broken again today\ntray broken"
    assert chosen(read(table("text,date", "ts"), date="none", label="none")) == ("text", None, None)


def test_a_missing_column_lists_the_others(read):
    with pytest.raises(ChronotextError, match=r'no column "kind". Pass `label` one of "a", "text"'):
        read(table("a,text", "lt"), label="kind")


def test_labels_are_not_taken_for_a_missing_text(read):
    with pytest.raises(ChronotextError, match=r"no column holds text.*`text`"):
        read(table("date,label", "dl"))


def test_remembered_columns(read, read_later, notes):
    first = read(table("a,text,b,label", "stll"), text="a", label="b")
    assert chosen(read_later(first, table("text,label,B,A", "tlls"))) == ("A", "B", None)
    assert chosen(read_later(first, table("a,source", "sl"))) == ("a", None, None)
    assert chosen(read_later(first, table("Body,Category", "tl"))) == ("Body", "Category", None)
    assert any('the model took its text from "a"' in note for note in notes)
    assert read_later(first, table("a,text", "st"), text=("text",)).read_options.text == ("text",)


@pytest.mark.parametrize(
    ("name", "label"), [("type", None), ("category", None), ("Label", "Label")]
)
def test_later_data_has_the_models_label_column_or_none(read, read_later, name, label):
    first = read(table("text,team", "tl"))
    assert read_later(first, table(f"text,{name}", "tl")).read_options.label == label
    assert read_later(first, table(f"text,{name}", "tl"), label=name).read_options.label == name


@pytest.mark.parametrize(
    ("header", "kinds", "label"),
    [
        ("text,predicted,confidence,label_1,probability_1", "tlnln", None),
        ("text,label_1,predicted,label_1_2,probability_1", "tllln", "label_1"),
        ("text,label_1", "tl", "label_1"),
        ("text,picked_as,confidence,suggested", "tlnl", None),
        ("text,predicted,level,review_reason,similar_1_label,similar_1_date", "tlllld", None),
    ],
)
def test_predictions_are_never_taken_for_labels(read, read_later, header, kinds, label):
    content = table(header, kinds)
    assert chosen(read(content)) == ("text", label, None)
    assert chosen(read_later(read(table("text,label_1", "tl")), content)) == ("text", label, None)


def test_explanations_are_never_taken_for_text(read):
    assert chosen(read(table("a,predicted,review_reason,explanation", "sltt")))[0] == "a"
