"""The scores of a file of predictions, by code that is not the product's.

    python benchmarks/scores.py TEST.csv PREDICTIONS.csv

NumPy loads late, as a child process's peak memory starts from its parent's.
"""

import csv
import json
import math
import sys
from pathlib import Path

RESAMPLES = 1000


def read_column(path, column):
    """The cells of a column, or None if the file lacks it."""
    csv.field_size_limit(2**30)
    with Path(path).open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        return [row[column] for row in reader] if column in reader.fieldnames else None


def read_labels(path, column):
    return [sorted({*cell.split("|")} - {""}) for cell in read_column(path, column)]


def f1_scores(truth, predicted, resamples=0):
    """Arrays of scores: of the rows as they are, and then of resamples that are always the same."""
    import numpy as np
    from sklearn.preprocessing import MultiLabelBinarizer

    rows = len(truth)
    drawn = np.random.default_rng(0).multinomial(rows, np.full(rows, 1 / rows), resamples)
    draws = np.vstack([np.ones(rows), drawn])
    binarizer = MultiLabelBinarizer(sparse_output=True).fit(truth + predicted)
    true, given = binarizer.transform(truth), binarizer.transform(predicted)
    hits, true, given = (draws @ each for each in (true.multiply(given), true, given))
    by_label = 2 * hits / (true + given).clip(1)
    return {
        "micro_f1": 2 * hits.sum(1) / (true + given).sum(1),
        "macro_f1": by_label.sum(1) / (true > 0).sum(1),
        "weighted_f1": (by_label * true).sum(1) / true.sum(1),
    }


def headline_score(truth, predicted, several):
    return headline_scores(truth, predicted, several, 0)[0]


def headline_scores(truth, predicted, several, resamples=RESAMPLES):
    """Micro F1 for several labels, and weighted F1 for one."""
    return f1_scores(truth, predicted, resamples)["micro_f1" if several else "weighted_f1"]


def interval(resampled):
    """Of 95 %."""
    ordered = sorted(resampled)
    return ordered[RESAMPLES // 40], ordered[-RESAMPLES // 40 - 1]


def ranking_scores(truth, columns):
    """`columns` holds every row's best label, then every row's second, and so on."""
    discounts = [1 / math.log2(rank + 1) for rank in range(1, len(columns) + 1)]
    precision = ndcg = 0
    for row, true in enumerate(truth):
        hits = [column[row] in true for column in columns]
        precision += hits[0]
        ndcg += math.fsum(map(float.__mul__, discounts, hits)) / sum(discounts[: len(true)])
    return {"precision_at_1": precision / len(truth), "ndcg_at_5": ndcg / len(truth)}


def main(test, predictions):
    truth = read_labels(test, "label")
    scores = f1_scores(truth, read_labels(predictions, "predicted"))
    scores = {name: float(values[0]) for name, values in scores.items()}
    columns = [read_column(predictions, f"label_{rank}") for rank in range(1, 6)]
    print(json.dumps(scores if None in columns else scores | ranking_scores(truth, columns)))


if __name__ == "__main__":
    main(*sys.argv[1:])
