"""One word's story: its curves and its examples."""

import datetime
import re
from dataclasses import dataclass

import numpy as np

from chronotext._analysis.drift.term_search import EARLY, LATE, TermSearch
from chronotext._analysis.drift.timeline import Timeline, ratio
from chronotext._data.dates import date_of
from chronotext._utils.arrays import Floats, Ints
from chronotext._utils.serialisation import json_keys

_AROUND = 60


@json_keys("date", "labels", "text")
@dataclass(frozen=True)
class Example:
    date: datetime.date
    labels: list[str]
    text: str  # the part around the word

    def __str__(self) -> str:
        return f"{', '.join([str(self.date), *self.labels[:3]])}: “{self.text}”"


@json_keys("term", "strength", "early", "late", "curve", "example")
@dataclass(frozen=True, eq=False)
class Term:
    term: str
    strength: float
    early: float  # the share of the early era's documents that hold it
    late: float
    curve: Floats  # the same share, by period
    example: Example


@json_keys(
    "term", "strength", "old_label", "new_label", "old_curve", "new_curve", "old_example", "example"
)
@dataclass(frozen=True, eq=False)
class MovedTerm:
    term: str
    strength: float
    old_label: str
    new_label: str
    old_curve: Floats  # of the documents that hold the term, the share with that label
    new_curve: Floats
    old_example: Example
    example: Example


class Describer:
    def __init__(self, timeline: Timeline, search: TermSearch, eras: Ints) -> None:
        self.timeline, self.words, self.eras = timeline, search.words, eras
        self.holders = search.presence.tocsc()

    def term(self, column: int, strength: float, era: int) -> Term:
        rows = self._rows(column)
        shares = ratio(np.bincount(self.eras[rows], minlength=3), np.bincount(self.eras)).tolist()
        curve = ratio(self._by_period(rows), self.timeline.sizes)
        example = self._example(column, rows[self.eras[rows] == era])
        return Term(
            self.words[column], float(strength), shares[EARLY], shares[LATE], curve, example
        )

    def moved(self, column: int, strength: float, old: int, new: int) -> MovedTerm:
        rows, labels = self._rows(column), self.timeline.labels
        was, now = (
            np.intersect1d(rows, labels.row_indices[labels.ids == each]) for each in (old, new)
        )
        among = self._by_period(rows[self.timeline.labelled[rows]])
        return MovedTerm(
            term=self.words[column],
            strength=float(strength),
            old_label=labels.names[old],
            new_label=labels.names[new],
            old_curve=ratio(self._by_period(was), among),
            new_curve=ratio(self._by_period(now), among),
            old_example=self._example(column, was[self.eras[was] == EARLY]),
            example=self._example(column, now[self.eras[now] == LATE]),
        )

    def _rows(self, column: int) -> Ints:
        return np.sort(self.holders.indices[slice(*self.holders.indptr[column : column + 2])])

    def _by_period(self, rows: Ints) -> Ints:
        return np.bincount(self.timeline.periods[rows], minlength=len(self.timeline.names))

    def _example(self, column: int, rows: Ints) -> Example:
        one = self.timeline.take(rows[[len(rows) // 2]])
        text = excerpt(one.documents.texts[0], self.words[column], _AROUND)
        return Example(date_of(one.documents.days[0]), one.labels.to_lists()[0], text)


def excerpt(text: str, word: str, around: int) -> str:
    """
    >>> excerpt("Concatenate this:\\n the cat sat on the mat", "cat", 6)
    '…the cat sat…'
    """
    text, escaped = " ".join(text.split()), re.escape(word)
    found = re.search(rf"(?<!\w){escaped}(?!\w)", text, re.I) or re.search(escaped, text, re.I)
    begin, end = found.span() if found else (0, 0)
    before, after = text[:begin], text[end:]
    if len(before) > around:
        before = "…" + re.sub(r"^[!-~]{0,15} ", "", before[-around:])
    if len(after) > around:
        after = re.sub(r" [!-~]{0,15}$", "", after[:around]) + "…"
    return before + text[begin:end] + after
