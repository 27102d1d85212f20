from pathlib import Path
from typing import Annotated

import typer

from chronotext._base.files import check_output
from chronotext._base.results import Result
from chronotext._cli.flags import LabelFlags, ModelArgument, RangeFlags
from chronotext._cli.reading import ReadingFlags
from chronotext._execution.progress import note


def update(
    model: ModelArgument,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="NEW", help="The file to write. It may be MODEL."),
    ],
    labels: LabelFlags,
    dates: RangeFlags,
    reading: ReadingFlags,
    data: Annotated[
        str | None,
        typer.Argument(metavar="DATA", help="Labelled documents. Without, only labels change."),
    ] = None,
    hand_picked: Annotated[
        bool,
        typer.Option(
            "--hand-picked", help="DATA is no random sample: keep the calibration and the forecast."
        ),
    ] = False,
) -> Result:
    """Learn from newly labelled documents, without the old ones."""
    from chronotext._corpus.read import read_corpus
    from chronotext._methods.updating import updater_of
    from chronotext._model.model import Model
    from chronotext._model.updating import report_update, update_model

    check_output(output, *filter(None, [data, labels.label_map]))
    changes, old, corpus = labels.to_preparation(), Model.load(model), None
    updater_of(old.predictor.method)
    if data is not None:
        corpus = dates.apply(read_corpus(data, reading.to_reading(), old.reading))
    new = update_model(old, corpus, changes, hand_picked)
    new.save(output)
    note(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB).")
    return report_update(new)
