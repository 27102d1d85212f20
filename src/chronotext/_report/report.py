"""A model's card: how well it does, what changes in its data, and what to do, as one page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from chronotext._analysis.audit import Audit
from chronotext._analysis.backtest import Backtest
from chronotext._analysis.drift.summary import Drift
from chronotext._analysis.studies.ageing import AgeingStudy
from chronotext._analysis.studies.window import WindowStudy
from chronotext._data.corpus import Corpus
from chronotext._evaluation.forecast import Forecast
from chronotext._model.config import TrainConfig
from chronotext._model.model import Model
from chronotext._monitoring.plan.result import Plan
from chronotext._report.card import card_page
from chronotext._report.findings import Performance, gather_findings
from chronotext._report.page import Page
from chronotext._utils.charts import Chart, ChartedResult
from chronotext._utils.files import StrPath
from chronotext._utils.progress import task
from chronotext._utils.results import Section


@dataclass(frozen=True, eq=False, repr=False)
class Report(ChartedResult):
    """What a report found, and its page. A part that the data cannot support is None."""

    output: str | None
    """The file that the page was written to."""
    summary: list[str]
    """The page's opening: how good the model is, whether the data drifts, and what to do."""
    model: str | None
    """The id of the model that was given."""
    forecast: Forecast | None
    """The forecast of the given model, or else of the model that `train` would give."""
    performance: Performance | None
    """The scores by period and by label, and the confusions, that the page shows."""
    plan: Plan | None
    """The upkeep policies, and which is recommended."""
    audit: Audit | None
    """The labels that are probably wrong."""
    drift: Drift
    """What changes in the data."""
    backtest: Backtest | None
    """The back-test. None also where a given model was tested on later documents instead."""
    ageing: AgeingStudy | None
    """D'hondt et al.'s study of ageing, with `plain`."""
    window: WindowStudy | None
    """Their study of the training window, with `plain`."""
    _page: Page

    def save(self, path: StrPath) -> None:
        """Write the page.

        Parameters
        ----------
        path : path
            The HTML file.
        """
        self._page.save(path)

    def records(self) -> Sequence[object]:
        return self.drift.records()

    def sections(self) -> list[Section]:
        paragraphs = [*self.summary]
        if self.output:
            paragraphs.append(f"The report is in {self.output}")
        sections: list[Section] = []
        for paragraph in paragraphs:
            sections += [paragraph, ""]
        return sections[:-1]

    def charts(self) -> list[Chart]:
        return self._page.charts()


def write_report(
    corpus: Corpus,
    config: TrainConfig,
    *,
    model: Model | None = None,
    output: StrPath | None = None,
    title: str | None = None,
    per_period: int | None = None,
    embeddings: bool = False,
    examples: bool = False,
) -> Report:
    """Describe `model`, or else the model that `config` would train on the corpus."""
    findings = gather_findings(corpus, config, model, per_period, embeddings)
    if title is None:
        # The page may be shared, so it names the file but not the file's folders.
        name = Path(corpus.source).name or corpus.source
        title = f"Model card for {name}" if findings.model else f"Drift in {name}"
    page = card_page(findings, title, examples)
    if output is not None:
        with task("Writing the page"):
            page.save(output)
    return Report(
        output=None if output is None else str(output),
        summary=page.summary(),
        model=model.id if model else None,
        forecast=findings.forecast,
        performance=findings.performance,
        plan=findings.plan,
        audit=findings.audit,
        drift=findings.drift,
        backtest=findings.backtest,
        ageing=findings.ageing,
        window=findings.window,
        _page=page,
    )
