"""A word of fewer than three documents is in no model, whatever the method."""

import polars as pl
import pytest
from planted import stream
from topics import SMALL

import chronotext
from chronotext import Classifier
from chronotext._features.blocks import BLOCKS
from chronotext._features.strings import StringArray

SECRETS = "0207946095", "hunter2go", "swordfish", "qzx"
NAME = "ann quayle"


def with_secrets(table):
    """Put every secret in two documents, several times each, and a name in their metadata."""
    is_private = pl.row_index().is_in([len(table) - 1, len(table) - 2])
    text = pl.lit(" ".join(SECRETS * 3) + " ") + pl.col("text")
    return table.with_columns(
        text=pl.when(is_private).then(text).otherwise("text"),
        sender=pl.when(is_private).then(pl.lit(NAME)).otherwise("label"),
    )


def assert_private(model, folder):
    model.save(folder / "my.model")
    content = (folder / "my.model").read_bytes() + str(model.info(1000).to_dict()).encode()
    for secret in (*SECRETS, NAME):
        assert secret[:5].encode() not in content
        assert secret[-5:].encode() not in content


@pytest.mark.parametrize("count", [30, 1200])
@pytest.mark.parametrize(
    "method", ["auto", "plain", "shortlist", "winnow", "bayes", "lr", "feda", "ensemble"]
)
def test_no_linear_model_holds_a_rare_word(method, count, tmp_path):
    if count == 30 and method in ("feda", "ensemble"):
        count = 400  # They need several periods.
    model = Classifier(method, period="month").fit(with_secrets(stream(count)))
    assert_private(model, tmp_path)


def test_no_network_holds_a_rare_word(tmp_path):
    pytest.importorskip("gensim", reason="needs the extra neural")
    model = Classifier("cnn", settings=SMALL).fit(with_secrets(stream(200)))
    assert_private(model, tmp_path)


def test_neither_metadata_nor_an_update_adds_a_rare_word(tmp_path):
    table = stream(500)
    model = Classifier(meta="sender").fit(with_secrets(table[:450]))
    assert_private(model.partial_fit(with_secrets(table[450:])), tmp_path)


def test_a_number_leaves_no_trace_in_the_weights():
    """Not even as a hash, which would let a guess be tested."""
    model = Classifier().fit(with_secrets(stream(30)))
    seen, unseen = model.predict_proba(["aword1 0207946095 hunter2go", "aword1"])
    assert seen.tolist() == unseen.tolist()


def test_no_piece_is_a_whole_word():
    """So every piece of a word is also a piece of some longer word."""
    pieces = BLOCKS["hashed"].parts(StringArray.of(["qzx", "qza", "azx"]))
    own, *others = (set(pieces.take(pl.Series([row]).to_numpy()).ids) for row in range(3))
    assert own
    assert own <= set.union(*others)


@pytest.mark.parametrize("method", ["auto", "plain", "lr"])
def test_pieces_learn_and_explain_from_a_few_documents(method):
    texts = ["toner leaks", "paper jam", "wrong invoice", "refund my invoice"]
    model = Classifier(method).fit(texts, ["printer", "printer", "billing", "billing"])
    table = chronotext.predict(model, {"text": ["a second invoice", "no toner"]}, explain=True)
    assert table["predicted"].to_list() == ["billing", "printer"]
    assert table["explanation"].str.extract(r"^(\w+)").to_list() == ["invoice", "toner"]
    assert model.info().top_terms == {"billing": [], "printer": []}


def test_a_model_of_a_few_documents_reads_the_words_of_an_update():
    """Every word here has a digit, and so no hashed parts."""
    table = stream(300, noise=0).drop("date")
    model = Classifier().fit(table[:5]).partial_fit(table[5:200])
    assert model.score(table[200:]) > 0.9
