import polars as pl
import pytest
from planted import stream

import chronotext


@pytest.fixture(scope="session")
def past():
    return stream(2400)[:1500]


@pytest.fixture(scope="session")
def future():
    """Like the past, and later."""
    return stream(2400)[1500:]


@pytest.fixture(scope="session")
def novel(future):
    """As the future, but topic c has given way to d, whose words are all new."""
    text = pl.col("text").str.replace_all("cword", "dword")
    is_new = pl.col("text").str.contains("cword")
    return future.with_columns(
        label=pl.when(is_new).then(pl.lit("d")).otherwise("label"),
        text=pl.when(is_new).then(text + " quantum toaster").otherwise("text"),
    )


@pytest.fixture(scope="session")
def model_file(past, tmp_path_factory):
    path = tmp_path_factory.mktemp("upkeep") / "my.model"
    chronotext.Classifier("plain").fit(past).save(path)
    return path


@pytest.fixture
def model(model_file):
    return chronotext.load(model_file)
