"""Everything that a report shows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from chronotext._base.errors import ChronotextError, warn
from chronotext._corpus.corpus import Corpus
from chronotext._drift.drift import Drift, analyse_all
from chronotext._drift.studying import Studying
from chronotext._methods.svm.plain import Plain
from chronotext._model.plan import Plan
from chronotext._studies.dhondt.ageing import AgeingStudy, ageing_study
from chronotext._studies.dhondt.profiles import ClassProfiles, class_profiles
from chronotext._studies.dhondt.window import WindowStudy, window_study
from chronotext._studies.rolling import Backtest, rolling_backtest
from chronotext._studies.sampling import fullest_size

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


def gather(corpus: Corpus, plan: Plan, per_period: int | None, embeddings: bool) -> Findings:
    """The back-test runs the plan's method. The studies, which fit many models, run `plain`."""
    studying = Studying(corpus, plan, per_period, embeddings)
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

    examples, context = plan.set_up(labelled)
    given, size = (examples, context, Plain()), fullest_size(examples, context, studying.per_period)
    labels = drift.cohorts.labels
    return Findings(
        drift,
        attempt("backtest", lambda: rolling_backtest(labelled, plan, _FOLDS)),
        attempt("ageing", lambda: ageing_study(*given, size)),
        attempt("window", lambda: window_study(*given, size, phrases=False)),
        attempt("profiles", lambda: class_profiles(*given, labels, per_period=size)),
        skipped,
    )
