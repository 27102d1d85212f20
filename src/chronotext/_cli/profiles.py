from dataclasses import replace
from typing import Annotated

import typer

from chronotext._cli.backtest import StudyFlags
from chronotext._cli.flags import RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.results import Result


def profiles(
    data: DataArgument,
    planning: StudyFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    of: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label to show. Repeatable. Default: the largest 3."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="PERIODS", help="Such as 1981,1991,2001. Default: first, middle and last."
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Terms to show.")] = 10,
) -> Result:
    """Show a label's top terms in models of different periods, side by side."""
    from chronotext._analysis.studies.profiles import class_profiles
    from chronotext._io.read import read_corpus

    config = replace(planning, method=planning.method or "winnow").to_config()
    dataset = config.make_dataset(dates.apply(read_corpus(data, reading.to_reading())))
    periods = [period.strip() for period in at.split(",")] if at else []
    return class_profiles(
        dataset, config, labels=of or (), periods=periods, top=top, per_period=planning.per_period
    )
