from typing import Annotated

import typer

from chronotext._cli.flags import ModelArgument, RangeFlags, TableOutput
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.files import check_output
from chronotext._utils.results import Result


def select(
    model: ModelArgument,
    data: DataArgument,
    dates: RangeFlags,
    reading: ReadingFlags,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, metavar="N", help="How many rows.")
    ] = 100,
    output: TableOutput = "-",
    random_share: Annotated[
        float, typer.Option(metavar="SHARE", help="How many of them are drawn at random.")
    ] = 0.2,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes that draw.")] = 0,
) -> Result | None:
    """Write the rows that are most worth labelling, as a sheet to fill in."""
    from chronotext._api.models import select
    from chronotext._io.read import read_corpus
    from chronotext._model.model import Model

    check_output(output, data, model)
    loaded = Model.load(model)
    corpus = dates.apply(read_corpus(data, reading.to_reading(), loaded.read_options))
    selection = select(loaded, corpus, count, random_share=random_share, seed=seed)
    selection.save(output)
    return None if output == "-" else selection
