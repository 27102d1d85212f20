"""How a model ages: D'hondt et al. (2014), section 5.

A model of each period is tested on every later one, beside a static model, whose equally large
sample is drawn from all the periods before the test without regard to date.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from chronotext._analysis.studies.measures import Gap, Measured, StudyRow, holds_from, large_labels
from chronotext._analysis.studies.recipe import Recipe
from chronotext._analysis.studies.sampling import Sample, Samples, sample_periods
from chronotext._data.splits import stratified_rows
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method
from chronotext._methods.registry import describe_method
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import format_points
from chronotext._utils.results import Result, Section, Table
from chronotext._utils.serialisation import json_keys

_SCORES = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "large_f1": "large labels",
    "small_f1": "small labels",
}


@json_keys("model", "age", "over_static")
@dataclass(frozen=True)
class AgeingRow(StudyRow):
    model: str  # "period" or "static"
    age: int | None  # periods from training to test; None for a static model
    over_static: Gap | None


@json_keys("age", "models", "over_static", "leads", "over_fresh")
@dataclass(frozen=True)
class Age:
    """The mean over all models of this age."""

    age: int
    models: int
    over_static: Gap
    leads: dict[str, float]  # on the static model, in each of the four scores
    over_fresh: Gap  # on the newest model that the same test period allows


@json_keys("period", "below_after", "significant_after")
@dataclass(frozen=True)
class Lifetime:
    """The ages at which one period's model falls below the static one; None if it never does."""

    period: str
    below_after: int | None
    significant_after: int | None


@json_keys(
    "method",
    "periods",
    "left_out",
    "per_period",
    "rows",
    "ages",
    "lifetimes",
    "below_after",
    "significant_after",
    "retrain_every",
    "advice",
)
@dataclass(frozen=True, repr=False)
class AgeingStudy(Result):
    method: str
    periods: list[str]
    left_out: list[str]
    per_period: int
    rows: list[AgeingRow]
    ages: list[Age]
    lifetimes: list[Lifetime]
    below_after: dict[str, int | None]  # for the mean model, in each of the four scores
    significant_after: int | None
    retrain_every: int | None
    advice: list[str]
    _sampling: str

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        ages = [
            (a.age, a.models, a.over_static.margin, *a.leads.values(), a.over_fresh.size)
            for a in self.ages
        ]
        columns = "age", "models", "margin", *_SCORES.values(), "on a fresh model"
        note = "Ages are in periods. A lead in micro F1 beyond the margin is significant (95 %)."
        lifetimes = [(t.period, t.below_after, t.significant_after) for t in self.lifetimes]
        return [
            f"{self._sampling} Method: {self.method}.",
            Table("Lead of a one-period model on the static model, by age", columns, ages, note),
            Table(
                "Age at which each model falls below the static model",
                ("trained on", "below", "significantly"),
                lifetimes,
            ),
            *self.advice,
        ]


@dataclass(frozen=True, eq=False)
class _Cell:
    train: Sample
    test: Sample
    own: Measured
    static: Measured
    fresh: Measured

    @property
    def age(self) -> int:
        return self.test.number - self.train.number

    @property
    def over_static(self) -> Gap:
        return self.own.over(self.static)


def ageing_study(
    dataset: Dataset, config: TrainConfig, method: Method, per_period: int | None = None
) -> AgeingStudy:
    samples = sample_periods(dataset, config, per_period, 3, "--study ageing")
    known = {test: before for test in samples.parts if (before := samples.known_before(test))}
    if len(known) < 2:
        raise ChronotextError("--gap: leaves under 2 periods to test on. Pass a shorter one.")
    recipe = Recipe.chosen_on(samples.joined(samples.parts[:1]), method, config)
    cells = _measure(samples, known, recipe)
    static = {cell.test: cell.static for cell in cells}
    rows = [
        AgeingRow(
            **cell.own.row([cell.train], samples.size, cell.test),
            model="period",
            age=cell.age,
            over_static=cell.over_static,
        )
        for cell in cells
    ] + [
        AgeingRow(
            **found.row(known[test], samples.size, test), model="static", age=None, over_static=None
        )
        for test, found in static.items()
    ]
    ages, by_model = _by_age(cells), defaultdict(list)
    for cell in cells:
        by_model[cell.train.name].append(cell)
    below = {score: _falls_below(ages, score) for score in _SCORES}
    significant = _loses_from(ages, [age.over_static for age in ages])
    stale = _loses_from(ages, [age.over_fresh for age in ages])
    return AgeingStudy(
        method=describe_method(recipe.method),
        periods=samples.names,
        left_out=samples.left_out,
        per_period=samples.size,
        rows=rows,
        ages=ages,
        lifetimes=[_lifetime(name, _by_age(own)) for name, own in by_model.items()],
        below_after=below,
        significant_after=significant,
        retrain_every=stale and stale - ages[0].age,
        advice=[_on_static(samples, below, significant), _on_retraining(samples, ages, stale)],
        _sampling=samples.describe(),
    )


def _measure(samples: Samples, known: dict[Sample, list[Sample]], recipe: Recipe) -> list[_Cell]:
    """`known` holds, for each test period, the periods that a model for it may train on."""
    large = large_labels(samples.joined().labels)
    names = samples.dataset.labels.names
    tests = {test: samples.joined([test]) for test in known}

    def tested_on(train: Sample) -> list[Sample]:
        return [test for test in known if train in known[test]]

    def of_period(train: Sample) -> list[Measured]:
        found = recipe.test(samples.joined([train]), *(tests[test] for test in tested_on(train)))
        return [Measured.of(each, names, large) for each in found]

    def static_for(test: Sample) -> Measured:
        past = samples.joined(known[test])
        random = np.random.default_rng([recipe.context.seed, test.number])
        train = past.take(stratified_rows(past.labels, samples.size, random))
        return Measured.of(recipe.test(train, tests[test])[0], names, large)

    trains = known[samples.parts[-1]]
    measured = zip(trains, recipe.each(of_period, trains, "Models of one period"), strict=True)
    own = {train: dict(zip(tested_on(train), each, strict=True)) for train, each in measured}
    static = dict(zip(known, recipe.each(static_for, [*known], "Static models"), strict=True))
    return [
        _Cell(train, test, found, static[test], own[known[test][-1]][test])
        for train in trains
        for test, found in own[train].items()
    ]


def _by_age(cells: list[_Cell]) -> list[Age]:
    def mean(age: int, group: list[_Cell]) -> Age:
        leads = {s: float(np.mean([c.own.lead(c.static, s) for c in group])) for s in _SCORES}
        over_fresh = Gap.mean([cell.own.over(cell.fresh) for cell in group])
        return Age(age, len(group), Gap.mean([c.over_static for c in group]), leads, over_fresh)

    return [mean(a, [c for c in cells if c.age == a]) for a in sorted({c.age for c in cells})]


def _falls_below(ages: list[Age], score: str) -> int | None:
    """Where the best-fitting curve that never rises goes below zero: one dip does not count."""
    leads = np.nan_to_num([age.leads[score] for age in ages])
    trend = isotonic_regression(leads, weights=[age.models for age in ages], increasing=False).x
    return next((age.age for age, lead in zip(ages, trend, strict=True) if lead < 0), None)


def _loses_from(ages: list[Age], gaps: list[Gap]) -> int | None:
    place = holds_from([gap.is_loss for gap in gaps])
    return None if place is None else ages[place].age


def _lifetime(period: str, ages: list[Age]) -> Lifetime:
    significant = _loses_from(ages, [age.over_static for age in ages])
    return Lifetime(period, _falls_below(ages, "micro_f1"), significant)


def _on_static(samples: Samples, below: dict[str, int | None], significant: int | None) -> str:
    if (micro := below["micro_f1"]) is None:
        return "A model of one period does not fall below a static sample of all earlier ones."
    gap = f"is significant after {samples.span(significant)}" if significant else "may be chance"
    others = ", ".join(
        f"{name} {f'after {samples.span(age)}' if (age := below[score]) else 'never'}"
        for score, name in list(_SCORES.items())[1:]
    )
    return (
        "A model of one period falls below a static sample of all earlier ones after "
        f"{samples.span(micro)}, and the gap {gap}. In the other scores it falls below: {others}."
    )


def _on_retraining(samples: Samples, ages: list[Age], stale: int | None) -> str:
    if stale is None:
        return (
            f"Models up to {samples.span(ages[-1].age)} old are not significantly worse than a "
            "fresh one: age alone gives no reason to retrain."
        )
    loss = next(age.over_fresh.size for age in ages if age.age == stale)
    return (
        f"Retrain at least {samples.every(stale - ages[0].age)}: a model that is that much "
        f"older than a fresh one has lost {format_points(loss)} of micro F1."
    )
