"""The Python API matches the command line, and documents itself."""

import ast
import dataclasses
import inspect
import logging
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from planted import stream

import chronotext
from chronotext._cli.flags import NEGATIONS
from chronotext._cli.main import COMMANDS, _app
from chronotext._utils.keywords import parameter_docs

PACKAGE = Path(chronotext.__file__).parent
reference = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "docs/hooks/reference.py"))
PRINTING_FLAGS = {"as_json", "quiet", "style"}


def callables():
    """Yield each public function, method and class that users call."""
    for value in reference.public():
        if inspect.isfunction(value) or value in (chronotext.Classifier, chronotext.TimeSplit):
            yield value
        if inspect.isclass(value):
            yield from filter(inspect.isfunction, reference.members(value).values())


def parameters(function):
    return {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and parameter.kind is not parameter.VAR_KEYWORD
    }


def test_every_flag_is_a_keyword():
    commands = typer.main.get_command(_app("")).commands
    for name in COMMANDS:
        flags = {flag.name for flag in commands[name].params} - PRINTING_FLAGS
        flags -= {f"not_{keyword}" for keyword in NEGATIONS}
        assert flags <= parameters(getattr(chronotext, name)).keys(), name


def test_a_classifier_takes_every_keyword_of_train():
    classifier = chronotext.Classifier
    taken = {*parameters(classifier), *parameters(classifier.fit), "data", "output"}
    assert parameters(chronotext.train).keys() - taken == set()


def test_every_parameter_is_documented_and_typed():
    faults = []
    for function in callables():
        docs = parameter_docs(function)
        for name, parameter in parameters(function).items():
            is_untyped = parameter.annotation is parameter.empty
            if not docs.get(name) or is_untyped or re.search(r": Any\b|: 'Any'", str(parameter)):
                faults.append(f"{function.__qualname__}({name})")
    assert faults == []


def test_every_field_of_a_result_is_documented():
    faults = []
    for result in filter(dataclasses.is_dataclass, reference.results()):
        doc = "\n".join(inspect.cleandoc(base.__doc__ or "") for base in result.__mro__)
        documented = ", ".join(re.findall(r"^([\w, ]+) : ", doc, re.M)).split(", ")
        for base in filter(dataclasses.is_dataclass, result.__mro__):
            documented += [name for names, _ in reference.attribute_docs(base) for name in names]
        for field in dataclasses.fields(result):
            if not (field.name in documented or field.name.startswith("_")):
                faults.append(f"{result.__name__}.{field.name}")
    assert faults == []


def test_what_a_command_returns_can_be_imported():
    for name in COMMANDS:
        returned = inspect.signature(getattr(chronotext, name)).return_annotation
        assert set(returned.split(" | ")) <= {*chronotext.__all__, "None", "DataFrame"}, name


def test_no_message_outside_the_command_line_spells_a_flag():
    """`option` spells each as a flag or as a keyword, according to the reader."""
    pinned = Path(__file__).with_name("interface.txt").read_text()
    flags = set(re.findall(r" (--[a-z-]+)$", pinned, re.M))
    # The demo prints commands to type, and `messages` holds the irregular flags.
    exempt = "_cli", "_demo", "messages.py"
    faults = []
    for path in PACKAGE.rglob("*.py"):
        if set(exempt) & set(path.parts):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if (
                is_text
                and node not in docstrings
                and flags & {*re.findall(r"--[a-z-]+", node.value)}
            ):
                faults.append(f"{path.name}:{node.lineno}")
    assert faults == []


def test_an_error_in_python_names_the_keyword():
    with pytest.raises(chronotext.ChronotextError, match="Pass `label` one of"):
        chronotext.inspect(stream(30), label="kind")


def test_notes_go_to_the_logger_and_nothing_is_printed(caplog, capfd, tmp_path):
    with caplog.at_level(logging.INFO, "chronotext"):
        chronotext.train(stream(60), tmp_path / "m", method="plain")
    assert {record.name for record in caplog.records} == {"chronotext"}
    assert 'label from "label"' in caplog.text
    assert capfd.readouterr() == ("", "")
