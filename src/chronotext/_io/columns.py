"""Which columns hold the text, the labels and the date: by name first, then by content."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

import polars as pl

from chronotext._data.column_names import (
    DATE,
    ID,
    LABEL,
    LATER,
    PATENT_CODES,
    TEXT,
    TITLE,
    Names,
    is_known,
    name_words,
    rank,
)
from chronotext._data.date_column import share_of_dates
from chronotext._data.read_options import ReadOptions
from chronotext._data.values import as_text, has_content
from chronotext._io.labels import is_indicator
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.messages import quote_all, quoted
from chronotext._utils.progress import note

_SAMPLE = 500
# Cells of no more bytes than this, on average, may be names or codes.
_SHORT = 50
_LAST_RESORT = 100
_OWN_OUTPUT = ("predicted", "confidence", "explanation")


def choose_columns(
    table: pl.DataFrame, source: str, reading: ReadOptions, remembered: ReadOptions
) -> ReadOptions:
    """`reading` with the columns filled in. The label and the date may stay open."""
    chooser = _Chooser(table, source, reading, remembered)
    text, date = chooser.text(), chooser.date()
    return replace(reading, text=text, date=next(iter(date), None)).with_label_names(
        chooser.label()
    )


def choose_text(
    table: pl.DataFrame, source: str, reading: ReadOptions, remembered: ReadOptions
) -> tuple[str, ...]:
    text_only = ReadOptions(text=reading.text)
    return _Chooser(table, source, text_only, remembered).text()


def describe_columns(reading: ReadOptions) -> str:
    roles = {"text": reading.text, "label": reading.label_names, "date": _date_of(reading)}
    return "; ".join(
        f"{role} from {quote_all(names, 4)}" if names else f"no {role} column"
        for role, names in roles.items()
    )


class _Chooser:
    def __init__(
        self, table: pl.DataFrame, source: str, reading: ReadOptions, remembered: ReadOptions
    ) -> None:
        self.table, self.source, self.reading = table, source, reading
        asked = {"text": reading.text, "label": reading.label_names, "date": _date_of(reading)}
        self.settled = {role: self._asked(role, names) for role, names in asked.items() if names}
        self.before = {
            "text": remembered.text,
            "label": remembered.label_names,
            "date": _date_of(remembered),
        }
        for role, names in self.before.items():
            found = tuple(filter(None, map(self._called, names)))
            if names and len(found) == len(names) and set(found) <= set(self._free()):
                self.settled.setdefault(role, found)

    def text(self) -> tuple[str, ...]:
        return self._choose("text", self._find_text)

    def date(self) -> tuple[str, ...]:
        return self._choose("date", self._find_date)

    def label(self) -> tuple[str, ...]:
        return self._choose("label", self._find_label)

    def _choose(self, role: str, find: Callable[[], tuple[str, ...]]) -> tuple[str, ...]:
        if role not in self.settled:
            found = self.settled[role] = find()
            if found and self.before[role]:
                is_usual = all(map(is_known, found))
                (note if is_usual else warn)(
                    f"{self.source}: the model took its {role} from "
                    f"{quote_all(self.before[role], 4)}"
                    f", so here it is {quote_all(found, 4)}. If not, pass --{role}."
                )
        return self.settled[role]

    def _find_text(self) -> tuple[str, ...]:
        free = [name for name in self._free() if rank(name, ID) is None]
        bodies = self._named(TEXT, free, self._may_be_text)
        if exact := [name for name in bodies if rank(name, TEXT) == 0]:
            return self._surest("text", dict.fromkeys(exact, 0))
        titles = self._named(TITLE, free, self._may_be_text)
        bodies = {name: sureness for name, sureness in bodies.items() if name not in titles}
        if bodies:
            longest_first = sorted(bodies, key=self._length, reverse=True)
            body = self._surest("text", {name: bodies[name] for name in longest_first})
            return (*sorted(titles, key=titles.__getitem__)[:1], *body)
        lengths = {name: self._length(name) for name in self._free() if self._is_unnamed_text(name)}
        longest = max(lengths.values(), default=0)
        if titles and longest <= max(_SHORT, *map(self._length, titles)):
            return tuple(titles)[:2]
        if not longest:
            raise ChronotextError(
                f"{self.source}: no column holds text. Name one with --text; "
                f"there are {quote_all(self.table.columns)}."
            )
        longest_first = sorted(lengths, key=lengths.__getitem__, reverse=True)
        close = (name for name in longest_first if lengths[name] > 0.7 * longest)
        return self._surest("text", dict.fromkeys(close, 0))

    def _find_date(self) -> tuple[str, ...]:
        def is_date(name: str) -> bool:
            # A column called "date" is the date even if it is faulty: its faults must be told.
            return rank(name, DATE) == 0 or share_of_dates(self._cells(name), numbers=True) >= 0.5

        ranks = self._named(DATE, self._free(), is_date) or {
            name: 0
            for name in self._free()
            if share_of_dates(self._cells(name), numbers=False) >= 0.7
        }
        late = {name: _LAST_RESORT * (rank(name, LATER) is not None) for name in ranks}
        return self._surest("date", {name: ranks[name] + late[name] for name in ranks})

    def _find_label(self) -> tuple[str, ...]:
        free = [name for name in self._free() if not name.startswith(_OWN_OUTPUT)]
        indicators = tuple(name for name in free if is_indicator(self.table[name]))
        codes = self._named(PATENT_CODES, free, lambda _: self.reading.ipc_level is not None)
        named = codes or self._named(LABEL, free, lambda _: True)
        if len(indicators) > 1:
            named = {n: r for n, r in named.items() if n not in indicators or r == 0}
        if filled := {n: r for n, r in named.items() if r == 0 or len(self._cells(n))}:
            # Where both "category" and "category_id" would do, people can read the first.
            coded = {name: name_words(name)[-1] == "id" for name in filled}
            ranks = {name: filled[name] + coded[name] for name in filled}
            if min(ranks.values()) > 0:
                others = (n for n in free if n not in ranks and self._repeats(n))
                ranks |= dict.fromkeys(others, _LAST_RESORT)
            return self._with_namesakes(self._surest("label", ranks)[0])
        if self.before["text"] and self.before["text"] == self.settled["text"]:
            return ()  # The same export as before, without its labels: nothing else will do.
        repeating = [name for name in free if name not in indicators and self._repeats(name)]
        if len(indicators) > 1:
            if repeating:
                self._warn_of_tie("label", indicators, repeating)
            return indicators
        return self._surest("label", dict.fromkeys([*repeating, *indicators], 0))

    def _with_namesakes(self, name: str) -> tuple[str, ...]:
        """Jira gives each of an issue's labels a column, and calls them all "Labels"."""
        if name.lower() not in ("labels", "tags"):
            return (name,)
        return (name, *(c for c in self._free() if re.fullmatch(rf"{name}_\d+", c)))

    def _asked(self, role: str, names: Sequence[str]) -> tuple[str, ...]:
        found: list[str] = []
        for name in names:
            if column := self._called(name):
                found.append(column)
            elif "*" in name and (some := [c for c in self.table.columns if fnmatchcase(c, name)]):
                found += some
            elif all(parts := [self._called(part) or "" for part in name.split(",")]):
                found += parts
            elif name != "none" or role == "text":
                raise ChronotextError(
                    f"{self.source}: has no column {quoted(name)}. "
                    f"Pass --{role} one of {quote_all(self.table.columns, 30)}."
                )
        return tuple(dict.fromkeys(found))

    def _called(self, name: str) -> str | None:
        """The column `name`, in whatever case and spacing."""
        if name in self.table:
            return name
        alike = [column for column in self.table.columns if name_words(column) == name_words(name)]
        return alike[0] if len(alike) == 1 and name_words(name) and "*" not in name else None

    def _free(self) -> list[str]:
        taken = {name for names in self.settled.values() for name in names}
        return [name for name in self.table.columns if name not in taken]

    def _named(self, names: Names, among: list[str], fits: Callable[[str], bool]) -> dict[str, int]:
        ranks = ((name, rank(name, names)) for name in among)
        return {name: sureness for name, sureness in ranks if sureness is not None and fits(name)}

    def _surest(self, role: str, ranks: Mapping[str, int]) -> tuple[str, ...]:
        best = min(ranks.values(), default=0)
        tied = [name for name, sureness in ranks.items() if sureness == best]
        if len(tied) > 1:
            self._warn_of_tie(role, tied[:1], tied[1:])
        elif best > 0 and (others := [name for name in ranks if name not in tied]):
            note(f"{self.source}: the {role} could also be {quote_all(others, 4)}; see --{role}.")
        return tuple(tied[:1])

    def _warn_of_tie(self, role: str, chosen: Sequence[str], others: Sequence[str]) -> None:
        warn(
            f"{self.source}: took the {role} from {quote_all(chosen, 4)}, "
            f"but {quote_all(others, 4)} "
            f"is as likely. Choose with --{role}."
        )

    @cached_property
    def _sample(self) -> pl.DataFrame:
        return self.table.gather_every(max(len(self.table) // _SAMPLE, 1))

    def _cells(self, name: str) -> pl.Series:
        """The filled cells of a sample of the rows, as text."""
        cells = as_text(self._sample[name])
        return cells.filter(has_content(cells))

    def _length(self, name: str) -> float:
        return int(self._cells(name).str.len_bytes().sum()) / max(len(self._sample), 1)

    def _may_be_text(self, name: str) -> bool:
        if rank(name, TEXT) == 0:
            return True
        # "Content type" and "Review date" are no texts, though each has a word for one.
        last_word = name_words(name)[-1]
        is_other = any(rank(last_word, names) is not None for names in (LABEL, DATE))
        return not is_other and self._is_wordy(name)

    def _is_unnamed_text(self, name: str) -> bool:
        """A file that lacks its text must not have its labels or its authors taken for it."""
        is_other = name in self.before["label"] or any(
            rank(name, names) is not None for names in (LABEL, DATE, ID)
        )
        return self._is_wordy(name) and (not is_other or self._length(name) > _SHORT)

    def _is_wordy(self, name: str) -> bool:
        cells = self._cells(name)
        has_words = cells.str.contains(r"\p{L}") & ~cells.str.contains(r"^https?://\S*$")
        return 2 * has_words.sum() > len(cells) and share_of_dates(cells, numbers=False) < 0.5

    def _repeats(self, name: str) -> bool:
        cells = self._cells(name)
        return (
            rank(name, ID) is None
            and 1 < cells.n_unique() <= 0.75 * len(cells)
            and self._length(name) < 100
            and share_of_dates(cells, numbers=False) < 0.5
        )


def _date_of(reading: ReadOptions) -> tuple[str, ...]:
    return () if reading.date is None else (reading.date,)
