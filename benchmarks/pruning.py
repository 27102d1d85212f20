"""What dropping small weights and storing the rest as float16 costs on the future.

python benchmarks/pruning.py
"""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

from harness import CORPORA, print_table, split

import chronotext
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._features.dataset import Dataset
from chronotext._model.config import TrainConfig
from chronotext._model.model import Model
from chronotext._solvers.svm import Svm


def main():
    rows = []
    for name in CORPORA[-3:]:
        past, future = (chronotext.read(split(name) / f"{part}.csv") for part in ("train", "test"))
        examples, context = TrainConfig().set_up(past)
        stored = Model.train(past, TrainConfig()).predictor
        with patch("chronotext._methods.plain.Svm", partial(Svm, smallest_weight=0)):
            whole = replace(stored, scorer=stored.method.fit(examples, context))
        truth, documents = (
            future.label_sets.reindex(stored.names),
            Dataset.in_file_order(future),
        )
        row = [name]
        for predictor in (whole, stored):
            score = ConfusionCounts.from_labels(truth, predictor.labels(documents)).score(
                context.metric
            )
            row += [f"{len(predictor.scorer.weights.by_feature.values):,}", f"{score:.4f}"]
        rows.append(row)
    print_table(["corpus", "weights", "score", "weights stored", "score"], rows)


if __name__ == "__main__":
    main()
