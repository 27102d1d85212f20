"""What each ingredient of `auto` adds, in the back-test inside each corpus's training data.

    python benchmarks/ingredients.py [CORPUS ...]

Ingredients are added in turn, whether or not `auto` would take them on that corpus.
"""

import sys
import warnings
from dataclasses import asdict, replace

from harness import CORPORA, print_table, split

import chronotext
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.predictions import recency_weights
from chronotext._methods.auto import SPAN_FEATURES, Auto
from chronotext._methods.layered import Layered
from chronotext._methods.plain import Plain
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig

STEPS = {
    "stems, lead": lambda method: replace(method, features=Auto.features),
    "emphasis": lambda method: replace(method, emphasis=Auto.emphasis),
    "balance": lambda method: replace(method, balance=Auto.balance),
    "layers": lambda method: Layered(**asdict(method) | {"c": 0.45}, strength=0.6),
    "spans": lambda method: replace(method, features=f"{method.features},{SPAN_FEATURES}"),
}
FEW_LABELS = 16  # with more, spans take too long for `auto` to try on corpora of this size


def gains(corpus):
    config, method = TrainConfig("plain"), Plain()
    dataset = config.make_dataset(chronotext.read(split(corpus) / "train.csv"))
    backtester = Backtester(dataset, config)
    splits, bare = backtester.forecast_splits, DecisionRule.above(0, dataset.labels)
    folds = [backtester.predict(method, each).with_rule(bare) for each in splits]
    scores = [fold.score(backtester.context.metric) for fold in folds]
    scores = [recency_weights(len(folds)) @ scores, backtester.score(method, splits)]
    for name, step in STEPS.items():
        if name != "spans" or len(dataset.labels.names) <= FEW_LABELS:
            method = step(method)
            scores.append(backtester.score(method, splits))
    added = [f"{after - scores[index]:+.3f}" for index, after in enumerate(scores[1:])]
    return [corpus, f"{scores[0]:.3f}", *added, *[""] * (len(STEPS) + 1 - len(added))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [*map(gains, sys.argv[1:] or CORPORA)]
    print_table(["corpus", "TF-IDF and SVM", "decision rule", *STEPS], rows)
