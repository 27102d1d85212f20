"""Predictions as the columns that `predict` adds to a table, and as a file."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from chronotext._data.labels import Labels
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._evaluation.origins import NEEDS_REVIEW, REVIEW_CHANCE, REVIEW_REASON
from chronotext._evaluation.predictions import Predictions
from chronotext._evaluation.routing import MinPrecision, Router, has_any_of, warn_of_closed_routes
from chronotext._features.dataset import Dataset
from chronotext._features.duplicates import text_fingerprints
from chronotext._io.read import stream_rows
from chronotext._io.source import source_name
from chronotext._io.write import label_column, table_writer, with_new_columns
from chronotext._model.labelled_output import protect_labels
from chronotext._model.model import Model
from chronotext._model.similar import Archive
from chronotext._model.views import LevelViews, resolve_excluded, resolve_level, without_labels
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import StrPath
from chronotext._utils.messages import option, pluralise
from chronotext._utils.progress import task
from chronotext._utils.results import Result, Section

TERMS_PER_EXPLANATION = 5


@dataclass(frozen=True, repr=False)
class PredictionSummary(Result):
    """What was written to a file of predictions."""

    documents: int
    """The number of rows."""
    output: str
    """The file or folder."""
    needs_review: int | None
    """The number of rows that need review; None if no precision was asked for."""

    def sections(self) -> list[Section]:
        review = "" if self.needs_review is None else f" To review: {self.needs_review:,}."
        return [f"Wrote {pluralise(self.documents, 'row')} to {self.output}.{review}"]


@dataclass(frozen=True)
class ExtraColumns:
    """Which labels `predict` gives, and which columns it adds to `predicted` and `confidence`."""

    top: int = 0
    explain: bool = False
    router: Router | None = None  # decides `needs_review`
    spot_check: float = 0.0  # the share of the rows that would pass, but go to review too
    level: int | None = None
    exclude: tuple[str, ...] = ()
    # A threshold for each level, from the top down. A row gets the deepest level that it passes.
    min_confidences: tuple[float, ...] = ()
    similar: Archive | None = None

    @classmethod
    def for_model(
        cls,
        model: Model,
        top: int = 0,
        explain: bool = False,
        min_precision: MinPrecision | None = None,
        per_label: bool = False,
        level: int | str | None = None,
        exclude: Hashable | Sequence[Hashable] | None = None,
        similar: object = None,
        spot_check: float = 0.0,
    ) -> "ExtraColumns":
        """Find the thresholds for `min_precision`, and warn of any that are out of reach."""
        for keyword, value in {"per_label": per_label, "spot_check": spot_check}.items():
            if value and min_precision is None:
                raise ChronotextError(
                    f"{option(keyword)}: needs {option('min_precision')}. Add it."
                )
        if not (isinstance(spot_check, Real) and 0 <= spot_check < 1):
            raise ChronotextError(
                f"{option('spot_check')}: {spot_check!r} is not a share under 1. Pass 0.05, say."
            )
        extra = cls(
            top,
            explain,
            spot_check=spot_check,
            level=None if level is None else resolve_level(model, level),
            exclude=tuple(sorted(resolve_excluded(model, exclude))),
            similar=None if similar is None else Archive.of(model.read(similar)),
        )
        if min_precision is None:
            return extra
        view = extra.view(model)
        router = view.router(min_precision, per_label)
        min_confidences: tuple[float, ...] = ()
        if view.levels and router.min_precision and not router.label_thresholds:
            min_confidences = tuple(view.levels.min_confidences(router.min_precision))
            router = replace(router, min_confidence=min(min_confidences))
        warn_of_closed_routes(router)
        return replace(extra, router=router, min_confidences=min_confidences)

    def view(self, model: Model) -> Model:
        """Return the model without the excluded labels, and at the level."""
        model = without_labels(model, self.exclude)
        return model if self.level is None else LevelViews.of(model).models[self.level - 1]


class Answers(NamedTuple):
    """Each document's labels, at the deepest level of a hierarchy that is precise enough."""

    labels: Labels
    confidence: Floats
    levels: Ints  # from 0 at the top. A document that needs review keeps the deepest.
    needs_review: Mask


def deepest_answers(
    model: Model, documents: Dataset, by_level: Sequence[Predictions], extra: ExtraColumns
) -> Answers:
    """Choose among a batch's predictions at every level, by `extra.min_confidences`."""
    assert extra.router is not None
    confidences = np.array([predictions.confidence for predictions in by_level])
    passes = confidences >= np.array(extra.min_confidences)[:, None]
    passes[-1] &= ~has_any_of(by_level[-1].labels, extra.router.shifting_labels)
    passes &= model.oov_shares(documents) <= extra.router.max_oov_share
    levels, rows = len(passes) - 1 - passes[::-1].argmax(0), np.arange(len(documents))
    labels = at_levels([predictions.labels for predictions in by_level], levels)
    return Answers(labels, confidences[levels, rows], levels, ~passes[levels, rows])


def at_levels(by_level: Sequence[Labels], levels: Ints) -> Labels:
    """Return each document's labels at its own level."""
    return Labels.concatenate(by_level).take(levels * len(levels) + np.arange(len(levels)))


class Predictor:
    """Makes the columns that `predict` adds to one table after another."""

    def __init__(self, model: Model, extra: ExtraColumns) -> None:
        self.model, self.extra = extra.view(model), extra
        self.levels = LevelViews.of(self.model) if extra.min_confidences else None

    def columns(
        self, texts: pl.Series, table: pl.DataFrame, locations: RowLocations
    ) -> pl.DataFrame:
        """Return the columns, with a row for each of the table's."""
        days = self.extra.similar.days_of(table, locations) if self.extra.similar else None
        documents = Dataset.from_texts(texts, days, table)
        return pl.concat(map(self._batch_columns, self.model.batches(documents)))

    def _batch_columns(self, documents: Dataset) -> pl.DataFrame:
        model, extra = self.model, self.extra
        predictions = model.predict(documents)
        table = prediction_columns(model, documents, predictions, extra)
        if self.levels:
            answers = deepest_answers(model, documents, self.levels.predict(predictions), extra)
            table = table.with_columns(
                predicted=label_column(answers.labels),
                confidence=answers.confidence.round(4),
                needs_review=answers.needs_review,
            ).insert_column(2, pl.Series("level", self.levels.names).gather(answers.levels))
        if extra.router:
            table = _with_reasons(table, model, documents, extra.router, extra.spot_check)
        if extra.explain:
            table = table.with_columns(self._explanations(documents, predictions))
        if extra.similar:
            table = table.with_columns(extra.similar.columns(documents))
        return table

    def _explanations(self, documents: Dataset, predictions: Predictions) -> Iterator[pl.Series]:
        """Yield the terms for the predicted labels together, and then for each of the top ones."""
        subjects = {"explanation": predictions.labels}
        names, indptr = predictions.labels.names, np.arange(len(documents) + 1)
        for rank, ids in enumerate(predictions.top(self.extra.top)[0].T, 1):
            subjects[f"explanation_{rank}"] = Labels(names, indptr, ids.copy(), multi_label=False)
        for name, labels in subjects.items():
            explanations = self.model.scorer.explain(documents, labels, TERMS_PER_EXPLANATION)
            texts = [", ".join([term for term, _ in terms]) for terms in explanations]
            yield pl.Series(name, texts, pl.String)


def _with_reasons(
    table: pl.DataFrame, model: Model, documents: Dataset, router: Router, spot_check: float
) -> pl.DataFrame:
    """Add the spot checks to the rows that need review, with each row's reason and chance."""
    is_queued = table[NEEDS_REVIEW].to_numpy()
    is_drawn = _uniform_by_text(documents) < spot_check if spot_check else False
    is_unfamiliar = np.zeros(len(table), np.bool_)
    is_unfamiliar[is_queued] = model.oov_shares(documents.take(is_queued)) > router.max_oov_share
    choices = np.select([is_unfamiliar, is_queued, is_drawn], [1, 2, 3])
    reasons = pl.Series(REVIEW_REASON, [None, "unfamiliar", "unsure", "spot_check"]).gather(choices)
    position = table.get_column_index(NEEDS_REVIEW)
    return (
        table.with_columns(pl.Series(NEEDS_REVIEW, choices > 0))
        .insert_column(position + 1, reasons)
        .insert_column(position + 2, pl.Series(REVIEW_CHANCE, np.where(is_queued, 1.0, spot_check)))
    )


def _uniform_by_text(documents: Dataset) -> Floats:
    """Return a number from 0 to 1 by each text's hash, so that batching changes no draw."""
    mixed = text_fingerprints(documents).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed / 2.0**64)


def write_predictions(
    model: Model, options: ReadOptions, extra: ExtraColumns, source: Any, output: StrPath
) -> PredictionSummary:
    """Write every row of `source` with its predictions, a batch at a time."""
    rows, to_review, predictor = 0, 0, Predictor(model, extra)
    with table_writer(output) as write, task("Predicting") as advance:
        for batch in stream_rows(source, options, model.read_options):
            locations = RowLocations.from_count(source_name(source), len(batch.table), rows + 1)
            columns = predictor.columns(batch.texts, batch.table, locations).to_dict()
            if not rows:
                protect_labels(output, model, batch)
            write(with_new_columns(batch.table, columns))
            rows += len(batch.table)
            if extra.router is not None:
                to_review += int(columns[NEEDS_REVIEW].sum())
            advance(len(batch.table))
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
    """Return the columns of labels, confidence and review. The server's replies are these, too."""
    columns = [
        label_column(predictions.labels).alias("predicted"),
        pl.Series("confidence", predictions.confidence.round(4)),
    ]
    if extra.router is not None:
        columns.append(
            pl.Series(NEEDS_REVIEW, model.needs_review(documents, predictions, extra.router))
        )
    if extra.top:
        ranking, probabilities = predictions.top(extra.top)
        for rank, labels in enumerate(ranking.T):
            names = [predictions.labels.names[label] for label in labels.tolist()]
            columns.append(pl.Series(f"label_{rank + 1}", names, pl.String))
            columns.append(pl.Series(f"probability_{rank + 1}", probabilities[:, rank].round(4)))
    return pl.DataFrame(columns)
