"""Predictions as the columns that `predict` adds to a table, and as a file."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from chronotext._data.read_options import ReadOptions
from chronotext._evaluation.predictions import Predictions
from chronotext._evaluation.routing import MinPrecision, Router, warn_of_closed_routes
from chronotext._features.dataset import Dataset
from chronotext._io.read import stream_rows
from chronotext._io.write import table_writer, with_new_columns
from chronotext._model.model import Model
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath
from chronotext._utils.messages import option, pluralise
from chronotext._utils.progress import task
from chronotext._utils.results import Result, Section
from chronotext._utils.serialisation import json_keys

TERMS_PER_EXPLANATION = 5


@json_keys("documents", "output", "needs_review")
@dataclass(frozen=True, repr=False)
class PredictionSummary(Result):
    """What was written to a file of predictions.

    Attributes
    ----------
    documents : int
        The number of rows.
    output : str
        The file or folder.
    needs_review : int or None
        The number of rows that need review; None if no precision was asked for.
    """

    documents: int
    output: str
    needs_review: int | None

    def sections(self) -> list[Section]:
        review = "" if self.needs_review is None else f" To review: {self.needs_review:,}."
        return [f"Wrote {pluralise(self.documents, 'row')} to {self.output}.{review}"]


@dataclass(frozen=True)
class ExtraColumns:
    """Which columns to add beside `predicted` and `confidence`."""

    top: int = 0
    explain: bool = False
    router: Router | None = None  # decides `needs_review`

    @classmethod
    def for_model(
        cls,
        model: Model,
        top: int = 0,
        explain: bool = False,
        min_precision: MinPrecision | None = None,
        per_label: bool = False,
    ) -> "ExtraColumns":
        """Find the thresholds for `min_precision`, and warn of any that are out of reach."""
        if min_precision is None:
            if per_label:
                raise ChronotextError(
                    f"{option('per_label')}: needs {option('min_precision')}. Add it."
                )
            return cls(top, explain)
        router = model.router(min_precision, per_label)
        warn_of_closed_routes(router)
        return cls(top, explain, router)


def prediction_table(model: Model, documents: Dataset, extra: ExtraColumns) -> pl.DataFrame:
    """Return the columns that `predict` adds, with a row for each document."""
    return pl.concat(_batch_table(model, batch, extra) for batch in model.batches(documents))


def write_predictions(
    model: Model, options: ReadOptions, extra: ExtraColumns, source: Any, output: StrPath
) -> PredictionSummary:
    """Write every row of `source` with its predictions, a batch at a time."""
    rows, to_review = 0, 0
    with table_writer(output) as write, task("Predicting") as advance:
        for batch in stream_rows(source, options, model.read_options):
            documents = Dataset.from_texts(batch.texts, table=batch.table)
            columns = prediction_table(model, documents, extra).to_dict()
            write(with_new_columns(batch.table, columns))
            rows += len(documents)
            if extra.router is not None:
                to_review += int(columns["needs_review"].sum())
            advance(len(documents))
    return PredictionSummary(rows, str(output), None if extra.router is None else to_review)


def write_predictions_on_cluster(
    model: Model, options: ReadOptions, extra: ExtraColumns, source: Any, output: StrPath
) -> PredictionSummary:
    """Have the workers read and write the parts of `source`. A second run resumes."""
    from chronotext._distributed.parts import list_parts
    from chronotext._distributed.prediction import write_parts

    parts = list_parts(source, options, model.read_options)
    write = partial(write_predictions, model, options, extra)
    rows, to_review = write_parts(write, (model.digest, extra), parts, output)
    return PredictionSummary(rows, str(output), None if extra.router is None else to_review)


def prediction_columns(
    model: Model, documents: Dataset, predictions: Predictions, extra: ExtraColumns
) -> pl.DataFrame:
    """Return all the columns but the explanation. The server's replies are these, too."""
    columns = [
        pl.Series("predicted", [*map("|".join, predictions.labels.to_lists())], pl.String),
        pl.Series("confidence", predictions.confidence.round(4)),
    ]
    if extra.router is not None:
        columns.append(
            pl.Series("needs_review", model.needs_review(documents, predictions, extra.router))
        )
    if extra.top:
        ranking, probabilities = predictions.top(extra.top)
        for rank, labels in enumerate(ranking.T):
            names = [predictions.labels.names[label] for label in labels.tolist()]
            columns.append(pl.Series(f"label_{rank + 1}", names, pl.String))
            columns.append(pl.Series(f"probability_{rank + 1}", probabilities[:, rank].round(4)))
    return pl.DataFrame(columns)


def _batch_table(model: Model, documents: Dataset, extra: ExtraColumns) -> pl.DataFrame:
    predictions = model.predict(documents)
    table = prediction_columns(model, documents, predictions, extra)
    if extra.explain:
        explanations = model.scorer.explain(documents, predictions.labels, TERMS_PER_EXPLANATION)
        texts = [", ".join(term for term, _ in terms) for terms in explanations]
        table = table.with_columns(pl.Series("explanation", texts, pl.String))
    return table
