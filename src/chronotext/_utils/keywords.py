"""Keywords that several public functions share, each declared once, in a `TypedDict`."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, get_args

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=\n\n\w[\w ]*\n-+\n|\Z)", re.M | re.S)
_ENTRY = re.compile(r"^(\w+) : .*\n((?:    .*\n?|\n)*)", re.M)


@dataclass(frozen=True)
class Keyword:
    """The numpydoc text and the default of a key, as in `Annotated[int, Keyword(...)]`.

    The text's first paragraph is also the help of the keyword's flag.
    """

    doc: str
    default: object = None


def expand_keywords(
    group: type,
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """Spell out the `**options: Unpack[group]` of a function in its signature and its docstring.

    The function receives every key of `group`, with defaults for those that were not passed.
    Any other keyword raises `TypeError`.
    """
    parameters = []
    for name, annotated in group.__annotations__.items():
        annotation, keyword = get_args(annotated)
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=keyword.default, annotation=annotation
            )
        )
    defaults = keyword_defaults(group)

    def decorate(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        declared = inspect.signature(function)
        *named, _options = declared.parameters.values()
        signature = declared.replace(parameters=[*named, *parameters])

        @wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Returned:
            if unknown := sorted(kwargs.keys() - signature.parameters.keys()):
                raise TypeError(
                    f"{function.__qualname__}() got an unexpected keyword argument {unknown[0]!r}"
                )
            return function(*args, **(defaults | kwargs))

        wrapper.__signature__ = signature  # type: ignore[attr-defined]
        wrapper.__doc__ = document_keywords(function.__doc__, group)
        return wrapper

    return decorate


def document_keywords(doc: str | None, group: type) -> str:
    """Return `doc` with an entry for each key of `group` at the end of its Parameters section."""
    entries = "".join(_numpydoc_entry(name, each) for name, each in group.__annotations__.items())
    return _with_entries(doc, entries)


def document_parameters(function: Callable[..., object], entries: str) -> str:
    """Return the docstring of `function`, completed from the numpydoc `entries`."""
    missing = inspect.signature(function).parameters.keys() - parameter_docs(function).keys()
    added = (f"\n{entry[0].rstrip()}" for entry in _ENTRY.finditer(entries) if entry[1] in missing)
    return _with_entries(function.__doc__, "".join(added))


def keyword_defaults(group: type) -> dict[str, Any]:
    """Return the default of each key of `group`."""
    return {name: get_args(each)[1].default for name, each in group.__annotations__.items()}


def subset(options: Mapping[str, object], group: type) -> dict[str, Any]:
    """Return the `options` whose names are keys of `group`."""
    return {name: value for name, value in options.items() if name in group.__annotations__}


def parameter_docs(function: Callable[..., object]) -> dict[str, str]:
    """Return the text of each entry in the Parameters section of a numpydoc docstring."""
    section = _PARAMETERS_SECTION.search(inspect.getdoc(function) or "")
    entries = _ENTRY.findall(section[1] if section else "")
    return {name: textwrap.dedent(text).strip() for name, text in entries}


def _with_entries(doc: str | None, entries: str) -> str:
    doc = inspect.cleandoc(doc or "")
    if _PARAMETERS_SECTION.search(doc) or not entries:
        return _PARAMETERS_SECTION.sub(lambda part: part[0] + entries, doc)
    summary, returns, rest = doc.partition("\n\nReturns\n")
    return f"{summary}\n\nParameters\n----------{entries}{returns}{rest}"


@cache
def _numpydoc_entry(name: str, annotated: object) -> str:
    annotation, keyword = get_args(annotated)
    type_name = re.sub(r"(\w+\.)+", "", inspect.formatannotation(annotation))
    paragraphs = [
        textwrap.fill(paragraph, 92, initial_indent="    ", subsequent_indent="    ")
        for paragraph in keyword.doc.split("\n\n")
    ]
    return f"\n{name} : {type_name}, default={keyword.default!r}\n" + "\n\n".join(paragraphs)
