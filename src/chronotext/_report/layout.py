"""Which findings go where on the page."""

from dataclasses import dataclass, field

import numpy as np

from chronotext._analysis.backtest import Backtest
from chronotext._analysis.drift.results import list_periods, measure_table
from chronotext._analysis.drift.summary import Drift, no_embeddings_note, no_labels_note
from chronotext._analysis.studies.ageing import AgeingStudy
from chronotext._analysis.studies.profiles import ClassProfiles
from chronotext._analysis.studies.window import OLD_FIRST, RECENT_FIRST, WindowStudy
from chronotext._evaluation.metrics import METRICS
from chronotext._monitoring.health import Health
from chronotext._report.page import Chooser, Gallery, Item, Page, Part
from chronotext._utils.charts import SHUFFLED, Chart, Heatmap, LineChart
from chronotext._utils.messages import format_points, option
from chronotext._utils.results import Table

_UNITS = {"year": 365, "month": 30, "week": 7, "day": 1}
_LITTLE = 0.02


@dataclass(frozen=True, eq=False)
class Findings:
    """A study is None if the corpus has no labels, or if `skipped` says why."""

    drift: Drift
    backtest: Backtest | None = None
    ageing: AgeingStudy | None = None
    window: WindowStudy | None = None
    profiles: ClassProfiles | None = None
    skipped: dict[str, str] = field(default_factory=dict)


def opening(findings: Findings) -> list[str]:
    """The forecast, the random split, the drift, its cost, and what to do."""
    drift, sentences = findings.drift, []
    if backtest := findings.backtest:
        expected, claimed = backtest.forecast, backtest.random_split_score
        excess = claimed - expected.score
        sentences += [
            f"Expect a {METRICS[expected.metric]} of {expected.score:.2f} ({expected.low:.2f} to "
            f"{expected.high:.2f}) on the next {expected.horizon}, with "
            f"{option('method', backtest.method)}.",
            f"A random test split would claim {claimed:.2f}, which "
            + (
                f"is {format_points(excess)} too high."
                if excess > 0
                else "here is no overstatement."
            ),
        ]
    sentences.append(" ".join(drift.verdict.sentences()))
    if drift.causes and (cause := drift.causes.main_cause):
        sentences.append(f"The main cause of the loss on later documents is {cause.name}.")
    if findings.ageing:
        sentences.append(_on_ageing(findings.ageing, drift))
    if findings.window:
        advice = findings.window.history_advice
        if findings.window.old_data_harms:
            advice += " That holds for a plain model: auto can favour recent documents by itself."
        sentences += [findings.window.retraining_advice, advice]
    return sentences if drift.shares else [*sentences, no_labels_note()]


def _on_ageing(ageing: AgeingStudy, drift: Drift) -> str:
    """From the straight line through the ageing curve."""
    extra = np.array([age.age - ageing.ages[0].age for age in ageing.ages])
    weights = extra * [age.models for age in ageing.ages]
    slope = weights @ [age.over_fresh.size for age in ageing.ages] / (weights @ extra)
    if slope >= 0 or not any(age.over_fresh.is_loss for age in ageing.ages):
        if _learnt_little(ageing, drift):
            return (
                f"No ageing shows, but some may be hidden: models of {ageing.per_period:,} "
                "documents barely beat always giving the commonest label."
            )
        return "Models do not age measurably: old ones do as well as fresh ones."
    period_days = np.median([(r.train_end - r.train_start).days + 1 for r in ageing.rows if r.age])
    unit = next(unit for unit, days in _UNITS.items() if days <= period_days * extra[-1])
    loss = format_points(slope * _UNITS[unit] / period_days)
    return f"A model loses about {loss} of micro F1 for each {unit} that it ages."


def _learnt_little(ageing: AgeingStudy, drift: Drift) -> bool:
    if not drift.shares:
        return False
    commonest = np.nan_to_num(drift.shares.mix.shares[drift.shares.labels[0]])
    floors = dict(zip(drift.shares.periods, commonest, strict=True))
    fresh = [row for row in ageing.rows if row.age == ageing.ages[0].age]
    return bool(np.mean([r.micro_f1 - floors.get(r.test_period, 0) for r in fresh]) < _LITTLE)


def parts(findings: Findings) -> list[Part]:
    drift = findings.drift
    cost: list[Item] = [*drift.causes.sentences(), *drift.causes.charts()] if drift.causes else []
    meaning: list[Item] = (
        [*drift.semantic.sections(), *drift.semantic.charts()]
        if drift.semantic
        else [no_embeddings_note()]
    )
    agreement = drift.correlations.sections() if drift.correlations.rows[0].pairs > 2 else []
    sections: dict[str, list[Item]] = {
        "Scores over time": _scores(findings),
        "The drift": [*drift.verdict.charts(), drift.verdict.table(), *cost],
        "Ageing and history": _ageing(findings),
        "Vocabulary": [*drift.overlaps.charts(), *drift.cohorts.charts(), *agreement],
        "Meaning": meaning,
        "Labels": _labels(drift),
        "One label at a time": _each_label(findings),
        "The words": _words(drift),
        "Signal and noise": [
            "Most measures show some change even where there is none. Each is therefore also "
            f"taken with the {SHUFFLED} among the documents, and only the difference is drift.",
            measure_table("The measures", drift.measures()),
        ],
    }
    return [Part(heading, items) for heading, items in sections.items() if items]


def _why_not(findings: Findings, *studies: str) -> list[Item]:
    return [f"Not run: {findings.skipped[name]}" for name in studies if name in findings.skipped]


def _scores(findings: Findings) -> list[Item]:
    items = _why_not(findings, "backtest")
    if backtest := findings.backtest:
        items.append(score_by_period(backtest))
    if ageing := findings.ageing:
        items.append(train_by_test(ageing, _all_periods(findings, ageing.periods)))
    return items


def _all_periods(findings: Findings, sampled: list[str]) -> list[str]:
    """With the empty ones, which then show as gaps."""
    periods = findings.drift.periods
    if not set(sampled) <= set(periods):
        return sampled
    return periods[periods.index(sampled[0]) : periods.index(sampled[-1]) + 1]


def _ageing(findings: Findings) -> list[Item]:
    items = _why_not(findings, "ageing", "window")
    if ageing := findings.ageing:
        sampled = f"Plain linear models, trained on {ageing.per_period:,} documents of each period."
        smaller = f" Left out, with fewer: {list_periods(ageing.left_out)}." * bool(ageing.left_out)
        items += [sampled + smaller, ageing_curve(ageing)]
    if window := findings.window:
        items.append(window_curve(window))
    return items


def _labels(drift: Drift) -> list[Item]:
    if not (drift.shares and drift.similarity):
        return []
    return [*drift.shares.charts(), *drift.similarity.sections()]


def _each_label(findings: Findings) -> list[Item]:
    drift = findings.drift
    if not (drift.shares and drift.similarity):
        return []
    options: dict[str, list[Item]] = {}
    for label in drift.cohorts.labels:
        views = (each.of(label) for each in (drift.shares, drift.cohorts, drift.similarity))
        options[label] = [chart for view in views for chart in view.charts()]
        if len(options[label]) == 1:
            options[label].append("This label has too few documents to show how its words change.")
        options[label] += _profile(findings, label)
    rest = len(drift.shares.labels) - len(options)
    note = [f"The {rest:,} rarest labels are not listed."] if rest else []
    return [Chooser("Label", options), *note, *_why_not(findings, "profiles")]


def _profile(findings: Findings, label: str) -> list[Item]:
    if not findings.profiles or label not in findings.profiles.labels:
        return []
    table = findings.profiles.term_table(label)
    note = f"What speaks most for the label in a model of each period. {table.note}"
    return [Table(table.title, table.columns, table.rows, note)] if table.rows else []


def _words(drift: Drift) -> list[Item]:
    words = drift.words
    trend = "The share of each period's documents that hold the word, and an example."
    move = "Of the documents that hold the word, the share with its old and with its new label."
    readings = trend, trend, move
    galleries = [
        Gallery(title, reading, charts)
        for (title, charts), reading in zip(words.groups().items(), readings, strict=True)
        if charts
    ]
    return [f"{words.late} is compared with {words.early}.", *galleries, *words.absences()]


def score_by_period(backtest: Backtest) -> Chart:
    rows = backtest.periods
    scores = [None if row.thin else getattr(row, backtest.metric) for row in rows]
    return LineChart(
        "Score by period",
        "Each point was scored by a model that had seen only earlier documents. The distance "
        "to the dashed line is what a random split would have hidden.",
        [row.period for row in rows],
        {f"{backtest.method}, trained on the past": scores},
        [backtest.random_split_score] * len(rows),
        "what a random split claims",
        y_title=METRICS[backtest.metric],
        number_format=".3f",
    )


def train_by_test(ageing: AgeingStudy, periods: list[str]) -> Chart:
    scores = {(r.train_first, r.test_period): r.micro_f1 for r in ageing.rows if r.age is not None}
    trains, tests = periods[:-1], periods[1:]
    return Heatmap(
        "Train on one period, test on a later one",
        "A row is one model as it grows older. If colour fades to the right of the diagonal, "
        "models age; if a whole column is pale, that period is simply harder.",
        tests,
        trains,
        [[scores.get((train, test)) for test in tests] for train in trains],
        "micro F1",
        x_title="tested on",
        y_title="trained on",
    )


def ageing_curve(ageing: AgeingStudy) -> Chart:
    known = {age.age: age for age in ageing.ages}
    ages = range(min(known), max(known) + 1)
    rows = [known.get(age) for age in ages]
    fresh = [100 * row.over_fresh.size if row else None for row in rows]
    static = [100 * row.over_static.size if row else None for row in rows]
    return LineChart(
        "How a model ages",
        "How far a model of that age is ahead of another with as many training documents. "
        "Below zero, it is behind.",
        [str(age) for age in ages],
        {"against a fresh model": fresh, "against a sample of all earlier periods": static},
        from_zero=True,
        x_title="age, in periods",
        y_title="points of micro F1",
        number_format=".1f",
    )


def window_curve(window: WindowStudy) -> Chart:
    recent, old = window.curve(RECENT_FIRST), window.curve(OLD_FIRST)
    return LineChart(
        "How much history helps",
        f"Every model is tested on {recent[0].test_period}. Where the line of the newest periods "
        "levels off, older documents add nothing; its lead on the other is what recency is worth.",
        [str(row.periods) for row in recent],
        {
            "the newest periods": [row.micro_f1 for row in recent],
            "the oldest periods": [row.micro_f1 for row in old],
        },
        band=([row.micro_low for row in recent], [row.micro_high for row in recent]),
        band_name="95 % interval",
        x_title="periods trained on",
        y_title="micro F1",
        number_format=".3f",
    )


def health_page(health: Health, model: str, data: str) -> Page:
    words = [(each.word, each.documents) for each in health.unseen_words[:15]]
    contents: dict[str, list[Item]] = {
        "The score": [*health.score_charts(), health.sign_table(), health.period_table()],
        "Words": [
            *health.word_charts(),
            Table("The commonest unseen words", ("word", "documents"), words),
        ],
        "Labels": [health.share_chart(), health.share_table()],
        "New topics": [health.topic_table()],
    }
    parts = [
        Part(heading, filled)
        for heading, items in contents.items()
        if (filled := [item for item in items if not isinstance(item, Table) or item.rows])
    ]
    return Page(f"Health of {model}", f"Judged on {data}", health.summary(), parts)
