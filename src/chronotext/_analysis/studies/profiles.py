"""A label's strongest terms in models of different periods: D'hondt et al. (2014), Table 2."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from chronotext._analysis.studies.protocol import EqualSamples, Study, label_f1
from chronotext._data.dates import parse_span
from chronotext._data.splits import PeriodSample, samples_before
from chronotext._distributed.executor import distribute
from chronotext._features.blocks import BLOCKS, preprocess
from chronotext._features.dataset import Dataset
from chronotext._features.space import FeatureSpace
from chronotext._methods.fitting import fit_method
from chronotext._methods.linear import LinearScorer
from chronotext._model.backtester import Backtester
from chronotext._model.config import TrainConfig
from chronotext._utils.arrays import Floats, Ints, Mask
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, pluralise, quote_all, quoted
from chronotext._utils.results import Section, Table

# In the paper a term is recent for 5 of 24 years. With fewer periods, the share is kept.
MAX_RECENT_PERIODS = 5
RECENT_PERIOD_SHARE = 0.25

_DEFAULT_LABEL_COUNT = 3


@dataclass(frozen=True)
class ProfileTerm:
    """One of a label's top terms in the model of one period."""

    label: str
    period: str
    """The label, and the period that the model was trained on."""
    rank: int
    """The term's place by weight, from 1."""
    term: str
    """The term."""
    weight: float
    """Its weight for the label."""
    stable: bool
    """Whether the label's documents hold the term in every period that has any."""
    first_period: str
    """The first period in which the label's documents hold the term."""


@dataclass(frozen=True)
class Profile:
    """A summary of one label's terms in the model of one period."""

    label: str
    period: str
    """The label, and the period that the model was trained on."""
    documents: int = 0
    """The label's documents in the model's sample."""
    terms: int = 0
    recent_terms: int = 0
    """The number of terms with a positive weight, and how many of them are new to the label."""
    best_recent_rank: int | None = None
    median_recent_rank: int | None = None
    """The ranks that the recent terms reach."""
    newest_f1: float = math.nan
    """The label's F1 on the newest period, or NaN if that period is not later than the model's."""


@dataclass(frozen=True, repr=False)
class ClassProfiles(Study):
    """Labels' top terms in models of different periods."""

    labels: list[str]
    """The labels that are shown."""
    recent_periods: int
    """For how many periods a new term counts as recent."""
    rows: list[ProfileTerm]
    """The top terms."""
    profiles: list[Profile]
    """A summary for each label and period."""

    def records(self) -> Sequence[object]:
        return self.rows

    def sections(self) -> list[Section]:
        columns = "label", "model", "documents", "terms", "recent", "best rank", "median rank"
        recent = Table(
            "The ranks that recent terms reach",
            (*columns, "F1 on the newest period"),
            [astuple(profile) for profile in self.profiles],
            f"A recent term was first used with the label within "
            f"{pluralise(self.recent_periods, 'period')}, the model's own included.",
        )
        heading = f"After D'hondt et al. (2014), Table 2. {self._sampling} Method: {self.method}."
        return [heading, *map(self.term_table, self.labels), recent, *self.advice]

    def term_table(self, label: str) -> Table:
        """Return a label's top terms, with the periods side by side."""
        cells = {
            (row.rank, row.period): row.term if row.stable else f"{row.term} *"
            for row in self.rows
            if row.label == label
        }
        ranks = sorted({rank for rank, _ in cells})
        rows = [(rank, *(cells.get((rank, period)) for period in self.periods)) for rank in ranks]
        note = "* Not stable: in some period, no document of this label has it."
        return Table(f"Top terms of {label}", ("rank", *self.periods), rows, note)


def class_profiles(
    dataset: Dataset,
    config: TrainConfig,
    *,
    labels: Sequence[str] = (),
    periods: Sequence[str] = (),
    top: int = 10,
    per_period: int | None = None,
) -> ClassProfiles:
    """Return the `top` terms of `labels` in a model of each of `periods`.

    The defaults are the three commonest labels, and the first, middle and last period.
    """
    drawn = EqualSamples.draw(dataset, config, per_period, 2, "profiles")
    names, samples, newest = dataset.labels.names, drawn.periods, drawn.periods[-1]
    if unknown := [label for label in labels if label not in names]:
        raise ChronotextError(
            f"{option('of')}: {quoted(unknown[0])} is not a label. Choose from {quote_all(names)}."
        )
    labels = list(dict.fromkeys(labels or names[:_DEFAULT_LABEL_COUNT]))
    wanted = [_find_period(period, samples) for period in periods]
    wanted = wanted or [samples[0], samples[len(samples) // 2], newest]
    chosen = [sample for sample in samples if sample in wanted]
    testable = samples_before(samples, newest, config.parse_horizon().gap)

    backtester = Backtester(dataset.take(samples[0].rows), config)
    (tuned, rule), context = backtester.tuned, backtester.context
    if features := tuned.linear_features:
        preprocess(dataset.store, features)

    def profile_period(position: int) -> list[tuple[Profile, list[ProfileTerm]]]:
        sample = samples[position]
        fitted = fit_method(tuned, dataset.take(sample.rows), context)
        if not isinstance(scorer := fitted.scorer, LinearScorer):
            raise ChronotextError(
                f"{option('method')}: profiles need one linear model. Use winnow or plain."
            )
        f1 = np.full(len(names), math.nan)
        if sample in testable:
            predictions = fitted.test(dataset.take(newest.rows), rule)
            f1 = label_f1(drawn.count(predictions))
        results = []
        for label in labels:
            profile = Profile(label, sample.name, newest_f1=float(f1[names.index(label)]))
            terms: list[ProfileTerm] = []
            if label in fitted.labels:
                label_id = fitted.labels.index(label)
                profile, terms = _fill_profile(
                    profile, scorer, label_id, dataset, samples, position=position, top=top
                )
            results.append((profile, terms))
        return results

    by_period = distribute(
        profile_period,
        [samples.index(sample) for sample in chosen],
        "Models of one period",
        threaded=tuned.is_linear,
    )
    results = [result for by_label in zip(*by_period, strict=True) for result in by_label]
    rows = [term for _, terms in results for term in terms]
    profiles = [profile for profile, _ in results]
    return ClassProfiles(
        **drawn.study_fields(tuned, chosen),
        labels=labels,
        recent_periods=_recent_periods(samples),
        rows=rows,
        profiles=profiles,
        advice=_describe_profiles(rows, profiles),
    )


def _recent_periods(samples: list[PeriodSample]) -> int:
    return max(min(int(RECENT_PERIOD_SHARE * len(samples)), MAX_RECENT_PERIODS), 1)


def _fill_profile(
    profile: Profile,
    scorer: LinearScorer,
    label_id: int,
    dataset: Dataset,
    samples: list[PeriodSample],
    position: int,
    top: int,
) -> tuple[Profile, list[ProfileTerm]]:
    """Return a label's summary and top terms in `scorer`, the model of `samples[position]`."""
    columns, weights = _ranked_columns(scorer, label_id)
    has_label = dataset.labels.has(dataset.labels.names.index(profile.label))
    used = _columns_in_use(scorer.space, dataset, has_label, samples)[:, columns]
    is_active = np.array([has_label[sample.all_rows].any() for sample in samples])
    is_stable, first_used = used[is_active].min(0), used.argmax(0)

    terms: dict[str, ProfileTerm] = {}
    for index, column in enumerate(columns):
        if len(terms) == top:
            break
        _, term = scorer.space.term(column)
        if term not in terms:
            terms[term] = ProfileTerm(
                label=profile.label,
                period=profile.period,
                rank=len(terms) + 1,
                term=term,
                weight=float(weights[index]),
                stable=bool(is_stable[index]),
                first_period=samples[first_used[index]].name,
            )

    # In the label's first period every term is new, so none counts as recent.
    earliest = max(position - _recent_periods(samples) + 1, int(is_active.argmax()) + 1)
    recent_ranks = np.flatnonzero((earliest <= first_used) & (first_used <= position)) + 1
    filled = replace(
        profile,
        documents=int(has_label[samples[position].rows].sum()),
        terms=len(columns),
        recent_terms=len(recent_ranks),
        best_recent_rank=int(recent_ranks[0]) if len(recent_ranks) else None,
        median_recent_rank=int(np.median(recent_ranks)) if len(recent_ranks) else None,
    )
    return filled, list(terms.values())


def _ranked_columns(scorer: LinearScorer, label_id: int) -> tuple[Ints, Floats]:
    """Return a label's columns of positive weight, strongest first, without parts of words."""
    space = scorer.space
    columns, weights = scorer.weights.of_label(label_id)
    is_shown = space.readable[columns] & (weights > 0)
    is_whole = [not BLOCKS[vocabulary.block].parts for vocabulary in space.vocabularies]
    if any(is_whole):
        is_shown &= np.repeat(is_whole, np.diff(space.block_offsets))[columns]
    columns, weights = columns[is_shown], weights[is_shown]
    # Equal weights are common, and the order of a file's rows must not break their ties.
    alphabetical_ranks = np.argsort(space.alphabetical_order())[columns]
    order = np.lexsort((alphabetical_ranks, -weights))
    return columns[order], weights[order]


def _columns_in_use(
    space: FeatureSpace, dataset: Dataset, has_label: Mask, samples: list[PeriodSample]
) -> Mask:
    """Mark the terms in use, as periods x columns. A sample would miss some, so all rows count."""
    used = np.zeros((len(samples), space.width), np.bool_)
    for flags, sample in zip(used, samples, strict=True):
        documents = dataset.take(sample.all_rows).take(has_label[sample.all_rows])
        flags[space.transform(documents).indices] = True
    return used


def _find_period(period: str, samples: list[PeriodSample]) -> PeriodSample:
    """Return the sample whose period has this name, or holds this date."""
    for sample in samples:
        if sample.name == period:
            return sample
    try:
        day = parse_span(period)[0]
        return next(sample for sample in samples if sample.start <= day < sample.end)
    except (ChronotextError, StopIteration):
        raise ChronotextError(
            f"{option('at')}: {quoted(period)} is in no period with enough documents. "
            f"Choose from {quote_all(sample.name for sample in samples)}."
        ) from None


def _describe_profiles(rows: list[ProfileTerm], profiles: list[Profile]) -> list[str]:
    if not rows:
        return ["No term has a positive weight for these labels in these periods."]
    advice = [f"{sum(row.stable for row in rows)} of these {len(rows)} top terms are stable."]
    if ranks := [(p.best_recent_rank, p.median_recent_rank) for p in profiles if p.recent_terms]:
        best, typical = np.median(np.array(ranks), axis=0)
        advice.append(
            f"In a typical profile the best recent term has rank {best:,.0f}, "
            f"and half of the recent terms rank beyond {typical:,.0f}."
        )
    return advice
