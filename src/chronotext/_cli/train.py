from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from chronotext._base.errors import ChronotextError
from chronotext._base.files import check_output
from chronotext._base.results import Result
from chronotext._cli.flags import ClusterFlag, PlanFlags, RangeFlags, flag
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._execution.executor import using_cluster
from chronotext._execution.progress import note


def train(
    data: DataArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    planning: PlanFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    unlabelled: Annotated[
        str | None,
        flag("Method", "FILE", "Newer documents to learn terms from, if a back-test shows a gain."),
    ] = None,
    cluster: ClusterFlag = None,
) -> Result:
    """Train a classifier, and forecast its score on the coming documents."""
    from chronotext._corpus.read import read_corpus
    from chronotext._corpus.reading import Reading
    from chronotext._model.model import Model

    check_output(output, data, *filter(None, [unlabelled, planning.label_map]))
    plan = planning.to_plan()
    if cluster is None:
        corpus = dates.apply(read_corpus(data, reading.to_reading()))
        if unlabelled is not None:
            plan = replace(plan, unlabelled=read_corpus(unlabelled, Reading(), corpus.reading))
        model = Model.train(corpus, plan)
    else:
        from chronotext._model.cluster.sharded import train_sharded

        if unlabelled is not None:
            raise ChronotextError("--cluster: cannot train with --unlabelled. Drop one of the two.")
        with using_cluster(cluster):
            model = train_sharded(data, reading.to_reading(), plan, dates.since, dates.until)
    model.save(output)
    note(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB).")
    return model.history
