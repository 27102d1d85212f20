"""Scores of a file of predictions on resampled test rows, by code that is not the product's."""

import csv
from functools import cached_property
from pathlib import Path

RESAMPLES = 1000


def label_sets(path, column):
    csv.field_size_limit(2**30)
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [set(filter(None, row[column].split("|"))) for row in csv.DictReader(file)]


class Scorer:
    """Every file meets the same resamples, so that differences are paired."""

    def __init__(self, test, multi_label):
        self.truth, self.multi_label = label_sets(test, "label"), multi_label

    @cached_property
    def draws(self):
        """How often each row is drawn: first each once, and then at random."""
        import numpy as np  # late, as a child process's peak memory starts from its parent's

        rows = len(self.truth)
        drawn = np.random.default_rng(0).multinomial(rows, np.full(rows, 1 / rows), RESAMPLES)
        return np.vstack([np.ones(rows), drawn])

    def judge(self, predictions):
        """Micro F1 for several labels, and weighted F1 for one."""
        from sklearn.preprocessing import MultiLabelBinarizer

        predicted = label_sets(predictions, "predicted")
        binarizer = MultiLabelBinarizer(sparse_output=True).fit(self.truth + predicted)
        true, given = binarizer.transform(self.truth), binarizer.transform(predicted)
        hits, true, given = (self.draws @ each for each in (true.multiply(given), true, given))
        if self.multi_label:
            scores = 2 * hits.sum(1) / (true + given).sum(1)
        else:
            scores = (2 * hits / (true + given).clip(1) * true).sum(1) / true.sum(1)
        return {"score": scores[0], "resampled": scores[1:]}

    @staticmethod
    def interval(resampled):
        """Of 95 %."""
        ordered = sorted(resampled)
        return ordered[RESAMPLES // 40], ordered[-RESAMPLES // 40 - 1]
