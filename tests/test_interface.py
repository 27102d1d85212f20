"""Whatever is released stays. Run this file to pin what is new."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import typer

import chronotext
from chronotext._cli.main import _app
from chronotext._methods.registry import METHODS

PINNED = Path(__file__).with_name("interface.txt")
OF_A_CORPUS = "labels", "dates", "split", "between", "take", "to_dict", "to_table"


def interface():
    """A line for each name, argument, command, flag and method."""
    for name in chronotext.__all__:
        public = getattr(chronotext, name)
        yield from described(name, public)
        if name != "Corpus" and inspect.isclass(public) and issubclass(public, chronotext.Result):
            continue  # tests/released pins the fields of results.
        for member, value in vars(public).items() if inspect.isclass(public) else ():
            if member in OF_A_CORPUS if name == "Corpus" else not member.startswith(("_", "set_")):
                yield from described(f"{name}.{member}", getattr(value, "__func__", value))
    for name, command in typer.main.get_command(_app("")).commands.items():
        for place, parameter in enumerate(command.params):
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            yield from (f"{name} {flag}" for flag in flags or [f"argument {place}"])
    yield from (f"--method {name}" for name in METHODS)


def described(name, value):
    yield name
    if inspect.isfunction(value) or name in ("Classifier", "TimeSplit"):
        for place, each in enumerate(inspect.signature(value).parameters.values()):
            default = "" if each.default is each.empty else f"={each.default!r}"
            position = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
            if each.name not in ("self", "cls"):
                yield f"{name}({each.name}{default}){position}"


def test_nothing_released_has_gone_or_changed():
    current = set(interface())
    # An argument that was required may gain a default: every call still passes it.
    as_required = {re.sub(r"=.*\)", ")", line) for line in current}
    assert set(PINNED.read_text().splitlines()) - current - as_required == set()


def test_nothing_becomes_public_unnoticed():
    assert set(interface()) - set(PINNED.read_text().splitlines()) == set()


def test_importing_loads_no_heavy_library():
    program = "import chronotext, sys; print({'numpy', 'polars', 'rich'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


if __name__ == "__main__":
    lines = {*PINNED.read_text().splitlines(), *interface()}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
