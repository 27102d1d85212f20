"""Everything that a report shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from chronotext._analysis.backtest import Backtest, rolling_backtest
from chronotext._analysis.drift.analyzer import DriftAnalyzer, analyse_all
from chronotext._analysis.drift.summary import Drift
from chronotext._analysis.studies.ageing import AgeingStudy, ageing_study
from chronotext._analysis.studies.profiles import ClassProfiles, class_profiles
from chronotext._analysis.studies.window import WindowStudy, window_study
from chronotext._data.corpus import Corpus
from chronotext._data.splits import fullest_sample_size
from chronotext._methods.plain import Plain
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError, warn

Study = TypeVar("Study")

_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Findings:
    """A study is None if the corpus has no labels, or if `skipped` says why."""

    drift: Drift
    backtest: Backtest | None = None
    ageing: AgeingStudy | None = None
    window: WindowStudy | None = None
    profiles: ClassProfiles | None = None
    skipped: dict[str, str] = field(default_factory=dict)


def gather(
    corpus: Corpus, config: TrainConfig, per_period: int | None, embeddings: bool
) -> Findings:
    """The back-test runs the plan's method. The studies, which fit many models, run `plain`."""
    studying = DriftAnalyzer(corpus, config, per_period, embeddings)
    drift = analyse_all(studying)
    if not studying.labelled:
        return Findings(drift)
    labelled = studying.corpus.usable(labels=True, dates=True)
    skipped: dict[str, str] = {}

    def attempt(name: str, run: Callable[[], Study]) -> Study | None:
        try:
            return run()
        except ChronotextError as error:
            skipped[name] = str(error).removeprefix(f"{corpus.source}: ")
            warn(f"The report has no {name} section. {error}")
            return None

    examples = config.make_dataset(labelled)
    periods = config.parse_periods().divide(examples.days)
    size = fullest_sample_size(examples.days, periods, studying.per_period)
    labels = drift.cohorts.labels
    return Findings(
        drift,
        attempt("backtest", lambda: rolling_backtest(labelled, config, _FOLDS)),
        attempt("ageing", lambda: ageing_study(examples, config, method=Plain(), per_period=size)),
        attempt(
            "window",
            lambda: window_study(examples, config, method=Plain(), per_period=size, phrases=False),
        ),
        attempt(
            "profiles",
            lambda: class_profiles(
                examples, config, method=Plain(), labels=labels, per_period=size
            ),
        ),
        skipped,
    )
