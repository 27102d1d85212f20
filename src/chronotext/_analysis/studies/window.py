"""How much history to train on, and with which terms: D'hondt et al. (2014), sections 6 and 7.

All models are tested on the newest period. Their training data grows a period at a time: back
from the newest (Recent2Old), or forward from the oldest (Old2Recent).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from chronotext._analysis.studies import window_advice
from chronotext._analysis.studies.measures import Measured, StudyRow, large_labels
from chronotext._analysis.studies.recipe import Recipe
from chronotext._analysis.studies.sampling import Sample, Samples, sample_periods
from chronotext._analysis.studies.window_advice import Contrast, Curve, contrasts
from chronotext._features.blocks import words_and_phrases
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method
from chronotext._methods.linear import LinearMethod
from chronotext._methods.registry import describe_method
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError
from chronotext._utils.results import Result, Section, Table
from chronotext._utils.serialisation import json_keys

RECENT_FIRST, OLD_FIRST = ORDERS = "Recent2Old", "Old2Recent"
_KINDS = "micro", "macro"


@json_keys("order", "features", "periods")
@dataclass(frozen=True)
class WindowRow(StudyRow):
    order: str
    features: str | None  # None for a method that has no such setting
    periods: int


@json_keys(
    "method",
    "features",
    "periods",
    "left_out",
    "per_period",
    "rows",
    "recency",
    "phrases",
    "enough_periods",
    "old_data_harms",
    "retrain_every",
    "advice",
)
@dataclass(frozen=True, repr=False)
class WindowStudy(Result):
    method: str
    features: str | None  # of the rows that the advice rests on
    periods: list[str]
    left_out: list[str]
    per_period: int
    rows: list[WindowRow]
    recency: list[Contrast]  # Recent2Old over Old2Recent
    phrases: dict[str, list[Contrast]]  # words and skip-grams over words, in each order
    enough_periods: dict[str, int]  # where more history stops helping micro_f1, and macro_f1
    old_data_harms: bool
    retrain_every: int | None
    advice: list[str]
    _sampling: str

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        tested = f"Tested on {self.rows[0].test_period}. Method: {self.method}."
        tables = [self._curve_table(), *map(self._phrase_table, self.phrases)]
        return [f"{self._sampling} {tested}", *tables, *self.advice]

    def curve(self, order: str) -> list[WindowRow]:
        """The rows of the method as it was asked for, from one period to all."""
        return [row for row in self.rows if (row.order, row.features) == (order, self.features)]

    def _curve_table(self) -> Table:
        rows = [
            (
                *(new.periods, new.train_documents),
                *(new.micro_f1, old.micro_f1, gain.micro.margin),
                *(new.macro_f1, old.macro_f1, gain.macro_p),
            )
            for new, old, gain in zip(*map(self.curve, ORDERS), self.recency, strict=True)
        ]
        micro, macro = ([f"{kind}, {age}" for age in ("newest", "oldest")] for kind in _KINDS)
        return Table(
            f"F1 from the newest periods ({RECENT_FIRST}) and from the oldest ({OLD_FIRST})",
            ("periods", "documents", *micro, "margin", *macro, "p"),
            rows,
            "A difference beyond the margin is significant (95 %). p: Wilcoxon test over labels.",
        )

    def _phrase_table(self, order: str) -> Table:
        rows = [
            (c.periods, c.micro.size, c.micro.margin, c.macro, c.macro_p)
            for c in self.phrases[order]
        ]
        columns = "periods", "micro F1", "margin", "macro F1", "p"
        return Table(f"What skip-grams add to words, {order}", columns, rows)


def window_study(
    dataset: Dataset,
    config: TrainConfig,
    method: Method,
    per_period: int | None = None,
    phrases: bool = True,
) -> WindowStudy:
    """With `phrases`, a linear method is also run on words, and on words plus skip-grams."""
    samples = sample_periods(dataset, config, per_period, 3, "--study window")
    test = samples.parts[-1]
    if len(past := samples.known_before(test)) < 2:
        raise ChronotextError("--gap: leaves under 2 periods to train on. Pass a shorter one.")
    recipe = Recipe.chosen_on(samples.joined(past), method, config)
    chosen, own, pair = recipe.method, None, None
    recipes: dict[str | None, Recipe] = {None: recipe}
    if isinstance(chosen, LinearMethod):
        own, pair = chosen.features, words_and_phrases(chosen.features) if phrases else None
        recipes = {
            features: replace(recipe, method=replace(chosen, features=features))
            for features in (own, *(pair or ()))
        }
    curves = {features: _curves(samples, past, each) for features, each in recipes.items()}
    rows = [
        WindowRow(
            **found.row(_window(past, order, count), count * samples.size, test),
            order=order,
            features=features,
            periods=count,
        )
        for features, order in product(curves, ORDERS)
        for count, found in enumerate(curves[features][order], 1)
    ]
    recent, old = curves[own][RECENT_FIRST], curves[own][OLD_FIRST]
    gains = {o: contrasts(curves[pair[1]][o], curves[pair[0]][o]) for o in ORDERS} if pair else {}
    history = window_advice.History.of(recent)
    ages = [past[-1].number - part.number for part in past]
    retraining = window_advice.Retraining.of(old, ages)
    recency = contrasts(recent, old)
    advice = [window_advice.on_recency(recency)]
    if gains:
        advice.append(window_advice.on_phrases(gains[RECENT_FIRST], samples))
    return WindowStudy(
        method=describe_method(chosen),
        features=own,
        periods=samples.names,
        left_out=samples.left_out,
        per_period=samples.size,
        rows=rows,
        recency=recency,
        phrases=gains,
        enough_periods={"micro_f1": history.micro, "macro_f1": history.macro},
        old_data_harms=history.harm.is_loss,
        retrain_every=retraining.every,
        advice=[*advice, history.describe(samples), retraining.describe(samples)],
        _sampling=samples.describe(),
    )


def _window(past: list[Sample], order: str, count: int) -> list[Sample]:
    return past[-count:] if order == RECENT_FIRST else past[:count]


def _curves(samples: Samples, past: list[Sample], recipe: Recipe) -> dict[str, Curve]:
    test, large = samples.joined(samples.parts[-1:]), large_labels(samples.joined().labels)
    counts = range(1, len(past) + 1)
    windows = {order: [tuple(_window(past, order, count)) for count in counts] for order in ORDERS}
    distinct = [*windows[RECENT_FIRST], *windows[OLD_FIRST][:-1]]  # both end with everything
    found = recipe.each(
        lambda window: Measured.of(
            recipe.test(samples.joined(window), test)[0], test.labels.names, large
        ),
        distinct,
        f"Windows of {describe_method(recipe.method)}",
    )
    by_window = dict(zip(distinct, found, strict=True))
    return {order: [by_window[window] for window in windows[order]] for order in ORDERS}
