"""Equal samples of each period, so that no period outweighs another."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from chronotext._base.arrays import Ints
from chronotext._base.errors import ChronotextError
from chronotext._corpus.corpus import Corpus
from chronotext._corpus.labels import Labels
from chronotext._corpus.periods import Duration, advise_period, approximate_time
from chronotext._corpus.places import counted, listed
from chronotext._execution.progress import note
from chronotext._methods.examples import Examples
from chronotext._methods.method import Context
from chronotext._model.plan import Plan
from chronotext._model.preparation import Preparation
from chronotext._validation.folds import FEWEST_TO_TRAIN

_UNITS = {"year": 365.25, "quarter": 91.3, "month": 30.4, "week": 7}


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    number: int  # of its period, counting those that were left out
    start: int
    end: int  # the first day of the next period
    rows: Ints
    all_rows: slice  # the whole period


@dataclass(frozen=True, eq=False)
class Samples:
    """One sample for each period that has enough documents, oldest first."""

    examples: Examples
    parts: list[Sample]
    left_out: list[str]
    gap: Duration

    @property
    def size(self) -> int:
        return len(self.parts[0].rows)

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.parts]

    @property
    def period_days(self) -> float:
        return float(np.median([part.end - part.start for part in self.parts]))

    def joined(self, parts: Iterable[Sample] | None = None) -> Examples:
        """The documents of `parts`, or of all the samples."""
        chosen = self.parts if parts is None else parts
        return self.examples.take(np.sort(np.concatenate([part.rows for part in chosen])))

    def known_before(self, test: Sample) -> list[Sample]:
        """The samples whose labels had arrived when `test` began."""
        known_until = self.gap.before(test.start)
        return [part for part in self.parts if part.end <= known_until]

    def span(self, periods: int) -> str:
        """A number of periods, as "15 years" or, if they are irregular, "3 periods (20 months)"."""
        for unit, days in _UNITS.items():
            whole = round(self.period_days / days)
            if whole and abs(self.period_days / days - whole) < 0.03:
                return counted(periods * whole, unit)
        if self.period_days < _UNITS["month"]:
            return counted(round(periods * self.period_days), "day")
        return f"{counted(periods, 'period')} ({approximate_time(periods * self.period_days)})"

    def every(self, periods: int) -> str:
        return f"every {self.span(periods).removeprefix('1 ')}"

    def describe(self) -> str:
        text = (
            f"Sampled {self.size:,} documents from each of {counted(len(self.parts), 'period')}, "
            f"{self.parts[0].name} to {self.parts[-1].name}."
        )
        if self.left_out:
            return f"{text} Left out, with too few documents: {listed(self.left_out)}."
        return text


def sample_periods(
    examples: Examples, context: Context, per_period: int | None, needed: int, purpose: str
) -> Samples:
    """`per_period` documents from each period that has them; by default, as many as the smallest
    period that is not thin. `purpose` is refused if that gives fewer than `needed` periods.
    """
    if per_period is not None and per_period < FEWEST_TO_TRAIN:
        raise ChronotextError(
            f"--per-period: {per_period} is too few. Pass {FEWEST_TO_TRAIN} or more."
        )
    if not examples.dated:
        raise ChronotextError(f"{purpose}: the documents have no dates. Name a column with --date.")
    days = examples.days
    periods = context.periods.divide(days)
    sizes, names, edges = periods.sizes(days), periods.names, periods.edges
    sound = np.delete(sizes, periods.thin(days))
    size = per_period or int(min(sound, default=FEWEST_TO_TRAIN))
    if (found := int((sizes >= size).sum())) < needed:
        if len(sound) >= needed:
            remedy = f"--per-period {np.sort(sizes)[-needed]} would give {needed}."
        else:
            remedy = advise_period(days, needed, per_period or FEWEST_TO_TRAIN)
        enough = f"{per_period:,}" if per_period else "enough"
        raise ChronotextError(
            f"{purpose}: needs {counted(needed, 'period')} with {enough} documents, "
            f"and found {found}. {remedy}"
        )
    random, cuts = np.random.default_rng(context.seed), np.searchsorted(days, edges).tolist()

    def sample(index: int) -> Sample:
        whole = slice(cuts[index], cuts[index + 1])
        rows = whole.start + stratified_rows(examples.labels.take(whole), size, random)
        return Sample(names[index], index, edges[index], edges[index + 1], rows, whole)

    parts = [sample(index) for index in np.flatnonzero(sizes >= size).tolist()]
    left_out = [name for name, count in zip(names, sizes, strict=True) if 0 < count < size]
    return Samples(examples, parts, left_out, context.horizon.gap or Duration())


def fullest_size(examples: Examples, context: Context, most: int) -> int | None:
    """The size of sample that uses most documents, but keeps the newest period and half of all.

    A corpus that began small would otherwise be judged by models of a few dozen documents.
    """
    periods = context.periods.divide(examples.days)
    sizes = np.delete(periods.sizes(examples.days), periods.thin(examples.days)).clip(max=most)
    kept = {int(size): int((sizes >= size).sum()) for size in sizes if size <= sizes[-1]}
    used = {size: size * count for size, count in kept.items() if count >= max(len(sizes) / 2, 3)}
    return max(used, key=used.__getitem__, default=None)


def sampled_corpus(corpus: Corpus, plan: Plan, per_period: int) -> tuple[Corpus, Plan]:
    """The samples as a corpus that is already prepared, and a plan that will not do so again."""
    preparation, plan = plan.preparation, replace(plan, preparation=Preparation())
    preparation.warn_of_strangers(corpus.label_sets.names)
    corpus = preparation.select(preparation.relabel(corpus))
    samples = sample_periods(*plan.set_up(corpus), per_period, 2, "--per-period")
    note(samples.describe())
    return corpus.take(np.sort(samples.joined().documents.rows)), plan


def stratified_rows(labels: Labels, count: int, random: np.random.Generator) -> Ints:
    """`count` of the documents, in rising order, among which each label keeps its share.

    Documents are lined up by their rarest and their commonest label, and taken at even steps.
    """
    ranks = np.argsort(np.argsort(-labels.counts(), kind="stable"))[labels.ids]
    rarest, commonest = np.full(len(labels), -1), np.full(len(labels), len(labels.names))
    np.maximum.at(rarest, labels.rows, ranks)
    np.minimum.at(commonest, labels.rows, ranks)
    line = np.lexsort((random.permutation(len(labels)), commonest, rarest))
    steps = (np.arange(count) * len(labels) + random.integers(len(labels))) // count
    return np.sort(line[steps])
