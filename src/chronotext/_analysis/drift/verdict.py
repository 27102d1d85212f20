"""Whether a corpus drifts, and in what way."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chronotext._analysis.drift.analysis import DriftAnalysis, few, span_name
from chronotext._analysis.drift.patterns import Kind, Pattern, find_pattern
from chronotext._analysis.drift.separation import Features, words_with_labels
from chronotext._analysis.drift.timeline import Sparse, Timeline
from chronotext._data.dates import date_of
from chronotext._data.periods import Periods, PeriodSpec
from chronotext._data.splits import merge_thin
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.charts import SHUFFLED, Chart, LineChart
from chronotext._utils.parallel import parallel_map, raise_if_cancelled
from chronotext._utils.results import Section, Table
from chronotext._utils.serialisation import json_keys

_SHUFFLES = 40
# The shape of a change needs finer periods than its size does.
_FEWEST_PERIODS, _MOST_PERIODS, _DOCUMENTS_PER_PERIOD = 10, 60, 50
# Beyond this clarity a pattern is certain, and the larger change decides.
_CERTAIN = 50
_SIZES = ((0.1, "strong"), (0.02, "moderate"), (0.0, "slight"))


@json_keys(
    "name",
    "drift_type",
    "distance",
    "shuffled",
    "change_points",
    "similar_periods",
    "during",
    "periods",
    "course",
)
@dataclass(frozen=True, eq=False)
class Signal:
    """The drift in one thing: the words, the label shares, or the words of each label."""

    name: str
    drift_type: Kind
    distance: float
    shuffled: float
    change_points: list[datetime.date]
    similar_periods: list[list[str]]
    during: str | None  # the stretch that holds most of a gradual change, if it is not all
    periods: list[str]  # each named by its beginning
    course: Floats
    _clarity: float

    @property
    def size(self) -> str:
        return next(word for least, word in _SIZES if self.distance >= least)

    def describe(self) -> str:
        if self.drift_type == "sudden":
            return f"sudden, around {' and '.join(map(str, self.change_points))}"
        return f"gradual, mostly in {self.during}" if self.during else self.drift_type


@json_keys("drift_type", "change_points", "similar_periods", "signals")
@dataclass(frozen=True, eq=False, repr=False)
class Verdict(DriftAnalysis):
    drift_type: Kind
    change_points: list[datetime.date]  # the first day of each new state, if drift is sudden
    similar_periods: list[list[str]]  # groups that resemble each other, if it is recurring
    signals: list[Signal]  # the one that decided comes first

    def records(self) -> Sequence[object]:
        fields = "name", "drift_type", "distance", "shuffled"
        return [{field: getattr(signal, field) for field in fields} for signal in self.signals]

    def sentences(self) -> list[str]:
        main, *others = self.signals
        if self.drift_type == "none":
            return ["No drift: no change over time is both clear and large enough to matter."]
        sentences = [
            f"The drift is {main.describe()}. It is {main.size}, and shows most in {main.name}."
        ]
        if self.similar_periods:
            one, other = (few(spans) for spans in self.similar_periods)
            sentences.append(f"These resemble each other: {one}. Between them: {other}.")
        return sentences + [
            f"In {signal.name} it is {signal.describe()}."
            for signal in others
            if signal.drift_type not in ("none", "gradual", self.drift_type)
            and signal._clarity >= _CERTAIN / 2
        ]

    def table(self) -> Table:
        rows = [(s.name, s.describe(), s.distance, s.shuffled) for s in self.signals]
        note = "Distance between the two ends of the change: 0 is the same, 1 is nothing in common."
        return Table("What drifts", ("in", "drift", "distance", SHUFFLED), rows, note)

    def sections(self) -> list[Section]:
        return [*self.sentences(), self.table()]

    def charts(self) -> list[Chart]:
        if self.drift_type == "none":
            return []
        main = self.signals[0]
        reading = (
            "Each period's place along the main direction of change. A slope is gradual drift, "
            "a step is sudden, and a wave is recurring."
        )
        title, series = "The course of the change", {main.name: main.course}
        return [
            LineChart(title, reading, main.periods, series, y_title="0: one state, 1: the other")
        ]


def judge(timeline: Timeline, known: Timeline | None, rule: PeriodSpec) -> Verdict:
    """`known` is the part of `timeline` that has labels."""
    watched = [("the words", timeline, timeline.presence)]
    if known:
        watched += [
            ("the label shares", known, known.memberships),
            ("the words of each label", known, words_with_labels(known.presence, known.labels)),
        ]
    signals = parallel_map(lambda each: _signal(*each, rule), watched, "Looking for a pattern")
    signals.sort(key=lambda s: (s.drift_type == "none", -min(s._clarity, _CERTAIN), -s.distance))
    main = signals[0]
    return Verdict(main.drift_type, main.change_points, main.similar_periods, signals)


def _signal(name: str, timeline: Timeline, presence: Sparse, rule: PeriodSpec) -> Signal:
    days, features = timeline.documents.days, Features(presence)
    periods = _fine_periods(days, rule, timeline.edges)
    places, count = periods.index_of(days), len(periods)
    random, shuffled = np.random.default_rng(timeline.seed), []
    for _ in range(_SHUFFLES):
        raise_if_cancelled()
        shuffled.append(features.separation(random.permutation(places), count))
    times = np.bincount(places, days) / np.bincount(places)
    pattern = find_pattern(features.separation(places, count), shuffled, times)
    firsts = days[np.searchsorted(places, pattern.cuts)]
    return Signal(
        name=name,
        drift_type=pattern.kind,
        distance=pattern.distance,
        shuffled=pattern.floor,
        change_points=[date_of(day) for day in firsts if pattern.kind == "sudden"],
        similar_periods=_similar(pattern, periods) if pattern.kind == "recurring" else [],
        during=_during(pattern, periods),
        periods=[name.partition(" to ")[0] for name in periods.names],
        course=pattern.course,
        _clarity=pattern.clarity,
    )


def _fine_periods(days: Ints, rule: PeriodSpec, edges: tuple[int, ...]) -> Periods:
    """The user's periods if they are many enough to show a shape; none of them is empty."""
    usual = merge_thin(days, Periods(edges), 1)
    if rule and len(usual) >= _FEWEST_PERIODS:
        return usual
    most = int(np.clip(len(days) // _DOCUMENTS_PER_PERIOD, _FEWEST_PERIODS, _MOST_PERIODS))
    fine = merge_thin(days, PeriodSpec().divide(days, most))
    return max(usual, fine, key=len)


def _during(pattern: Pattern, periods: Periods) -> str | None:
    moving = np.flatnonzero(np.diff(pattern.shape))
    if pattern.kind != "gradual" or len(moving) > len(periods) / 2:
        return None
    return span_name(periods.edges, moving[0], moving[-1] + 2)


def _similar(pattern: Pattern, periods: Periods) -> list[list[str]]:
    """The stretches between turns, which take the two states in turn."""
    turns = pairwise((0, *pattern.cuts, len(periods)))
    spans = [span_name(periods.edges, *ends) for ends in turns]
    return [spans[::2], spans[1::2]]
