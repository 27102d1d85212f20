"""Dates on which the practice of labelling changed: a label was renamed, merged or split.

A classifier of the newest documents groups all documents by today's labels. Where a group's given
label turns from an old one to today's, that is a candidate. It is confirmed if a classifier from
either side of the date mislabels the other side in the matching way. So a topic that merely ends
or begins is no change of practice.
"""

import datetime
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy
from scipy.stats import fisher_exact

from chronotext._data.dates import date_of
from chronotext._data.labels import Labels
from chronotext._data.splits import cross_validation_folds, evenly_spaced, newest_rows
from chronotext._features.dataset import Dataset
from chronotext._methods.base import FitContext, batch_size
from chronotext._methods.plain import Plain
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.parallel import chunks
from chronotext._utils.progress import task
from chronotext._utils.serialisation import json_keys

# All are set by hand.
_MODEL = Plain(c=0.3, emphasis=0.4, balance=1.0)  # balanced, so that rare labels are predicted
_RECENT_SHARES = 0.25, 0.05  # of the documents, which define today's practice
_FOLDS = 3
_MIN_ROWS = 10  # of the old label before the date, and of the new one after it
_MIN_G = 20  # the likelihood-ratio statistic of a candidate's change point
_MIN_FALL = 4  # the factor by which the old label's share of the group falls
_MIN_ODDS_RATIO, _MAX_P = 3, 1e-4  # of each of the two confirming tests
# Where one label all but ends just as the other begins, the texts need only not contradict it.
_HANDOVER_SHARE, _HANDOVER_ODDS_RATIO, _HANDOVER_P = 0.1, 1.3, 0.01
_MIN_RENAME_RECALL = 0.7  # of the old rows, as a share of the recall of the new label's own rows
_MAX_CANDIDATES = 30
_MAX_ROWS_PER_CLASS = 4000
_MAX_RECENT_ROWS = 20_000

_OLD, _NEW, _OTHER = range(3)


@json_keys("old", "new", "date", "documents", "renamed")
@dataclass(frozen=True)
class LabelChange:
    """A date from which documents that used to get one label get another.

    Attributes
    ----------
    old : str
        The earlier label.
    new : str
        The label that such documents have had since.
    date : datetime.date
        The first day of the new practice.
    documents : int
        The number of earlier documents that would get the new label today.
    renamed : bool
        Whether the new label took the place of the old one altogether.
    """

    old: str
    new: str
    date: datetime.date
    documents: int
    renamed: bool


@dataclass(frozen=True, eq=False)
class CurrentLabels:
    """Every document's labels under today's practice."""

    labels: Labels
    outdated_probability: Floats  # 0 where the labels are as they were given
    changes: list[LabelChange]


@dataclass(frozen=True)
class _Candidate:
    g: float
    old: int
    new: int
    row: int  # the first of the new practice


def current_labels(dataset: Dataset, context: FitContext) -> CurrentLabels:
    """Find the changes of practice, and bring the earlier documents' labels up to date."""
    labels = dataset.labels
    ids, probability = labels.ids.copy(), np.zeros(len(dataset))
    changes = []
    candidates = _find_candidates(dataset, context) if dataset.dated else []
    confirmed = []
    with task("Looking for changes of practice", len(candidates)) as advance:
        for candidate in candidates:
            if outcome := _confirm(dataset, candidate, context):
                confirmed.append((candidate, *outcome))
            advance(1)
    # In date order, so that a label that was renamed twice ends with its last name.
    for candidate, is_outdated, confidence, renamed in sorted(confirmed, key=lambda c: c[0].row):
        if renamed:
            is_outdated = np.arange(len(dataset)) < candidate.row
        entries = is_outdated[labels.row_indices] & (ids == candidate.old)
        if not renamed:
            entries &= labels.ids == candidate.old
        if entries.any():
            ids[entries] = candidate.new
            probability[labels.row_indices[entries]] = confidence
            changes.append(
                LabelChange(
                    old=labels.names[candidate.old],
                    new=labels.names[candidate.new],
                    date=date_of(dataset.days[candidate.row]),
                    documents=int(entries.sum()),
                    renamed=renamed,
                )
            )
    # A document may now have one label twice.
    current = Labels.from_lists(replace(labels, ids=ids).to_lists(), labels.multi_label)
    return CurrentLabels(current.reindex(labels.names), probability, changes)


def _find_candidates(dataset: Dataset, context: FitContext) -> list[_Candidate]:
    """Return the strongest change points in the groups that today's classifiers form."""
    labels, days = dataset.labels, dataset.days
    best: dict[tuple[int, int], _Candidate] = {}
    for share in _RECENT_SHARES:
        recent = np.arange(len(dataset))[newest_rows(days, share)]
        if len(recent) < _FOLDS * _MIN_ROWS:
            continue
        training = recent[evenly_spaced(len(recent), _MAX_RECENT_ROWS)]
        predicted = _cross_predict(dataset, training, context)
        for new in np.unique(predicted[predicted >= 0]).tolist():
            rows = np.flatnonzero(predicted == new)
            group = labels.take(rows)
            has_new = _has_label(group, new)
            counts = group.take(~has_new).counts()
            for old in np.flatnonzero(counts >= _MIN_ROWS).tolist():
                has_old = _has_label(group, old)
                either = has_old != has_new
                g, position = _change_point(has_old[either], days[rows[either]])
                if g >= _MIN_G and g > (best[old, new].g if (old, new) in best else 0):
                    row = _refine(labels, days, old, new, rows[either][[position - 1, position]])
                    best[old, new] = _Candidate(g, old, new, row)
    return sorted(best.values(), key=lambda candidate: -candidate.g)[:_MAX_CANDIDATES]


def _change_point(is_old: Mask, days: Ints, min_fall: float = _MIN_FALL) -> tuple[float, int]:
    """Return the G statistic of the likeliest fall in a Bernoulli rate, and the first row after."""
    before = np.flatnonzero(np.diff(days)) + 1
    after = len(days) - before
    old_before: Ints = np.cumsum(is_old, dtype=np.int64)[before - 1]
    old_after = is_old.sum() - old_before
    falls = old_before / before >= min_fall * old_after / after
    if not falls.any():
        return 0.0, 0
    split = _log_likelihood(old_before, before) + _log_likelihood(old_after, after)
    g = 2 * np.where(falls, split - _log_likelihood(is_old.sum(), len(days)), 0)
    return float(g.max()), int(before[g.argmax()])


def _log_likelihood(successes: Ints | np.integer, trials: Ints | int) -> Floats:
    rate = successes / trials
    return np.asarray(xlogy(successes, rate) + xlogy(trials - successes, 1 - rate))


def _refine(labels: Labels, days: Ints, old: int, new: int, bounds: Ints) -> int:
    """Place a change between two rows of its group, by all the rows there with either label."""
    last_old, first_new = bounds.tolist()
    rows = np.arange(last_old, first_new + 1)
    has_old, has_new = _has_label(labels.take(rows), old), _has_label(labels.take(rows), new)
    either = has_old != has_new
    _, position = _change_point(has_old[either], days[rows[either]], min_fall=1)
    return int(np.searchsorted(days, days[rows[either][position] if position else first_new]))


def _confirm(
    dataset: Dataset, candidate: _Candidate, context: FitContext
) -> tuple[Mask, float, bool] | None:
    """Return the outdated rows, the confidence, and whether it is a rename; None if no change."""
    has_old = _has_label(dataset.labels, candidate.old)
    has_new = _has_label(dataset.labels, candidate.new)
    classes = np.where(has_old == has_new, _OTHER, np.where(has_old, _OLD, _NEW)).astype(np.int32)
    is_later = np.arange(len(dataset)) >= candidate.row
    old_before, old_after = (classes == _OLD) & ~is_later, (classes == _OLD) & is_later
    new_before, new_after = (classes == _NEW) & ~is_later, (classes == _NEW) & is_later
    if min(old_before.sum(), new_after.sum()) < _MIN_ROWS:
        return None
    three = Labels(("old", "new", "other"), np.arange(len(dataset) + 1), classes, multi_label=False)
    dataset = dataset.with_labels(three)
    # Each label's share on the wrong side of the date, against its share on the right side.
    remaining = (old_after.sum() + 0.5) / is_later.sum() / old_before[~is_later].mean()
    premature = new_before[~is_later].mean() / new_after[is_later].mean()
    min_odds_ratio, max_p = float(_MIN_ODDS_RATIO), _MAX_P
    if max(remaining, premature) <= _HANDOVER_SHARE:
        min_odds_ratio, max_p = _HANDOVER_ODDS_RATIO, _HANDOVER_P

    def is_confused(is_taken: Mask, across: Mask, within: Mask, others: Mask) -> bool:
        """Whether the rows across the date are taken for the label far more than is usual."""
        control = within if within.sum() >= _MIN_ROWS else others
        table = np.array([np.bincount(is_taken[rows], minlength=2) for rows in (control, across)])
        odds = (table[:, 1] + 0.5) / (table[:, 0] + 0.5)
        p = fisher_exact(table, alternative="greater").pvalue
        return bool(odds[1] >= min_odds_ratio * odds[0] and p < max_p)

    is_other = classes == _OTHER
    looks_old = _cross_predict(dataset, _class_sample(classes, ~is_later), context) == _OLD
    if not is_confused(looks_old, new_after, new_before, is_other & is_later):
        return None
    looks_new = _cross_predict(dataset, _class_sample(classes, is_later), context) == _NEW
    if not is_confused(looks_new, old_before, old_after, is_other & ~is_later):
        return None

    recall = looks_new[old_before].mean() / max(looks_new[new_after].mean(), 1e-9)
    if remaining * _MIN_FALL <= 1 and recall >= _MIN_RENAME_RECALL:
        return old_before, float(1 - remaining), True
    # Of the old rows that look new, as many would look so by mistake as do after the date.
    by_mistake = (looks_new[old_after].sum() + 0.5) / (old_after.sum() + 1)
    excess = max(1 - by_mistake / looks_new[old_before].mean(), 0)
    precision = new_after[looks_new & is_later].sum() / max((looks_new & is_later).sum(), 1)
    return old_before & looks_new, float(max(excess, 1 - remaining) * precision), False


def _class_sample(classes: Ints, available: Mask) -> Ints:
    """Return the available rows, with each class thinned evenly over time."""
    by_class = [np.flatnonzero(available & (classes == each)) for each in (_OLD, _NEW, _OTHER)]
    thinned = [rows[evenly_spaced(len(rows), _MAX_ROWS_PER_CLASS)] for rows in by_class]
    return np.sort(np.concatenate(thinned))


def _cross_predict(dataset: Dataset, training: Ints, context: FitContext) -> Ints:
    """Return each row's best label by a model of the `training` rows that did not see it.

    It is -1 for a document with no known word.
    """
    predicted = np.full(len(dataset), -1)
    is_training = np.isin(np.arange(len(dataset)), training)
    for train_rows, test_rows in cross_validation_folds(len(dataset), _FOLDS, context.seed):
        train = dataset.take(train_rows[is_training[train_rows]])
        if not len(train.labels.ids):
            continue
        scorer, is_learned = _MODEL.fit(train, context), train.labels.counts() > 0
        for part in chunks(len(test_rows), batch_size(len(is_learned))):
            scores = scorer.scores(dataset.take(test_rows[part]))
            best = np.where(is_learned, scores, -np.inf).argmax(1)
            predicted[test_rows[part]] = np.where(np.isnan(scores[:, 0]), -1, best)
    return predicted


def _has_label(labels: Labels, label: int) -> Mask:
    has = np.zeros(len(labels), np.bool_)
    has[labels.row_indices[labels.ids == label]] = True
    return has
