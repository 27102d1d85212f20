"""Every row of a source, written with its predictions."""

from dataclasses import dataclass
from typing import Any

from chronotext._base.files import AnyPath
from chronotext._base.results import Result, Section
from chronotext._corpus.places import counted
from chronotext._corpus.reading import Reading
from chronotext._corpus.stream import stream_rows
from chronotext._corpus.write import with_new_columns, writing_table
from chronotext._execution.progress import task
from chronotext._model.columns import prediction_columns
from chronotext._model.model import Model
from chronotext._text.documents import Documents


@dataclass(frozen=True, repr=False)
class Written(Result):
    documents: int
    output: str
    needs_review: int | None

    def sections(self) -> list[Section]:
        review = "" if self.needs_review is None else f" To review: {self.needs_review:,}."
        return [f"Wrote {counted(self.documents, 'row')} to {self.output}.{review}"]


@dataclass(frozen=True)
class Predicting:
    model: Model
    reading: Reading
    top: int
    explain: bool
    min_confidence: float | None

    @classmethod
    def of(
        cls, model: Model, reading: Reading, top: int, explain: bool, min_precision: float | None
    ) -> "Predicting":
        curve = model.baseline.curve
        lowest = None if min_precision is None else curve.min_confidence(min_precision)
        return cls(model, reading, top, explain, lowest)

    def write(self, source: Any, output: AnyPath) -> Written:
        rows, doubtful, lowest = 0, 0, self.min_confidence
        with writing_table(output) as write, task("Predicting") as advance:
            for batch in stream_rows(source, self.reading, self.model.reading):
                documents = Documents.of(batch.texts, table=batch.table)
                columns = prediction_columns(
                    self.model.predictor, documents, self.top, self.explain, lowest
                )
                write(with_new_columns(batch.table, columns))
                rows += len(documents)
                doubtful += 0 if lowest is None else int(columns["needs_review"].sum())
                advance(len(documents))
        return Written(rows, str(output), None if lowest is None else doubtful)
