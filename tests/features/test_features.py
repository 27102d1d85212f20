import numpy as np
import polars as pl
import pytest
from planted import set_up, stream
from scipy.stats import entropy
from sklearn.feature_extraction.text import TfidfVectorizer

from chronotext import ChronotextError
from chronotext._features.dataset import Dataset
from chronotext._features.information import label_information
from chronotext._features.space import FeatureSpace

TEXTS = stream(1200)["text"] + " née née"
WORD = r"\w+"


@pytest.mark.parametrize(
    ("features", "reference"),
    [
        ("words+pairs", {"ngram_range": (1, 2), "token_pattern": WORD}),
        ("stems", {"analyzer": lambda text: [word[:5] for word in text.split()]}),
        ("lead", {"analyzer": lambda text: text.split()[:12]}),
        ("chars", {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    ],
)
def test_agrees_with_scikit_learn(features, reference):
    documents = Dataset.from_texts(TEXTS)
    space = FeatureSpace.fit(features, documents.take(slice(1000)))
    theirs = TfidfVectorizer(min_df=3, sublinear_tf=True, **reference).fit(TEXTS[:1000])
    terms = [space.term(column)[1] for column in range(space.width)]
    assert sorted(terms) == sorted(theirs.vocabulary_)
    expected = theirs.transform(TEXTS[1000:])[:, [theirs.vocabulary_[term] for term in terms]]
    for later in (documents.take(slice(1000, None)), Dataset.from_texts(TEXTS[1000:])):
        assert abs(space.transform(later).to_scipy() - expected).max() < 1e-6


def test_groups_have_lengths_in_proportion_to_their_weights():
    documents = Dataset.from_texts(TEXTS)
    space = FeatureSpace.fit("words*4,lead*3", documents)
    rows, cut = space.transform(documents).to_scipy().toarray(), space.block_offsets[1]
    assert np.linalg.norm(rows[:, :cut], axis=1) == pytest.approx(0.8)
    assert np.linalg.norm(rows[:, cut:], axis=1) == pytest.approx(0.6)


def test_other_rows_of_the_collection_leave_no_trace():
    documents = Dataset.from_texts(pl.Series(["future news", "old news", "old news", "old hat"]))
    space = FeatureSpace.fit("words", documents.take(slice(1, None)))
    terms = dict(zip(space.vocabularies[0].terms.to_list(), space.frequencies, strict=True))
    assert terms == {"old": 3}


@pytest.mark.parametrize("features", ["wrods", "words*0", "words*x", "words,", "words*inf"])
def test_a_slip_in_the_notation_is_refused(features):
    with pytest.raises(ChronotextError, match="not understood"):
        FeatureSpace.fit(features, Dataset.from_texts(TEXTS))


@pytest.mark.parametrize("several", [False, True])
def test_information_is_the_divergence_of_smoothed_label_shares(several):
    examples, _ = set_up(stream(200, several=several))
    space = FeatureSpace.fit("words+pairs", examples)
    held = (space.transform(examples).to_scipy() > 0).toarray().astype(int)
    members = examples.labels.to_indicators()
    shares = members.sum(0) / members.sum()
    expected = entropy(held.T @ members + shares, shares, axis=1)
    measured = label_information(space, examples, examples.labels)
    assert measured == pytest.approx(expected, abs=1e-9)
