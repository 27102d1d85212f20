from typing import Annotated

import typer

from chronotext._base.results import Result
from chronotext._cli.flags import ModelArgument


def info(
    model: ModelArgument,
    terms: Annotated[int, typer.Option(min=0, metavar="N", help="Top terms for each label.")] = 6,
) -> Result:
    """Show what a model was trained on and how, and its top terms."""
    from chronotext._model.info import describe_model
    from chronotext._model.model import Model

    return describe_model(Model.load(model), terms)
