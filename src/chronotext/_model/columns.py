"""Predictions as the columns that `predict` adds to a table."""

import numpy as np
import polars as pl

from chronotext._methods.predictor import Predictor
from chronotext._text.documents import Documents

_TERMS_PER_EXPLANATION = 5


def prediction_columns(
    predictor: Predictor,
    documents: Documents,
    top: int = 0,
    explain: bool = False,
    min_confidence: float | None = None,
) -> dict[str, pl.Series]:
    batches = documents.batches(predictor.batch_size)
    parts = (_columns(predictor, batch, top, explain, min_confidence) for batch in batches)
    return pl.concat(parts).to_dict()


def _columns(
    predictor: Predictor,
    documents: Documents,
    top: int,
    explain: bool,
    min_confidence: float | None,
) -> pl.DataFrame:
    predictions = predictor.predict(documents)
    columns = [
        pl.Series("predicted", [*map("|".join, predictions.labels.to_lists())], pl.String),
        pl.Series("confidence", predictions.confidence.round(4)),
    ]
    if min_confidence is not None:
        columns.append(pl.Series("needs_review", predictions.confidence < min_confidence))
    chances, names = predictions.probabilities, pl.Series(predictor.names)
    ranking = np.argsort(-chances, axis=1, kind="stable")[:, :top].T if top else np.empty(0, int)
    for rank, labels in enumerate(ranking, 1):
        chance = chances[np.arange(len(chances)), labels]
        columns.append(names.gather(labels).alias(f"label_{rank}"))
        columns.append(pl.Series(f"probability_{rank}", chance.round(4)))
    if explain:
        reasons = predictor.scorer.explain(documents, predictions.labels, _TERMS_PER_EXPLANATION)
        spelled = [", ".join(term for term, _ in terms) for terms in reasons]
        columns.append(pl.Series("explanation", spelled, pl.String))
    return pl.DataFrame(columns)
