"""What each ingredient of `auto` adds, and which rule for taking layers does best.

    python benchmarks/ingredients.py [CORPUS ...]

Both tables come from the back-test inside each corpus's training data.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
from harness import ALL_CORPORA, print_table, split

import chronotext
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.predictions import recency_weights
from chronotext._methods.auto import Auto, without_layers
from chronotext._methods.plain import Plain
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig

STEPS = "decision rule", "stems, lead", "emphasis", "balance", "spans", "layers"
# Whether to take layers, given their gain on the earlier folds and its standard error.
RULES = {
    "if ahead by a standard error": lambda gain, error: gain > error,
    "if ahead": lambda gain, _error: gain > 0,
    "unless they may lose 0.003": lambda gain, error: gain + 0.003 > error,
    "always": lambda _gain, _error: True,
}


def backtester_of(corpus):
    config = TrainConfig()
    return Backtester(config.make_dataset(chronotext.read(split(corpus) / "train.csv")), config)


def ingredient_gains(backtester, recipe):
    """Add the ingredients of the recipe to `plain`, in turn."""
    last, splits = without_layers(recipe), backtester.forecast_splits
    no_spans = replace(last, features=last.features.partition(",bytes")[0])
    no_balance = replace(no_spans, balance=0)
    methods = Plain(), replace(no_balance, emphasis=0), no_balance, no_spans, last, recipe
    bare = DecisionRule.above(0, backtester.dataset.labels)
    folds = [backtester.predict(Plain(), each).with_rule(bare) for each in splits]
    first = recency_weights(len(folds)) @ [fold.score(backtester.context.metric) for fold in folds]
    scores = [first, *(backtester.score(method, splits) for method in methods)]
    return [f"{first:.3f}", *(f"{gain:+.3f}" for gain in np.diff(scores))]


def rule_gains(backtester, recipe):
    """At each of three cut-offs, choose on the folds before it, and gain on the fold after it."""
    plain, splits, gains = without_layers(recipe), backtester.splits, []
    for cut in range(len(splits) - 3, len(splits)):
        measured = backtester.gain(recipe, plain, splits[:cut])
        gain, _ = backtester.gain(recipe, plain, [splits[cut]])
        gains.append([gain if rule(*measured) else 0 for rule in RULES.values()])
    return gains


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows, by_rule = [], []
    for corpus in sys.argv[1:] or ALL_CORPORA:
        backtester = backtester_of(corpus)
        recipe = Auto().first_candidate(backtester)
        rows.append([corpus, *ingredient_gains(backtester, recipe)])
        by_rule += rule_gains(backtester, recipe)
    print_table(["corpus", "TF-IDF and SVM", *STEPS], rows)
    summaries = zip(RULES, np.mean(by_rule, axis=0), np.min(by_rule, axis=0), strict=True)
    rows = [[rule, f"{mean:+.4f}", f"{worst:+.4f}"] for rule, mean, worst in summaries]
    print_table(["layers are taken", "mean gain", "worst"], rows)
