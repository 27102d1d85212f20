import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from planted import stream

from chronotext import Classifier
from chronotext._server.shortcut import Shortcut
from chronotext._text.documents import Documents
from chronotext._text.tokens import tokenise, tokens_of

ODD_WORDS = [
    "Überraschung",
    "好看的电影",
    "ｆｕｌｌ",
    "👍🏽",
    "isn't",
    "C++",
    "ภาษาไทย",
    "a,\t\n b",
    "\x1c",
]
WORDS = st.sampled_from([*ODD_WORDS, "aword1", "BWORD2", "cword13", "filler7", "filler8", "unseen"])
ALL_BLOCKS = "words,pairs*1.2,stems+lead*0.5,bytes4*1.1,bytes6"


def predictor_of(method="plain", several=False, **settings):
    table = stream(several=several, noise=0.3)
    odd = pl.Series([f" {ODD_WORDS[row % 9]} {ODD_WORDS[row % 7]}" for row in range(len(table))])
    table = table.with_columns(text=odd + " " + table["text"])
    return Classifier(method, settings=settings).fit(table)._model.predictor


@pytest.fixture(scope="module")
def predictors():
    return [
        predictor_of(features=ALL_BLOCKS, emphasis=0.5),
        predictor_of(features="words,pairs,stems,lead", several=True),
        predictor_of("lr"),
    ]


@given(st.lists(WORDS | st.text(max_size=3), max_size=20).map(" ".join))
@example("aword1 好看的电影，\u3000ΟΔΟΣ İ ｆｕｌｌ\x85👍🏽")
@example(" aword1\r\n" * 300 + "bword2")
def test_it_gives_what_the_general_way_gives(predictors, text):
    for predictor in predictors:
        slow = predictor.predict(Documents.of(pl.Series([text])))
        quick = Shortcut.of(predictor).predict(text)
        assert quick or not text.isprintable() or "aword1" not in text.split(" ")
        if quick:
            assert quick.labels.to_lists() == slow.labels.to_lists()
            np.testing.assert_allclose(quick.probabilities, slow.probabilities, atol=1e-5)


@given(st.lists(WORDS | st.text(max_size=5)).map("".join))
def test_one_text_is_tokenised_like_many(text):
    assert [tokens_of(text)] == tokenise(pl.Series([text])).to_lists()


def test_auto_always_leaves_a_shortcut_and_other_blocks_do_not():
    assert Shortcut.of(predictor_of("auto"))
    assert Shortcut.of(predictor_of(features="words,chars")) is None
