"""Inside the library a date is a day number, counted from 1970-01-01."""

import datetime

import numpy as np

NO_DAY = int(np.iinfo(np.int32).min)
_EPOCH = datetime.date(1970, 1, 1).toordinal()


def date_of(day: int | np.integer) -> datetime.date:
    return datetime.date.fromordinal(int(day) + _EPOCH)


def day_of(date: datetime.date) -> int:
    return date.toordinal() - _EPOCH
