"""How near the summed probabilities come to the true label shares, beside counted predictions.

    python benchmarks/label_shares.py [CORPUS ...]

Distances are total variation, on the future of the fixed split: with its dates, and shuffled.
"""

import sys
import warnings
from collections import Counter
from statistics import mean

import numpy as np
import polars as pl
from harness import ALL_CORPORA, print_table, split

import chronotext


def distances(past, future):
    model = chronotext.Classifier().fit(past)
    true = Counter(label for cell in future["label"] for label in cell.split("|"))
    summed = dict(zip(model.classes_, model.predict_proba(future).sum(0), strict=True))
    counted = Counter(np.hstack([*model.predict(future)]).tolist())

    def distance(found):
        total = sum(found.values())
        gaps = (
            found.get(label, 0) / total - true[label] / true.total() for label in {*found, *true}
        )
        return sum(map(abs, gaps)) / 2

    return distance(summed), distance(counted)


def measure(name):
    past, future = (
        pl.read_csv(split(name) / file, infer_schema=False)["date", "label", "text"]
        for file in ("train.csv", "test.csv")
    )
    whole = pl.concat([past, future])
    mixed = whole.sample(fraction=1, shuffle=True, seed=0).with_columns(whole["date"])
    return *distances(mixed[: len(past)], mixed[len(past) :]), *distances(past, future)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = {name: measure(name) for name in sys.argv[1:] or ALL_CORPORA}
    rows["mean"] = [*map(mean, zip(*rows.values(), strict=True))]
    columns = "corpus", "shuffled: summed", "counted", "future: summed", "counted"
    print_table(columns, ([name, *(f"{each:.3f}" for each in row)] for name, row in rows.items()))
