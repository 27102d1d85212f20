import re
import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chronotext._features import tokens
from chronotext._features.strings import StringArray
from chronotext._features.tokens import normalise
from chronotext._utils.parallel import using_threads


def split(*texts):
    return tokens.tokenise(pl.Series(texts, dtype=pl.String)).to_lists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A b, I. Don’t!", ["a", "b", "i", "don't"]),
        ("C++ and C# but C", ["c++", "and", "c#", "but", "c"]),
        ("see CVE-2021-44228.", ["see", "cve-2021-44228"]),
        ("cross-site 1990-1995", ["cross", "site", "1990", "1995"]),
        ("किताब पढ़ना", ["किताब", "पढ़ना"]),
        ("புத்தகம் படி", ["புத்தகம்", "படி"]),
        ("كِتَابٌ جَدِيدٌ", ["كِتَابٌ", "جَدِيدٌ"]),
        ("Cafe\u0301 CAFÉ ｃａｆé", ["café"] * 3),
        ("İade I\u0307ADE iade YAZICI yazıcı", ["iade"] * 3 + ["yazici"] * 2),
        ("STRASSE Straße STRAẞE", ["strasse"] * 3),
        ("ΟΔΟΣ οδος ΐ", ["οδοσ", "οδοσ", "ΐ"]),
        ("co\u00adoperate", ["cooperate"]),
        ("good👍🏽👍 ❤️ 🇳🇱🇧🇪 👩‍🔬", ["good", "👍🏽", "👍", "❤", "🇳🇱", "🇧🇪", "👩‍🔬"]),
        ("我喜欢这部电影", ["我", "喜欢", "这部", "电影"]),
        ("my iPhone很好用, really", ["my", "iphone", "很", "好", "用", "really"]),
        ("東京に行く ok", ["東京", "京に", "に行", "行く", "ok"]),
        ("hiกินข้าว", ["hi", "กิน", "นข้", "ข้า", "าว"]),
        ("の", ["の"]),
        ("costs $5", ["costs", "$", "5"]),
        (" \n...\x00", []),
    ],
)
def test_any_script(text, expected):
    assert split(text) == [expected]


@given(st.lists(st.text("abXY019_ .,;!\n\t")))
def test_ascii_agrees_with_a_regular_expression(texts):
    assert split(*texts) == [re.findall(r"\w+", text.lower()) for text in texts]


@given(st.lists(st.text() | st.text("a'+#-1 \u200d\u0301👍🇳東のก"), max_size=5))
def test_any_unicode_gives_pieces_of_itself_alone_or_in_a_batch(texts):
    together = split(*texts)
    assert together == [split(text)[0] for text in texts]
    for text, words in zip(texts, together, strict=True):
        assert all(word and word in normalise(text)[0] for word in words)


def test_ids_do_not_depend_on_how_the_work_is_shared(monkeypatch):
    texts = pl.Series([f"word{n % 7} née {n}" for n in range(300)])
    whole = tokens.tokenise(texts)
    monkeypatch.setattr(tokens, "_BYTES_PER_JOB", 100)
    with using_threads(3):
        shared = tokens.tokenise(texts)
    assert shared.ids.tolist() == whole.ids.tolist()
    assert shared.to_lists() == whole.to_lists()


@given(st.text("aeE\u0301\u0323é，ﬁ好\u1100\u1161가ſ\u0307") | st.text())
def test_normalising_in_two_steps_is_nfkc(text):
    assert tokens._nfkc(text) == unicodedata.normalize("NFKC", text)


@given(st.lists(st.text("abé", max_size=3)), st.lists(st.text("abé", max_size=3)))
def test_strings_are_numbered_and_found_as_a_dict_would(strings, wanted):
    number = {string: index for index, string in enumerate(dict.fromkeys(strings))}
    distinct, ids = StringArray.of(strings).distinct()
    assert distinct.to_list() == list(number)
    assert ids.tolist() == [number[string] for string in strings]
    assert distinct.find(StringArray.of(wanted)).tolist() == [number.get(w, -1) for w in wanted]
