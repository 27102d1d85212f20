import polars as pl
import pytest
from hypothesis import given, strategies

from chronotext._features.tokens import tokenise, tokenise_sentences


@pytest.mark.parametrize(
    ("text", "first_words"),
    [
        ('He said "no." She left!! Did she?', ["he", "she", "did"]),
        ("The U.S. economy grew 2.5 percent.\nNext line", ["the", "next"]),
        ("电影很好。演员不错！", ["电影", "演员"]),
        ("...", []),
    ],
)
def test_sentences_open_after_their_own_scripts_stops(text, first_words):
    tokens, opens = tokenise_sentences(pl.Series([text]))
    assert tokens.vocabulary.take(tokens.ids[opens]).to_list() == first_words


@given(strategies.lists(strategies.text("aB .!?\n'\"\x1e", max_size=20), min_size=1))
def test_cutting_changes_no_token(texts):
    tokens, opens = tokenise_sentences(pl.Series(texts))
    assert tokens.to_lists() == tokenise(pl.Series(texts)).to_lists()
    assert opens[tokens.indptr[tokens.indptr < len(opens)]].all()
