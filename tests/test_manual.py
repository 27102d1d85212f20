import re
import subprocess
import sys
from pathlib import Path

import pytest

import chronotext
from chronotext._demo.tickets import generate_tickets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("chronotext-demo").mkdir()
    generate_tickets(3000).write_csv("chronotext-demo/tickets.csv")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, names)
    assert names["search"].best_score_ > 0.6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_exists_and_is_in_the_manual():
    manual = (ROOT / "docs/python.md").read_text()
    for name in chronotext.__all__:
        assert getattr(chronotext, name).__doc__
        assert f"`{name}`" in manual


def test_importing_loads_no_heavy_library():
    program = "import chronotext, sys; print({'numpy', 'polars', 'rich'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
