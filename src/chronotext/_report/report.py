"""The forecast, the drift and the studies of a corpus, as one page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from chronotext._analysis.backtest import Backtest
from chronotext._analysis.drift.summary import Drift
from chronotext._analysis.studies.ageing import AgeingStudy
from chronotext._analysis.studies.window import WindowStudy
from chronotext._data.corpus import Corpus
from chronotext._model.config import TrainConfig
from chronotext._report.findings import gather
from chronotext._report.layout import opening, parts
from chronotext._report.page import Page
from chronotext._utils.charts import Chart, ChartedResult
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
