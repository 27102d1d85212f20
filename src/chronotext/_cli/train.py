from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from chronotext._cli.flags import ClusterFlag, PlanFlags, RangeFlags, flag
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._distributed.executor import using_cluster
from chronotext._utils.errors import ChronotextError
from chronotext._utils.files import check_output
from chronotext._utils.progress import note
from chronotext._utils.results import Result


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
    from chronotext._data.read_options import ReadOptions
    from chronotext._io.read import read_corpus
    from chronotext._model.training import train_model

    check_output(output, data, *filter(None, [unlabelled, planning.label_map]))
    config = planning.to_config()
    if cluster is None:
        corpus = dates.apply(read_corpus(data, reading.to_reading()))
        if unlabelled is not None:
            config = replace(
                config, unlabelled=read_corpus(unlabelled, ReadOptions(), corpus.read_options)
            )
        model = train_model(corpus, config)
    else:
        from chronotext._model.sharded import train_sharded

        if unlabelled is not None:
            raise ChronotextError("--cluster: cannot train with --unlabelled. Drop one of the two.")
        with using_cluster(cluster):
            model = train_sharded(data, reading.to_reading(), config, dates.since, dates.until)
    model.save(output)
    note(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB).")
    return model.history
