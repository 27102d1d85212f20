"""Documents with their labels and dates."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronotext._base.arrays import Flags, Ints
from chronotext._base.errors import ChronotextError, warn
from chronotext._base.results import Result, Section, Table
from chronotext._corpus.cells.values import as_series, as_text, has_content
from chronotext._corpus.dates import parse_days, parse_span
from chronotext._corpus.days import NO_DAY, date_of
from chronotext._corpus.labels import Labels
from chronotext._corpus.places import Places, counted, listed
from chronotext._corpus.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Result):
    """Documents in the order of their source, each with any labels and date that it has.

    >>> import chronotext
    >>> table = pl.DataFrame({"text": ["old", "new"], "date": ["2019-05-01", "2021-02-03"]})
    >>> corpus = chronotext.read(table)
    >>> past, future = corpus.split("2020")
    >>> future.texts.to_list()
    ['new']
    """

    texts: pl.Series
    label_sets: Labels
    labelled: Flags
    days: NDArray[np.int32]
    table: pl.DataFrame
    reading: Reading
    source: str
    places: Places

    @classmethod
    def from_values(cls, texts: Any, labels: Labels | None = None, dates: Any = None) -> Self:
        """A corpus of sequences that are already in memory, one entry for each document."""
        strings = as_text(as_series(texts, "texts")).fill_null("").alias("text")
        count = len(strings)
        days = np.full(count, NO_DAY, np.int32) if dates is None else parse_days(dates)
        label_sets = no_labels(count) if labels is None else labels
        for name, length in (("labels", len(label_sets)), ("dates", len(days))):
            if length != count:
                raise ChronotextError(
                    f"{name}: there are {length:,} for {counted(count, 'text')}. "
                    "Pass one for each text."
                )
        labelled = (label_sets.sizes > 0) | label_sets.multi_label
        places = Places.counted("the data", count)
        table = strings.to_frame()
        return cls(strings, label_sets, labelled, days, table, Reading(), "the data", places)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def labels(self) -> list[str | list[str] | None]:
        """Each document's label, or its list of labels; None where it is unlabelled."""
        several = self.label_sets.multi_label
        return [
            None if not labelled else names if several else names[0]
            for names, labelled in zip(self.label_sets.to_lists(), self.labelled, strict=True)
        ]

    @property
    def dates(self) -> list[datetime.date | None]:
        """Each document's date; None where it is undated."""
        return [None if day == NO_DAY else date_of(day) for day in self.days.tolist()]

    @property
    def dated(self) -> Flags:
        flags: Flags = self.days != NO_DAY
        return flags

    @property
    def span(self) -> tuple[datetime.date, datetime.date] | None:
        """The first and the last date."""
        days = self.days[self.dated]
        return (date_of(days.min()), date_of(days.max())) if len(days) else None

    def take(self, rows: Ints | Flags | slice | list[int]) -> Self:
        """The documents at `rows`: positions, a mask or a slice."""
        positions = np.arange(len(self))[rows]
        table = self.table[positions]
        # One copy of the texts is enough, where they are simply a column.
        is_column = self.texts.name in table and self.texts.equals(self.table[self.texts.name])
        return replace(
            self,
            texts=table[self.texts.name] if is_column else self.texts.gather(positions),
            label_sets=self.label_sets.take(positions),
            labelled=self.labelled[positions],
            days=self.days[positions],
            table=table,
            places=self.places.take(positions),
        )

    def split(self, date: object) -> tuple[Self, Self]:
        """The documents before `date`, and those from `date` on."""
        first_day, _ = parse_span(date)
        dated = self._with_dates()
        return dated.take(dated.days < first_day), dated.take(dated.days >= first_day)

    def between(self, since: object = None, until: object = None) -> Self:
        """The documents from the start of `since` to the end of `until`. None leaves it open."""
        if since is None and until is None:
            return self
        dated = self._with_dates()
        inside = np.ones(len(dated), np.bool_)
        if since is not None:
            inside &= dated.days >= parse_span(since)[0]
        if until is not None:
            inside &= dated.days <= parse_span(until)[1]
        if not inside.any() and (span := self.span):
            raise ChronotextError(
                f"{self.source}: no document is dated from {since or 'the start'} to "
                f"{until or 'the end'}; the dates run from {span[0]} to {span[1]}. "
                "Change --since or --until."
            )
        return dated.take(inside)

    def usable(self, *, labels: bool, dates: bool, text: bool = True) -> Self:
        """The documents that have all the things asked for. The others are told of.

        A corpus with no dates at all loses nothing to `dates`.
        """
        needs: dict[str, Flags] = {}
        if text:
            needs["text"] = has_content(self.texts).to_numpy()
        if labels:
            needs["label"] = self.labelled
        if dates and self.dated.any():
            needs["date"] = self.dated
        return self._having(needs)

    def sections(self) -> list[Section]:
        facts = [counted(len(self), "document")]
        if label_count := int(np.count_nonzero(self.label_sets.counts())):
            facts.append(counted(label_count, "label"))
        if span := self.span:
            facts.append(f"{span[0]} to {span[1]}")
        head = self.take(slice(5))
        rows = [
            (date, " | ".join(labels), _beginning(text))
            for date, labels, text in zip(
                head.dates, head.label_sets.to_lists(), head.texts, strict=True
            )
        ]
        table = Table("First documents", ("date", "label", "text"), rows)
        return [f"{self.source}: {', '.join(facts)}.", table]

    def to_table(self) -> pl.DataFrame:
        """The dates, labels and texts as they were understood."""
        label_type = pl.List(pl.String) if self.label_sets.multi_label else pl.String
        return pl.DataFrame(
            {"date": self.dates, "label": self.labels, "text": self.texts},
            schema={"date": pl.Date, "label": label_type, "text": pl.String},
        )

    def to_dict(self) -> dict[str, Any]:
        dates = [date and date.isoformat() for date in self.dates]
        return {"date": dates, "label": self.labels, "text": self.texts.to_list()}

    def _with_dates(self) -> Self:
        return self._having({"date": self.dated})

    def _having(self, needs: dict[str, Flags]) -> Self:
        if not len(self):
            raise ChronotextError(f"{self.source}: has no documents. Pass some.")
        kept = np.ones(len(self), np.bool_)
        for thing, present in needs.items():
            kept &= present
            if not kept.any():
                rows = "no usable row" if present.any() else "no row"
                raise ChronotextError(
                    f"{self.source}: {rows} has a {thing}. Name the column with --{thing}; "
                    f"there are {listed(self.table.columns)}."
                )
        for thing, present in needs.items():
            if missing := int((~present).sum()):
                rows = f"{counted(missing, 'row')} with no {thing}"
                warn(f"{self.source}: left out {rows} ({self.places.first_few(~present)}).")
        return self if kept.all() else self.take(kept)


def _beginning(text: str) -> str:
    line = " ".join(text[:200].split())
    return line if len(line) <= 60 else f"{line[:57]}..."


def no_labels(count: int) -> Labels:
    return Labels((), np.zeros(count + 1, np.int64), np.zeros(0, np.int32), multi_label=False)
