"""Text classification for dated documents: train on the past, forecast the future."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from chronotext._utils.errors import (
    ChronotextError,
    ChronotextWarning,
    HarmfulBatchError,
    NothingNewError,
)
from chronotext._version import __version__ as __version__

# ONNX Runtime reads this when any library first imports it. Child processes inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from chronotext._analysis.audit import Audit as Audit
    from chronotext._analysis.backtest import Backtest as Backtest
    from chronotext._analysis.compare.models import ModelComparison as ModelComparison
    from chronotext._analysis.compare.result import Comparison as Comparison
    from chronotext._analysis.drift.results import DriftAnalysis as DriftAnalysis
    from chronotext._analysis.drift.summary import Drift as Drift
    from chronotext._analysis.embed import WordHistory as WordHistory
    from chronotext._analysis.evaluate import Evaluation as Evaluation
    from chronotext._analysis.inspect import Inspection as Inspection
    from chronotext._analysis.studies.ageing import AgeingStudy as AgeingStudy
    from chronotext._analysis.studies.profiles import ClassProfiles as ClassProfiles
    from chronotext._analysis.studies.window import WindowStudy as WindowStudy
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
    from chronotext._api.models import rollback as rollback
    from chronotext._api.models import train as train
    from chronotext._api.models import update as update
    from chronotext._api.monitoring import monitor as monitor
    from chronotext._api.monitoring import plan as plan
    from chronotext._api.monitoring import select as select
    from chronotext._api.serving import serve as serve
    from chronotext._data.corpus import Corpus as Corpus
    from chronotext._demo.demo import Demo as Demo
    from chronotext._demo.warm_up import Compilation as Compilation
    from chronotext._evaluation.forecast import Forecast as Forecast
    from chronotext._io.read import read as read
    from chronotext._model.classifier import Classifier as Classifier
    from chronotext._model.classifier import load as load
    from chronotext._model.history import History as History
    from chronotext._model.info import ModelInfo as ModelInfo
    from chronotext._model.prediction import PredictionSummary as PredictionSummary
    from chronotext._model.time_split import TimeSplit as TimeSplit
    from chronotext._model.update_report import UpdateReport as UpdateReport
    from chronotext._model.versions import Rollback as Rollback
    from chronotext._monitoring.health import Health as Health
    from chronotext._monitoring.plan.result import Plan as Plan
    from chronotext._monitoring.select import Selection as Selection
    from chronotext._report.report import Report as Report
    from chronotext._utils.results import Result as Result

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
    "rollback": "_api.models",
    "select": "_api.monitoring",
    "serve": "_api.serving",
    "train": "_api.models",
    "update": "_api.models",
    # The results, for annotations.
    "AgeingStudy": "_analysis.studies.ageing",
    "Audit": "_analysis.audit",
    "Backtest": "_analysis.backtest",
    "ClassProfiles": "_analysis.studies.profiles",
    "Comparison": "_analysis.compare.result",
    "Compilation": "_demo.warm_up",
    "Demo": "_demo.demo",
    "Drift": "_analysis.drift.summary",
    "DriftAnalysis": "_analysis.drift.results",
    "Evaluation": "_analysis.evaluate",
    "Forecast": "_evaluation.forecast",
    "Health": "_monitoring.health",
    "History": "_model.history",
    "Inspection": "_analysis.inspect",
    "ModelComparison": "_analysis.compare.models",
    "ModelInfo": "_model.info",
    "Plan": "_monitoring.plan.result",
    "PredictionSummary": "_model.prediction",
    "Report": "_report.report",
    "Result": "_utils.results",
    "Rollback": "_model.versions",
    "Selection": "_monitoring.select",
    "UpdateReport": "_model.update_report",
    "WindowStudy": "_analysis.studies.window",
    "WordHistory": "_analysis.embed",
}

__all__ = [
    "ChronotextError",
    "ChronotextWarning",
    "HarmfulBatchError",
    "NothingNewError",
    *_MODULES,
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'chronotext' has no attribute {name!r}")
    return getattr(import_module(f"chronotext.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
