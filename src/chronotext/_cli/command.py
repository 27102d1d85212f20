"""Turns a public function into a command, which passes its flags to the function as keywords."""

import inspect
import re
import sys
from collections.abc import Callable, Collection
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, Literal

import typer

from chronotext._cli.flags import ARGUMENTS, NEGATIONS, PANELS, PYTHON_ONLY, Flag, flag_for
from chronotext._cli.terminal import drop_unwritable_output, reporting, show
from chronotext._utils.errors import ChronotextError
from chronotext._utils.keywords import parameter_docs
from chronotext._utils.messages import naming_flags, option


def as_command(function: Callable[..., Any]) -> Callable[..., None]:
    """Return the function that Typer runs. It shows the result, and obeys its `exit_status`."""
    keywords = inspect.signature(function).parameters
    flags = {
        keyword: flag_for(function.__name__, keyword, parameter.default)
        for keyword, parameter in keywords.items()
        if keyword not in PYTHON_ONLY
    }

    def command(*, as_json: bool, quiet: bool, style: str = "table", **values: Any) -> None:
        if as_json and style == "table":
            style = "json"
        arguments = _as_keywords(values, flags)
        if "on_start" in keywords:
            arguments["on_start"] = partial(show, style=style)
        result = None
        try:
            with reporting(quiet):
                result = function(**arguments)
            # If a table was written to standard output, print nothing else there.
            if result is not None and "-" not in map(arguments.get, ("output", "predictions")):
                show(result, style)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader closed the pipe, as `head` does.
            drop_unwritable_output()
        raise typer.Exit(getattr(result, "exit_status", 0))

    parameters = _parameters(function, flags)
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = _help(function.__doc__ or "", flags)
    return command


def _as_keywords(values: dict[str, Any], flags: dict[str, Flag]) -> dict[str, Any]:
    """Return the keywords for the flags that have a value. The others keep their defaults."""
    keywords = {}
    for keyword, flag in flags.items():
        value = values[keyword]
        if values.get(f"not_{keyword}"):
            if value is not None:
                raise ChronotextError(
                    f"{option(keyword)} and {option(keyword, False)} contradict each other. "
                    "Pass one."
                )
            value = False
        if value is not None:
            keywords[keyword] = flag.convert(value) if flag.convert else value
    return keywords


def _parameters(function: Callable[..., Any], flags: dict[str, Flag]) -> list[Parameter]:
    """Return a Typer parameter for each keyword, and for how to print the result."""
    keywords, docs = inspect.signature(function).parameters, parameter_docs(function)
    parameters = []
    with naming_flags():
        for keyword, flag in flags.items():
            text = _help(docs.get(keyword, ""), flags)
            parameters += _keyword_parameters(keywords[keyword], flag, text)
    if function.__name__ == "compare":
        styles = Literal["table", "json", "markdown", "csv"]
        parameters.append(
            _general("style", styles, "table", "How to print the result.", "--format")
        )
    parameters += [
        _general("as_json", bool, False, "Print the result as JSON.", "--json"),
        _general("quiet", bool, False, "Show no progress or notes.", "--quiet", "-q"),
    ]
    return sorted(parameters, key=lambda parameter: parameter.default is not Parameter.empty)


def _keyword_parameters(keyword: Parameter, flag: Flag, text: str) -> list[Parameter]:
    name = keyword.name
    if keyword.default is Parameter.empty or flag.required:
        default: object = Parameter.empty
    elif type(keyword.default) is flag.type:
        default = keyword.default
    else:
        default = flag.default
    if name in ARGUMENTS and keyword.kind is Parameter.POSITIONAL_OR_KEYWORD:
        text = ARGUMENTS[name] if name == "model" else f"{text} {ARGUMENTS[name]}"
        return [
            _parameter(name, str | None, default, typer.Argument(metavar=name.upper(), help=text))
        ]
    if flag.type == list[str]:
        text += " Repeatable."
    panel = next((title for title, members in PANELS.items() if name in members), None)
    names = flag.names or [option(name)]
    declared = typer.Option(*names, metavar=flag.metavar, help=text, rich_help_panel=panel)
    parameters = [_parameter(name, flag.type | None, default, declared)]
    if name in NEGATIONS:
        negated = typer.Option(option(name, False), help=NEGATIONS[name], rich_help_panel=panel)
        parameters.append(_parameter(f"not_{name}", bool, False, negated))
    return parameters


def _general(name: str, kind: object, default: object, text: str, *names: str) -> Parameter:
    declared = typer.Option(*names, help=text, rich_help_panel="General")
    return _parameter(name, kind, default, declared)


def _parameter(name: str, kind: object, default: object, declared: object) -> Parameter:
    annotation = Annotated[kind, declared]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _help(doc: str, keywords: Collection[str]) -> str:
    """Return the first paragraph of `doc`, with the keywords that it names spelled as flags."""

    def spell(match: re.Match[str]) -> str:
        name = match[1]
        if name in ARGUMENTS:
            return name.upper()
        return option(name) if name in keywords else name

    return re.sub(r"`+([^`]+)`+", spell, " ".join(doc.partition("\n\n")[0].split()))
