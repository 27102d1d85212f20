"""The commands that look after a model in use."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from chronotext._api.command import DataOptions, PeriodOptions, command
from chronotext._utils.errors import GATE_FAILED, check_choice
from chronotext._utils.files import StrPath, check_output
from chronotext._utils.progress import note

if TYPE_CHECKING:
    from distributed import Client

    from chronotext._model.classifier import Classifier
    from chronotext._model.inputs import Data
    from chronotext._monitoring.health import Health
    from chronotext._monitoring.select import Selection


@command(PeriodOptions)
def monitor(
    model: Classifier | StrPath,
    data: Data,
    *,
    output: StrPath | None = None,
    fail_on: Literal["watch", "retrain"] | None = None,
    cluster: Client | str | None = None,
    **options: Unpack[PeriodOptions],
) -> Health:
    """Estimate a model's score on new documents without labels, and say whether to retrain.

    Parameters
    ----------
    model : Classifier or path
        A fitted classifier, or a file that `train` wrote.
    data : path, Corpus or table
        The new documents. Any that have labels correct the estimate, as a random sample.
    output : path, optional
        An HTML page to write.
    fail_on : {"watch", "retrain"}, optional
        Make the exit status 3 on this verdict or a worse one: "watch" or "retrain".

        The result holds it as ``exit_status``.
    cluster : distributed.Client or str, optional
        Work on Dask: a scheduler's address, such as "tcp://host:8786", or "local".

        Its workers read the files that `data` names.

    Returns
    -------
    Health
        The estimate, the verdict, and what has changed.
    """
    from chronotext._data.periods import PeriodSpec
    from chronotext._distributed.executor import using_cluster
    from chronotext._io.source import source_name
    from chronotext._model.inputs import as_model, read_for_model, read_options
    from chronotext._monitoring.monitor import judge, monitor_corpus
    from chronotext._monitoring.parts import observe_parts

    check_choice("fail_on", fail_on, ("watch", "retrain"))
    check_output(output, data, model)
    periods = PeriodSpec.parse(options["period"], options["boundaries"])
    loaded = as_model(model)
    if cluster is None:
        health = monitor_corpus(loaded, read_for_model(loaded, data, options), periods)
    else:
        reading = read_options(data, options)
        with using_cluster(cluster):
            observed = observe_parts(loaded, data, reading, options["since"], options["until"])
        health = judge(loaded, observed, periods)
    if output is not None:
        from chronotext._report.layout import health_page

        # The page is for sending on, so it names the files but not their folders.
        model_name = Path(model).name if isinstance(model, str | os.PathLike) else loaded.id
        health_page(health, model_name, Path(source_name(data)).name).save(output)
        note(f"The page is in {output}.")
    if fail_on is not None and health.verdict in (fail_on, "retrain"):
        return replace(health, exit_status=GATE_FAILED)
    return health


@command(DataOptions)
def select(
    model: Classifier | StrPath,
    data: Data,
    n: int = 100,
    *,
    output: StrPath | None = None,
    random_share: float = 0.2,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> Selection:
    """Pick the rows that are most worth labelling, as a sheet to fill in.

    Parameters
    ----------
    model : Classifier or path
        A fitted classifier, or a file that `train` wrote.
    data : path, Corpus or table
        The documents to pick from.
    n : int, default=100
        The number of rows.
    output : path, optional
        A .csv, .tsv, .jsonl, .parquet or .xlsx file to write, or "-" for standard output.
    random_share : float, default=0.2
        The share of the rows that is drawn at random. Only those can measure the model.
    seed : int, default=0
        The seed of that draw.

    Returns
    -------
    Selection
        The rows and the sheet.
    """
    from chronotext._model.inputs import as_model, read_for_model
    from chronotext._monitoring.select import select_rows

    check_output(output, data, model)
    loaded = as_model(model)
    selection = select_rows(loaded, read_for_model(loaded, data, options), n, random_share, seed)
    if output is not None:
        selection.save(output)
    return selection
