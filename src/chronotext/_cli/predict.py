from pathlib import Path
from typing import Annotated

import typer

from chronotext._cli.command import GeneralFlags
from chronotext._cli.flags import ClusterFlag, MinPrecisionFlag, ModelArgument, TableOutput
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._distributed.executor import using_cluster
from chronotext._utils.files import check_output
from chronotext._utils.results import Result


def predict(
    model: ModelArgument,
    data: DataArgument,
    reading: ReadingFlags,
    general: GeneralFlags,
    output: TableOutput = "-",
    top: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="Add the K likeliest labels, with their chances."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the words that decided.")] = False,
    min_precision: MinPrecisionFlag = None,
    cluster: ClusterFlag = None,
) -> Result | None:
    """Add a predicted label and a confidence to every row."""
    from chronotext._model.model import Model
    from chronotext._model.prediction import (
        ExtraColumns,
        write_predictions,
        write_predictions_on_cluster,
    )

    if output != "-" and not (cluster and Path(output).is_dir()):
        check_output(output, data, model)
    loaded, options = Model.load(model), reading.to_reading()
    extra = ExtraColumns.for_model(loaded, top or 0, explain, min_precision)
    write = write_predictions if cluster is None else write_predictions_on_cluster
    with using_cluster(cluster):
        written = write(loaded, options, extra, data, output)
    return None if output == "-" else written
