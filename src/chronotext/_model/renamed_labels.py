"""Labels that were all renamed at one time, so that a model would learn both sets of names."""

import json
from collections.abc import Callable, Sequence

import numpy as np

from chronotext._data.dates import date_of
from chronotext._data.doubts import doubt
from chronotext._data.labels import Labels
from chronotext._data.read_options import as_typed
from chronotext._features.dataset import Dataset
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.messages import on_command_line, option, quote_all

# All are set by hand.
_MIN_SHARE = 0.7  # of the labels before the change that end, and of those after it that are new
_MIN_ROWS = 10  # on each side of the change
_WINDOW_ROWS = 200  # on each side, in which the labels are counted
_STRAGGLERS = 0.02  # the share of a label's rows that may lie on the wrong side
_MIN_SWITCHES = 0.05  # the share of rows whose label differs from the row before, if labels mix
_COMMON_LABELS = 20  # whose beginnings are tried as the time of the change
_MAX_PAIRS = 300
_NAME_WEIGHT = 0.5  # of how alike two labels are spelled, beside how alike their documents are
_COMPARED_ROWS = 3_000  # on each side, whose words match old labels to new ones

# Gives some documents' texts, which on a cluster only the workers have.
TextLoader = Callable[[Dataset], Sequence[str]]


def doubt_renamed_labels(
    dataset: Dataset, source: str, texts_of: TextLoader = lambda rows: rows.texts.to_list()
) -> None:
    """Stop if nearly all labels end when others begin, and give the map from old to new."""
    if not (dataset.dated and (change := _find_change(dataset))):
        return
    row, is_old, is_new = change
    before = dataset.take(slice(max(row - _COMPARED_ROWS, 0), row))
    after = dataset.take(slice(row, row + _COMPARED_ROWS))
    renamed = _match(before, after, is_old, is_new, [*texts_of(before), *texts_of(after)])
    as_json, date = json.dumps(renamed, ensure_ascii=False), str(date_of(dataset.days[row]))
    remedy = as_typed("label_map", as_json) if on_command_line() else option("label_map", renamed)
    doubt(
        "label",
        f"{source}: around {date} the labels {quote_all(renamed, 3)} end, and "
        f"{quote_all(renamed.values(), 3)} begin. If they were renamed, check and pass {remedy}. "
        f"To learn only the new labels, pass {option('since', date)}.",
    )


def _find_change(dataset: Dataset) -> tuple[int, Mask, Mask] | None:
    """Return the row at which one set of labels gives way to another, and the two sets."""
    labels, days = dataset.labels, dataset.days
    counts = labels.counts()
    by_label = labels.row_indices[np.argsort(labels.ids, kind="stable")]
    spare, ends = (counts * _STRAGGLERS).astype(int), np.cumsum(counts)
    firsts = by_label.take(ends - counts + spare, mode="clip")
    lasts = by_label.take(ends - 1 - spare, mode="clip")
    recent = labels.take(slice(-_MIN_ROWS, None)).ids
    for guess in np.unique(firsts[[*np.argsort(-counts)[:_COMMON_LABELS], *recent]]).tolist():
        # The change lies where the labels that end have their greatest lead over those that begin.
        lead = ((lasts < guess).astype(int) - (firsts >= guess))[labels.ids]
        row = int(np.cumsum(np.bincount(labels.row_indices, lead)).argmax()) + 1
        # The day of the change may have both kinds of label, and so counts for neither side.
        start = int(np.searchsorted(days, days[min(row, len(days) - 1)]))
        end = int(np.searchsorted(days, days[row - 1], side="right"))
        is_old, is_new = (firsts < start) & (lasts < end), (firsts >= start) & (lasts >= end)
        before, after = slice(max(start - _WINDOW_ROWS, 0), start), slice(end, end + _WINDOW_ROWS)
        if _prevail(labels.take(before), is_old) and _prevail(labels.take(after), is_new):
            return end, is_old, is_new
    return None


def _prevail(labels: Labels, is_chosen: Mask) -> bool:
    """Return whether the chosen labels are most of `labels`, and are mixed with one another."""
    counts = labels.counts()
    # Rare labels end and begin all the time, and so do those of a file that is sorted by label.
    share = counts[is_chosen & (counts > 1)].sum() / max(counts.sum(), 1)
    switches = np.count_nonzero(np.diff(labels.ids[is_chosen[labels.ids]]))
    is_mixed = switches > np.count_nonzero(counts[is_chosen]) + _MIN_SWITCHES * len(labels)
    return bool(len(labels) >= _MIN_ROWS and share >= _MIN_SHARE and is_mixed)


def _match(
    before: Dataset, after: Dataset, is_old: Mask, is_new: Mask, texts: list[str]
) -> dict[str, str]:
    """Pair old labels with the new ones whose documents and names are most like theirs."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    words = TfidfVectorizer(token_pattern=r"[\u4e00-\u9fff]|\w+|\S", max_features=5_000)
    vectors, names = words.fit_transform(texts), before.labels.names
    spellings = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(names)

    def describe(documents: Dataset, rows: slice, is_chosen: Mask) -> tuple[Ints, Floats]:
        """Return the common chosen labels, and how each one's mean document differs from all."""
        counts = documents.labels.counts() * is_chosen
        labels = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MAX_PAIRS)]
        means = normalize(documents.targets.to_scipy().T[labels], "l1") @ vectors[rows]
        return labels, normalize(means.toarray() - np.asarray(vectors[rows].mean(0)))

    old, old_words = describe(before, slice(len(before)), is_old)
    new, new_words = describe(after, slice(len(before), None), is_new)
    likeness = (
        old_words @ new_words.T + _NAME_WEIGHT * (spellings[old] @ spellings[new].T).toarray()
    )
    pairs = zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
    return {names[old[one]]: names[new[other]] for one, other in pairs}
