from dataclasses import dataclass
from typing import Annotated

import typer

from chronotext._base.files import check_output
from chronotext._base.results import Result, Section
from chronotext._cli.command import GeneralFlags
from chronotext._cli.flags import MinPrecisionFlag, ModelArgument
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._execution.progress import task


@dataclass(frozen=True, repr=False)
class Written(Result):
    documents: int
    output: str
    needs_review: int | None

    def sections(self) -> list[Section]:
        review = "" if self.needs_review is None else f" To review: {self.needs_review:,}."
        rows = f"{self.documents:,} row{'s' * (self.documents != 1)}"
        return [f"Wrote {rows} to {self.output}.{review}"]


def predict(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingFlags,
    general: GeneralFlags,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .jsonl, .parquet or .xlsx file. Default: standard output.",
            show_default=False,
        ),
    ] = "-",
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="Add the K likeliest labels, with their chances."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the words that decided.")] = False,
    min_precision: MinPrecisionFlag = None,
) -> Result | None:
    """Add a predicted label and a confidence to every row."""
    from chronotext._corpus.stream import stream_rows
    from chronotext._corpus.write import with_new_columns, writing_table
    from chronotext._model.columns import prediction_columns
    from chronotext._model.model import Model
    from chronotext._text.documents import Documents

    if output != "-":
        check_output(output, data, model)
    loaded, rows, doubtful = Model.load(model), 0, 0
    lowest = None if min_precision is None else loaded.baseline.curve.min_confidence(min_precision)
    with writing_table(output) as write, task("Predicting") as advance:
        for batch in stream_rows(data, reading.to_reading(), loaded.reading):
            documents = Documents.of(batch.texts, table=batch.table)
            columns = prediction_columns(loaded.predictor, documents, top or 0, explain, lowest)
            write(with_new_columns(batch.table, columns))
            rows += len(documents)
            doubtful += 0 if lowest is None else int(columns["needs_review"].sum())
            advance(len(documents))
    return None if output == "-" else Written(rows, output, None if lowest is None else doubtful)
