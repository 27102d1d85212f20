"""Turns a plain function into a command, with the options that all commands share."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from chronotext._cli.terminal import drop_unwritable_output, reporting, show
from chronotext._utils.parallel import using_threads
from chronotext._utils.results import Result

_PANEL = "General"


@dataclass(frozen=True)
class GeneralFlags:
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as JSON.", rich_help_panel=_PANEL)
    ] = False
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="No progress or notes.", rich_help_panel=_PANEL)
    ] = False
    threads: Annotated[
        int | None, typer.Option(min=1, help="Default: all cores.", rich_help_panel=_PANEL)
    ] = None


def as_command(function: Callable[..., Result | None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass stands for that class's fields, each a flag.

    The result that `function` returns is shown. Its `exit_status`, if it has one, is obeyed.
    """
    own = inspect.signature(function).parameters
    groups = {name: p.annotation for name, p in own.items() if _is_group(p.annotation)}

    def command(**values: Any) -> None:
        def gather(group: Any) -> Any:
            return group(**{field.name: values[field.name] for field in dataclasses.fields(group)})

        general = gather(GeneralFlags)
        arguments = {name: gather(groups[name]) if name in groups else values[name] for name in own}
        result = None
        try:
            with reporting(general.quiet), using_threads(general.threads):
                result = function(**arguments)
            if result is not None:
                show(result, general.as_json)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader has seen enough, as `head` does.
            drop_unwritable_output()
        raise typer.Exit(getattr(result, "exit_status", 0))

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    for group in dict.fromkeys([*groups.values(), GeneralFlags]):
        parameters += inspect.signature(group).parameters.values()
    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    command.__doc__ = function.__doc__
    return command


def _is_group(annotation: object) -> bool:
    return isinstance(annotation, type) and dataclasses.is_dataclass(annotation)
