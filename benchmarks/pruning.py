"""What dropping small weights and storing the rest as float16 costs on the future.

python benchmarks/pruning.py
"""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

from harness import CORPORA, print_table, split

import chronotext
from chronotext._features.dataset import Dataset
from chronotext._model.config import TrainConfig
from chronotext._model.training import train_model
from chronotext._solvers.svm import Svm


def main():
    rows = []
    for name in CORPORA[-3:]:
        past, future = (chronotext.read(split(name) / f"{part}.csv") for part in ("train", "test"))
        config = TrainConfig()
        dataset, stored = config.make_dataset(past), train_model(past, config)
        context = config.fit_context(dataset.labels.multi_label)
        with patch("chronotext._methods.plain.Svm", partial(Svm, prune_threshold=0)):
            whole = replace(stored, scorer=stored.method.fit(dataset, context))
        row = [name]
        for model in (whole, stored):
            score = model.test(Dataset.in_file_order(future)).score(context.metric)
            row += [f"{len(model.scorer.weights.by_feature.data):,}", f"{score:.4f}"]
        rows.append(row)
    print_table(["corpus", "weights", "score", "weights stored", "score"], rows)


if __name__ == "__main__":
    main()
