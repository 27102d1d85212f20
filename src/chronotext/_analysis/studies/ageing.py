"""How a model ages: D'hondt et al. (2014), section 5.

A model of each period is tested on every later period, and compared with a static model. The static
model is trained on an equally large sample of all the periods before the test period.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._analysis.studies.protocol import (
    EqualSamples,
    F1Difference,
    Study,
    StudyRow,
    describe_protocol,
    first_sustained,
)
from chronotext._data.splits import PeriodSample, samples_before, stratified_rows
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method, Split
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import format_points, option
from chronotext._utils.results import Section, Table

_SCORE_NAMES = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "large_f1": "large labels",
    "small_f1": "small labels",
}


@dataclass(frozen=True)
class AgeingRow(StudyRow):
    """A `StudyRow` of the ageing study."""

    model: str
    """"period" for a model of one period, or "static" for one of all the earlier periods."""
    age: int | None
    """The periods from training to test. None for a static model."""
    over_static: F1Difference | None
    """The lead on the static model of the same test period. None for a static model."""


@dataclass(frozen=True)
class AgeSummary:
    """The mean results of all the one-period models at one age."""

    age: int
    """The periods from training to test."""
    models: int
    """How many models were tested at that age."""
    over_static: F1Difference
    """Their lead on the static model."""
    leads: dict[str, float]
    """That lead in `micro_f1`, `macro_f1`, `large_f1` and `small_f1`."""
    over_fresh: F1Difference
    """Their lead on the model of the newest period before the same test period."""


@dataclass(frozen=True)
class Lifetime:
    """The ages at which one period's model falls below the static model."""

    period: str
    """The period that the model was trained on."""
    below_after: int | None
    significant_after: int | None
    """The age, in periods, from which it is worse, and significantly worse. None for never."""


@dataclass(frozen=True, repr=False)
class AgeingStudy(Study):
    """How models of one period do on later ones, by the protocol of D'hondt et al. (2014)."""

    rows: list[AgeingRow]
    """Each model on each of its test periods."""
    ages: list[AgeSummary]
    """The mean results at each age."""
    lifetimes: list[Lifetime]
    """When each model falls below the static model."""
    below_after: dict[str, int | None]
    """The age at which the mean model falls below the static model, in each of four scores."""
    significant_after: int | None
    """The age from which it is significantly below in micro F1."""
    retrain_every: int | None
    """The periods after which a model is significantly worse than a fresh one."""

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        rows = [
            (r.age, r.models, r.over_static.margin, *r.leads.values(), r.over_fresh.size)
            for r in self.ages
        ]
        by_age = Table(
            "Lead of a one-period model on the static model, by age",
            ("age", "models", "margin", *_SCORE_NAMES.values(), "on a fresh model"),
            rows,
            "Ages are in periods. A lead in micro F1 beyond the margin is significant (95 %).",
        )
        lifetimes = Table(
            "Age at which each model falls below the static model",
            ("trained on", "below", "significantly"),
            [(row.period, row.below_after, row.significant_after) for row in self.lifetimes],
        )
        heading = f"{self._sampling} Method: {self.method}."
        return [describe_protocol(), heading, by_age, lifetimes, *self.advice]


def ageing_study(
    dataset: Dataset,
    config: TrainConfig,
    *,
    method: Method | None = None,
    per_period: int | None = None,
) -> AgeingStudy:
    """Run the study with `method`, by default that of `config`, tuned on the first period."""
    samples = EqualSamples.draw(dataset, config, per_period, 3, option("study", "ageing"))
    gap, periods = config.parse_horizon().gap, samples.periods
    pasts = {test: past for test in periods if (past := samples_before(periods, test, gap))}
    if len(pasts) < 2:
        raise ChronotextError(
            f"{option('gap')}: leaves under 2 periods to test on. Pass a shorter one."
        )
    backtester = Backtester(samples.documents(periods[0]), config, method)
    counts = _test_period_models(backtester, samples, pasts)
    static_counts = _test_static_models(backtester, samples, pasts)

    static_rows = {}
    for test, past in pasts.items():
        fields = samples.row_fields(static_counts[test], past, test)
        fields["train_documents"] = samples.size
        static_rows[test] = AgeingRow(**fields, model="static", age=None, over_static=None)
    rows, by_age, by_model = [], defaultdict(list), defaultdict(list)
    for (train, test), model_counts in counts.items():
        age = test.index - train.index
        over_static = F1Difference.between(model_counts, static_counts[test])
        fields = samples.row_fields(model_counts, [train], test)
        row = AgeingRow(**fields, model="period", age=age, over_static=over_static)
        leads = {key: getattr(row, key) - getattr(static_rows[test], key) for key in _SCORE_NAMES}
        over_fresh = F1Difference.between(model_counts, counts[pasts[test][-1], test])
        summary = AgeSummary(age, 1, over_static, leads, over_fresh)
        rows.append(row)
        by_age[age].append(summary)
        by_model[train.name].append(summary)

    ages = [_average(by_age[age]) for age in sorted(by_age)]
    below_after = {key: _age_below_static(ages, key) for key in _SCORE_NAMES}
    significant_after = _age_of_loss(ages, [row.over_static for row in ages])
    stale_after = _age_of_loss(ages, [row.over_fresh for row in ages])
    return AgeingStudy(
        **samples.study_fields(backtester.tuned[0]),
        rows=[*rows, *static_rows.values()],
        ages=ages,
        lifetimes=[_lifetime(period, summaries) for period, summaries in by_model.items()],
        below_after=below_after,
        significant_after=significant_after,
        retrain_every=None if stale_after is None else stale_after - ages[0].age,
        advice=[
            _describe_static(samples, below_after, significant_after),
            _describe_staleness(samples, ages, stale_after),
        ],
    )


def _test_period_models(
    backtester: Backtester, samples: EqualSamples, pasts: dict[PeriodSample, list[PeriodSample]]
) -> dict[tuple[PeriodSample, PeriodSample], ConfusionCounts]:
    """Test a model of each period on every later period."""
    pairs = [(train, test) for test, past in pasts.items() for train in past]
    pairs.sort(key=lambda pair: pair[0].index)
    datasets = {sample: samples.documents(sample) for sample in set().union(*pairs)}
    splits = [Split(datasets[train], datasets[test]) for train, test in pairs]
    tested = backtester.test_splits(splits, "Models of one period")
    return dict(zip(pairs, map(samples.count, tested), strict=True))


def _test_static_models(
    backtester: Backtester, samples: EqualSamples, pasts: dict[PeriodSample, list[PeriodSample]]
) -> dict[PeriodSample, ConfusionCounts]:
    """Test each period with a model of one sample, drawn from all the earlier periods."""
    splits = []
    for test, past in pasts.items():
        pool = samples.documents(*past)
        random = np.random.default_rng([backtester.context.seed, test.index])
        train = pool.take(stratified_rows(pool.labels, len(test.rows), random))
        splits.append(Split(train, samples.documents(test)))
    tested = backtester.test_splits(splits, "Static models")
    return dict(zip(pasts, map(samples.count, tested), strict=True))


def _average(summaries: list[AgeSummary]) -> AgeSummary:
    return AgeSummary(
        age=summaries[0].age,
        models=len(summaries),
        over_static=F1Difference.mean([each.over_static for each in summaries]),
        leads={
            key: float(np.mean([each.leads[key] for each in summaries])) for key in _SCORE_NAMES
        },
        over_fresh=F1Difference.mean([each.over_fresh for each in summaries]),
    )


def _age_below_static(ages: list[AgeSummary], score: str) -> int | None:
    """Return the age at which an isotonic fit of the lead turns negative. One dip is ignored."""
    from scipy.optimize import isotonic_regression

    leads = np.nan_to_num([row.leads[score] for row in ages])
    trend = isotonic_regression(leads, weights=[row.models for row in ages], increasing=False).x
    return next((row.age for row, lead in zip(ages, trend, strict=True) if lead < 0), None)


def _age_of_loss(ages: list[AgeSummary], differences: list[F1Difference]) -> int | None:
    position = first_sustained([difference.is_loss for difference in differences])
    return None if position is None else ages[position].age


def _lifetime(period: str, ages: list[AgeSummary]) -> Lifetime:
    return Lifetime(
        period=period,
        below_after=_age_below_static(ages, "micro_f1"),
        significant_after=_age_of_loss(ages, [row.over_static for row in ages]),
    )


def _describe_static(
    samples: EqualSamples, below_after: dict[str, int | None], significant_after: int | None
) -> str:
    def when(age: int | None) -> str:
        return f"after {samples.span(age)}" if age else "never"

    if below_after["micro_f1"] is None:
        return "A model of one period does not fall below a static sample of all earlier ones."
    verdict = f"is significant {when(significant_after)}" if significant_after else "may be chance"
    others = ", ".join(
        f"{name} {when(below_after[key])}"
        for key, name in _SCORE_NAMES.items()
        if key != "micro_f1"
    )
    return (
        "A model of one period falls below a static sample of all earlier ones "
        f"{when(below_after['micro_f1'])}, and the gap {verdict}. "
        f"In the other scores it falls below: {others}."
    )


def _describe_staleness(
    samples: EqualSamples, ages: list[AgeSummary], stale_after: int | None
) -> str:
    if stale_after is None:
        return (
            f"Models up to {samples.span(ages[-1].age)} old are not significantly worse "
            "than a fresh one."
        )
    loss = next(row.over_fresh.size for row in ages if row.age == stale_after)
    age = samples.span(stale_after - ages[0].age)
    return (
        f"A one-period model is significantly worse than a fresh one once it is {age} older: by "
        f"{format_points(loss)} of micro F1."
    )
