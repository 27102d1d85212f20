"""Units and their pieces, which an exported model finds with regular expressions."""

import re
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chronotext
from chronotext import Classifier
from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._features.tokens import tokenise

FEATURES = "units,pieces,piece_pairs,first8,first40,unit_chars"


def counted(texts, block):
    counts = term_counts(Dataset.from_texts(pl.Series(texts, dtype=pl.String)).store, block)
    terms = counts.terms.take(counts.ids).to_list()
    rows = [slice(*bounds) for bounds in pairwise(counts.indptr)]
    return [dict(zip(terms[row], counts.tf[row].tolist(), strict=True)) for row in rows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t: C++, C#!?", "don't : c++ , c# ! ?"),
        ("我喜欢iPhone。", "我 喜 欢 iphone 。"),
        ("กินข้าว", "กิ น ข้ า ว"),
        ("a_b\x00 -\u0301 👍🏽", "a_b - 👍🏽"),
    ],
)
def test_units_of_any_script(text, expected):
    assert tokenise(pl.Series([text]), as_units=True).to_lists() == [expected.split()]


@given(st.lists(st.text("abXé0_ .,!\n", max_size=80), max_size=4))
def test_blocks_agree_with_regular_expressions(texts):
    pieces = [re.findall(r"\w{1,4}|\S", text.lower()) for text in texts]
    assert counted(texts, "units") == [Counter(re.findall(r"\w+", t.lower())) for t in texts]
    assert counted(texts, "pieces") == [Counter(each) for each in pieces]
    assert counted(texts, "first8") == [Counter(each[:8]) for each in pieces]
    pairs = [Counter(map(" ".join, pairwise(each))) for each in pieces]
    assert counted(texts, "piece_pairs") == pairs


def fit(texts, labels):
    return Classifier("plain", settings={"features": FEATURES}).fit(texts * 5, labels * 5)


def explain(model, text):
    return chronotext.predict(model, {"text": [text]}, explain=True)["explanation"][0].split(", ")


def test_pieces_are_shown_as_whole_words():
    model = fit(["Never wonderful!", "Wonderful, never dull."], ["bad", "good"])
    shown = explain(model, "It is never wonderful!")
    assert "never wonderful" in shown
    assert {*shown} <= {"never", "wonderful", "never wonderful"}
    assert {*model.info().top_terms["good"]} <= {"wonderful", "never", "dull"}


def test_chinese_is_shown_as_words():
    model = fit(["我喜欢", "我讨厌"], ["good", "bad"])
    assert explain(model, "我喜欢")[0] == "喜欢"
    assert "喜欢" in model.info().top_terms["good"]


def test_punctuation_alone_is_no_known_word():
    model = fit(["good!", "fine!", "bad?"], ["yes", "yes", "no"])
    assert model.predict(["unheard?", "?"]).tolist() == ["yes", "yes"]
