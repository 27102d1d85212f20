"""Checks of a batch's labels against a model: new, renamed, lopsided and shuffled ones."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from chronotext._data.labels import Labels
from chronotext._data.splits import alternating_folds
from chronotext._evaluation import constants
from chronotext._evaluation.decision import DecisionRule
from chronotext._evaluation.metrics import is_correct
from chronotext._evaluation.predictions import Predictions
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import first_copies
from chronotext._methods.base import FitContext
from chronotext._methods.plain import Plain
from chronotext._methods.shortlist import affordable
from chronotext._model.model import Model
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, pluralise, quoted

_PERMUTATIONS = 50
_NEW_LABELS_SHOWN = 5


def find_renamed(truth: Labels, predicted: Labels) -> dict[int, int]:
    """Return, for each new label, the old one that it seems to replace.

    That is the label which the model gives its rows most often, if the batch no longer uses it.
    """
    known, counts = len(predicted.names), truth.counts()
    renamed = {}
    for label in range(known, len(truth.names)):
        given = predicted.take(truth.row_indices[truth.ids == label]).counts()
        old = int(given.argmax())
        if given[old] and counts[old] < constants.RENAMED_REMNANT * counts[label]:
            renamed[label] = old
    return renamed if np.count_nonzero(counts) > 1 else {}


def check_new_labels(
    source: str, labels: Labels, known: tuple[str, ...], renamed: dict[int, int], closed: bool
) -> None:
    """Warn of the labels that the model lacks, or refuse them if its labels are `closed`."""
    new, counts = range(len(known), len(labels.names)), labels.counts()
    if not new:
        return

    def describe(label: int) -> str:
        name, remark = labels.names[label], ""
        if label in renamed and counts[label] >= constants.MIN_RENAMED_ROWS:
            remark = f", perhaps the new name of {quoted(known[renamed[label]])}"
        elif alike := difflib.get_close_matches(name, _with_same_digits(name, known), 1, 0.9):
            remark = f", spelled much like {quoted(alike[0])}"
        return f"{quoted(name)} ({pluralise(counts[label], 'row')}{remark})"

    shown = ", ".join(map(describe, new[:_NEW_LABELS_SHOWN]))
    more = ", and others" if len(new) > _NEW_LABELS_SHOWN else ""
    found = f"{source}: has {pluralise(len(new), 'label')} that the model lacks: {shown}{more}."
    if closed:
        raise ChronotextError(
            f"{found} Correct them, map them with {option('label_map')}, "
            f"or drop {option('closed_labels')}."
        )
    warn(
        f"{found} They are learned as new labels. {option('label_map')} would rename or merge "
        f"them, and {option('closed_labels')} refuse them."
    )


def _with_same_digits(name: str, others: tuple[str, ...]) -> list[str]:
    """Leave out codes such as CWE-90, which look like CWE-290 but are no misspelling of it."""
    digits = re.findall(r"\d+", name)
    return [other for other in others if re.findall(r"\d+", other) == digits]


def is_lopsided(labels: Labels, prior: Floats, renamed: dict[int, int]) -> bool:
    """Return whether the labels' shares are too far from `prior` to be those of a random sample."""
    from scipy.special import bdtrc

    targets = np.array([renamed.get(label, label) for label in range(len(labels.names))])
    counts = np.bincount(targets, labels.counts(), len(targets))
    prior = np.pad(prior, (0, len(counts) - len(prior)))
    if not counts.any():
        return False

    # One label has nearly every row, at odds that are far above its usual ones.
    top, size = int(counts.argmax()), len(labels)
    share, usual = min(counts[top] / size, 1), prior[top]
    raised = share * (1 - usual) >= constants.LOPSIDED_ODDS_RATIO * usual * (1 - share)
    by_chance = bdtrc(min(int(counts[top]), size) - 1, size, prior).sum()
    if share >= constants.LOPSIDED_SHARE and raised and (by_chance < 0.05 or not usual):
        return True

    # Or the total variation distance is large, beyond what sampling alone gives.
    shares, usual_shares = counts / counts.sum(), prior / prior.sum()
    noise = np.sqrt(2 / np.pi * usual_shares * (1 - usual_shares) / counts.sum())
    noise = np.minimum(noise, 2 * usual_shares)
    distance = (np.abs(shares - usual_shares).sum() - noise.sum()) / 2
    return bool(size >= constants.MIN_RANDOM_ROWS and distance > constants.LOPSIDED_DISTANCE)


class _Agreement(NamedTuple):
    """Cohen's kappa between a batch's labels and a model's predictions."""

    observed: float
    expected: float  # as the model's own probabilities promise
    chance: float  # what shuffled labels would seldom exceed

    @property
    def falls_short(self) -> bool:
        return bool(self.chance) and self.expected - self.observed >= self.chance

    def __str__(self) -> str:
        return f"at a kappa of {self.observed:.2f}, where {self.expected:.2f} is expected"


def refuse_shuffled(source: str, dataset: Dataset, model: Model) -> None:
    """Refuse labels that have nothing to do with their texts.

    Labels that have changed their meaning also disagree with the model. But they can still be
    predicted, from the model's answers or from the batch's own texts. Shuffled labels cannot.
    """
    dataset = _sample(dataset, model)
    if model.oov_shares(dataset).mean() > model.lexicon.oov_rate + constants.UNFAMILIAR_OOV_SHARE:
        return
    predictions = model.predict(dataset)
    kappa = _measure(dataset.labels, predictions)
    limit = max(constants.SHUFFLED_AGREEMENT * kappa.expected, kappa.chance)
    unrelated = kappa.falls_short and -kappa.chance < kappa.observed < limit < kappa.expected
    if (
        unrelated
        and _probabilities_fall_short(dataset.labels, predictions)
        and _best_cross_validated(dataset, predictions.labels) < limit
    ):
        raise ChronotextError(
            f"{source}: its labels do not go with its texts, as if they were shuffled by sorting "
            f"one column alone. They agree with the model {kappa}, and cannot be learned from the "
            f"batch either. Check the file, or pass {option('force', True)}."
        )


def warn_of_disagreement(source: str, dataset: Dataset, model: Model) -> None:
    """Warn if the labels agree with the model far less than its probabilities promise."""
    dataset = _sample(dataset, model)
    kappa = _measure(dataset.labels, model.predict(dataset))
    if kappa.falls_short and kappa.observed < constants.DOUBTFUL_AGREEMENT * kappa.expected:
        warn(
            f"{source}: its labels agree with the model {kappa}. Either the labels have changed, "
            "or many are wrong, and then the updated model is worse. Check a few rows."
        )


def _sample(dataset: Dataset, model: Model) -> Dataset:
    return dataset.thin_to(min(constants.MAX_UPDATE_TEST_ROWS, model.batch_size))


def _shuffles(labels: Labels) -> Iterator[Labels]:
    random = np.random.default_rng(0)
    return (labels.take(random.permutation(len(labels))) for _ in range(_PERMUTATIONS))


def _probabilities_fall_short(truth: Labels, predictions: Predictions) -> bool:
    """Return whether the labels are about as likely on others' texts as on their own.

    A model that nearly always gives one label has a noisy kappa, but still ranks the texts well.
    """
    by_chance = np.array([*map(predictions.total_probability, _shuffles(truth))])
    observed = predictions.total_probability(truth) - by_chance.mean()
    expected = np.square(predictions.probabilities).sum()
    expected -= np.square(predictions.expected_support).sum() / len(truth)
    noise = constants.PROBABILITY_MIN_Z * by_chance.std()
    limit = max(constants.SHUFFLED_AGREEMENT * expected, noise)
    return bool(observed <= min(limit, expected - noise))


def _measure(truth: Labels, predictions: Predictions) -> _Agreement:
    predicted = predictions.labels
    promised = predictions.expected_counts.true_positives.sum()
    noise = round(float(np.std([_agreement(each, predicted) for each in _shuffles(truth)])), 9)
    return _Agreement(
        observed=_agreement(truth, predicted),
        expected=_kappa(promised, predictions.expected_support, predicted),
        chance=constants.AGREEMENT_MIN_Z * noise,
    )


def _agreement(truth: Labels, predicted: Labels) -> float:
    return _kappa(is_correct(truth, predicted).sum(), truth.counts(), predicted)


def _kappa(correct: float, support: Floats | Ints, predicted: Labels) -> float:
    """Return micro F1, rescaled so that chance gives 0. For one label, that is Cohen's kappa."""
    counts = predicted.counts()
    width = min(len(counts), len(support))
    by_chance = counts[:width] @ support[:width] / len(predicted)
    return float((correct - by_chance) / max((counts.sum() + support.sum()) / 2 - by_chance, 1e-9))


def _best_cross_validated(dataset: Dataset, predicted: Labels) -> float:
    """Return the kappa of a model fitted on half the batch: on its texts, or on the old answers."""
    answers = pl.Series([" ".join(f"label{i}" for i in ids) for ids in _id_lists(predicted)])
    from_answers = Dataset.from_texts(answers, dataset.days).with_labels(dataset.labels)
    folds = alternating_folds(first_copies(dataset))
    if not folds:
        return 0.0
    # Balanced, or weak evidence would only ever give the commonest label.
    method = affordable(Plain(features="words", balance=1.0), dataset.labels)
    context = FitContext("micro_f1")
    rule = replace(DecisionRule.above(0, dataset.labels), min_labels=1)

    def kappa(inputs: Dataset) -> float:
        halves = [(inputs.take(fold.train), inputs.take(fold.test)) for fold in folds]
        tested = [method.fit(train, context).test(train, test, rule) for train, test in halves]
        return float(np.mean([_agreement(fold.truth, fold.predicted) for fold in tested]))

    # A label column that is sorted alone follows the dates, which the texts give away too. So the
    # texts count only if they tell more than the label of the row before.
    order = np.lexsort((dataset.rows, dataset.days))
    from_neighbours = _agreement(dataset.labels.take(order[1:]), dataset.labels.take(order[:-1]))
    from_texts = kappa(dataset)
    return max(kappa(from_answers), from_texts if from_texts > from_neighbours else 0.0)


def _id_lists(labels: Labels) -> list[Ints]:
    return np.split(labels.ids, labels.indptr[1:-1])
