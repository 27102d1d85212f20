"""An MkDocs hook that writes the API reference from the docstrings.

It imports the package, since shared keywords join the docstrings only then.
"""

import ast
import dataclasses
import inspect
import re
import typing

import chronotext
from chronotext._api.command import TrainOptions
from chronotext._utils.keywords import document_keywords

MARKER = "<!-- reference -->"
# The other methods of these classes are for the library itself.
RESULT_METHODS = "to_dict", "to_table", "to_markdown", "save"
CORPUS_METHODS = "split", "between", "take"

SECTION = re.compile(r"^(\w[\w ]*)\n-+\n", re.M)
ENTRY = re.compile(r"^(\S.*)\n((?: {4}.*\n|\n)*)", re.M)
SHARED_DOC = document_keywords("", TrainOptions) + "\n"


def on_page_markdown(markdown, **_):
    return markdown.replace(MARKER, reference()) if MARKER in markdown else markdown


def reference():
    parts = ["## Functions", *(describe(each) for each in public() if inspect.isfunction(each))]
    parts += ["## Shared keywords", as_markdown(SHARED_DOC), "## Classes"]
    for each in public():
        if inspect.isclass(each) and not is_result(each):
            parts.append(describe(each))
    return "\n\n".join([*parts, "## Results", *map(describe, results())])


def public():
    return [getattr(chronotext, name) for name in sorted(chronotext.__all__)]


def is_result(value):
    if not inspect.isclass(value) or value is chronotext.Corpus:
        return False
    return dataclasses.is_dataclass(value) or issubclass(value, chronotext.Result)


def results():
    """Return the public results, each followed by the records in its fields, and its relatives."""
    found = [chronotext.Result]

    def visit(annotation):
        parts = typing.get_args(annotation)
        if is_result(annotation) and annotation not in found:
            found.append(annotation)
            hints = typing.get_type_hints(annotation)
            parts = [hint for name, hint in hints.items() if not name.startswith("_")]
            parts += filter(dataclasses.is_dataclass, annotation.__bases__)
            if issubclass(annotation, chronotext.DriftAnalysis):
                parts += annotation.__subclasses__()
        for part in parts:
            visit(part)

    for each in public():
        visit(each)
    return found


def members(owner):
    """Return a class's own public methods and properties, by name."""
    if is_result(owner):
        names = RESULT_METHODS
    elif owner is chronotext.Corpus:
        names = CORPUS_METHODS
    else:  # scikit-learn adds the methods that end in "_request".
        names = [n for n in vars(owner) if not (n.startswith("_") or n.endswith("_request"))]
    return {name: getattr(owner, name) for name in names if name in vars(owner)}


def describe(value):
    parts = [f"### {value.__name__}", _docstring(value)]
    if is_result(value):
        parts += [f"{_heading(fields)}\n:   {doc}" for fields, doc in attribute_docs(value)]
    for name, member in members(value).items() if inspect.isclass(value) else ():
        parts += [f"#### {value.__name__}.{name}", _docstring(member)]
    return "\n\n".join(parts)


def attribute_docs(result):
    """Yield the types of a class's own attributes by name, with the docstring that they share.

    A field's docstring follows it, and also covers any fields just before it that have none.
    """
    fields = {}
    for node in ast.parse(inspect.getsource(result)).body[0].body:
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            fields[node.target.id] = ast.unparse(node.annotation)
        elif isinstance(node, ast.Expr) and fields:
            yield fields, " ".join(node.value.value.split())
            fields = {}
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            member = vars(result)[node.name]
            if isinstance(member, property) and member.__doc__:
                yield {node.name: ast.unparse(node.returns)}, member.__doc__


def _heading(fields):
    return ", ".join(f"`{name}` {kind}" for name, kind in fields.items())


def _docstring(value):
    """Return a docstring as Markdown, with only the names of the shared keywords."""
    doc, shared = f"{inspect.getdoc(value)}\n", []
    for entry in ENTRY.finditer(SECTION.split(SHARED_DOC)[-1]):
        if entry[0] in doc:
            doc = doc.replace(entry[0], "")
            shared.append(f"`{entry[1].partition(' ')[0]}`")
    if not shared:
        return as_markdown(doc)
    return f"{as_markdown(doc)}\n\n[Shared keywords](#shared-keywords): {', '.join(shared)}."


def as_markdown(doc):
    """Turn the sections of a numpydoc docstring into definition lists."""
    summary, *sections = SECTION.split(doc)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts.append(f"**{title}**")
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        elif title in ("Parameters", "Attributes", "Returns", "Yields", "Raises"):
            for heading, text in ENTRY.findall(body):
                names, _, kind = heading.partition(" : ")
                parts.append(f"`{names}` {kind}\n:   {text.strip()}")
        else:
            parts.append(body)
    return "\n\n".join(parts)
