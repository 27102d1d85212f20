from dataclasses import replace
from typing import Annotated

import typer

from chronotext._base.results import Result
from chronotext._cli.backtest import StudyFlags
from chronotext._cli.flags import RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags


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
    from chronotext._corpus.read import read_corpus
    from chronotext._studies.dhondt.profiles import class_profiles

    plan = replace(planning, method=planning.method or "winnow").to_plan()
    examples, context = plan.set_up(dates.apply(read_corpus(data, reading.to_reading())))
    periods = [period.strip() for period in at.split(",")] if at else []
    method = plan.make_method()
    return class_profiles(examples, context, method, of or (), periods, top, planning.per_period)
