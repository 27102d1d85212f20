from typing import Annotated

import typer

from chronotext._base.results import Result
from chronotext._cli.flags import PlanFlags, RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags


def backtest(
    data: DataArgument,
    planning: PlanFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    folds: Annotated[int, typer.Option(min=1, metavar="N", help="The most folds to run.")] = 4,
) -> Result:
    """Replay history: train on the past and test on what came next, beside a random split."""
    from chronotext._corpus.read import read_corpus
    from chronotext._studies.rolling import rolling_backtest

    plan = planning.to_plan()
    return rolling_backtest(dates.apply(read_corpus(data, reading.to_reading())), plan, folds)
