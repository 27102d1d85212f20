"""Winnow's ten passes over the training part of `ep_abstracts`, beside the peer `svm`.

Winnow's time runs from the texts to the weights, so it includes tokenising, term selection and
LTC. Only tagging is apart. The target is a ratio of 5.
"""

import time

from harness import peer, print_table, split

import chronotext
from chronotext._features.blocks import term_counts
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext
from chronotext._methods.winnow import Winnow

CORPUS = "ep_abstracts"


def seconds_of(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main():
    corpus, context = chronotext.read(split(CORPUS) / "train.csv"), FitContext("micro_f1")
    svm = peer(split(CORPUS), "svm").seconds
    rows = [("peer `svm`", "–", f"{svm:.1f}", "1")]
    for features in ("words", "lemmas", "lemmas+skipgrams"):
        method, examples = Winnow(features), Dataset.from_corpus(corpus)
        method.fit(
            Dataset.from_corpus(corpus.take(slice(500))), context
        )  # loads the compiled loops
        tagging = "–"
        if features != "words":
            tagging = f"{seconds_of(term_counts, examples.store, 'lemmas'):.1f}"
        seconds = seconds_of(method.fit, examples, context)
        rows.append((f"`winnow`, {features}", tagging, f"{seconds:.1f}", f"{svm / seconds:.1f}"))
    print(f"{len(corpus):,} documents, {len(corpus.label_sets.names)} labels\n")
    print_table(("method", "tagging, s", "training, s", "times faster"), rows)


if __name__ == "__main__":
    main()
