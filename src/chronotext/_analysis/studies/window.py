"""How much history to train on, and with which terms: D'hondt et al. (2014), sections 6 and 7.

All models are tested on the newest period. Their training data grows a period at a time: back
from the newest (Recent2Old), or forward from the oldest (Old2Recent).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from chronotext._analysis.studies.protocol import (
    EqualSamples,
    F1Difference,
    Study,
    StudyRow,
    describe_protocol,
    first_sustained,
    label_f1,
    wilcoxon_p,
)
from chronotext._data.splits import PeriodSample, samples_before
from chronotext._evaluation.metrics import ConfusionCounts
from chronotext._evaluation.significance import SIGNIFICANCE
from chronotext._features.blocks import words_and_phrases
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method, Split
from chronotext._methods.registry import describe_method, with_setting
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import format_points, option
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

RECENT_FIRST, OLD_FIRST = ORDERS = "Recent2Old", "Old2Recent"

# A learning curve: the test counts of the models of one period, of two, and so on.
Curve = list[ConfusionCounts]


@dataclass(frozen=True)
class WindowRow(StudyRow):
    """A `StudyRow` of the window study."""

    order: str
    """"Recent2Old" for a model of the newest periods, or "Old2Recent" for one of the oldest."""
    features: str | None
    """The model's features. None for a method that has no such setting."""
    periods: int
    """How many periods it was trained on."""


@dataclass(frozen=True)
class Contrast:
    """What one model gains over another that was trained on as many periods."""

    periods: int
    """How many periods both were trained on."""
    micro: F1Difference
    """The gain in micro F1."""
    macro: float
    macro_p: float
    """The gain in macro F1, and the p-value of a Wilcoxon signed-rank test over labels."""

    @classmethod
    def of(cls, periods: int, first: ConfusionCounts, second: ConfusionCounts) -> "Contrast":
        """Return what the first model gains over the second."""
        return cls(
            periods=periods,
            micro=F1Difference.between(first, second),
            macro=first.score("macro_f1") - second.score("macro_f1"),
            macro_p=wilcoxon_p(label_f1(first) - label_f1(second)),
        )

    @property
    def macro_is_gain(self) -> bool:
        """Whether macro F1 is significantly higher."""
        return self.macro > 0 and self.macro_p < SIGNIFICANCE

    @property
    def macro_is_loss(self) -> bool:
        """Whether macro F1 is significantly lower."""
        return self.macro < 0 and self.macro_p < SIGNIFICANCE


@json_keys(without=("history_advice", "retraining_advice"))
@dataclass(frozen=True, repr=False)
class WindowStudy(Study):
    """How the score depends on the training window, by the protocol of D'hondt et al. (2014)."""

    features: str | None
    """The method's features. The findings rest on the rows that have them."""
    rows: list[WindowRow]
    """Each model's scores on the newest period."""
    recency: list[Contrast]
    """What training on the newest periods gains over as many of the oldest periods."""
    phrases: dict[str, list[Contrast]]
    """What skip-grams add to words, in each order."""
    enough_periods: dict[str, int]
    """The window beyond which `micro_f1`, and `macro_f1`, no longer rise significantly."""
    old_data_harms: bool
    """Whether all the history is significantly worse than that window."""
    retrain_every: int | None
    """The periods after which a model is significantly worse than a fresh one."""
    history_advice: str
    retraining_advice: str
    """The findings on the window, and on age, in sentences."""

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        heading = f"{self._sampling} Tested on {self.rows[0].test_period}. Method: {self.method}."
        tables = self._curve_table(), *map(self._phrase_table, self.phrases)
        return [describe_protocol(), heading, *tables, *self.advice]

    def curve(self, order: str) -> list[WindowRow]:
        """Return one learning curve with the method's own features, from one period to all."""
        return [row for row in self.rows if (row.order, row.features) == (order, self.features)]

    def _curve_table(self) -> Table:
        newest, oldest = self.curve(RECENT_FIRST), self.curve(OLD_FIRST)
        columns: dict[str, Sequence[object]] = {
            "periods": [row.periods for row in newest],
            "documents": [row.train_documents for row in newest],
            "micro, newest": [row.micro_f1 for row in newest],
            "micro, oldest": [row.micro_f1 for row in oldest],
            "margin": [gain.micro.margin for gain in self.recency],
            "macro, newest": [row.macro_f1 for row in newest],
            "macro, oldest": [row.macro_f1 for row in oldest],
            "p": [gain.macro_p for gain in self.recency],
        }
        return Table(
            f"F1 from the newest periods ({RECENT_FIRST}) and from the oldest ({OLD_FIRST})",
            list(columns),
            list(zip(*columns.values(), strict=True)),
            "A difference beyond the margin is significant (95 %). p: Wilcoxon test over labels.",
        )

    def _phrase_table(self, order: str) -> Table:
        rows = [
            (gain.periods, gain.micro.size, gain.micro.margin, gain.macro, gain.macro_p)
            for gain in self.phrases[order]
        ]
        columns = "periods", "micro F1", "margin", "macro F1", "p"
        return Table(f"What skip-grams add to words, {order}", columns, rows)


def window_study(
    dataset: Dataset,
    config: TrainConfig,
    *,
    method: Method | None = None,
    per_period: int | None = None,
    phrases: bool = True,
) -> WindowStudy:
    """Run the study with `method`, by default that of `config`, tuned on the training periods.

    With `phrases`, a linear method is also run on words, and on words plus skip-grams.
    """
    samples = EqualSamples.draw(dataset, config, per_period, 3, option("study", "window"))
    test = samples.periods[-1]
    past = samples_before(samples.periods, test, config.parse_horizon().gap)
    if len(past) < 2:
        raise ChronotextError(
            f"{option('gap')}: leaves under 2 periods to train on. Pass a shorter one."
        )
    backtester = Backtester(samples.documents(*past), config, method)
    tuned, _ = backtester.tuned
    phrase_features = None
    variants: dict[str | None, Method] = {None: tuned}
    if features := tuned.linear_features:
        phrase_features = words_and_phrases(features) if phrases else None
        variants = {
            name: with_setting(tuned, "features", name)
            for name in (features, *(phrase_features or ()))
        }
    curves = {
        name: _learning_curves(backtester, variant, samples, past)
        for name, variant in variants.items()
    }
    rows = [
        WindowRow(
            **samples.row_fields(counts, _window(past, order, length), test),
            order=order,
            features=name,
            periods=length,
        )
        for name, by_order in curves.items()
        for order, curve in by_order.items()
        for length, counts in enumerate(curve, 1)
    ]

    recent, old = curves[features][RECENT_FIRST], curves[features][OLD_FIRST]
    recency, phrase_gains = _contrasts(recent, old), {}
    advice = [_describe_recency(recency)]
    if phrase_features:
        words, with_phrases = (curves[name] for name in phrase_features)
        phrase_gains = {order: _contrasts(with_phrases[order], words[order]) for order in ORDERS}
        advice.append(_describe_phrases(phrase_gains[RECENT_FIRST], samples))
    enough = {
        "micro_f1": _enough_periods(recent, lambda a, b: F1Difference.between(a, b).is_gain),
        "macro_f1": _enough_periods(recent, lambda a, b: Contrast.of(0, a, b).macro_is_gain),
    }
    old_data_gain = F1Difference.between(recent[-1], recent[enough["micro_f1"] - 1])
    history_advice = _describe_history(enough, len(past), old_data_gain, samples)
    retrain_every, retraining_advice = _staleness(old, past, samples)
    return WindowStudy(
        **samples.study_fields(tuned),
        features=features,
        rows=rows,
        recency=recency,
        phrases=phrase_gains,
        enough_periods=enough,
        old_data_harms=old_data_gain.is_loss,
        retrain_every=retrain_every,
        history_advice=history_advice,
        retraining_advice=retraining_advice,
        advice=[*advice, history_advice, retraining_advice],
    )


def _window(past: list[PeriodSample], order: str, length: int) -> list[PeriodSample]:
    return past[-length:] if order == RECENT_FIRST else past[:length]


def _learning_curves(
    backtester: Backtester, method: Method, samples: EqualSamples, past: list[PeriodSample]
) -> dict[str, Curve]:
    """Return the method's curve in each order."""
    test_set = samples.documents(samples.periods[-1])
    splits = [
        Split(samples.documents(*_window(past, order, length)), test_set)
        for order in ORDERS
        for length in range(1, len(past) + 1)
    ]
    tested = backtester.test_splits(splits, f"Windows of {describe_method(method)}", method)
    counts = list(map(samples.count, tested))
    return {RECENT_FIRST: counts[: len(past)], OLD_FIRST: counts[len(past) :]}


def _contrasts(curve: Curve, other: Curve) -> list[Contrast]:
    pairs = enumerate(zip(curve, other, strict=True), 1)
    return [Contrast.of(length, first, second) for length, (first, second) in pairs]


def _enough_periods(curve: Curve, beats: Callable[[ConfusionCounts, ConfusionCounts], bool]) -> int:
    """Return the length of the shortest window that is not beaten by any longer window."""
    return next(
        length
        for length, counts in enumerate(curve, 1)
        if not any(beats(longer, counts) for longer in curve[length:])
    )


def _staleness(
    old_first: Curve, past: list[PeriodSample], samples: EqualSamples
) -> tuple[int | None, str]:
    """Return the age at which a model is significantly worse than a fresh one, and a sentence.

    An Old2Recent model stands for a model that was last retrained at the end of its window.
    """
    ages = [past[-1].index - sample.index for sample in reversed(past[:-1])]
    losses = [F1Difference.between(counts, old_first[-1]) for counts in reversed(old_first[:-1])]
    position = first_sustained([loss.is_loss for loss in losses])
    if position is None:
        return None, (
            f"A model that lacks the newest {samples.span(ages[-1])} is not "
            "significantly worse than a model of all the periods."
        )
    span = samples.span(ages[position]).removeprefix("1 ")
    return ages[position], (
        f"A model that lacks the newest {span} is {format_points(losses[position].size)} of micro "
        "F1 behind a model of all the periods, which is both fresher and larger."
    )


def _describe_history(
    enough: dict[str, int], available: int, old_data_gain: F1Difference, samples: EqualSamples
) -> str:
    span = samples.span(enough["micro_f1"])
    if enough["micro_f1"] == available:
        return f"Micro F1 still rises at {span}, which is all the history."
    window = f"the newest {span.removeprefix('1 ')}"
    change = f"{format_points(old_data_gain.size)} of micro F1"
    if old_data_gain.is_loss:
        text = f"Going back beyond {window} costs {change}."
    else:
        text = (
            f"Going back beyond {window} "
            f"{'adds' if old_data_gain.size >= 0 else 'costs'} {change}, which may be chance."
        )
    if enough["macro_f1"] > enough["micro_f1"]:
        macro_span = samples.span(enough["macro_f1"])
        text += f" Macro F1, which the small labels decide, needs {macro_span}."
    return text


def _describe_recency(recency: list[Contrast]) -> str:
    gains = recency[:-1]  # At the last size, both models have the same documents.
    micro = sum(gain.micro.is_gain for gain in gains)
    macro = sum(gain.macro_is_gain for gain in gains)
    return (
        f"The newest documents significantly beat as many of the oldest at {micro} of "
        f"{len(gains)} sizes in micro F1, and at {macro} in macro F1."
    )


def _describe_phrases(gains: list[Contrast], samples: EqualSamples) -> str:
    def verdict(better: list[bool], worse: list[bool]) -> str:
        if (position := first_sustained(better)) is not None:
            return f"help significantly from {samples.span(position + 1)} of history"
        if first_sustained(worse) is not None:
            longest = samples.span(len(worse) - worse[::-1].index(True))
            return f"do significant harm at {sum(worse)} of {len(worse)} sizes, up to {longest}"
        return "make no significant difference"

    micro = verdict([g.micro.is_gain for g in gains], [g.micro.is_loss for g in gains])
    macro = verdict([g.macro_is_gain for g in gains], [g.macro_is_loss for g in gains])
    return f"In micro F1, skip-grams {micro}. In macro F1, they {macro}."
