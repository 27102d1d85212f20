"""Documents with their labels and dates."""

import datetime
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronotext._data.date_column import parse_days
from chronotext._data.dates import NO_DAY, date_of, parse_span
from chronotext._data.labels import Labels
from chronotext._data.locations import RowLocations
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import as_series, as_text, has_content
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.errors import ChronotextError, NothingNewError, warn
from chronotext._utils.messages import pluralise, quote_all, quoted
from chronotext._utils.results import Result, Section, Table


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
    labelled: Mask
    days: NDArray[np.int32]
    table: pl.DataFrame
    read_options: ReadOptions
    source: str
    locations: RowLocations

    @classmethod
    def from_values(cls, texts: Any, labels: Labels | None = None, dates: Any = None) -> Self:
        """A corpus of sequences that are already in memory, one entry for each document."""
        strings = as_text(as_series(texts, "texts")).fill_null("").alias("text")
        count = len(strings)
        days = np.full(count, NO_DAY, np.int32) if dates is None else parse_days(dates)
        label_sets = Labels.empty(count) if labels is None else labels
        for name, length in (("labels", len(label_sets)), ("dates", len(days))):
            if length != count:
                raise ChronotextError(
                    f"{name}: there are {length:,} for {pluralise(count, 'text')}. "
                    "Pass one for each text."
                )
        labelled = (label_sets.sizes > 0) | label_sets.multi_label
        places = RowLocations.from_count("the data", count)
        table = strings.to_frame()
        return cls(strings, label_sets, labelled, days, table, ReadOptions(), "the data", places)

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
    def dated(self) -> Mask:
        flags: Mask = self.days != NO_DAY
        return flags

    @property
    def span(self) -> tuple[datetime.date, datetime.date] | None:
        """The first and the last date."""
        days = self.days[self.dated]
        return (date_of(days.min()), date_of(days.max())) if len(days) else None

    def take(self, rows: Ints | Mask | slice | list[int]) -> Self:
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
            locations=self.locations.take(positions),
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
            raise NothingNewError(
                f"{self.source}: no document is dated from {since or 'the start'} to "
                f"{until or 'the end'}; the dates run from {span[0]} to {span[1]}. "
                "Change --since or --until."
            )
        return dated.take(inside)

    def usable(self, *, labels: bool, dates: bool, text: bool = True) -> Self:
        """The documents that have all the things asked for. The others are told of.

        A corpus with no dates at all loses nothing to `dates`.
        """
        needs: dict[str, Mask] = {}
        if text:
            needs["text"] = has_content(self.texts).to_numpy()
        if labels:
            needs["label"] = self.labelled
        if dates and self.dated.any():
            needs["date"] = self.dated
        return self._having(needs)

    def sections(self) -> list[Section]:
        facts = [pluralise(len(self), "document")]
        if label_count := int(np.count_nonzero(self.label_sets.counts())):
            facts.append(pluralise(label_count, "label"))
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

    def _having(self, needs: dict[str, Mask]) -> Self:
        if not len(self):
            raise ChronotextError(f"{self.source}: has no documents. Pass some.")
        kept = np.ones(len(self), np.bool_)
        for thing, present in needs.items():
            kept &= present
            if not kept.any():
                rows = "no usable row" if present.any() else "no row"
                raise ChronotextError(
                    f"{self.source}: {rows} has a {thing}. Name the column with --{thing}; "
                    f"there are {quote_all(self.table.columns)}."
                )
        for thing, present in needs.items():
            if missing := int((~present).sum()):
                rows = f"{pluralise(missing, 'row')} with no {thing}"
                warn(f"{self.source}: left out {rows} ({self.locations.describe_rows(~present)}).")
        return self if kept.all() else self.take(kept)


def _beginning(text: str) -> str:
    line = " ".join(text[:200].split())
    return line if len(line) <= 60 else f"{line[:57]}..."


# Below this many documents, labels that never repeat may be just a first try.
_FEWEST_TO_JUDGE = 20
_MOST_SINGLETONS = 0.8


def check_labels(corpus: Corpus) -> None:
    """Refuse one label only, labels that are really ids or free text, and too many labels."""
    counts = corpus.label_sets.counts()
    names = [corpus.label_sets.names[label] for label in np.flatnonzero(counts)]
    columns = corpus.read_options.label_names
    place = f"{corpus.source}, column {quote_all(columns, 3)}" if columns else corpus.source
    if len(names) < 2:
        found = f"has only the label {quoted(names[0])}" if names else "has no labels"
        raise ChronotextError(
            f"{place}: {found}, and a classifier needs two or more. "
            "Add documents with other labels, or name another column with --label."
        )
    documents = int(corpus.labelled.sum())
    if documents >= _FEWEST_TO_JUDGE and (counts == 1).sum() > _MOST_SINGLETONS * counts.sum():
        is_prose = np.median([len(name.split()) for name in names[:1000]]) > 3
        raise ChronotextError(
            f"{place}: looks like {'free text' if is_prose else 'an id'}, not a label: "
            f"{documents:,} documents have {len(names):,} different values, such as "
            f"{quoted(names[0])}. Name the label column with --label."
        )
    if len(names) > (limit := corpus.read_options.limits.max_labels):
        raise ChronotextError(
            f"{place}: has {len(names):,} labels, and the limit is {limit:,}. "
            "Name another column with --label, or raise --max-labels."
        )


def row_fingerprints(corpus: Corpus) -> Ints:
    """Return a 64-bit hash of each row's text, day and labels, the same on any machine."""
    labels = corpus.label_sets
    digests = b"".join(blake2b(name.encode(), digest_size=4).digest() for name in labels.names)
    sums = np.bincount(labels.row_indices, np.frombuffer(digests, "<u4")[labels.ids], len(labels))
    salts = np.stack([sums, corpus.days], axis=1).astype("<i8").view("V16").ravel().tolist()
    rows = zip(corpus.texts.cast(pl.Binary).to_list(), salts, strict=True)
    digests = b"".join(blake2b(text, digest_size=8, salt=salt).digest() for text, salt in rows)
    return np.frombuffer(digests, "<i8").astype(np.int64)
