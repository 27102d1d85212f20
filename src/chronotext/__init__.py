"""Text classification for dated documents: train on the past, forecast the future."""

from importlib import import_module
from typing import TYPE_CHECKING

from chronotext._utils.errors import ChronotextError
from chronotext._version import __version__ as __version__

if TYPE_CHECKING:
    from chronotext._analysis.backtest import backtest
    from chronotext._analysis.compare.study import compare
    from chronotext._analysis.drift.drift import drift
    from chronotext._analysis.embeddings.embed import embed
    from chronotext._analysis.evaluate import evaluate
    from chronotext._data.corpus import Corpus
    from chronotext._io.read import read
    from chronotext._model.classifier import Classifier, load
    from chronotext._model.time_split import TimeSplit
    from chronotext._monitoring.monitor import monitor
    from chronotext._monitoring.select import select
    from chronotext._report.report import report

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
    "backtest": "_analysis.backtest",
    "compare": "_analysis.compare.study",
    "drift": "_analysis.drift.drift",
    "embed": "_analysis.embeddings.embed",
    "evaluate": "_analysis.evaluate",
    "monitor": "_monitoring.monitor",
    "report": "_report.report",
    "select": "_monitoring.select",
    "load": "_model.classifier",
    "read": "_io.read",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'chronotext' has no attribute {name!r}")
    return getattr(import_module(f"chronotext.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
