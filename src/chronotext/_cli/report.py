from pathlib import Path
from typing import Annotated

import typer

from chronotext._cli.drift import EmbeddingsFlag, SampleFlag
from chronotext._cli.flags import PlanFlags, RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.files import check_output
from chronotext._utils.results import Result


def report(
    data: DataArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML page to write.")
    ],
    planning: PlanFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    embeddings: EmbeddingsFlag = False,
    per_period: SampleFlag = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The heading. Default: the file's name.")
    ] = None,
) -> Result:
    """Write one page with the forecast, the drift, and how fast a model ages."""
    from chronotext._io.read import read_corpus
    from chronotext._report.report import write_report

    check_output(output, data)
    config = planning.to_config()
    corpus = dates.apply(read_corpus(data, reading.to_reading()))
    return write_report(
        corpus, config, output=output, title=title, per_period=per_period, embeddings=embeddings
    )
