import random

import numpy as np
import polars as pl

from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import first_copies, text_fingerprints


def documents(texts):
    return Dataset.from_texts(pl.Series(texts), np.zeros(len(texts), np.int32))


def test_fingerprints_ignore_case_and_punctuation_but_not_order():
    texts = ["Paper jam!", "paper  JAM", "jam paper", "paper jams"]
    fingerprints = text_fingerprints(documents(texts)).tolist()
    assert fingerprints[0] == fingerprints[1]
    assert len({*fingerprints}) == 3
    assert text_fingerprints(documents(["other words", texts[0]]))[1] == fingerprints[0]


def test_near_copies_agree_with_the_exact_jaccard_similarity():
    chance = random.Random(0)
    originals = [chance.sample(range(5000), 40) for _ in range(200)]
    for changed, expected in [(1, 1.0), (12, 0.0)]:  # similarities of 0.95 and 0.54
        edited = [[*words[changed:], *range(5000, 5000 + changed)] for words in originals]
        texts = [" ".join(f"w{word}" for word in words) for words in originals + edited]
        first = first_copies(documents(texts))
        assert (first[:200] == np.arange(200)).all()
        assert abs((first[200:] == np.arange(200)).mean() - expected) < 0.02
