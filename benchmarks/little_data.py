"""`auto` beside the peer `svm_chars`, on a few rows of each corpus that has one label a document.

    python benchmarks/little_data.py [ROWS ...]

The rows are three random samples of the past. Up to 2,000 documents of the future test them.
"""

import sys
import warnings

import numpy as np
import polars as pl
from harness import CORPORA, print_table, split
from peers import svm_chars, with_spaces
from sklearn.metrics import f1_score

import chronotext

SINGLE_LABEL = *CORPORA[:6], "imdb_reviews", "tweet_topic"
SIZES, SAMPLES, TEST_SIZE = (100, 400, 1000, 3000), 3, 2000


def peer_labels(train, test):
    past, future = (with_spaces(table["text"].to_list()) for table in (train, test))
    return [labels[0] for labels in svm_chars(past, [[x] for x in train["label"]], future)]


def measure(corpus, size):
    """Weighted F1 of `auto` and of the peer."""
    past, future = (
        pl.read_csv(split(corpus) / f"{part}.csv", infer_schema=False)["date", "label", "text"]
        for part in ("train", "test")
    )
    test, scores = future.sample(min(TEST_SIZE, len(future)), seed=0), []
    for seed in range(SAMPLES):
        train = past.sample(size, seed=seed)
        both = chronotext.Classifier().fit(train).predict(test), peer_labels(train, test)
        scores.append([f1_score(test["label"], labels, average="weighted") for labels in both])
    return np.mean(scores, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for size in [*map(int, sys.argv[1:])] or SIZES:
        scores = {corpus: measure(corpus, size) for corpus in SINGLE_LABEL}
        scores["mean"] = np.mean([*scores.values()], axis=0)
        rows = [[name, f"{a:.3f}", f"{b:.3f}", f"{a - b:+.3f}"] for name, (a, b) in scores.items()]
        print_table([f"{size:,} rows", "auto", "svm_chars", "lead"], rows)
