"""The constants behind decision rules, calibration, model selection, forecasts and routing.

Each changes a score or a verdict. Unless its comment names a source, it is set by hand, and no
search has tuned it.
"""

# Decision rules. These are grids, the safest value first; the back-test picks from them.
SVM_OFFSETS = (0.0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45)
SVM_MULTI_LABEL_OFFSETS = (0.0, 0.04)
SVM_THRESHOLDS = (-0.28, -0.22, -0.34, -0.16, -0.4, -0.08, -0.5, 0.0)
SVM_RELATIVE_THRESHOLDS = (0.3, 0.0)
SHORTLIST_THRESHOLDS = (-0.25, -0.2, -0.3, -0.15, -0.35, -0.1, -0.4, 0.0, -0.5, 0.1)
SHORTLIST_RELATIVE_THRESHOLDS = (0.5, 0.3, 0.7)
LOGIT_OFFSETS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)  # at 1, the prior is cancelled
LOGIT_MULTI_LABEL_OFFSETS = (0.0, 0.25)
LOGIT_THRESHOLDS = (0.0, -0.5, -1.0, -1.5, -2.0)
# In test documents, so that it counts only in a small back-test. Chosen on samples of 400 rows
# inside the training parts of the benchmark corpora.
FIRST_RULE_LEAD = 2
RARITY_SMOOTHING = 0.02  # shared among the labels' priors, so that no offset is infinite
MIN_PRIOR_DOCUMENTS = 200  # recent label shares rest on at least this many

# The back-test.
RECENCY_RATIO = 1.5  # each fold counts this many times as much as the one before
SELECTION_DOCUMENTS = 5000  # test documents that can tell two candidates apart
FORECAST_DOCUMENTS = 12_000  # test documents that a forecast rests on, where there are as many
MIN_FORECAST_FOLDS = 3
MAX_FOLD_SCORES = 8_000_000  # documents x labels; a larger test set is thinned, to bound memory
JACKKNIFE_STRETCHES = 10  # runs of consecutive documents, for the error of a difference
JACKKNIFE_GROUPS = 20  # interleaved groups of documents, for the error of a score

# The forecast. The constants down to the prior were chosen on four cut-off dates inside the
# training part of each benchmark corpus: see docs/forecasts.md.
LEARNING_CURVE_SHARE = 0.5  # of the measured slope, which is taken to go on
LATE_CHANGE_SHARE = 0.25  # of the change from a fold's first half to its second, likewise
HUBER_DELTA = 0.02  # a fold further than this from the others counts less
TREND_MIN_Z = 3  # a slope within this many standard errors is no trend
# The standard deviation between periods of a score near one half, and the degrees of freedom that
# it is pooled with.
PRIOR_DEVIATION = 0.025
PRIOR_DEGREES_OF_FREEDOM = 6
FORECAST_LEVEL = 0.9
MIN_SUBSET_SIZE = 20  # documents of a fold, to score its first month or its new texts

# Calibration.
DEFAULT_INVERSE_TEMPERATURE = 3.0  # suits an SVM's margins, where there is nothing to fit it on
CALIBRATION_DOCUMENTS = 3000  # older folds are added until there are this many
MAX_CALIBRATION_SCORES = 400_000  # documents x labels in a fold, to bound the time

# Reference statistics, which `monitor` judges against.
REFERENCE_DOCUMENTS = 2000
MAX_REFERENCE_SCORES = 1_500_000  # documents x labels in a fold, to bound the time
REFERENCE_STRETCHES = 3  # of each fold, between which the estimate's error is measured
MIN_ESTIMATE_ERROR = 0.02  # however well the back-test went
UNTESTED_ESTIMATE_ERROR = 0.15  # without a back-test

# The upper levels of a hierarchy.
LEVEL_THRESHOLDS = (0.3, 0.2, 0.45, 0.12, 0.65)  # of summed probabilities; a grid, as above
LEVEL_SHORTLIST_SIZE = 30
LEVEL_DOCUMENTS = 4000  # in each fold, to bound the time

# Routing.
USUAL_PRECISION = 0.9  # the one that `train` reports on
ROUTING_MIN_Z = 1.5  # precision must clear its target by this many standard errors
MAX_ROUTED_OOV_SHARE = 0.5  # a text with more unknown words always needs review
# For one label; these two were chosen on the same cut-off dates as the forecast's. No row passes
# whose own risk of error is over this many times the risk that was asked for.
LABEL_ROUTING_MIN_Z = 1.645
MAX_ROUTED_ERROR_RATIO = 3

# Updates: what may measure a model.
MIN_RANDOM_ROWS = 30  # fewer do not refresh the calibration or the forecast
PRIOR_SAMPLE_SIZE = 500  # this many new rows count as much as all that was measured before
MIN_WEIGHT_FOR_LEVELS = 2 / 3  # a batch that counts this much refits a hierarchy's upper levels
MAX_UPDATE_TEST_ROWS = 3000  # in each fold, to bound the time
MAX_NEW_LABEL_SHARE = 0.2  # past this, only a model that has learned the new labels is tested
TOO_GOOD_ERROR_RATIO = 0.5  # a batch with less of the forecast's errors is taken for copies

# Updates: a batch is lopsided if one label has this share of it, at this many times its usual
# odds; or if its label shares lie this far from the usual ones, in total variation distance.
LOPSIDED_SHARE = 0.8
LOPSIDED_ODDS_RATIO = 4
LOPSIDED_DISTANCE = 0.5
# The weight of such a batch's rows, and the most that one label's rows weigh together. Chosen on
# batches inside the training parts of cve_cwe, politician_tweets and tweet_topic.
LOPSIDED_ROW_WEIGHT = 0.15
LOPSIDED_LABEL_WEIGHT = 40
RARE_LABEL_ROWS = 30  # up to this many examples, a label's rows keep their whole weight

# Updates: agreement between a batch's labels and the model, as shares of the expected kappa.
SHUFFLED_AGREEMENT = 0.2
DOUBTFUL_AGREEMENT = 0.7
AGREEMENT_MIN_Z = 2.5
PROBABILITY_MIN_Z = 2.0
UNFAMILIAR_OOV_SHARE = 0.2  # with this many more unknown words, the model is no judge of a batch
RENAMED_REMNANT = 0.1  # an old label with under this share of a new one's rows has been replaced
MIN_RENAMED_ROWS = 5
