"""The constants of fine-tuning. They are set by hand, unless a comment says otherwise."""

# The learning rate suits a network of this width, and falls with the width to this power.
LEARNING_RATE, REFERENCE_WIDTH, WIDTH_EXPONENT = 1e-4, 384, 1.5
HEAD_LEARNING_RATE = 1e-3
UPDATE_RATE_SHARE = 0.5  # `update` has no earlier documents to hold the network in place
WARM_UP_STEPS = 20
MAX_GRADIENT_NORM = 1.0
FROZEN_SHARE_ON_CPU = 0.5
AVERAGED_STEPS = 60  # the minimum length of the moving average of the weights
REPLAY_POOL = 10  # the earlier documents that a stage draws from, for each new one

# Training never stops before MIN_STEPS. A small dataset gets more epochs to reach that number.
EPOCHS, MAX_EPOCHS, MIN_STEPS = 3, 20, 150
MIN_STEPS_BETWEEN_CHECKS, MAX_STEPS_BETWEEN_CHECKS = 30, 500  # otherwise half an epoch
MIN_IMPROVEMENT = 0.005  # as a share of the loss
MAX_VALIDATION_SIZE = 2000

# The head is first fitted alone, as a logistic regression on the untuned vectors.
HEAD_DOCUMENTS = 2000
HEAD_PENALTY = 0.5  # times the squared weights, for vectors of unit spread
FIRST_HEAD_SCALE = 0.25  # chosen inside the training parts of four corpora
UNSEEN_LABEL_BIAS = -20.0
# When a label is added, synthetic vectors stand in for the earlier documents. These are the
# documents that estimate the labels' mean vectors, and the number of synthetic vectors.
MEAN_DOCUMENTS, STAND_INS = 200, 2000

# Quantising is given up if the logits move by more than this share of their spread.
MAX_QUANTISATION_ERROR, QUANTISATION_DOCUMENTS = 0.15, 48

# Bounds on time and memory, which change no score.
MAX_KEPT_BYTES = 2**30  # of the frozen layers' output
SECONDS_BETWEEN_CHECKPOINTS = 60
