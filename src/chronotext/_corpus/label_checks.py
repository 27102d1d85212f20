"""Whether a corpus's labels can be learnt at all, judged before any time is spent on it."""

import numpy as np

from chronotext._base.errors import ChronotextError
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.places import listed, quoted

# Below this many documents, labels that never repeat may be just a first try.
_FEWEST_TO_JUDGE = 20
_MOST_SINGLETONS = 0.8


def check_labels(corpus: Corpus) -> None:
    """Refuse one label only, labels that are really ids or free text, and too many labels."""
    counts = corpus.label_sets.counts()
    names = [corpus.label_sets.names[label] for label in np.flatnonzero(counts)]
    columns = corpus.reading.label_names
    place = f"{corpus.source}, column {listed(columns, 3)}" if columns else corpus.source
    if len(names) < 2:
        found = f"has only the label {quoted(names[0])}" if names else "has no labels"
        raise ChronotextError(
            f"{place}: {found}, and a classifier needs two or more. "
            "Add documents with other labels, or name another column with --label."
        )
    documents = int(corpus.labelled.sum())
    if documents >= _FEWEST_TO_JUDGE and (counts == 1).sum() > _MOST_SINGLETONS * counts.sum():
        is_prose = np.median([len(name.split()) for name in names[:1000]]) > 3
        raise ChronotextError(
            f"{place}: looks like {'free text' if is_prose else 'an id'}, not a label: "
            f"{documents:,} documents have {len(names):,} different values, such as "
            f"{quoted(names[0])}. Name the label column with --label."
        )
    if len(names) > (limit := corpus.reading.limits.max_labels):
        raise ChronotextError(
            f"{place}: has {len(names):,} labels, and the limit is {limit:,}. "
            "Name another column with --label, or raise --max-labels."
        )
