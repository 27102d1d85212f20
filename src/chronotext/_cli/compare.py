from pathlib import Path
from typing import Annotated, Literal

import typer

from chronotext._cli.flags import ClusterFlag, FittingFlags, RangeFlags, flag
from chronotext._cli.reading import DataArgument, ReadingFlags
from chronotext._distributed.executor import using_cluster
from chronotext._utils.errors import ChronotextError
from chronotext._utils.results import Result

_PANEL = "Comparison"


def compare(
    data: DataArgument,
    fitting: FittingFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    methods: Annotated[
        str | None, flag(_PANEL, "A,B", "Default: Huang and Paul's eight (their Table 4).")
    ] = None,
    embeddings: Annotated[
        str | None,
        flag(
            _PANEL,
            "A,B",
            "Run rcnn and ntam with each of static, incremental, linear, procrustes and subword; "
            "all gives the paper's Table 5.",
        ),
    ] = None,
    seeds: Annotated[int, flag(_PANEL, "N", "Train each method this often, and average.")] = 1,
    per_period: Annotated[
        int | None,
        flag("Time", "N", "Sample N documents from each period, keeping the labels' shares."),
    ] = None,
    against: Annotated[
        str | None, flag(_PANEL, "NAME", "Test the others against this one. Default: the best.")
    ] = None,
    keep: Annotated[
        Path | None, flag(_PANEL, "DIR", "Where finished runs are kept. Default: your cache.")
    ] = None,
    fresh: Annotated[bool, flag(_PANEL, "", "Neither reuse nor keep any run.", "--fresh")] = False,
    form: Annotated[
        Literal["table", "json", "markdown", "csv"],
        typer.Option("--format", help="How to print the result.", rich_help_panel=_PANEL),
    ] = "table",
    cluster: ClusterFlag = None,
) -> Result | None:
    """Train methods on the earlier periods and test them on the last, with significance."""
    from chronotext._analysis.compare.candidates import make_candidates
    from chronotext._analysis.compare.methods import compare_methods
    from chronotext._cli.terminal import show
    from chronotext._io.read import read_corpus
    from chronotext._io.write import table_writer

    if fresh and keep:
        raise ChronotextError("--fresh and --keep contradict each other. Pass one.")
    candidates = make_candidates(methods, embeddings, fitting.parsed_settings(), fitting.encoder)
    config = fitting.to_config(settings=None, encoder=None)
    with using_cluster(cluster):
        comparison = compare_methods(
            dates.apply(read_corpus(data, reading.to_reading())),
            config,
            candidates,
            seeds=seeds,
            against=against,
            keep=keep or not fresh,
            per_period=per_period,
        )
    if form == "table":
        return comparison
    if form == "json":
        show(comparison, as_json=True)
    elif form == "markdown":
        print(comparison.to_markdown())
    else:
        with table_writer(None) as write:
            write(comparison.to_table())
    return None
