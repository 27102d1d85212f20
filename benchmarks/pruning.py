"""What dropping small weights and storing the rest as float16 costs on the future.

python benchmarks/pruning.py
"""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

from harness import CORPORA, print_table, split

import chronotext
from chronotext._learners.svm import Svm
from chronotext._model.model import Model
from chronotext._model.plan import Plan
from chronotext._text.documents import Documents
from chronotext._validation.metrics import Tally


def main():
    rows = []
    for name in CORPORA[-3:]:
        past, future = (chronotext.read(split(name) / f"{part}.csv") for part in ("train", "test"))
        examples, context = Plan().set_up(past)
        stored = Model.train(past, Plan()).predictor
        with patch("chronotext._methods.svm.plain.Svm", partial(Svm, smallest_weight=0)):
            whole = replace(stored, scorer=stored.method.fit(examples, context))
        truth, documents = (
            future.label_sets.numbered_like(stored.names),
            Documents.of_corpus(future),
        )
        row = [name]
        for predictor in (whole, stored):
            score = Tally.of(truth, predictor.labels(documents)).score(context.metric)
            row += [f"{len(predictor.scorer.weights.by_feature.values):,}", f"{score:.4f}"]
        rows.append(row)
    print_table(["corpus", "weights", "score", "weights stored", "score"], rows)


if __name__ == "__main__":
    main()
