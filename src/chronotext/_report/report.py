"""The forecast, the drift and the studies of a corpus, as one page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from chronotext._analysis.backtest import Backtest, rolling_backtest
from chronotext._analysis.drift.analyzer import DriftAnalyzer
from chronotext._analysis.drift.summary import Drift
from chronotext._analysis.studies.ageing import AgeingStudy, ageing_study
from chronotext._analysis.studies.profiles import class_profiles
from chronotext._analysis.studies.window import WindowStudy, window_study
from chronotext._data.corpus import Corpus
from chronotext._data.splits import fullest_sample_size
from chronotext._methods.plain import Plain
from chronotext._model.config import TrainConfig
from chronotext._report.layout import Findings, opening, parts
from chronotext._report.page import Page
from chronotext._utils.charts import Chart, ChartedResult
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.files import StrPath
from chronotext._utils.progress import task
from chronotext._utils.results import Section
from chronotext._utils.serialisation import json_keys


@json_keys("output", "summary", "drift", "backtest", "ageing", "window")
@dataclass(frozen=True, eq=False, repr=False)
class Report(ChartedResult):
    output: str | None
    summary: list[str]
    drift: Drift
    backtest: Backtest | None
    ageing: AgeingStudy | None
    window: WindowStudy | None
    _page: Page

    def save(self, path: StrPath) -> None:
        self._page.save(path)

    def records(self) -> Sequence[object]:
        return self.drift.records()

    def sections(self) -> list[Section]:
        return [*self.summary, *(["", f"The report is in {self.output}"] if self.output else [])]

    def charts(self) -> list[Chart]:
        return [item for part in self._page.parts for item in part.items if isinstance(item, Chart)]


def write_report(
    corpus: Corpus,
    config: TrainConfig,
    *,
    output: StrPath | None = None,
    title: str | None = None,
    per_period: int | None = None,
    embeddings: bool = False,
) -> Report:
    found = gather(corpus, config, per_period, embeddings)
    # The page is for sending on, so it names the file but not its folders.
    title = title or f"Drift in {Path(corpus.source).name or corpus.source}"
    page = Page(title, found.drift.describe(), opening(found), parts(found))
    if output is not None:
        with task("Writing the page"):
            page.save(output)
    studies = found.drift, found.backtest, found.ageing, found.window
    return Report(None if output is None else str(output), list(page.lead), *studies, page)


Study = TypeVar("Study")

_FOLDS = 4


def gather(
    corpus: Corpus, config: TrainConfig, per_period: int | None, embeddings: bool
) -> Findings:
    """The back-test runs the plan's method. The studies, which fit many models, run `plain`."""
    studying = DriftAnalyzer(corpus, config, per_period, embeddings)
    drift = studying.run_all()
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
