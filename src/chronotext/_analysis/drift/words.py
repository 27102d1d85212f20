"""The words that rose, fell or changed label between the first and the last third of the time."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr, xlogy

from chronotext._analysis.drift import constants
from chronotext._analysis.drift.dataset import PeriodDataset, Sparse, group_sums
from chronotext._analysis.drift.word_results import (
    LabelWords,
    MovedTerm,
    TrendingTerm,
    Words,
    WordUse,
    excerpt,
)
from chronotext._data.dates import date_of
from chronotext._data.splits import without_thin_periods
from chronotext._evaluation.metrics import ratio
from chronotext._features.vocabulary import MIN_DF
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.parallel import chunks, parallel_map

_EARLY, _MIDDLE, _LATE = range(3)
_TERMS_PER_CHUNK = 4096
_EXAMPLE_CONTEXT = 60  # characters to each side of the word


class _LabelChanges(NamedTuple):
    """For each term, its early and its late label. A z-score of 0 means that it did not move."""

    z_scores: Floats
    old_labels: Ints
    new_labels: Ints


def moving_words(data: PeriodDataset) -> Words:
    """Return the words that change more than any word does under any shuffle of the dates."""
    filled = np.unique(data.period_ids)
    third = max(round(len(filled) / 3), 1)
    early, late = filled[:third], filled[-third:]
    period_eras = np.full(len(data.periods), _MIDDLE)
    period_eras[early], period_eras[late] = _EARLY, _LATE
    eras = period_eras[data.period_ids]
    shuffles = [period_eras[period_ids] for period_ids in data.shuffles()]
    terms = _TermMatrix(data, eras)

    growth = terms.growth(eras)
    growth_shuffled = float(max(np.abs(terms.growth(each)).max(initial=0) for each in shuffles))
    rising, falling = _strongest(growth, growth_shuffled), _strongest(-growth, growth_shuffled)
    changed_terms = change_shuffled = None
    if data.labels.names:
        changes, *null = parallel_map(terms.label_changes, [eras, *shuffles], "Following words")
        change_shuffled = float(max(each.z_scores.max(initial=0) for each in null))
        changed = _strongest(changes.z_scores, max(change_shuffled, constants.MIN_LABEL_CHANGE_Z))
        changed_terms = [terms.moved_term(column, changes) for column in changed]
    return Words(
        periods=data.periods.names,
        early=data.periods.span_name(early[0], early[-1] + 1),
        late=data.periods.span_name(late[0], late[-1] + 1),
        rising_terms=[terms.term(column, growth[column], _LATE) for column in rising],
        falling_terms=[terms.term(column, -growth[column], _EARLY) for column in falling],
        changed_terms=changed_terms,
        growth_shuffled=growth_shuffled,
        change_shuffled=change_shuffled,
    )


def label_words(data: PeriodDataset) -> dict[str, LabelWords]:
    """Return the top terms, and the rising and falling words, of each common label."""
    labels, names = data.labels, data.periods.names
    frequencies = group_sums(data.presence, data.period_ids, len(names))
    unlabelled = data.without_labels()

    def study(label: int) -> LabelWords:
        has_label = labels.has(label)
        own = data.take(has_label)
        own_frequencies = group_sums(own.presence, own.period_ids, len(names))
        # Stray documents would make poor lists, so the fullest periods are shown.
        fullest = np.argsort(-own.period_sizes, kind="stable")[: constants.TOP_TERM_PERIODS]
        top_terms = {
            names[period]: _distinctive_terms(
                data,
                own_frequencies[[period]],
                frequencies[[period]],
                own_size=own.period_sizes[period],
                size=data.period_sizes[period],
            )
            for period in np.sort(fullest)
        }
        full = unlabelled.take(without_thin_periods(has_label, data.period_ids, data.periods))
        return LabelWords(
            label=labels.names[label],
            documents=len(own),
            span=data.periods.span_name(own.period_ids[0], own.period_ids[-1] + 1),
            top_terms={period: terms for period, terms in top_terms.items() if terms},
            trends=moving_words(full) if np.count_nonzero(full.period_sizes) > 1 else None,
        )

    occurring = np.flatnonzero(labels.counts()[: constants.MAX_LABELS]).tolist()
    studied = parallel_map(study, occurring, "Following each label's words")
    return {each.label: each for each in sorted(studied, key=lambda each: -each.documents)}


def _distinctive_terms(
    data: PeriodDataset, own_frequencies: Sparse, frequencies: Sparse, own_size: int, size: int
) -> list[str]:
    """Return the words that a label overuses within a period, ranked by the G statistic."""
    terms, inside = own_frequencies.indices, own_frequencies.data.astype(float)
    overall = frequencies.toarray()[0, terms]
    # The table of (with the label, without) x (with the word, without) x words.
    observed = np.array(
        [[inside, own_size - inside], [overall - inside, size - own_size - overall + inside]]
    )
    expected = observed.sum(0, keepdims=True) * observed.sum(1, keepdims=True) / max(size, 1)
    statistic = 2 * rel_entr(observed, expected).sum((0, 1))
    is_typical = (inside > expected[0, 0] + 1e-6) & (inside >= min(own_size, 2))
    is_typical &= overall >= MIN_DF  # A rarer word may be private.
    terms, statistic = terms[is_typical], statistic[is_typical]
    order = np.lexsort((data.alphabetical_ranks[terms], -statistic.round(9)))
    words = (data.vocabulary[term] for term in terms[order])
    return list(islice((word for word in words if not word.isdecimal()), constants.TOP_LABEL_TERMS))


def _strongest(strengths: Floats, threshold: float) -> list[int]:
    order = np.argsort(-strengths.round(9), kind="stable")[: constants.MAX_TERMS]
    return [int(column) for column in order if strengths[column] > threshold + 1e-9]


class _TermMatrix:
    """The matrix of documents x frequent words. Its statistics take real or shuffled eras."""

    def __init__(self, data: PeriodDataset, eras: Ints) -> None:
        frequent = np.flatnonzero(data.presence.sum(0) >= constants.MIN_TERM_DOCUMENTS)
        frequent = frequent[np.argsort(data.alphabetical_ranks[frequent])]
        words = data.vocabulary.take(frequent).to_list()
        # Numbers are left out, since years and serial numbers always come and go.
        kept = [column for column, word in enumerate(words) if not word.isdecimal()]
        self.data, self.eras = data, eras
        self.words = [words[column] for column in kept]
        self.presence = data.presence[:, frequent[kept]]
        self.postings = self.presence.tocsc()
        self.targets = data.targets[:, : constants.MAX_LABELS]

    def growth(self, eras: Ints) -> Floats:
        """Return the G statistic of each word's use in the two eras, negative if it fell.

        Use is measured against all the words of an era, so longer documents make nothing rise.
        """
        counts = group_sums(self.presence, eras, 3).toarray()[[_EARLY, _LATE]].astype(float)
        totals = counts.sum(1, keepdims=True).clip(1)
        expected = (counts.sum(0) * totals / totals.sum()).clip(1e-9)
        early_share, late_share = counts / np.bincount(eras, minlength=3)[[_EARLY, _LATE], None]
        early_rate, late_rate = counts / totals
        rose = (late_share >= constants.MIN_GROWTH * early_share) & (late_rate > early_rate)
        fell = (early_share >= constants.MIN_GROWTH * late_share) & (early_rate > late_rate)
        statistic = 2 * xlogy(counts, counts / expected).sum(0)
        return np.asarray(np.select([rose, fell], [statistic, -statistic], 0))

    def label_changes(self, eras: Ints) -> _LabelChanges:
        """Test each word's change in log odds between two labels, adjusted for label shares."""
        era_rows = [np.flatnonzero((eras == era) & self.data.labelled) for era in (_EARLY, _LATE)]
        frequencies = np.array([self.presence[rows].sum(0) for rows in era_rows])
        joint = [(self.presence[rows].T @ self.targets[rows]).tocsr() for rows in era_rows]
        label_sizes = np.array([self.targets[rows].sum(0) for rows in era_rows], float)
        priors = label_sizes / np.maximum([[len(rows)] for rows in era_rows], 1)
        z_scores, labels = np.zeros(len(self.words)), np.zeros((2, len(self.words)), int)
        frequent = np.flatnonzero((frequencies >= constants.MIN_TERM_DOCUMENTS).all(0))
        for chunk in chunks(len(frequent), _TERMS_PER_CHUNK):
            terms = frequent[chunk]
            counts = np.array([each[terms].toarray() for each in joint], float)
            shares = counts / frequencies[:, terms, None]
            labels[:, terms] = (shares - priors[:, None]).argmax(2)
            # From here on, arrays are eras x (old label, new label) x terms.
            pair, columns = labels[:, terms], np.arange(len(terms))
            counts, shares = counts[:, columns, pair], shares[:, columns, pair]
            cells = np.stack([counts, label_sizes[:, pair] - counts]) + 0.5
            logits = np.log(cells[0] / cells[1])
            swing = logits[0, 0] - logits[0, 1] - logits[1, 0] + logits[1, 1]
            in_its_era, in_other_era = shares[[0, 1], [0, 1]], shares[[1, 0], [0, 1]]
            is_typical = in_its_era >= constants.MIN_LABEL_SHARE
            has_moved = in_its_era - in_other_era >= constants.MIN_LABEL_SHARE_CHANGE
            errors = np.sqrt((1 / cells).sum((0, 1, 2)))
            z_scores[terms] = np.where((is_typical & has_moved).all(0), swing / errors, 0)
        return _LabelChanges(z_scores.clip(0), old_labels=labels[0], new_labels=labels[1])

    def term(self, column: int, strength: float, example_era: int) -> TrendingTerm:
        rows = self._rows_with(column)
        shares = ratio(np.bincount(self.eras[rows], minlength=3), np.bincount(self.eras))
        return TrendingTerm(
            term=self.words[column],
            strength=float(strength),
            early=float(shares[_EARLY]),
            late=float(shares[_LATE]),
            curve=ratio(self._count_by_period(rows), self.data.period_sizes),
            example=self._example(column, rows, example_era),
        )

    def moved_term(self, column: int, changes: _LabelChanges) -> MovedTerm:
        rows, labels = self._rows_with(column), self.data.labels
        old, new = changes.old_labels[column], changes.new_labels[column]
        old_rows, new_rows = rows[labels.has(old)[rows]], rows[labels.has(new)[rows]]
        totals = self._count_by_period(rows[self.data.labelled[rows]])
        return MovedTerm(
            term=self.words[column],
            strength=float(changes.z_scores[column]),
            old_label=labels.names[old],
            new_label=labels.names[new],
            old_curve=ratio(self._count_by_period(old_rows), totals),
            new_curve=ratio(self._count_by_period(new_rows), totals),
            old_example=self._example(column, old_rows, _EARLY),
            example=self._example(column, new_rows, _LATE),
        )

    def _rows_with(self, column: int) -> Ints:
        start, end = self.postings.indptr[column : column + 2]
        return np.sort(self.postings.indices[start:end])

    def _count_by_period(self, rows: Ints) -> Ints:
        return np.bincount(self.data.period_ids[rows], minlength=len(self.data.periods))

    def _example(self, column: int, rows: Ints, era: int) -> WordUse:
        rows = rows[self.eras[rows] == era]
        document = self.data.dataset.take(rows[[len(rows) // 2]])
        text = excerpt(document.texts[0], self.words[column], _EXAMPLE_CONTEXT)
        return WordUse(date_of(document.days[0]), document.labels.to_lists()[0], text)
