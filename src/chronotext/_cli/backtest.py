from dataclasses import dataclass, replace
from typing import Annotated

import typer

from chronotext._cli.flags import ClusterFlag, PlanFlags, RangeFlags, flag
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._distributed.executor import using_cluster
from chronotext._utils.results import Result


@dataclass(frozen=True)
class StudyFlags(PlanFlags):
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="auto, plain, winnow, ... Default: winnow in the paper's studies, else auto.",
            show_default=False,
            rich_help_panel="Method",
        ),
    ] = ""
    per_period: Annotated[
        int | None,
        flag("Time", "N", "Sample N documents from each period, keeping the labels' shares."),
    ] = None


def backtest(
    data: DataArgument,
    planning: StudyFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    study: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="An experiment of the patent paper. ageing: how fast a model goes stale. "
            "window: how much history to keep.",
        ),
    ] = None,
    folds: Annotated[int, typer.Option(min=1, metavar="N", help="The most folds to run.")] = 4,
    cluster: ClusterFlag = None,
) -> Result:
    """Replay history: train on the past and test on what came next, beside a random split."""
    from chronotext._api.analysis import method_for, run_study
    from chronotext._io.read import read_corpus

    config = replace(planning, method=method_for(study, planning.method)).to_config()
    with using_cluster(cluster):
        corpus = dates.apply(read_corpus(data, reading.to_reading()))
        return run_study(corpus, config, study, folds, planning.per_period)
