"""What the curves of the window study say, in numbers and in words."""

from collections.abc import Callable
from dataclasses import dataclass

from chronotext._analysis.studies.measures import SIGNIFICANCE, Gap, Measured, holds_from
from chronotext._analysis.studies.sampling import Samples
from chronotext._utils.messages import format_points
from chronotext._utils.serialisation import json_keys

Curve = list[Measured]  # models of one period, of two, and so on


@json_keys("periods", "micro", "macro", "macro_p")
@dataclass(frozen=True)
class Contrast:
    """What one model gains on another that was trained on as many periods."""

    periods: int
    micro: Gap
    macro: float
    macro_p: float  # of the Wilcoxon signed-rank test over labels

    @classmethod
    def of(cls, periods: int, one: Measured, other: Measured) -> "Contrast":
        return cls(periods, one.over(other), one.lead(other, "macro_f1"), one.macro_p(other))

    @property
    def macro_is_gain(self) -> bool:
        return self.macro > 0 and self.macro_p < SIGNIFICANCE


def contrasts(curve: Curve, other: Curve) -> list[Contrast]:
    return [Contrast.of(n, *pair) for n, pair in enumerate(zip(curve, other, strict=True), 1)]


@dataclass(frozen=True)
class History:
    """How many of the newest periods are enough: no longer window is significantly better."""

    micro: int
    macro: int
    available: int
    harm: Gap  # of all the history, over the `micro` periods

    @classmethod
    def of(cls, recent_first: Curve) -> "History":
        def enough(gains: Callable[[Contrast], bool]) -> int:
            return next(
                count
                for count, model in enumerate(recent_first, 1)
                if not any(gains(Contrast.of(count, more, model)) for more in recent_first[count:])
            )

        micro, macro = enough(lambda c: c.micro.is_gain), enough(lambda c: c.macro_is_gain)
        return cls(micro, macro, len(recent_first), recent_first[-1].over(recent_first[micro - 1]))

    def describe(self, samples: Samples) -> str:
        if self.micro == self.available:
            return f"Keep all the history: micro F1 still rises at {samples.span(self.micro)}."
        enough = f"the newest {samples.span(self.micro).removeprefix('1 ')}"
        rare = (
            f" Macro F1, which the small labels decide, needs {samples.span(self.macro)}."
            if self.macro > self.micro
            else ""
        )
        change = f"{format_points(self.harm.size)} of micro F1"
        if self.harm.is_loss:
            return f"Keep only {enough}: training on all the history costs {change}.{rare}"
        return (
            f"Keep the history, since it does no measurable harm. Going back beyond {enough} "
            f"{'adds' if self.harm.size >= 0 else 'costs'} {change}, which may be chance.{rare}"
        )


@dataclass(frozen=True)
class Retraining:
    """After how many periods without new training data a model is significantly worse."""

    every: int | None
    loss: float
    longest: int

    @classmethod
    def of(cls, old_first: Curve, ages: list[int]) -> "Retraining":
        """An Old2Recent model is one that was last retrained `ages[i]` periods before the last."""
        gaps = [model.over(old_first[-1]) for model in old_first[-2::-1]]
        place = holds_from([gap.is_loss for gap in gaps])
        if place is None:
            return cls(None, 0.0, ages[0])
        return cls(ages[-2 - place], gaps[place].size, ages[0])

    def describe(self, samples: Samples) -> str:
        if self.every is None:
            return (
                f"Retraining is not urgent: a model left alone for "
                f"{samples.span(self.longest)} is not significantly worse than a fresh one."
            )
        return (
            f"Retrain at least {samples.every(self.every)}: a model left alone for that long "
            f"is {format_points(self.loss)} of micro F1 behind a fresh one."
        )


def on_recency(recency: list[Contrast]) -> str:
    sizes = recency[:-1]  # at the last, both have the same documents
    micro, macro = sum(c.micro.is_gain for c in sizes), sum(c.macro_is_gain for c in sizes)
    return (
        f"The newest documents significantly beat as many of the oldest at {micro} of "
        f"{len(sizes)} sizes in micro F1, and at {macro} in macro F1."
    )


def on_phrases(gains: list[Contrast], samples: Samples) -> str:
    def verdict(better: list[bool], worse: list[bool]) -> str:
        if (place := holds_from(better)) is not None:
            return f"help significantly from {samples.span(place + 1)} of history"
        if holds_from(worse) is not None:
            longest = samples.span(len(worse) - worse[::-1].index(True))
            return f"do significant harm at {sum(worse)} of {len(worse)} sizes, up to {longest}"
        return "make no significant difference"

    micro = verdict([c.micro.is_gain for c in gains], [c.micro.is_loss for c in gains])
    losses = [c.macro < 0 and c.macro_p < SIGNIFICANCE for c in gains]
    macro = verdict([c.macro_is_gain for c in gains], losses)
    return f"In micro F1, skip-grams {micro}. In macro F1, they {macro}."
