"""Every key, column and attribute that a release gave is still given. More may be added."""

import pytest
from released import shapes
from released.models import need


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("part", shapes.PARTS, ids=lambda part: part.__name__)
def test_nothing_released_has_gone(part, cli, tmp_path, monkeypatch):
    need(shapes.PARTS[part])
    monkeypatch.chdir(tmp_path)
    lines = shapes.PINNED.read_text("utf-8").splitlines()
    pinned = {line for line in lines if line.startswith(f"{part.__name__} | ")}
    assert pinned
    gone = sorted(pinned - shapes.allowing(shapes.lines_of(part, cli)))
    assert not gone, "\n".join(gone)
