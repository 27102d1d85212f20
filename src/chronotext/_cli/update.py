from pathlib import Path
from typing import Annotated

import typer

from chronotext._cli.flags import LabelFlags, ModelArgument, RangeFlags
from chronotext._cli.reading import ReadingFlags
from chronotext._utils.files import check_output
from chronotext._utils.progress import note
from chronotext._utils.results import Result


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
    from chronotext._io.read import read_corpus
    from chronotext._model.config import TrainConfig
    from chronotext._model.model import Model
    from chronotext._model.updating import UpdateReport, require_updatable, update_model

    check_output(output, *filter(None, [data, labels.label_map]))
    changes, old, corpus = (
        TrainConfig.from_options(**vars(labels)).label_map,
        Model.load(model),
        None,
    )
    require_updatable(old)
    if data is not None:
        corpus = dates.apply(read_corpus(data, reading.to_reading(), old.read_options))
    new = update_model(old, corpus, changes, hand_picked)
    new.save(output)
    note(f"Saved {output} ({output.stat().st_size / 1e6:.1f} MB).")
    return UpdateReport.of(new)
