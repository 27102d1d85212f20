from typing import Annotated

import typer

from chronotext._cli.flags import ModelArgument
from chronotext._utils.results import Result


def info(
    model: ModelArgument,
    terms: Annotated[int, typer.Option(min=0, metavar="N", help="Top terms for each label.")] = 6,
) -> Result:
    """Show what a model was trained on and how, and its top terms."""
    from chronotext._model.info import describe_model
    from chronotext._model.model import Model

    return describe_model(Model.load(model), terms)
