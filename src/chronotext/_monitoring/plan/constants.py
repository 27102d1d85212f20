"""The constants behind the advice of `plan`. All are set by hand, and none is tuned on a corpus."""

import math

INTERVALS = ("week", "month", "quarter", "year")
BUDGETS = (50, 200, 1000)  # labels in each round
MIN_REPLAY_DOCUMENTS = 50
MAX_REPLAY_FOLDS = 3  # of the back-test, that are joined until they hold a round
MIN_HISTORY_SHARE = 0.9  # of a given model's training data, that it takes to train it again
MAX_BUDGET_SHARE = 0.8  # a budget that labels more of the documents is too like labelling all

MIN_GAIN = 0.005  # a smaller gain is never worth a cost, however certain it is

EARLIER_STRETCHES = 3  # on which the recommended policy is tried too; `backtest` has four folds

# The test of age, of more data, and of less history.
CHECKPOINTS = (1 / 3, 2 / 3)  # of the replayed documents, at which fresh models are fitted
HISTORY_SHARES = (1 / 2, 1 / 4)

CURVE_POINTS = 8  # in the chart of the score over time
MIN_CURVE_DOCUMENTS = 100  # for each point

# The work of replaying, in fits of the whole dataset. `train` spends five to ten, and the rest of
# `plan` about twenty. The costs are rounded from CPU times of `auto`'s recipes.
WORK_BUDGET = 10
MAX_POLICY_WORK = 6
UPDATE_OVERHEAD = 0.04  # of a fit, in each round: an update copies the weights
UPDATE_COST = 2.0  # for each document that is learned, relative to a document in a fit
PREDICT_COST = 0.4
SELECT_COST = 0.8
# Policies are replayed in the order of their work divided by this, until the budget is spent.
PRIORITIES = {
    ("update", "all"): math.inf,  # The best is mostly among these, and sets the bar.
    ("update", "select"): 1.5,
    ("update", "random"): 1.0,
    ("retrain", "all"): 1.5,
    ("retrain", "select"): 0.3,
    ("retrain", "random"): 0.3,
}
