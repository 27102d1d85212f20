"""Small generated corpora whose drift is known."""

import datetime

import numpy as np

import chronotext
from chronotext._analysis.drift.dataset import PeriodDataset
from chronotext._data.periods import PeriodSpec

FIRST_YEAR, YEARS = 2001, 12
_FILLER = [f"w{number}" for number in range(300)]
# For `mixture`, a course of each kind of drift.
ERAS = {
    "none": lambda years: 0.5,
    "gradual": lambda years: years / 12,
    "sudden": lambda years: years >= 7,
    "recurring": lambda years: years // 3 % 2,
}


def corpus_of(rows):
    """From (year or date, label, text)."""
    dates, labels, texts = zip(*rows, strict=True)
    dates = [datetime.date(date, 6, 1) if isinstance(date, int) else date for date in dates]
    table = {"date": dates, "text": texts} | ({"label": labels} if any(labels) else {})
    return chronotext.read(table, text="text", label="label" if any(labels) else None)


def yearly_dataset(rows, repeats=20):
    """Repeated, so that no year is thin."""
    return PeriodDataset.from_corpus(corpus_of(rows * repeats), PeriodSpec.parse("year", None))[0]


def stream(document, count=2400, seed=0):
    """Rows over twelve years. `document(years, random)` gives a label and its telling words."""
    random, rows = np.random.default_rng(seed), []
    for years in (index * YEARS / count for index in range(count)):
        label, words = document(years, random)
        filler = [_FILLER[index] for index in (300 * random.random(12) ** 2).astype(int)]
        date = datetime.date(FIRST_YEAR, 1, 1) + datetime.timedelta(int(years * 365.25))
        rows.append((date, label, " ".join([*filler[:6], words, *filler[6:]])))
    return rows


def mixture(era):
    """`era(years)` is the chance of a word from the second era, or the number of a later one."""

    def document(years, random):
        label, own = random.choice(["a", "b"]), int(era(years) + random.random())
        return label, f"{label}{random.integers(5)} era{own}x{random.integers(10)}"

    return document


def new_words(years, random):
    """Each label has five telling words at a time, and a word lasts for two and a half years."""
    label = random.choice(["a", "b", "c"])
    number = 3 * int(2 * years + 5 * random.random()) + "abc".index(label)
    return label, f"t{number}"  # so that no part of a word gives its label away


def tickets(years, random):
    """From 2007 "fax" gives way to "chat", and "token" moves from hardware to accounts."""
    late, label = years >= 6, random.choice(["hardware", "accounts", "billing"])
    moving = label == ("accounts" if late else "hardware") and random.random() < 0.5
    channel = ("chat" if late else "fax") * (random.random() < 0.3)
    return label, f"{'token' if moving else label[:4] + str(random.integers(3))} {channel}"
