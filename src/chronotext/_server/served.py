"""One loaded model, and its answers."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from chronotext._base.errors import ChronotextError
from chronotext._methods.predictor import Predictions
from chronotext._model.info import describe_model
from chronotext._model.model import Model
from chronotext._model.plan import Plan
from chronotext._model.records.expectation import Hits
from chronotext._server.schemas import Document, Options
from chronotext._server.shortcut import Shortcut
from chronotext._text.documents import Documents
from chronotext._upkeep.estimate import Estimate, without_labels

Reply = dict[str, Any]

_TERMS_PER_EXPLANATION, _TOP_TERMS = 5, 6
_RECENT_DOCUMENTS = 2000
_FIRST_TEXT = (
    "A first text, 第一, to fill the look-up tables before a request has to wait for them."
)


class Served:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.shortcut = Shortcut.of(model.predictor)
        self._columns = Plan(meta=model.parameters.get("meta")).meta_columns
        self._recent: deque[tuple[float, float, float]] = deque(maxlen=_RECENT_DOCUMENTS)
        self.explains = self._warm_up()

    @cached_property
    def info(self) -> dict[str, Any]:
        return describe_model(self.model, _TOP_TERMS).to_dict() | {"explains": self.explains}

    def answer(self, documents: Sequence[Document], options: Options) -> list[Reply]:
        predictor, replies = self.model.predictor, []
        if options.explain and not self.explains:
            raise ChronotextError("explain: this model has no term weights. Leave it out.")
        shortcut = self.shortcut if len(documents) == 1 and not options.explain else None
        if shortcut and (predictions := shortcut.predict(documents[0].text)):
            return self._replies(predictions, options)
        for batch in self._tabulated(documents).batches(predictor.batch_size) if documents else ():
            predictions = predictor.predict(batch)
            replies += (part := self._replies(predictions, options))
            if options.explain:
                found = predictor.scorer.explain(batch, predictions.labels, _TERMS_PER_EXPLANATION)
                for reply, terms in zip(part, found, strict=True):
                    reply["explanation"] = [{"term": t, "weight": round(w, 4)} for t, w in terms]
        return replies

    def running_estimate(self) -> tuple[Estimate | None, int]:
        """Of micro F1 on the newest documents that were answered, and how many those are."""
        recent = self._recent.copy()
        if not recent:
            return None, 0
        return without_labels(self.model.baseline, Hits(*np.transpose(recent))), len(recent)

    def _replies(self, predictions: Predictions, options: Options) -> list[Reply]:
        labels, trade = predictions.labels, None
        if options.min_precision is not None:
            trade = self.model.baseline.curve.trade(options.min_precision)
        replies, ids = [], labels.ids.tolist()
        for row, (start, end) in enumerate(pairwise(labels.starts.tolist())):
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

    def _tabulated(self, documents: Sequence[Document]) -> Documents:
        """A value of metadata that is not sent counts as an empty cell."""
        texts = pl.Series([document.text for document in documents], dtype=pl.String)
        cells = {
            name: [(document.metadata or {}).get(name, "") for document in documents]
            for name in self._columns
        }
        return Documents.of(texts, table=pl.DataFrame(cells) if cells else None)

    def _warm_up(self) -> bool:
        """Raises if the model cannot answer. Says whether it can also explain."""
        first, predictor = self._tabulated([Document(text=_FIRST_TEXT)]), self.model.predictor
        labels = predictor.predict(first).labels
        if self.shortcut:
            self.shortcut.warm_up()
        try:
            predictor.scorer.explain(first, labels, 1)
        except ChronotextError:
            return False
        return True
