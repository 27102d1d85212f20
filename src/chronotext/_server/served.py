"""One loaded model, and its answers."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from chronotext._evaluation.metrics import DocumentCounts
from chronotext._evaluation.predictions import Predictions
from chronotext._features.dataset import Dataset
from chronotext._model.info import describe_model
from chronotext._model.model import Model
from chronotext._monitoring.estimate import Estimate, without_labels
from chronotext._server.schemas import Document, Options
from chronotext._utils.errors import ChronotextError

Reply = dict[str, Any]

_TERMS_PER_EXPLANATION, _TOP_TERMS = 5, 6
_RECENT_DOCUMENTS = 2000
_FIRST_TEXT = (
    "A first text, 第一, to fill the look-up tables before a request has to wait for them."
)


class LoadedModel:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._columns = model.config.meta_columns
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=_RECENT_DOCUMENTS)
        self.explains = self._warm_up()

    @cached_property
    def info(self) -> dict[str, Any]:
        return describe_model(self.model, _TOP_TERMS).to_dict() | {"explains": self.explains}

    def answer(self, documents: Sequence[Document], options: Options) -> list[Reply]:
        model, replies = self.model, []
        if options.explain and not self.explains:
            raise ChronotextError("explain: this model has no term weights. Leave it out.")
        for batch in model.batches(self._tabulated(documents)) if documents else ():
            predictions = model.predict(batch)
            replies += (part := self._replies(predictions, options))
            if options.explain:
                found = model.scorer.explain(batch, predictions.labels, _TERMS_PER_EXPLANATION)
                for reply, terms in zip(part, found, strict=True):
                    reply["explanation"] = [{"term": t, "weight": round(w, 4)} for t, w in terms]
        return replies

    def running_estimate(self) -> tuple[Estimate | None, int]:
        """Of micro F1 on the newest documents that were answered, and how many those are."""
        recent = self._recent.copy()
        if not recent:
            return None, 0
        return without_labels(self.model.reference, DocumentCounts(*np.transpose(recent))), len(
            recent
        )

    def _replies(self, predictions: Predictions, options: Options) -> list[Reply]:
        labels, trade = predictions.labels, None
        if options.min_precision is not None:
            trade = self.model.reference.precision_curve.operating_point(options.min_precision)
        replies, ids = [], labels.ids.tolist()
        for row, (start, end) in enumerate(pairwise(labels.indptr.tolist())):
            chances, given = predictions.probabilities[row], ids[start:end]
            right = sum(map(chances.item, given))
            self._recent.append((right, len(given), float(chances.sum())))
            confidence = right / len(given) if given else float((1 - chances).prod())
            names = [labels.names[label] for label in given]
            reply: Reply = {"predicted": "|".join(names), "labels": names}
            reply["confidence"] = round(confidence, 4)
            if options.min_precision is not None:
                reply["needs_review"] = trade is None or confidence < trade.min_confidence
            if options.top:
                reply["top"] = [
                    {"label": labels.names[label], "probability": round(chances.item(label), 4)}
                    for label in np.argsort(-chances, kind="stable")[: options.top]
                ]
            replies.append(reply)
        return replies

    def _tabulated(self, documents: Sequence[Document]) -> Dataset:
        """A value of metadata that is not sent counts as an empty cell."""
        texts = pl.Series([document.text for document in documents], dtype=pl.String)
        cells = {
            name: [(document.metadata or {}).get(name, "") for document in documents]
            for name in self._columns
        }
        return Dataset.from_texts(texts, table=pl.DataFrame(cells) if cells else None)

    def _warm_up(self) -> bool:
        """Raises if the model cannot answer. Says whether it can also explain."""
        first, model = self._tabulated([Document(text=_FIRST_TEXT)]), self.model
        labels = model.predict(first).labels
        try:
            model.scorer.explain(first, labels, 1)
        except ChronotextError:
            return False
        return True
