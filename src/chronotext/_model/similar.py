"""Evidence for a prediction: the most similar earlier documents, with their labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from chronotext._data.corpus import Corpus
from chronotext._data.date_column import read_dates
from chronotext._data.dates import NO_DAY
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace
from chronotext._io.write import label_column
from chronotext._solvers.neighbours import keep_largest, nearest, transpose
from chronotext._utils.arrays import CSRMatrix, Ints
from chronotext._utils.progress import task

SIMILAR_DOCUMENTS = 3
_FEATURES = "words,pairs*0.6,stems"
_EXCERPT_LENGTH = 200
# Set by hand, to bound the time. A common term indexes only the documents where it weighs most.
_DOCUMENTS_PER_TERM = 5000
_SMALL_ARCHIVE = 1000  # With fewer documents, even the terms of a single one are indexed.


@dataclass(frozen=True, eq=False, repr=False)
class Archive:
    """Documents in date order, indexed by their TF-IDF vectors. It depends on no model."""

    space: FeatureSpace
    index: CSRMatrix  # terms x documents
    days: Ints
    table: pl.DataFrame  # what is shown of each document
    read_options: ReadOptions
    digest: str

    @classmethod
    def of(cls, corpus: Corpus) -> "Archive":
        corpus = corpus.usable(labels=False, dates=False)
        corpus = corpus.take(np.argsort(corpus.days, kind="stable"))
        dataset = Dataset.in_file_order(corpus)
        with task(f"Indexing {len(corpus):,} documents"):
            space = FeatureSpace.fit(
                _FEATURES, dataset, min_df=1 if len(corpus) < _SMALL_ARCHIVE else 2
            )
            index = keep_largest(transpose(space.transform(dataset)), _DOCUMENTS_PER_TERM)
        table = pl.DataFrame(
            {
                "_row": [corpus.locations.describe(row) for row in range(len(corpus))],
                "_labels": label_column(corpus.label_sets),
                "_date": pl.Series(corpus.dates, dtype=pl.Date).cast(pl.String),
                "_text": corpus.texts.str.replace_all(r"\s+", " ").str.head(_EXCERPT_LENGTH),
            }
        )
        return cls(space, index, corpus.days, table, corpus.read_options, dataset.digest)

    def __repr__(self) -> str:
        """An interrupted run on a cluster resumes only if this is unchanged."""
        return f"Archive({self.digest})"

    def days_of(self, table: pl.DataFrame, locations: RowLocations) -> Ints | None:
        """Return the days of rows to predict, if they have the archive's column of dates."""
        name = self.read_options.date
        if name is None or name not in table.columns:
            return None
        options = ReadOptions(date=name)
        return read_dates(table[name], locations, options, self.read_options)[0]

    def columns(self, documents: Dataset) -> list[pl.Series]:
        """Return the columns that show each document's neighbours, of earlier dates if dated."""
        days = documents.days
        ends = np.where(days == NO_DAY, len(self.days), np.searchsorted(self.days, days))
        rows, cosines = nearest(
            self.space.transform(documents), self.index, SIMILAR_DOCUMENTS, ends
        )
        columns = []
        for rank in range(rows.shape[1]):
            found = self.table[rows[:, rank]].with_columns(
                _cosine=cosines[:, rank].astype(float).round(4)
            )
            found = found.select(pl.when(pl.col("_cosine") > 0).then(pl.all()))
            columns += [column.alias(f"similar_{rank + 1}{column.name}") for column in found]
        return columns
