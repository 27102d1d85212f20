"""Text classification for dated documents: train on the past, forecast the future."""

from importlib import import_module
from typing import TYPE_CHECKING

from chronotext._utils.errors import ChronotextError, ChronotextWarning, NothingNewError
from chronotext._version import __version__ as __version__

if TYPE_CHECKING:
    from chronotext._api.analysis import audit as audit
    from chronotext._api.analysis import backtest as backtest
    from chronotext._api.analysis import compare as compare
    from chronotext._api.analysis import demo as demo
    from chronotext._api.analysis import drift as drift
    from chronotext._api.analysis import embed as embed
    from chronotext._api.analysis import inspect as inspect
    from chronotext._api.analysis import profiles as profiles
    from chronotext._api.analysis import report as report
    from chronotext._api.models import compile as compile
    from chronotext._api.models import evaluate as evaluate
    from chronotext._api.models import info as info
    from chronotext._api.models import predict as predict
    from chronotext._api.models import serve as serve
    from chronotext._api.models import train as train
    from chronotext._api.models import update as update
    from chronotext._api.monitoring import monitor as monitor
    from chronotext._api.monitoring import plan as plan
    from chronotext._api.monitoring import select as select
    from chronotext._data.corpus import Corpus as Corpus
    from chronotext._io.read import read as read
    from chronotext._model.classifier import Classifier as Classifier
    from chronotext._model.classifier import load as load
    from chronotext._model.time_split import TimeSplit as TimeSplit

# Each module is imported on first use, so that `import chronotext` loads no heavy library.
_MODULES = {
    "Classifier": "_model.classifier",
    "Corpus": "_data.corpus",
    "TimeSplit": "_model.time_split",
    "audit": "_api.analysis",
    "backtest": "_api.analysis",
    "compare": "_api.analysis",
    "compile": "_api.models",
    "demo": "_api.analysis",
    "drift": "_api.analysis",
    "embed": "_api.analysis",
    "evaluate": "_api.models",
    "info": "_api.models",
    "inspect": "_api.analysis",
    "load": "_model.classifier",
    "monitor": "_api.monitoring",
    "plan": "_api.monitoring",
    "predict": "_api.models",
    "profiles": "_api.analysis",
    "read": "_io.read",
    "report": "_api.analysis",
    "select": "_api.monitoring",
    "serve": "_api.models",
    "train": "_api.models",
    "update": "_api.models",
}

__all__ = ["ChronotextError", "ChronotextWarning", "NothingNewError", *_MODULES]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'chronotext' has no attribute {name!r}")
    return getattr(import_module(f"chronotext.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
