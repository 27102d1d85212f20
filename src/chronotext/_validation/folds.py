"""Rolling-origin folds over documents sorted by day. A day never lies on both sides."""

from dataclasses import dataclass

import numpy as np

from chronotext._base.arrays import Ints
from chronotext._base.errors import ChronotextError
from chronotext._corpus.periods import Duration, approximate_time

FEWEST_TO_TRAIN, FEWEST_TO_TEST = 20, 5
# A fold that trains on less than this share says little of a model trained on everything.
_SMALLEST_SHARE = 0.2


@dataclass(frozen=True)
class Fold:
    train: slice
    test: slice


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
        waiting = None if gap in (None, 0, "0") else Duration.parse(gap, "--gap")
        if horizon is None:
            return cls(gap=waiting)
        if str(horizon).isdecimal():
            parsed = cls(documents=int(horizon), gap=waiting)
        else:
            parsed = cls(time=Duration.parse(horizon, "--horizon"), gap=waiting)
        if not (parsed.time or parsed.documents):
            raise ChronotextError(f'--horizon: "{horizon}" covers nothing. Pass a longer one.')
        return parsed

    def folds(self, days: Ints, most: int) -> list[Fold]:
        """Up to `most` folds, oldest first. Their test rows adjoin, and end at the newest."""
        folds: list[Fold] = []
        end = len(days)
        while len(folds) < most and end > FEWEST_TO_TEST:
            start = day_start(days, min(self._start(days, end), end - FEWEST_TO_TEST))
            fold = self.fold(days, slice(start, end))
            if fold.train.stop < max(FEWEST_TO_TRAIN, _SMALLEST_SHARE * len(days) * bool(folds)):
                break
            folds.append(fold)
            end = start
        return folds[::-1]

    def fold(self, days: Ints, test: slice) -> Fold:
        """The fold that tests `test`, and trains on all whose labels had arrived by then."""
        known_until = (self.gap or Duration()).before(int(days[test.start]))
        return Fold(slice(0, int(np.searchsorted(days, known_until))), test)

    def extent(self, days: Ints) -> tuple[int, int]:
        """The horizon after `days` in documents and in days, at the rate of the newest ones."""
        if self.time:
            start = self.time.before(int(days[-1]) + 1)
            return len(days) - int(np.searchsorted(days, start)), int(days[-1]) + 1 - start
        count = self.documents or max(len(days) // 4, 1)
        recent = days[newest_rows(days, min(count / len(days), 0.2))]
        # Counted from the day before, so that yearly dates make a year and not a day.
        earlier = days[max(len(days) - len(recent) - 1, 0)]
        return count, max(round(count * int(recent[-1] - earlier) / len(recent)), 1)

    def describe(self, days: Ints) -> str:
        count, length = self.extent(days)
        time, documents = approximate_time(length), f"{count:,} documents"
        text = f"{time} (about {documents})" if self.time else f"{documents} (about {time})"
        if self.gap:
            return f"{text}, after a gap of {approximate_time(-self.gap.before(0))}"
        return text

    def _start(self, days: Ints, end: int) -> int:
        if self.time:
            return int(np.searchsorted(days, self.time.before(int(days[end - 1]) + 1)))
        return max(end - self.documents, 0) if self.documents else end * 4 // 5


def day_start(days: Ints, row: int) -> int:
    """The first of the sorted `days` that equals `days[row]`."""
    return int(np.searchsorted(days, days[row]))


def newest_rows(days: Ints, share: float) -> slice:
    """The newest `share` of the sorted `days`, and the rest of the day on which it begins."""
    return slice(day_start(days, min(int(len(days) * (1 - share)), len(days) - 1)), len(days))
