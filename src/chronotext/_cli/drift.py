from typing import Annotated

import typer

from chronotext._cli.flags import MetricFlag, PeriodFlags, RangeFlags, flag
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._utils.results import Result

EmbeddingsFlag = Annotated[
    bool, typer.Option("--embeddings", help="Also measure how word vectors move. Takes minutes.")
]
SampleFlag = Annotated[
    int | None,
    flag("Time", "N", "The most documents in each period's equal sample. Default: 5,000."),
]


def drift(
    data: DataArgument,
    periods: PeriodFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    analysis: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Run only one, and show it in full: verdict, causes, words, overlaps, semantic, "
            "correlations, shares, cohorts or similarity.",
        ),
    ] = None,
    of: Annotated[
        str | None, typer.Option(metavar="LABEL", help="For shares, cohorts and similarity.")
    ] = None,
    embeddings: EmbeddingsFlag = False,
    per_period: SampleFlag = None,
    metric: MetricFlag = None,
    seed: Annotated[int, flag("Method", "N", "Fixes all that is random.")] = 0,
) -> Result:
    """Say whether the data drifts, in what way, what that costs and what to do."""
    from chronotext._analysis.drift.analyzer import analyse_drift, check_analysis
    from chronotext._io.read import read_corpus
    from chronotext._model.config import TrainConfig

    config = TrainConfig.from_options(
        metric=metric, period=periods.period, boundaries=periods.boundaries, seed=seed
    )
    check_analysis(analysis, of)
    corpus = dates.apply(read_corpus(data, reading.to_reading()))
    return analyse_drift(
        corpus, config, analysis=analysis, of=of, per_period=per_period, embeddings=embeddings
    )
