"""How rows came to be labelled, which decides whether they may teach and measure a model.

The columns that `predict` and `select` write say so where they were kept. Otherwise the evidence
does: the model's unchecked answers show no errors where its probabilities promise many, and a
review queue lacks the confident rows that a random sample would have.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, get_args

import numpy as np
import polars as pl

from chronotext._data.labels import Labels
from chronotext._data.values import as_text
from chronotext._evaluation import constants
from chronotext._evaluation.metrics import DocumentCounts
from chronotext._evaluation.predictions import Predictions
from chronotext._evaluation.routing import PrecisionCurve
from chronotext._utils.arrays import Floats, Ints, Mask, Rows
from chronotext._utils.errors import ChronotextError, check_choice
from chronotext._utils.messages import option
from chronotext._utils.serialisation import State, check_stored, stored_array

# The column in which `select` says why it took a row, and what it says.
PICKED_AS, RANDOM, INFORMATIVE = "picked_as", "random", "informative"
# The columns in which `predict` says whether and why a row needs review.
NEEDS_REVIEW, REVIEW_REASON, REVIEW_CHANCE = "needs_review", "review_reason", "review_chance"

StatedOrigin = Literal["random", "review", "picked"]


class Origin(IntEnum):
    """How a row got its label. Model files hold these numbers."""

    RANDOM = 0  # every document was labelled, or a random sample: teaches and measures
    SPOT_CHECKED = 1  # a review queue with its spot checks: teaches, and measures when weighted
    REVIEW = 2  # chosen by its confidence: teaches and calibrates
    PICKED = 3  # chosen in any other way: only teaches
    UNCHECKED = 4  # the model's own answer: neither teaches nor measures

    @classmethod
    def counts(cls, origins: Ints) -> dict[str, int]:
        """Return the number of rows of each origin that occurs, by its name."""
        counts = {origin.name.lower(): int((origins == origin).sum()) for origin in cls}
        return {name: count for name, count in counts.items() if count}


@dataclass(frozen=True, eq=False)
class Marks:
    """What the columns of `predict` and `select` say of each row."""

    is_drawn: Mask  # at random, by `select`
    is_informative: Mask
    is_passed: Mask  # without review
    review_chance: Floats  # of a row that went to review, and otherwise 0

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Marks":
        picked_as = _column(table, PICKED_AS).to_numpy()
        flags, reasons = _column(table, NEEDS_REVIEW), _column(table, REVIEW_REASON)
        in_review = (flags.is_in(["true", "1"]) | (reasons != "")).to_numpy()
        chances = _column(table, REVIEW_CHANCE).str.replace(",", ".")
        stated = np.nan_to_num(chances.cast(pl.Float64, strict=False).to_numpy(), nan=1).clip(0, 1)
        # A spreadsheet may have translated "false", but the chance of review is a number.
        is_passed = (flags.is_in(["false", "0"]).to_numpy() | (stated < 1)) & ~in_review
        return cls(picked_as == RANDOM, picked_as == INFORMATIVE, is_passed, stated * in_review)

    @classmethod
    def none(cls, count: int) -> "Marks":
        unmarked = np.zeros(count, np.bool_)
        return cls(unmarked, unmarked, unmarked, np.zeros(count))

    @classmethod
    def concatenate(cls, parts: Sequence["Marks"]) -> "Marks":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: Rows) -> "Marks":
        return Marks(*(column[rows] for column in vars(self).values()))

    @property
    def is_queued(self) -> Mask:
        return np.asarray(self.review_chance == 1)

    @property
    def is_spot_check(self) -> Mask:
        return (self.review_chance > 0) & (self.review_chance < 1)

    def sampling_weights(self, labelled: Mask) -> Floats:
        """Return one over each reviewed row's chance of having a label, and 0 for other rows.

        The rows in review that nobody labelled count too, so a half-done queue biases nothing.
        All weights are 0 unless both the queue and the spot checks have labels.
        """
        weights = np.zeros(len(labelled))
        for stratum in (self.is_queued, self.is_spot_check):
            if (done := stratum & labelled).any():
                weights[done] = stratum.sum() / done.sum() / self.review_chance[done]
            elif stratum.any() or not (self.is_passed.any() and self.is_spot_check.any()):
                return np.zeros(len(labelled))
        return weights


@dataclass(frozen=True, eq=False)
class Agreement:
    """Whether each row's labels are the model's answer, and how likely that was."""

    confidence: Floats
    error_chance: Floats  # that the true labels differ from the answer, by the probabilities
    agrees: Mask

    @classmethod
    def of(cls, truth: Labels, predictions: Predictions, tested: PrecisionCurve) -> "Agreement":
        """Compare labels with answers. Errors count as promised only as far as `tested` had any."""
        expected = predictions.expected_counts
        observed = DocumentCounts.observed(
            truth.reindex(predictions.labels.names), predictions.labels
        )
        errors = np.maximum(expected.predicted, expected.support) - expected.true_positives
        agrees = observed.true_positives == observed.sizes
        return cls(predictions.confidence, errors.clip(0, 0.9) * tested.proven_error_share, agrees)

    @classmethod
    def empty(cls) -> "Agreement":
        return cls(np.zeros(0), np.zeros(0), np.zeros(0, np.bool_))

    @classmethod
    def concatenate(cls, parts: Sequence["Agreement"]) -> "Agreement":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.agrees)

    def take(self, rows: Rows) -> "Agreement":
        return Agreement(*(column[rows] for column in vars(self).values()))

    def followed_by(self, later: "Agreement") -> "Agreement":
        """Return `later`, after as many of these rows as it takes to judge a batch."""
        missing = max(constants.ORIGIN_ROWS - len(later), 0)
        return Agreement.concatenate([self.take(slice(max(len(self) - missing, 0), None)), later])

    @property
    def unchecked_evidence(self) -> Floats:
        """Each row's log-likelihood ratio for an unchecked answer, against a person's label."""
        unchecked, checked = constants.UNCHECKED_ERROR_RATIO, constants.CHECKED_ERROR_RATIO
        if_agrees = np.log((1 - unchecked * self.error_chance) / (1 - checked * self.error_chance))
        return np.where(self.agrees, if_agrees, np.log(unchecked / checked))

    def state(self) -> State:
        return {"rows": np.array([*vars(self).values()], np.float32)}

    @classmethod
    def from_state(cls, state: State) -> "Agreement":
        rows = stored_array(state, "rows", np.float32, 3, None).astype(float)
        check_stored(((rows >= 0) & (rows <= 1)).all(), "recent rows")
        return cls(rows[0], rows[1], rows[2] > 0)


def stated_origin(origin: StatedOrigin | None, hand_picked: bool = False) -> StatedOrigin | None:
    """Return the origin that the user's options state, if any."""
    check_choice("origin", origin, get_args(StatedOrigin))
    if hand_picked and origin not in (None, "picked"):
        raise ChronotextError(
            f"{option('hand_picked', True)}: contradicts {option('origin', origin)}. Pass one."
        )
    return "picked" if hand_picked else origin


def judge_origins(
    agreement: Agreement,
    marks: Marks,
    sampling_weights: Floats,
    usual_confidences: Floats,
    stated: StatedOrigin | None = None,
    earlier: Agreement | None = None,
) -> tuple[Ints, Floats]:
    """Return each labelled row's `Origin`, and its weight as a sample of all new documents.

    `usual_confidences` is a histogram from 0 to 1 of the confidence in such a sample. Where the
    rows are too few to tell, the `earlier` ones of the same team add their evidence.
    """
    origins = np.full(len(agreement), Origin.RANDOM)
    if stated == "random":
        return origins, np.ones(len(origins))
    earlier = earlier or Agreement.empty()
    is_unchecked = _left_unchecked(agreement, marks, earlier)
    is_open = ~(marks.is_drawn | marks.is_informative)
    rows, was_routed = agreement.take(is_open), marks.is_passed | (marks.review_chance > 0)
    if stated == "review" or is_unchecked.any():
        is_review = True
    elif was_routed.any() and not marks.is_passed.any():
        # A queue is a random sample only if nothing could pass.
        is_review = bool(marks.is_spot_check.any()) or _has_unusual_mean(rows, usual_confidences)
    else:
        is_review = _is_chosen_by_confidence(rows, earlier, usual_confidences)
    if is_review:
        origins[is_open] = np.where(sampling_weights[is_open], Origin.SPOT_CHECKED, Origin.REVIEW)
        # A row that passed and was corrected was chosen for its error. Without the marks, so may
        # any row have been.
        origins[marks.is_passed | (is_unchecked.any() and not was_routed.any())] = Origin.PICKED
    origins[marks.is_informative | (stated == "picked")] = Origin.PICKED
    origins[is_unchecked & agreement.agrees] = Origin.UNCHECKED
    return origins, np.where(
        origins == Origin.SPOT_CHECKED, sampling_weights, origins == Origin.RANDOM
    )


def look_alike(earlier: Agreement, rows: Agreement, usual: Floats, are_unchecked: bool) -> bool:
    """Return whether `earlier` rows lean the way in which `rows` are no random sample."""
    if are_unchecked:
        return bool(
            earlier.unchecked_evidence[earlier.confidence >= _likeliest_cut(rows)].sum() > 0
        )
    if not (_has_unusual_mean(earlier, usual) and _has_unusual_mean(rows, usual)):
        return False
    own, before = (_missing_evidence(each, usual) for each in (rows, earlier))
    return bool(before.ravel()[own.argmax()] > 0)


def _left_unchecked(rows: Agreement, marks: Marks, earlier: Agreement) -> Mask:
    """Mark the rows that nobody checked: those that passed, or all from some confidence up."""
    if marks.is_passed.any() or marks.review_chance.any():
        is_sure, presumed = marks.is_passed, constants.PASSED_EVIDENCE
    else:
        is_sure, presumed = rows.confidence >= _likeliest_cut(rows), 0.0
    own = rows.unchecked_evidence[is_sure].sum()
    pooled = earlier.followed_by(rows.take(marks.review_chance == 0))
    together = pooled.unchecked_evidence[pooled.confidence >= _likeliest_cut(pooled)].sum()
    is_decisive = own + presumed >= constants.DECISIVE_UNCHECKED_EVIDENCE
    is_shown = own > 0 and together + presumed >= constants.UNCHECKED_EVIDENCE
    return np.asarray(is_sure & (is_decisive or is_shown))


def _likeliest_cut(rows: Agreement) -> float:
    """Return the confidence from which the rows look most like unchecked answers.

    The very surest rows alone do not count: they are often better than their probabilities say.
    """
    order = np.argsort(-rows.confidence, kind="stable")
    promised, evidence = rows.error_chance[order].cumsum(), rows.unchecked_evidence[order].cumsum()
    matters = promised >= constants.MIN_HIDDEN_ERRORS * len(rows)
    matters &= np.diff(rows.confidence[order], append=-1) < 0
    if not matters.any():
        return np.inf
    return float(rows.confidence[order[matters][evidence[matters].argmax()]])


def _is_chosen_by_confidence(rows: Agreement, earlier: Agreement, usual: Floats) -> bool:
    """Return whether the sure rows or the unsure ones are missing, more than drift explains."""
    if not _has_unusual_mean(rows, usual):
        return False
    own, pooled = (_missing_evidence(each, usual) for each in (rows, earlier.followed_by(rows)))
    return bool((np.maximum(own, pooled * (own > 0)) >= constants.SELECTION_EVIDENCE).any())


def _has_unusual_mean(rows: Agreement, usual: Floats) -> bool:
    if not (len(rows) and usual.any()):
        return False
    mean = np.average((np.arange(len(usual)) + 0.5) / len(usual), weights=usual)
    return bool(abs(rows.confidence.mean() - mean) > constants.MIN_SELECTION_EFFECT)


def _missing_evidence(rows: Agreement, usual: Floats) -> Floats:
    """Return log-likelihood ratios for too few rows above each confidence, and too few below."""
    from scipy.special import rel_entr

    bins = np.minimum((rows.confidence * len(usual)).astype(int), len(usual) - 1)
    below = np.bincount(bins, minlength=len(usual)).cumsum() / len(rows)
    usually_below = usual.cumsum() / usual.sum()
    found, expected = np.array([1 - below, below]), np.array([1 - usually_below, usually_below])
    expected = expected.clip(0, 1 - constants.MIN_SELECTED_SHARE)
    least = expected / (expected + constants.DRIFT_ODDS_RATIO * (1 - expected))
    divergence = rel_entr(found, least) + rel_entr(1 - found, 1 - least)
    return np.asarray(len(rows) * np.where(found < least, divergence, 0))


def _column(table: pl.DataFrame, name: str) -> pl.Series:
    """Return the column in lower case, or empty cells. The last of `name`, `name_2`... counts."""
    found = [each for each in table.columns if re.fullmatch(rf"{name}(_\d+)?", each)]
    if not found:
        return pl.repeat("", len(table), eager=True)
    return as_text(table[found[-1]]).fill_null("").str.strip_chars().str.to_lowercase()
