"""What a column's name and a sample of its cells say about the roles that it could have."""

import re
from dataclasses import dataclass
from functools import cached_property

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
)
from chronotext._io.nested import NESTED_START, ColumnResolver, as_prose


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# All the words and numbers here are set by hand.
# The end of a path that only says how a value is wrapped, as in "issuetype.name".
_VALUE_KEYS = _words("name value values nodes node edges displayname rendered plain responses")
# The start of a path that only says how a record is wrapped, as in "fields.summary".
_ENVELOPES = _words(
    "fields data source attributes properties record item entry node result value payload meta"
    " metadata snippet annotation annotations issue ticket input inputs"
)
# A nested record of something else than the document.
_OTHER_RECORDS = _words(
    "parent user author creator reporter assignee assignees owner requester actor by project"
    " milestone repository repo organization retweeted quoted subtasks issuelinks links"
    " attachment attachments options predictions prediction drafts suggestion references"
)
# A table with one of these tracks work, so its comments come after the label.
WORKFLOW = _words("status state resolution assignee")
# What is written after the label is given, and so would not be there to predict from.
_WRITTEN_LATER = _words(
    "comment comments status state resolution resolved solution response reply replies answer"
    " outcome close closed closure closing worklog changelog history work"
)
# A later event is no document's date, however well it is named.
_LATER_EVENTS = _words(
    "update updated modified close closed solved resolved resolution resolutiondate due duedate"
    " edited changed last viewed birth merged completed replied end ended"
)
# Numbers and flags that count or administer things.
_BOOKKEEPING = _words(
    "total num n by hash version revision time duration size votes likes views retweets replies"
    " comments annotator annotations rater worker project batch row page position order weight"
    " year month day age locked draft pinned cancelled deleted archived truncated upvotes downvotes"
    " shares followers clicks reactions reopens attempts"
)
# Values that repeat, but say who handled a document or where it came from.
_PROVENANCE = _words(
    "split fold lang language source annotator assignee assigned agent reporter creator owner"
    " caller requester submitter channel via origin medium platform device browser region country"
    " city location site office customer client company plan tier weekday gender"
)
# Too common to make a column the label, but enough to prefer it to others with no usual name.
_LABEL_HINTS = _words("annotation choice group theme section product area overall")
_ADDRESSES = _words("from to cc sender email file filename path login")

_NUMBER = r"^\s*[-+]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?\s*$"
_YES_OR_NO = r"(?i)^\s*(?:yes|no|y|n|true|false|n/a|ja|nein|oui|non)\s*$"
_IDENTIFIER = r"^(?:https?://\S*|[!-~]*[0-9@][!-~]*)$"
_LABEL_CODE = r"(?i)^(?:label|class|category|topic|cwe)[-_][0-9]+\b"
# The columns that `predict` and `select` write, with the suffix that a taken name gets.
_PREDICTION = r"(?i)(?:.*[\W_])?(?:predicted|prediction|confidence|suggested)(?![^\W_])"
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
class Candidate:
    """A column, or a path into one, and the sample that it is judged by."""

    name: str
    sample: ColumnResolver
    root: str  # the table's column that holds it

    @cached_property
    def _segments(self) -> list[str]:
        segments = self.name.split(".") if ". " not in self.name else [self.name]
        while len(segments) > 1 and "".join(name_words(segments[-1])) in _VALUE_KEYS | {""}:
            segments.pop()
        return segments

    @property
    def field(self) -> str:
        """The part of the name that says what the values are: "type" in "fields.type.name"."""
        return self._segments[-1]

    @property
    def owners(self) -> list[str]:
        """The objects that the field is nested in, apart from mere envelopes."""
        owners = self._segments[:-1]
        return [owner for owner in owners if "".join(name_words(owner)) not in _ENVELOPES]

    def rank(self, usual: Vocabulary) -> int | None:
        """Return how surely the field has one of the `usual` names; see `name_rank`."""
        return name_rank(self.field, usual)

    def depth(self, *roles: Vocabulary) -> int:
        """Return how far it is from being the record's own field. "body.content" is that."""
        depth = sum(not is_named(owner, *roles) for owner in self.owners)
        return depth + 1 if "parent" in name_words(self.field) else depth

    def is_related(self, other: "Candidate") -> bool:
        """Return whether the two are parts of one nested field."""
        mine, theirs = [*self.owners, self.field], [*other.owners, other.field]
        shorter = min(len(mine), len(theirs))
        return len(mine) != len(theirs) and mine[:shorter] == theirs[:shorter]

    @property
    def is_of_another_record(self) -> bool:
        return any(_OTHER_RECORDS.intersection(name_words(owner)) for owner in self.owners)

    @property
    def is_written_later(self) -> bool:
        if self.rank(LABEL) == 0 or name_words(self.field)[-1:] == ("label",):
            return False
        words = {word for part in self._segments for word in name_words(part)}
        # "Work notes" are written later, but a "work type" is not.
        return bool(words & (_WRITTEN_LATER if "notes" in words else _WRITTEN_LATER - {"work"}))

    @property
    def is_later_event(self) -> bool:
        return bool(_LATER_EVENTS.intersection(name_words(self.name)))

    @property
    def is_provenance(self) -> bool:
        return bool(_PROVENANCE.intersection(name_words(self.field)))

    @property
    def has_label_hint(self) -> bool:
        return bool(_LABEL_HINTS.intersection(name_words(self.field)))

    @property
    def is_id(self) -> bool:
        return is_named(self.field, ID) or bool(_ADDRESSES.intersection(name_words(self.field)))

    @cached_property
    def is_bookkeeping(self) -> bool:
        """Whether it holds numbers or flags under a name such as "votes" or "label_count"."""
        words = set(name_words(self.field))
        return bool(words & (_BOOKKEEPING | {"count"})) and not self.has_letters_in_most_cells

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
        """Whether a few short values come again and again."""
        is_short = self.mean_length < _MIN_PROSE_LENGTH * self.fill
        return is_short and len(self.cells) >= _MIN_ROWS_TO_COUNT and self.distinct_share < 0.3

    @property
    def holds_label_codes(self) -> bool:
        """Whether the cells say what they are, as "CWE-79" and "class_3" do."""
        return self._share(_LABEL_CODE) > 0.5

    @cached_property
    def is_numeric(self) -> bool:
        return self._share(_NUMBER) > 0.5

    @cached_property
    def is_json(self) -> bool:
        """Whether the cells spell lists or objects."""
        return self._share(NESTED_START + r"(?s:.*[\]}]\s*$|$)") > 0.5

    @cached_property
    def has_objects(self) -> bool:
        """Whether nearly every cell is an object, or a list of them."""
        return self._share(r"""^\s*(?:\[\s*)*\{\s*["']""") > 0.9

    @cached_property
    def has_letters_in_most_cells(self) -> bool:
        """Whether the cells are mostly more than numbers, or yes and no."""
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
        if self.holds_label_codes:
            return False
        # "Content type" and "Review date" are no texts, though each has a word for one.
        last_word = name_words(self.field)[-1]
        return (last_word == "data" or not is_named(last_word, LABEL, DATE)) and self.has_words

    @property
    def is_unnamed_text(self) -> bool:
        """Whether it could be the text, though its name does not say so."""
        if self.name != self.root or self.column.dtype.is_nested() or not self.has_words:
            return False
        # A file that lacks its text must not have its labels or its authors taken for it.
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
        if self.is_id or self.name != self.root or self.has_objects or self.is_bookkeeping:
            return False
        has_fractions = self.is_numeric and self._share(r"[.,][0-9]*[1-9]") > 0.5
        return (
            self.cells.n_unique() > 1
            and self.distinct_share <= 0.75
            and self.mean_length < _MAX_LABEL_LENGTH
            and not (has_fractions and self.cells.n_unique() > 20)
            and not self.is_date
        )

    def _share(self, pattern: str) -> float:
        return int(self.cells.str.contains(pattern).sum()) / max(len(self.cells), 1)


def output_columns(names: list[str]) -> set[str]:
    """Return the columns that hold a classifier's answers, and so are no part of the documents.

    >>> sorted(output_columns(["label_1", "label_2", "probability_1", "explanation"]))
    ['label_1']
    """
    outputs = {name for name in names if re.match(_PREDICTION, name)}
    if outputs:
        outputs |= {name for name in names if re.match(_BESIDE_PREDICTION, name)}
    # Each probability_1 came with a label_1. The user's own label_1 stands before those.
    for rank in {match[1] for name in names if (match := re.match(r"probability(_\d+)", name))}:
        labels, probabilities = (
            [name for name in names if re.fullmatch(rf"{stem}{rank}(_\d+)?", name)]
            for stem in ("label", "probability")
        )
        outputs.update(labels[-len(probabilities) :])
    return outputs


def list_candidates(table: pl.DataFrame) -> list[Candidate]:
    """Return the table's columns, and the paths into those that hold objects."""
    sample = ColumnResolver(table.gather_every(max(len(table) // _SAMPLE_ROWS, 1)))
    # A field that is sometimes an object is one candidate. Otherwise each of its fields is one.
    objects = [name for name in sample.fields if name in sample.table]
    mixed = [name for name in objects if sample.table[name].count()]
    left_out = {*objects} - {*mixed} | {field for name in mixed for field in sample.fields[name]}
    candidates = []
    for name in table.columns:
        if name in left_out:
            continue
        candidates.append(column := Candidate(name, sample, root=name))
        if column.has_objects:
            candidates += [Candidate(path, sample, root=name) for path in sample.paths(name)]
    return candidates
