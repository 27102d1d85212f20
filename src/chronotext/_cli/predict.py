from pathlib import Path
from typing import Annotated

import typer

from chronotext._base.files import check_output
from chronotext._base.results import Result
from chronotext._cli.command import GeneralFlags
from chronotext._cli.flags import ClusterFlag, MinPrecisionFlag, ModelArgument, TableOutput
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._execution.executor import using_cluster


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
    from chronotext._model.predicting import Predicting

    if output != "-" and not (cluster and Path(output).is_dir()):
        check_output(output, data, model)
    predicting = Predicting.of(
        Model.load(model), reading.to_reading(), top or 0, explain, min_precision
    )
    if cluster is None:
        written = predicting.write(data, output)
    else:
        from chronotext._model.cluster.predicting_parts import predict_parts

        with using_cluster(cluster):
            written = predict_parts(predicting, data, output)
    return None if output == "-" else written
