import pytest

import chronotext
from chronotext._data.read_options import ReadOptions
from chronotext._io.read import read_corpus
from chronotext._utils.progress import Listener, listening


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes as a file, and gives its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    """Reads text or bytes as a file."""
    return lambda content, name="data.csv", **flags: chronotext.read(saved(content, name), **flags)


@pytest.fixture
def read_later(saved):
    """Reads a second file as a model would that was trained on `corpus`."""

    def read_like(corpus, content, name="later.csv", **flags):
        remembered = ReadOptions.from_dict(corpus.read_options.to_dict())
        return read_corpus(saved(content, name), ReadOptions(**flags), remembered)

    return read_like


@pytest.fixture
def notes():
    heard = []
    listener = Listener()
    listener.note = heard.append
    with listening(listener):
        yield heard
