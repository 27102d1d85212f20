"""What was read, so that the user can check it before training."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from chronotext._data.corpus import Corpus, check_labels, doubt_missing_labels
from chronotext._data.values import has_content
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import option, pluralise
from chronotext._utils.results import Result, Section, Table

_LABELS_SHOWN = 15


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    """How a file or table was read."""

    documents: int
    """The rows that were read."""
    labels: dict[str, int]
    """The documents of each label, commonest first."""
    multi_label: bool
    """Whether a document may have several labels."""
    first_date: datetime.date | None
    last_date: datetime.date | None
    """The span of the dates."""
    columns: dict[str, Any]
    """The columns that hold the "text", the "label" and the "date", and the "other" ones."""
    unlabelled: int
    undated: int
    without_text: int
    """The rows that lack a label, a date and a text."""
    reading: dict[str, Any]
    """The reading options, given or detected."""
    _preview: list[Section]
    _missing_notes: list[str]

    def sections(self) -> list[Section]:
        headline, first_documents = self._preview
        roles = [
            (role, ", ".join(names) if isinstance(names, list) else names)
            for role, names in self.columns.items()
            if names or role != "other"
        ]
        sections = [headline, *self._missing_notes, Table("Columns", ("", ""), roles)]
        if self.labels:
            rows = [(name, n, f"{n / self.documents:4.0%}") for name, n in self.labels.items()]
            title = "Labels, several to a document" if self.multi_label else "Labels"
            columns = ("label", "documents", "share")
            sections.append(Table.first(_LABELS_SHOWN, title, columns, rows))
        return [*sections, first_documents]


def inspect_corpus(corpus: Corpus) -> Inspection:
    """Describe a corpus, with a warning if its labels could not be learned."""
    reading, counts = corpus.read_options, corpus.label_sets.counts()
    if corpus.labelled.any():
        try:
            check_labels(corpus)
            doubt_missing_labels(corpus)
        except ChronotextError as error:
            warn(str(error))
    missing = {
        "text": ~has_content(corpus.texts).to_numpy(),
        "label": ~corpus.labelled,
        "date": ~corpus.dated,
    }
    first_date, last_date = corpus.span or (None, None)
    commonest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return Inspection(
        documents=len(corpus),
        labels={corpus.label_sets.names[label]: int(counts[label]) for label in commonest_first},
        multi_label=corpus.label_sets.multi_label,
        first_date=first_date,
        last_date=last_date,
        columns={
            "text": list(reading.text),
            "label": list(reading.label_columns) or reading.label,
            "date": list(reading.date_columns) or reading.date,
            "other": [name for name in corpus.table.columns if name not in reading.column_names],
        },
        unlabelled=int(missing["label"].sum()),
        undated=int(missing["date"].sum()),
        without_text=int(missing["text"].sum()),
        reading=reading.to_dict(),
        _preview=corpus.sections(),
        _missing_notes=[
            f"No row has a {role}. If a column holds one, name it with {option(role)}."
            if rows.all()
            else f"No {role}: {pluralise(rows.sum(), 'row')} "
            f"({corpus.locations.describe_rows(rows)})."
            for role, rows in missing.items()
            if rows.any()
        ],
    )
