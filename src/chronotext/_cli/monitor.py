from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from chronotext._cli.flags import ClusterFlag, ModelArgument, PeriodFlags, RangeFlags
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._distributed.executor import using_cluster
from chronotext._utils.files import check_output
from chronotext._utils.progress import note
from chronotext._utils.results import Result

_TRIPPED = 3


def monitor(
    model: ModelArgument,
    data: DataArgument,
    periods: PeriodFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="An HTML page to write.")
    ] = None,
    fail_on: Annotated[
        Literal["watch", "retrain"] | None,
        typer.Option(help=f"Exit with status {_TRIPPED} on this verdict, or a worse one."),
    ] = None,
    cluster: ClusterFlag = None,
) -> Result:
    """Estimate a model's score on new documents without labels, and say whether to retrain."""
    from chronotext._api.models import monitor
    from chronotext._data.periods import PeriodSpec
    from chronotext._io.read import read_corpus
    from chronotext._io.source import source_name
    from chronotext._model.model import Model
    from chronotext._monitoring.monitor import judge
    from chronotext._monitoring.parts import observe_parts

    if output is not None:
        check_output(output, data, model)
    loaded = Model.load(model)
    if cluster is None:
        corpus = dates.apply(read_corpus(data, reading.to_reading(), loaded.read_options))
        health = monitor(loaded, corpus, period=periods.period, boundaries=periods.boundaries)
    else:
        rule = PeriodSpec.parse(periods.period, periods.boundaries)
        with using_cluster(cluster):
            observed = observe_parts(loaded, data, reading.to_reading(), dates.since, dates.until)
        health = judge(loaded, observed, rule)
    if output is not None:
        from chronotext._report.monitoring import health_page

        # The page is for sending on, so it names the files but not their folders.
        health_page(health, model.name, Path(source_name(data)).name).save(output)
        note(f"The page is in {output}.")
    tripped = fail_on is not None and health.verdict in (fail_on, "retrain")
    return replace(health, exit_status=_TRIPPED * tripped)
