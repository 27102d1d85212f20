from pathlib import Path
from typing import Annotated

import typer

from chronotext._base.files import check_output
from chronotext._base.results import Result
from chronotext._cli.flags import PlanFlags, RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._execution.progress import note


def train(
    data: DataArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    planning: PlanFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
) -> Result:
    """Train a classifier, and forecast its score on the coming documents."""
    from chronotext._corpus.read import read_corpus
    from chronotext._model.model import Model

    check_output(output, data)
    plan = planning.to_plan()
    model = Model.train(dates.apply(read_corpus(data, reading.to_reading())), plan)
    model.save(output)
    note(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB).")
    return model.history
