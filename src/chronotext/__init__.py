"""Text classification for dated documents: train on the past, forecast the future."""

from importlib import import_module
from typing import TYPE_CHECKING

from chronotext._utils.errors import ChronotextError
from chronotext._version import __version__ as __version__

if TYPE_CHECKING:
    from chronotext._api.analysis import backtest, compare, drift, embed, report
    from chronotext._api.models import evaluate, monitor, select
    from chronotext._data.corpus import Corpus
    from chronotext._io.read import read
    from chronotext._model.classifier import Classifier, load
    from chronotext._model.time_split import TimeSplit

__all__ = [
    "ChronotextError",
    "Classifier",
    "Corpus",
    "TimeSplit",
    "backtest",
    "compare",
    "drift",
    "embed",
    "evaluate",
    "load",
    "monitor",
    "read",
    "report",
    "select",
]

# Imported on first use, so that `import chronotext` and `--help` load no heavy library.
_HOMES = {
    "Classifier": "_model.classifier",
    "Corpus": "_data.corpus",
    "TimeSplit": "_model.time_split",
    "backtest": "_api.analysis",
    "compare": "_api.analysis",
    "drift": "_api.analysis",
    "embed": "_api.analysis",
    "evaluate": "_api.models",
    "monitor": "_api.models",
    "report": "_api.analysis",
    "select": "_api.models",
    "load": "_model.classifier",
    "read": "_io.read",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'chronotext' has no attribute {name!r}")
    return getattr(import_module(f"chronotext.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
