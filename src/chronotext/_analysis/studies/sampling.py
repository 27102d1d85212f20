"""Equal samples of each period, so that no period outweighs another."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from chronotext._data.corpus import Corpus
from chronotext._data.label_map import LabelMap
from chronotext._data.periods import Duration, approximate_time
from chronotext._data.splits import MIN_TRAIN_SIZE, advise_period, stratified_rows, thin_periods
from chronotext._features.dataset import Dataset
from chronotext._model.config import TrainConfig
from chronotext._utils.arrays import Ints
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import pluralise, quote_all
from chronotext._utils.progress import note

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

    dataset: Dataset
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

    def joined(self, parts: Iterable[Sample] | None = None) -> Dataset:
        """The documents of `parts`, or of all the samples."""
        chosen = self.parts if parts is None else parts
        return self.dataset.take(np.sort(np.concatenate([part.rows for part in chosen])))

    def known_before(self, test: Sample) -> list[Sample]:
        """The samples whose labels had arrived when `test` began."""
        known_until = self.gap.before(test.start)
        return [part for part in self.parts if part.end <= known_until]

    def span(self, periods: int) -> str:
        """A number of periods, as "15 years" or, if they are irregular, "3 periods (20 months)"."""
        for unit, days in _UNITS.items():
            whole = round(self.period_days / days)
            if whole and abs(self.period_days / days - whole) < 0.03:
                return pluralise(periods * whole, unit)
        if self.period_days < _UNITS["month"]:
            return pluralise(round(periods * self.period_days), "day")
        return f"{pluralise(periods, 'period')} ({approximate_time(periods * self.period_days)})"

    def every(self, periods: int) -> str:
        return f"every {self.span(periods).removeprefix('1 ')}"

    def describe(self) -> str:
        text = (
            f"Sampled {self.size:,} documents from each of {pluralise(len(self.parts), 'period')}, "
            f"{self.parts[0].name} to {self.parts[-1].name}."
        )
        if self.left_out:
            return f"{text} Left out, with too few documents: {quote_all(self.left_out)}."
        return text


def sample_periods(
    dataset: Dataset, config: TrainConfig, per_period: int | None, needed: int, purpose: str
) -> Samples:
    """`per_period` documents from each period that has them; by default, as many as the smallest
    period that is not thin. `purpose` is refused if that gives fewer than `needed` periods.
    """
    if per_period is not None and per_period < MIN_TRAIN_SIZE:
        raise ChronotextError(
            f"--per-period: {per_period} is too few. Pass {MIN_TRAIN_SIZE} or more."
        )
    if not dataset.dated:
        raise ChronotextError(f"{purpose}: the documents have no dates. Name a column with --date.")
    days = dataset.days
    periods = config.parse_periods().divide(days)
    sizes, names, edges = periods.sizes(days), periods.names, periods.edges
    sound = np.delete(sizes, thin_periods(days, periods))
    size = per_period or int(min(sound, default=MIN_TRAIN_SIZE))
    if (found := int((sizes >= size).sum())) < needed:
        if len(sound) >= needed:
            remedy = f"--per-period {np.sort(sizes)[-needed]} would give {needed}."
        else:
            remedy = advise_period(days, needed, per_period or MIN_TRAIN_SIZE)
        enough = f"{per_period:,}" if per_period else "enough"
        raise ChronotextError(
            f"{purpose}: needs {pluralise(needed, 'period')} with {enough} documents, "
            f"and found {found}. {remedy}"
        )
    random, cuts = np.random.default_rng(config.seed), np.searchsorted(days, edges).tolist()

    def sample(index: int) -> Sample:
        whole = slice(cuts[index], cuts[index + 1])
        rows = whole.start + stratified_rows(dataset.labels.take(whole), size, random)
        return Sample(names[index], index, edges[index], edges[index + 1], rows, whole)

    parts = [sample(index) for index in np.flatnonzero(sizes >= size).tolist()]
    left_out = [name for name, count in zip(names, sizes, strict=True) if 0 < count < size]
    return Samples(dataset, parts, left_out, config.parse_horizon().gap or Duration())


def fullest_size(dataset: Dataset, config: TrainConfig, most: int) -> int | None:
    """The size of sample that uses most documents, but keeps the newest period and half of all.

    A corpus that began small would otherwise be judged by models of a few dozen documents.
    """
    periods = config.parse_periods().divide(dataset.days)
    sizes = np.delete(periods.sizes(dataset.days), thin_periods(dataset.days, periods)).clip(
        max=most
    )
    kept = {int(size): int((sizes >= size).sum()) for size in sizes if size <= sizes[-1]}
    used = {size: size * count for size, count in kept.items() if count >= max(len(sizes) / 2, 3)}
    return max(used, key=used.__getitem__, default=None)


def sampled_corpus(
    corpus: Corpus, config: TrainConfig, per_period: int
) -> tuple[Corpus, TrainConfig]:
    """The samples as a corpus that is already prepared, and a plan that will not do so again."""
    label_map = config.label_map
    label_map.warn_of_unknown_labels(corpus.label_sets.names)
    corpus = config.training_rows(label_map.apply(corpus))
    config = replace(config, label_map=LabelMap(), min_tokens=0)
    samples = sample_periods(config.make_dataset(corpus), config, per_period, 2, "--per-period")
    note(samples.describe())
    return corpus.take(np.sort(samples.joined().rows)), config
