from pathlib import Path
from typing import Annotated

import typer

from chronotext._utils.results import Result


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for its files.")
    ] = Path("chronotext-demo"),
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes all that is random.")] = 0,
) -> Result:
    """Generate tickets whose language drifts, and show what that does to a classifier."""
    from chronotext._demo.demo import run_demo

    return run_demo(output, seed)
