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
from chronotext._methods.auto import Auto
from chronotext._methods.layered import Layered
from chronotext._methods.plain import Plain
from chronotext._model.config import TrainConfig

STEPS = {
    "stems, lead": lambda method: replace(method, features=Auto.features),
    "emphasis": lambda method: replace(method, emphasis=Auto.emphasis),
    "balance": lambda method: replace(method, balance=Auto.balance),
    "layers": lambda method: Layered(**asdict(method) | {"c": 0.45}, strength=0.6),
    "spans": lambda method: replace(method, features=f"{method.features},{SPANS}"),
}
FEW_LABELS = 16  # with more, spans take too long for `auto` to try on corpora of this size


def gains(corpus):
    examples, context = TrainConfig().set_up(chronotext.read(split(corpus) / "train.csv"))
    trials, method = Trials(examples, context, Plain.max_folds), Plain()
    folds, bare = trials.forecast_folds, DecisionRule.above(0, examples.labels)
    scores = [trials.outcome(method, fold).tally(bare).score(context.metric) for fold in folds]
    scores = [recency_weights(len(folds)) @ scores, trials.score(method, folds)]
    for name, step in STEPS.items():
        if name != "spans" or len(examples.labels.names) <= FEW_LABELS:
            method = step(method)
            scores.append(trials.score(method, folds))
    added = [f"{after - scores[index]:+.3f}" for index, after in enumerate(scores[1:])]
    return [corpus, f"{scores[0]:.3f}", *added, *[""] * (len(STEPS) + 1 - len(added))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = [*map(gains, sys.argv[1:] or CORPORA)]
    print_table(["corpus", "TF-IDF and SVM", "decision rule", *STEPS], rows)
