"""What a column's name and a sample of its cells say about the roles that it could have."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from chronotext._data.date_column import share_of_dates
from chronotext._data.values import has_content
from chronotext._io.column_names import (
    DATE,
    ID,
    LABEL,
    TEXT,
    TITLE,
    Vocabulary,
    is_named,
    name_rank,
    name_words,
    word_set,
)
from chronotext._io.labels import MAX_RATINGS
from chronotext._io.nested import NESTED_START, ColumnResolver, as_prose

# All the words and numbers here are set by hand.
# The end of a path that only says how a value is wrapped, as in "issuetype.name".
_VALUE_KEYS = word_set("name value values nodes node edges displayname rendered")
# A nested record of something other than the document.
_OTHER_RECORDS = word_set("parent project user author owner creator reporter assignee")
# What is written after the label is given, and so would not be there to predict from.
_WRITTEN_LATER = word_set(
    "comment comments status state resolution resolved solution response reply replies answer"
    " outcome close closed closure closing history"
)
# The date of a later event is not the document's date.
_LATER_EVENTS = word_set(
    "update updated modified close closed solved resolved resolution due edited changed last"
    " birth completed end ended"
)
# Numbers and flags that count or administer things.
_BOOKKEEPING = word_set(
    "count total num n by version time duration size annotator batch row page position order"
    " weight year month day age locked draft cancelled deleted archived"
)
# Values that repeat, but say who handled a document or where it came from.
_PROVENANCE = word_set(
    "split fold lang language source annotator assignee agent reporter creator owner caller"
    " requester channel origin platform device region country city location site customer company"
)
_ADDRESSES = word_set("from to cc sender email file filename path login")

_NUMBER = r"^\s*[-+]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?\s*$"
_YES_OR_NO = r"(?i)^\s*(?:yes|no|y|n|true|false|n/a|ja|nein|oui|non)\s*$"
_IDENTIFIER = r"^(?:https?://\S*|[!-~]*[0-9@][!-~]*)$"
# The columns that `predict` and `select` write, with the suffix that a taken name gets.
_PREDICTION = r"(?i)(?:.*[\W_])?(?:predicted|predictions?|confidence|suggested)(?![^\W_])"
_BESIDE_PREDICTION = (
    r"(?:needs_review|review_reason|review_chance|picked_as|novelty|level|explanation|probability)"
    r"(?:_\d+)*$|similar_\d|earlier_"
)
_SAMPLE_ROWS = 500
# Cells of no more bytes than this, on average, may be names or codes.
SHORT_TEXT = 50
_MIN_PROSE_LENGTH = 25
_MAX_LABEL_LENGTH = 100
_MAX_TERM_LENGTH = 30
_MIN_ROWS_TO_COUNT = 10


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A column, or a path into one, and the sample of rows that it is judged by."""

    name: str
    sample: ColumnResolver
    root: str  # the table's column that holds it

    @cached_property
    def path(self) -> list[str]:
        """The parts of a dotted name, without any at its end that only wrap the value."""
        parts = self.name.split(".") if ". " not in self.name else [self.name]
        while len(parts) > 1 and "".join(name_words(parts[-1])) in _VALUE_KEYS | {""}:
            parts.pop()
        return parts

    @property
    def field(self) -> str:
        """The part of the name that says what the values are: "type" in "fields.type.name"."""
        return self.path[-1]

    def rank(self, usual: Vocabulary) -> int | None:
        """Return how surely the field has one of the `usual` names; see `name_rank`."""
        return name_rank(self.field, usual)

    def depth(self, *roles: Vocabulary, envelope: Collection[str] = ()) -> int:
        """Count the objects around the field, except the `envelope` and those named for `roles`."""
        depth = sum(not (part in envelope or is_named(part, *roles)) for part in self.path[:-1])
        return depth + ("parent" in name_words(self.field))

    def is_same_field(self, other: Self) -> bool:
        """Return whether one of the two is nested in the other."""
        shorter, longer = sorted((self.path, other.path), key=len)
        return shorter != longer and longer[: len(shorter)] == shorter

    @property
    def is_of_another_record(self) -> bool:
        return any(_OTHER_RECORDS.intersection(name_words(part)) for part in self.path[:-1])

    @property
    def is_written_later(self) -> bool:
        if self.rank(LABEL) == 0 or name_words(self.field)[-1:] == ("label",):
            return False
        *qualifiers, last = name_words(self.field) or [""]
        if qualifiers and last == "notes":  # As in "agent notes".
            return True
        return bool(_WRITTEN_LATER.intersection(name_words(".".join(self.path))))

    @property
    def is_later_event(self) -> bool:
        return bool(_LATER_EVENTS.intersection(name_words(self.name)))

    @property
    def is_provenance(self) -> bool:
        return bool(_PROVENANCE.intersection(name_words(self.field)))

    @property
    def is_id(self) -> bool:
        return is_named(self.field, ID) or bool(_ADDRESSES.intersection(name_words(self.field)))

    @cached_property
    def is_bookkeeping(self) -> bool:
        """Whether it holds numbers or flags under a name such as "label_count" or "votes"."""
        is_plural = re.search(r"[^aisu]s$", self.field.lower()) and not is_named(self.field, LABEL)
        if is_plural and self.is_numeric and self.cells.n_unique() > 2:
            return True
        is_named_so = _BOOKKEEPING.intersection(name_words(self.field))
        return bool(is_named_so) and not self.has_letters_in_most_cells

    @cached_property
    def column(self) -> pl.Series:
        return self.sample.column(self.name)

    @cached_property
    def cells(self) -> pl.Series:
        """The cells that hold something, as text."""
        cells = as_prose(self.column)
        return cells.filter(has_content(cells) & ~cells.is_in(["[]", "{}"]).fill_null(False))

    @property
    def fill(self) -> float:
        """The share of the rows that have a value."""
        return len(self.cells) / len(self.column)

    @cached_property
    def mean_length(self) -> float:
        """The bytes in a cell, on average over all rows."""
        return int(self.cells.str.len_bytes().sum()) / len(self.column)

    @cached_property
    def distinct_share(self) -> float:
        return self.cells.n_unique() / max(len(self.cells), 1)

    @property
    def is_constant(self) -> bool:
        return len(self.cells) >= _MIN_ROWS_TO_COUNT and self.cells.n_unique() == 1

    @property
    def is_categorical(self) -> bool:
        """Whether a few values come again and again."""
        return len(self.cells) >= _MIN_ROWS_TO_COUNT and self.distinct_share < 0.3

    @cached_property
    def is_numeric(self) -> bool:
        return self._share(_NUMBER) > 0.5

    @cached_property
    def is_json(self) -> bool:
        """Whether the cells hold lists or objects."""
        return self._share(NESTED_START + r"(?s:.*[\]}]\s*$|$)") > 0.5

    @cached_property
    def has_objects(self) -> bool:
        """Whether nearly every cell is an object, or a list of them."""
        return self._share(r"""^\s*(?:\[\s*)*\{\s*["']""") > 0.9

    @cached_property
    def has_letters_in_most_cells(self) -> bool:
        """Whether most cells have letters, and are more than a yes or a no."""
        return self._share(r"\p{L}") - self._share(_YES_OR_NO) > 0.5

    @cached_property
    def is_date(self) -> bool:
        return share_of_dates(self.cells, numbers=False) >= 0.5

    @cached_property
    def has_words(self) -> bool:
        """Whether it could be text. Counters, yes and no, JSON, links and dates cannot."""
        if not self.has_letters_in_most_cells or self.is_json:
            return False
        return self._share(r"^https?://\S*$") < 0.5 and not self.is_date

    @property
    def is_named_text(self) -> bool:
        """Whether it is a body or a title, by its name and its cells."""
        if self.rank(TEXT) == 0:
            return not (self.is_json or self.is_numeric or self._share(_YES_OR_NO) > 0.5)
        if not is_named(self.field, TEXT, TITLE) or is_named(self.field, ID):
            return False
        # "Content type" and "Review date" are not texts, though each name has a word for text.
        last_word = name_words(self.field)[-1]
        return (last_word == "data" or not is_named(last_word, LABEL, DATE)) and self.has_words

    @property
    def is_unnamed_text(self) -> bool:
        """Whether it could be the text, though its name does not say so."""
        if self.name != self.root or self.column.dtype.is_nested() or not self.has_words:
            return False
        # In a file that lacks its text, labels or authors must not be taken for the text.
        if self.is_id or is_named(self.field, LABEL, DATE):
            return self.mean_length > SHORT_TEXT and self._share(_IDENTIFIER) < 0.5
        return self._share(_IDENTIFIER) < 0.9 or self.mean_length < _MIN_PROSE_LENGTH

    @property
    def is_prose(self) -> bool:
        """Whether it has sentences, which differ from row to row."""
        is_long = self.mean_length >= _MIN_PROSE_LENGTH * self.fill
        return is_long and self.distinct_share > 0.5 and self._share(_IDENTIFIER) < 0.5

    @property
    def is_list_of_terms(self) -> bool:
        """Whether the cells list short items, such as keywords or authors."""
        marks = int(self.cells.str.count_matches(r"[,;|]").sum())
        items = marks + len(self.cells)
        return (
            marks >= 2 * len(self.cells)
            and self.mean_length * len(self.column) < _MAX_TERM_LENGTH * items
        )

    @property
    def is_unnamed_label(self) -> bool:
        """Whether it could be the label, though its name does not say so."""
        if self.is_id or self.has_objects or self.is_bookkeeping:
            return False
        has_fractions = self.is_numeric and self._share(r"[.,][0-9]*[1-9]") > 0.5
        return (
            self.cells.n_unique() > 1
            and self.distinct_share <= 0.75
            and self.mean_length < _MAX_LABEL_LENGTH
            and not (has_fractions and self.cells.n_unique() > MAX_RATINGS)
            and not self.is_date
        )

    def _share(self, pattern: str) -> float:
        return int(self.cells.str.contains(pattern).sum()) / max(len(self.cells), 1)


def output_columns(names: list[str]) -> set[str]:
    """Return the columns that hold a classifier's answers, and are not part of the documents.

    >>> sorted(output_columns(["label_1", "label_2", "probability_1", "explanation"]))
    ['label_1']
    """
    outputs = {name for name in names if re.match(_PREDICTION, name)}
    if outputs:
        outputs |= {name for name in names if re.match(_BESIDE_PREDICTION, name)}
    # `predict` writes a label_1 for each probability_1, after any label_1 of the user's.
    for rank in {match[1] for name in names if (match := re.match(r"probability(_\d+)", name))}:
        labels, probabilities = (
            [name for name in names if re.fullmatch(rf"{stem}{rank}(_\d+)?", name)]
            for stem in ("label", "probability")
        )
        outputs.update(labels[-len(probabilities) :])
    return outputs


def profile_columns(table: pl.DataFrame) -> list[ColumnProfile]:
    """Return the table's columns, and the paths into those that hold objects."""
    sample = ColumnResolver(table.gather_every(max(len(table) // _SAMPLE_ROWS, 1)))
    # A field that is sometimes an object is profiled whole, and any other object by its fields.
    objects = [name for name in sample.fields if name in sample.table]
    mixed = [name for name in objects if sample.table[name].count()]
    left_out = {*objects} - {*mixed} | {field for name in mixed for field in sample.fields[name]}
    profiles = []
    for name in table.columns:
        if name in left_out:
            continue
        profiles.append(column := ColumnProfile(name, sample, root=name))
        if column.has_objects:
            profiles += [ColumnProfile(path, sample, root=name) for path in sample.paths(name)]
    return profiles
