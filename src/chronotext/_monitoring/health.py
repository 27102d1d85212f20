"""What `monitor` found, for people."""

from collections.abc import Sequence
from dataclasses import dataclass

from chronotext._monitoring.estimate import FEWEST_LABELS, Estimate
from chronotext._monitoring.signals import Signals, Verdict
from chronotext._monitoring.topics import Topic
from chronotext._utils.charts import BarChart, Chart, ChartedResult, LineChart
from chronotext._utils.messages import pluralise
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys, to_json

_LABELS_SHOWN = 8
_BLIND_SPOT = (
    "Text without labels cannot show a change in what the labels mean. "
    "Label a few random rows now and then; `select` draws some."
)
_ADVICE = {
    "ok": "",
    "watch": " Label a sample to check.",
    "retrain": " Label the rows that `select` picks, and `update` the model.",
}


@json_keys("word", "documents")
@dataclass(frozen=True)
class UnseenWord:
    word: str
    documents: int


@json_keys("label", "usual", "now")
@dataclass(frozen=True)
class LabelShare:
    label: str
    usual: float
    now: float


@json_keys(
    "verdict",
    "reason",
    "metric",
    "estimate",
    "usual_score",
    "documents",
    "labelled",
    "corrected",
    "unseen_share",
    "usual_unseen_share",
    "label_shift",
    "periods",
    "unseen_words",
    "label_shares",
    "new_topics",
    "exit_status",
)
@dataclass(frozen=True, repr=False)
class Health(ChartedResult):
    verdict: Verdict
    reason: str
    metric: str
    estimate: Estimate
    usual_score: float | None
    documents: int
    labelled: int
    corrected: bool  # by the labelled rows
    unseen_share: float
    usual_unseen_share: float
    label_shift: float
    periods: list[Signals]
    unseen_words: list[UnseenWord]
    label_shares: list[LabelShare]  # those that moved most first
    new_topics: list[Topic]
    exit_status: int = 0

    def records(self) -> Sequence[object]:
        rows = [to_json(period) for period in self.periods]
        return [row | row.pop("estimate") for row in rows]

    def sections(self) -> list[Section]:
        tables = self.period_table(), self.share_table(), self.topic_table()
        return [*self.summary(), self.word_sentence(), *(table for table in tables if table.rows)]

    def summary(self) -> list[str]:
        usual = (
            "The model had too few documents for a back-test, so this is little more than a guess"
            if self.usual_score is None
            else f"In its back-test it was {self.usual_score:.3f}"
        )
        return [
            f"Verdict: {self.verdict}. {self.reason}{_ADVICE[self.verdict]}",
            f"Estimated {self.metric} on {pluralise(self.documents, 'document')}: "
            f"{self.estimate.score:.3f}, with a 90 % interval of {self.estimate.low:.3f} to "
            f"{self.estimate.high:.3f}. {usual}.",
            self._on_labels(),
        ]

    def _on_labels(self) -> str:
        rows = pluralise(self.labelled, "labelled row")
        if self.labelled == self.documents:
            return (
                "Every row has a label: the score is exact, and the interval is for more like them."
            )
        if self.corrected:
            return f"It is corrected by {rows}, which assumes that they are a random sample."
        too_few = f" With {rows} it cannot be corrected: that takes {FEWEST_LABELS}."
        return _BLIND_SPOT + too_few * bool(self.labelled)

    def word_sentence(self) -> str:
        words = ", ".join(f"{each.word} ({each.documents:,})" for each in self.unseen_words[:10])
        return (
            f"Unseen words: {self.unseen_share:.1%}, where {self.usual_unseen_share:.1%} is usual."
            + (f" In most documents: {words}." if words else "")
        )

    def period_table(self) -> Table:
        columns = "period", "documents", self.metric, "unseen words", "label shift", "new topics"
        rows = [
            (
                each.period,
                each.documents,
                str(each.estimate),
                *(f"{s:.1%}" for s in (each.unseen_share, each.label_shift, each.new_topic_share)),
                each.verdict,
            )
            for each in self.periods
        ]
        return Table("By period", (*columns, "verdict"), rows)

    def share_table(self) -> Table:
        rows = [(each.label, each.usual, each.now) for each in self.label_shares]
        title = f"Predicted label shares, which have shifted by {self.label_shift:.1%}"
        return Table.first(_LABELS_SHOWN, title, ("label", "usual", "now"), rows)

    def topic_table(self) -> Table:
        columns = "words", "documents", "since", "mostly given", "confidence", "example"
        rows = [
            (", ".join(t.words), t.documents, t.first_date, t.predicted, t.confidence, t.example)
            for t in self.new_topics
        ]
        return Table("Groups that look like new topics", columns, rows)

    def charts(self) -> list[Chart]:
        return [*self.score_charts(), *self.word_charts(), self.share_chart()]

    def score_charts(self) -> list[Chart]:
        estimates = [each.estimate for each in self.periods]
        chart = LineChart(
            f"Estimated {self.metric}",
            "A line that sinks below the back-test's score is a model that is ageing.",
            [each.period for each in self.periods],
            {"estimate": [each.score for each in estimates]},
            baseline=None if self.usual_score is None else [self.usual_score] * len(estimates),
            baseline_name="back-test",
            band=([each.low for each in estimates], [each.high for each in estimates]),
            band_name="90 % interval",
            number_format=".3f",
        )
        return [chart] if len(self.periods) > 1 else []

    def word_charts(self) -> list[Chart]:
        chart = LineChart(
            "Unseen words",
            "The share of each period's words that the model has not learned.",
            [each.period for each in self.periods],
            {"unseen": [each.unseen_share for each in self.periods]},
            baseline=[self.usual_unseen_share] * len(self.periods),
            baseline_name="usual",
            from_zero=True,
            number_format=".1%",
        )
        return [chart] if len(self.periods) > 1 else []

    def share_chart(self) -> Chart:
        shown = self.label_shares[:_LABELS_SHOWN]
        return BarChart(
            "The labels whose share moved most",
            "The share of the documents that is given each label.",
            {each.label: each.now for each in shown},
            baseline=[each.usual for each in shown],
            baseline_name="usual",
            number_format=".1%",
        )
