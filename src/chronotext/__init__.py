"""Text classification for dated documents: train on the past, forecast the future."""

from importlib import import_module
from typing import TYPE_CHECKING

from chronotext._base.errors import ChronotextError
from chronotext._version import __version__ as __version__

if TYPE_CHECKING:
    from chronotext._corpus.corpus import Corpus
    from chronotext._corpus.read import read
    from chronotext._drift.drift import drift
    from chronotext._model.classifier import Classifier, load
    from chronotext._report.report import report
    from chronotext._studies.backtest import backtest
    from chronotext._studies.compare import compare
    from chronotext._studies.embeddings.embed import embed
    from chronotext._studies.evaluate import evaluate
    from chronotext._upkeep.monitor import monitor
    from chronotext._upkeep.select import select
    from chronotext._validation.splitter import TimeSplit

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
    "Corpus": "_corpus.corpus",
    "TimeSplit": "_validation.splitter",
    "backtest": "_studies.backtest",
    "compare": "_studies.compare",
    "drift": "_drift.drift",
    "embed": "_studies.embeddings.embed",
    "evaluate": "_studies.evaluate",
    "monitor": "_upkeep.monitor",
    "report": "_report.report",
    "select": "_upkeep.select",
    "load": "_model.classifier",
    "read": "_corpus.read",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'chronotext' has no attribute {name!r}")
    return getattr(import_module(f"chronotext.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
