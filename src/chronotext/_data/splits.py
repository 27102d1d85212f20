"""Every way of splitting, thinning and sampling documents by time.

Functions take the documents' days, sorted, and give row numbers. In a split by date, a day never
lies on both sides.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chronotext._data.dates import NO_DAY
from chronotext._data.labels import Labels
from chronotext._data.periods import ROUND_LENGTHS, Duration, Periods, PeriodSpec, approximate_time
from chronotext._utils.arrays import Ints, Mask, Rows
from chronotext._utils.errors import ChronotextError
from chronotext._utils.messages import option, quote_all
from chronotext._utils.progress import note

# These change which documents are tested. All are set by hand, and none is tuned on a corpus.
MIN_TRAIN_SIZE = 20
MIN_TEST_SIZE = 5
TEST_PARTS = 5  # by default a fifth of the documents is tested, as is usual
RECENT_SHARE = 0.2  # of the documents, which stand for the present
# A fold that trains on a smaller share of the documents says little of a model of them all.
MIN_TRAIN_SHARE = 0.2
# A period is thin below this many documents, or below this share of the median period.
MIN_PERIOD_SIZE = 20
MIN_PERIOD_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows to train on, and the rows to test."""

    train: Rows
    test: Rows


@dataclass(frozen=True)
class Horizon:
    """The stretch that a forecast covers, after a `gap`: a time, or a number of documents.

    With neither, it is a quarter as many documents as were trained on.
    """

    time: Duration | None = None
    documents: int | None = None
    gap: Duration | None = None

    @classmethod
    def parse(cls, horizon: str | int | None, gap: str | None) -> "Horizon":
        delay = None if gap in (None, 0, "0") else Duration.parse(gap, option("gap"))
        if horizon is None:
            return cls(gap=delay)
        if str(horizon).isdecimal():
            parsed = cls(documents=int(horizon), gap=delay)
        else:
            parsed = cls(time=Duration.parse(horizon, option("horizon")), gap=delay)
        if not parsed.is_given:
            raise ChronotextError(
                f'{option("horizon")}: "{horizon}" covers nothing. Pass a longer one.'
            )
        return parsed

    @property
    def is_given(self) -> bool:
        return bool(self.time or self.documents)

    def extent(self, days: Ints) -> tuple[int, int]:
        """Return the horizon's length in documents and in days, at the newest documents' rate."""
        if self.time:
            end = int(days[-1]) + 1
            start = self.time.before(end)
            return len(days) - int(np.searchsorted(days, start)), end - start
        count = self.documents or max(len(days) // (TEST_PARTS - 1), 1)
        recent = days[newest_rows(days, min(count / len(days), RECENT_SHARE))]
        # Counted from the day before, so that yearly dates make a year and not a day.
        day_before = days[max(len(days) - len(recent) - 1, 0)]
        return count, max(round(count * int(recent[-1] - day_before) / len(recent)), 1)

    def describe(self, days: Ints) -> str:
        count, length = self.extent(days)
        time, documents = approximate_time(length), f"{count:,} documents"
        text = f"{time} (about {documents})" if self.time else f"{documents} (about {time})"
        if self.gap:
            return f"{text}, after a gap of {approximate_time(-self.gap.before(0))}"
        return text


def rolling_folds(days: Ints, horizon: Horizon, max_folds: int) -> list[Fold]:
    """Return rolling-origin folds, oldest first. Their test rows adjoin, and end at the newest."""
    folds: list[Fold] = []
    end = len(days)
    while len(folds) < max_folds and end > MIN_TEST_SIZE and days[0] != NO_DAY:
        if horizon.time:
            start = int(np.searchsorted(days, horizon.time.before(int(days[end - 1]) + 1)))
        elif horizon.documents:
            start = max(end - horizon.documents, 0)
        else:
            start = end * (TEST_PARTS - 1) // TEST_PARTS
        start = day_start(days, min(start, end - MIN_TEST_SIZE))
        train = known_before(days, start, horizon.gap)
        if train.stop < MIN_TRAIN_SIZE or (folds and train.stop < MIN_TRAIN_SHARE * len(days)):
            break
        folds.append(Fold(train, slice(start, end)))
        end = start
    return folds[::-1]


def why_no_folds(days: Ints) -> str:
    """Return why `rolling_folds` gave none, and the remedy, as a clause."""
    if days[0] == NO_DAY:
        return f"the documents have no dates. Name a date column with {option('date')}"
    if days[0] == days[-1]:
        return "all documents share one date. Add earlier or later ones"
    if rolling_folds(days, Horizon(), 1):
        remedy = f"Pass a shorter {option('horizon')} or {option('gap')}"
        return f"the documents cover too little time. {remedy}"
    return "too few documents come before the newest ones. Add more"


def period_folds(days: Ints, periods: Periods, gap: Duration | None = None) -> list[Fold]:
    """Return a fold for each period that has enough documents before it, oldest first."""
    tests = period_rows(days, periods)
    trains = [known_before(days, test.start, gap) for test in tests]
    pairs = zip(trains, tests, strict=True)
    return [Fold(train, test) for train, test in pairs if train.stop >= MIN_TRAIN_SIZE]


def random_folds(count: int) -> list[Fold]:
    """Return one fold that ignores dates, or none if there are too few documents."""
    held_out = np.random.default_rng(0).permutation(count) < count // TEST_PARTS
    if held_out.sum() < MIN_TEST_SIZE or (~held_out).sum() < MIN_TRAIN_SIZE:
        return []
    return [Fold(~held_out, held_out)]


def interleaved_fold(count: int) -> Fold:
    """Return the fold that tests every fifth document."""
    held_out = np.arange(count) % TEST_PARTS == TEST_PARTS - 1
    return Fold(~held_out, held_out)


def halving_folds(days: Ints, testable: Ints) -> list[Fold]:
    """Return two folds that test the older and the newer half of the `testable` rows.

    The first trains on nothing, and the second on all that precedes it. Where the dates are too
    coarse to tell the halves apart, the rows alternate and neither fold trains.
    """
    cut = day_start(days, testable[len(testable) // 2])
    older, nothing = testable < cut, slice(0, 0)
    if older.sum() < len(testable) / 4:
        return [Fold(nothing, testable[::2]), Fold(nothing, testable[1::2])]
    return [Fold(nothing, testable[older]), Fold(slice(0, cut), testable[~older])]


def known_before(days: Ints, row: int, gap: Duration | None) -> slice:
    """Return the rows whose labels had arrived by the day of `row`."""
    return slice(0, int(np.searchsorted(days, (gap or Duration()).before(int(days[row])))))


def day_start(days: Ints, row: int) -> int:
    """Return the first row that has the same day as `row`."""
    return int(np.searchsorted(days, days[row]))


def newest_rows(days: Ints, share: float = RECENT_SHARE) -> slice:
    """Return the newest `share` of the rows, and the rest of the day on which they begin."""
    return slice(day_start(days, min(int(len(days) * (1 - share)), len(days) - 1)), len(days))


def newest_or_interleaved(days: Ints, share: float) -> Mask:
    """Mark the newest `share` of the rows; or as many, spread evenly, if dates are too coarse."""
    rows, start = np.arange(len(days)), newest_rows(days, share).start
    return np.asarray(rows >= start if start >= len(days) / 2 else rows % round(1 / share) == 0)


def evenly_spaced(count: int, size: int) -> Ints:
    """Return `size` of `count` rows, or all if there are no more, spread evenly over time."""
    size = min(size, count)
    return np.arange(size) * count // max(size, 1)


def stratified_rows(labels: Labels, size: int, random: np.random.Generator) -> Ints:
    """Return a sample of `size` rows, in rising order, in which each label keeps its share.

    This is systematic sampling, with documents lined up by their rarest and commonest label.
    """
    ranks = np.argsort(np.argsort(-labels.counts(), kind="stable"))[labels.ids]
    rarest, commonest = np.full(len(labels), -1), np.full(len(labels), len(labels.names))
    np.maximum.at(rarest, labels.row_indices, ranks)
    np.minimum.at(commonest, labels.row_indices, ranks)
    order = np.lexsort((random.permutation(len(labels)), commonest, rarest))
    steps = (np.arange(size) * len(labels) + random.integers(len(labels))) // size
    return np.sort(order[steps])


def period_rows(days: Ints, periods: Periods) -> list[slice]:
    """Return the rows of each period."""
    return [slice(*span) for span in pairwise(np.searchsorted(days, periods.edges).tolist())]


def thin_periods(days: Ints, periods: Periods, min_size: int = MIN_PERIOD_SIZE) -> list[int]:
    """Return the periods that have too few documents to judge. `days` need not be sorted."""
    sizes = periods.sizes(days)
    return [int(index) for index in np.flatnonzero(sizes < _thin_below(sizes, min_size))]


def merge_thin(days: Ints, periods: Periods, min_size: int = MIN_PERIOD_SIZE) -> Periods:
    """Join each thin period to those after it, or at the end to the one before."""
    sizes = periods.sizes(days)
    enough, edges, gathered = _thin_below(sizes, min_size), [periods.edges[0]], 0
    for size, end in zip(sizes.tolist(), periods.edges[1:], strict=True):
        gathered += size
        if gathered >= enough:
            edges.append(end)
            gathered = 0
    return Periods((*(edges[:-1] or edges), periods.edges[-1]))


def note_merged(periods: Periods, thin: Sequence[int]) -> None:
    """Tell the user which periods were merged for being `thin`, if any."""
    if thin:
        names = periods.names
        merged = quote_all(names[index] for index in thin)
        note(f"Too few documents, so merged with a neighbour: {merged}.")


def advise_period(days: Ints, needed: int, min_size: int = MIN_PERIOD_SIZE) -> str:
    """Return the remedy for too few periods: the longest length that gives `needed` full ones."""
    for length in reversed(ROUND_LENGTHS):
        periods = PeriodSpec.parse(length, None).divide(days)
        full = len(periods) - len(thin_periods(days, periods, min_size))
        if full >= needed:
            return f"{option('period', length)} would give {full}."
    return f"No {option('period')} gives {needed} with {min_size} documents each: add documents."


def _thin_below(sizes: Ints, min_size: int) -> float:
    return max(min_size, MIN_PERIOD_SHARE * float(np.median(sizes[sizes > 0])))
