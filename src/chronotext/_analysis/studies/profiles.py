"""A label's strongest terms in models of different periods: D'hondt et al. (2014), Table 2."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronotext._analysis.studies.measures import Measured, large_labels
from chronotext._analysis.studies.recipe import Recipe
from chronotext._analysis.studies.sampling import Sample, Samples, sample_periods
from chronotext._data.dates import parse_span
from chronotext._features.blocks import BLOCKS
from chronotext._features.dataset import Dataset
from chronotext._methods.base import Method
from chronotext._methods.linear import LinearScorer
from chronotext._methods.registry import describe_method
from chronotext._model.config import TrainConfig
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import pluralise, quote_all, quoted
from chronotext._utils.results import Result, Section, Table
from chronotext._utils.serialisation import json_keys

_DEFAULT_LABELS = 3
# A term is recent for five of the paper's 24 years. Fewer periods get a like share.
_MOST_RECENT_PERIODS, _RECENT_SHARE = 5, 0.25


@json_keys("label", "period", "rank", "term", "weight", "stable", "first_period")
@dataclass(frozen=True)
class ProfileTerm:
    label: str
    period: str
    rank: int
    term: str
    weight: float
    stable: bool  # the label's documents hold it in every period that has any
    first_period: str  # in which they hold it


@json_keys(
    "label",
    "period",
    "documents",
    "terms",
    "recent_terms",
    "best_recent_rank",
    "median_recent_rank",
    "newest_f1",
)
@dataclass(frozen=True)
class Profile:
    label: str
    period: str
    documents: int  # of this label, in the model's sample
    terms: int  # that speak for the label
    recent_terms: int
    best_recent_rank: int | None
    median_recent_rank: int | None
    newest_f1: float  # the label's F1 on the newest period; NaN if that is not later


@json_keys(
    "method",
    "labels",
    "periods",
    "left_out",
    "per_period",
    "recent_periods",
    "rows",
    "profiles",
    "advice",
)
@dataclass(frozen=True, repr=False)
class ClassProfiles(Result):
    method: str
    labels: list[str]
    periods: list[str]
    left_out: list[str]
    per_period: int
    recent_periods: int
    rows: list[ProfileTerm]
    profiles: list[Profile]
    advice: list[str]
    _sampling: str

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        columns = "label", "model", "documents", "terms", "recent", "best rank", "median rank"
        recent = Table(
            "The ranks that recent terms reach",
            (*columns, "F1 on the newest period"),
            [tuple(vars(profile).values()) for profile in self.profiles],
            f"A recent term was first used with the label within "
            f"{pluralise(self.recent_periods, 'period')}, the model's own included.",
        )
        heading = f"{self._sampling} Method: {self.method}."
        return [heading, *map(self._side_by_side, self.labels), recent, *self.advice]

    def _side_by_side(self, label: str) -> Table:
        own = [row for row in self.rows if row.label == label]
        cells = {(row.rank, row.period): row.term + " *" * (not row.stable) for row in own}
        ranks = sorted({row.rank for row in own})
        rows = [(rank, *(cells.get((rank, period)) for period in self.periods)) for rank in ranks]
        note = "* Not stable: in some period, no document of this label has it."
        return Table(f"Top terms of {label}", ("rank", *self.periods), rows, note)


def class_profiles(
    dataset: Dataset,
    config: TrainConfig,
    method: Method,
    labels: Sequence[str] = (),
    periods: Sequence[str] = (),
    terms: int = 10,
    per_period: int | None = None,
) -> ClassProfiles:
    """By default for the three commonest labels, and the first, middle and last period."""
    samples = sample_periods(dataset, config, per_period, 2, "profiles")
    names, parts, newest = dataset.labels.names, samples.parts, samples.parts[-1]
    if unknown := [label for label in labels if label not in names]:
        raise ChronotextError(
            f"--of: {quoted(unknown[0])} is no label. Choose from {quote_all(names)}."
        )
    labels = list(dict.fromkeys(labels or names[:_DEFAULT_LABELS]))
    wanted = [_find(p, samples) for p in periods] or [parts[0], parts[len(parts) // 2], newest]
    chosen = [part for part in parts if part in wanted]
    recent = max(min(int(_RECENT_SHARE * len(parts)), _MOST_RECENT_PERIODS), 1)
    recipe = Recipe.chosen_on(samples.joined(parts[:1]), method, config)
    test = samples.joined([newest])

    def profile(part: Sample) -> list[tuple[Profile, list[ProfileTerm]]]:
        train = samples.joined([part]).drop_unused_labels()
        if not isinstance(scorer := recipe.method.fit(train, recipe.context), LinearScorer):
            raise ChronotextError("--method: profiles need one linear model. Use winnow or plain.")
        f1 = np.full(len(names), math.nan)
        if part in samples.known_before(newest):
            f1 = Measured.of(
                scorer.test(train, test, recipe.rule), names, large_labels(test.labels)
            ).label_f1
        reader = _Reader(samples, part, scorer, train.labels.names, recent)
        return [reader.profile(label, terms, float(f1[names.index(label)])) for label in labels]

    by_period = recipe.each(profile, chosen, "Models of one period")
    found = [each for by_label in zip(*by_period, strict=True) for each in by_label]
    rows, profiles = [row for _, top in found for row in top], [summary for summary, _ in found]
    return ClassProfiles(
        method=describe_method(recipe.method),
        labels=labels,
        periods=[part.name for part in chosen],
        left_out=samples.left_out,
        per_period=samples.size,
        recent_periods=recent,
        rows=rows,
        profiles=profiles,
        advice=_advice(rows, profiles),
        _sampling=samples.describe(),
    )


@dataclass(frozen=True)
class _Reader:
    """Reads the profiles out of the model of one period."""

    samples: Samples
    part: Sample
    scorer: LinearScorer
    names: tuple[str, ...]
    recent_periods: int

    def profile(self, label: str, count: int, f1: float) -> tuple[Profile, list[ProfileTerm]]:
        period, parts = self.part.name, self.samples.parts
        if label not in self.names:
            return Profile(label, period, 0, 0, 0, None, None, f1), []
        columns, weights = self._ranked(self.names.index(label))
        members = self._members(label)
        used = self._use_by_period(members)[:, columns]
        active = np.array([members[part.all_rows].any() for part in parts])
        stable, first, now = used[active].min(0), used.argmax(0), parts.index(self.part)
        earliest = max(now - self.recent_periods + 1, int(active.argmax()) + 1)
        recent = np.flatnonzero((earliest <= first) & (first <= now)) + 1
        top: dict[str, ProfileTerm] = {}
        for place, column in enumerate(columns):
            if len(top) == count:
                break
            term = self.scorer.space.term(column)[1]
            history = bool(stable[place]), parts[first[place]].name
            row = ProfileTerm(label, period, len(top) + 1, term, weights[place], *history)
            top.setdefault(term, row)
        best, median = (int(recent[0]), int(np.median(recent))) if len(recent) else (None, None)
        sizes = int(members[self.part.rows].sum()), len(columns), len(recent)
        return Profile(label, period, *sizes, best, median, f1), list(top.values())

    def _ranked(self, label: int) -> tuple[Ints, list[float]]:
        """The columns that speak for `label`, strongest first, without parts of words."""
        space = self.scorer.space
        columns, weights = self.scorer.weights.of_label(label)
        whole = [not BLOCKS[vocabulary.block].part_of_word for vocabulary in space.vocabularies]
        readable = np.repeat(whole, np.diff(space.block_offsets))[columns] | (not any(whole))
        kept = np.flatnonzero(readable & space.readable[columns] & (weights > 0))
        # Equal weights are common, and the order of a file's rows must not break their ties.
        spelling = np.argsort(space.alphabetical_order())[columns[kept]]
        order = kept[np.lexsort((spelling, -weights[kept]))]
        return columns[order], weights[order].tolist()

    def _members(self, label: str) -> Mask:
        labels = self.samples.dataset.labels
        members = np.zeros(len(labels), np.bool_)
        members[labels.row_indices[labels.ids == labels.names.index(label)]] = True
        return members

    def _use_by_period(self, members: Mask) -> Mask:
        """Periods x columns, from all documents: a sample would miss terms that were in use."""
        space, documents = self.scorer.space, self.samples.dataset
        used = np.zeros((len(self.samples.parts), space.width), np.bool_)
        for flags, part in zip(used, self.samples.parts, strict=True):
            own = documents.take(part.all_rows).take(members[part.all_rows])
            flags[space.transform(own).indices] = True
        return used


def _find(period: str, samples: Samples) -> Sample:
    """By its name, or by a date in it."""
    for part in samples.parts:
        if part.name == period:
            return part
    try:
        day = parse_span(period)[0]
        return next(part for part in samples.parts if part.start <= day < part.end)
    except (ChronotextError, StopIteration):
        raise ChronotextError(
            f"--at: {quoted(period)} is in no period with enough documents. "
            f"Choose from {quote_all(samples.names)}."
        ) from None


def _advice(rows: list[ProfileTerm], profiles: list[Profile]) -> list[str]:
    if not rows:
        return ["No term speaks for these labels in these periods."]
    advice = [f"{sum(row.stable for row in rows)} of these {len(rows)} top terms are stable."]
    if ranks := [(p.best_recent_rank, p.median_recent_rank) for p in profiles if p.recent_terms]:
        best, typical = np.median(np.array(ranks), axis=0)
        advice.append(
            f"In a typical profile the best recent term has rank {best:,.0f}, "
            f"and half of the recent terms rank beyond {typical:,.0f}."
        )
    return advice
