"""The benchmarks take too long to run here, but what they import must exist."""

import ast
import pkgutil
from pathlib import Path

import pytest

SCRIPTS = sorted(Path(__file__).parents[1].glob("benchmarks/*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_what_a_benchmark_imports_from_the_package_exists(script):
    for node in ast.walk(ast.parse(script.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "chronotext":
            for alias in node.names:
                try:
                    __import__(node.module)
                except ModuleNotFoundError as error:
                    if not error.name.startswith("chronotext"):
                        pytest.skip(f"needs {error.name}")
                    raise
                pkgutil.resolve_name(f"{node.module}.{alias.name}")
