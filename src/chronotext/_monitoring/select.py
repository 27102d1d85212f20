"""The rows most worth labelling, as a sheet that `update` can read back."""

from dataclasses import dataclass
from itertools import islice
from numbers import Integral

import numpy as np
import polars as pl

from chronotext._data.column_names import name_words
from chronotext._data.corpus import Corpus
from chronotext._evaluation.constants import MIN_RANDOM_ROWS
from chronotext._io.write import table_writer, with_new_columns
from chronotext._model.batch import INFORMATIVE, PICKED_AS, RANDOM
from chronotext._model.model import Model
from chronotext._monitoring.observed import Observations
from chronotext._monitoring.worth import by_worth
from chronotext._utils.arrays import Ints, Mask
from chronotext._utils.errors import ChronotextError, warn
from chronotext._utils.files import StrPath
from chronotext._utils.messages import pluralise, quote_all
from chronotext._utils.progress import note
from chronotext._utils.results import Result, Section
from chronotext._utils.serialisation import json_keys


@json_keys("documents", "selected", "random", "label_columns", "rows")
@dataclass(frozen=True, repr=False)
class Selection(Result):
    documents: int  # that there were to choose from
    selected: int
    random: int
    label_columns: list[str]  # to fill in
    rows: list[int]  # positions among the documents that were passed, in the sheet's order
    _sheet: pl.DataFrame

    def to_table(self) -> pl.DataFrame:
        """The sheet."""
        return self._sheet

    def save(self, path: StrPath) -> None:
        """Write the sheet, in the format that the file's name asks for."""
        with table_writer(path) as write:
            write(self._sheet)

    def sections(self) -> list[Section]:
        too_few = f" It takes {MIN_RANDOM_ROWS} random rows to refresh the model's forecast."
        return [
            f"Picked {self.selected:,} of {pluralise(self.documents, 'document')}: "
            f"{self.selected - self.random:,} for what they would teach, and {self.random:,} at "
            f"random.{too_few * (self.random < MIN_RANDOM_ROWS)}",
            f"Fill in {quote_all(self.label_columns, 4)} from the top, keep the column "
            f'"{PICKED_AS}", and pass the sheet to `update`.',
        ]


def select_rows(model: Model, corpus: Corpus, n: int, random_share: float, seed: int) -> Selection:
    for flag, value, least in (("-n", n, 1), ("--seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise ChronotextError(
                f"{flag}: {value!r} will not do. Pass a whole number from {least}."
            )
    if not 0 <= random_share <= 1:
        raise ChronotextError(f"--random-share: {random_share:g} is no share. Pass 0 to 1.")
    corpus = corpus.usable(labels=False, dates=False, text=False)
    observed = Observations.of(model, corpus)
    random = np.random.default_rng(seed)
    distinct = _distinct(corpus, random.permutation(np.flatnonzero(_open_rows(corpus, observed))))
    if len(distinct) < n:
        warn(
            f"{corpus.source}: has only {pluralise(len(distinct), 'different text')} to pick from."
        )
    count = min(n, len(distinct))
    drawn, others = np.split(distinct, [round(count * random_share)])
    best = by_worth(observed, model.history.documents, drawn, others)
    taken = np.fromiter(islice(best, count - len(drawn)), int)
    # Evenly mixed, so that a sheet that is only half filled in holds both kinds.
    places = [(np.arange(len(rows)) + 0.5) / max(len(rows), 1) for rows in (drawn, taken)]
    order = np.argsort(np.concatenate(places), kind="stable")
    rows = np.concatenate([drawn, taken])[order]
    sheet, label_columns = _sheet(model, corpus, observed, rows, order < len(drawn))
    return Selection(len(corpus), count, len(drawn), label_columns, rows.tolist(), sheet)


def _open_rows(corpus: Corpus, observed: Observations) -> Mask:
    """Those that hold a word, and have no label yet."""
    worded: Mask = np.diff(observed.usage.matrix.indptr) > 0
    if not worded.any():
        raise ChronotextError(f"{corpus.source}: no row has a word. Name the column with --text.")
    if not (worded & ~corpus.labelled).any():
        warn(f"{corpus.source}: every row has a label already, so these are picked to be checked.")
        return worded
    for left_out, why in ((~worded, "without a word"), (corpus.labelled, "with a label")):
        if left_out.any():
            note(f"{corpus.source}: passed over {pluralise(left_out.sum(), 'row')} {why}.")
    return worded & ~corpus.labelled


def _distinct(corpus: Corpus, rows: Ints) -> Ints:
    """The first of `rows` with each text, whatever its case, spacing and punctuation."""
    texts = corpus.texts.gather(rows).str.normalize("NFKC").str.to_lowercase()
    bare = texts.str.replace_all(r"[\s\p{P}]+", " ").str.strip_chars()
    return np.asarray(rows[bare.is_first_distinct().to_numpy()])


def _sheet(
    model: Model, corpus: Corpus, observed: Observations, rows: Ints, drawn: Mask
) -> tuple[pl.DataFrame, list[str]]:
    """And its empty label columns, which have the names that the model remembers."""
    table, found = corpus.table[rows], corpus.read_options.label_names
    wanted = model.read_options.label_names or found
    is_there = bool(found) and [*map(name_words, found)] == [*map(name_words, wanted)]
    names = [*found] if is_there else [model.read_options.label or "label"]
    new = {}
    if is_there:
        if corpus.labelled[rows].any():
            new = {f"earlier_{name}": table[name] for name in names}
        table = table.drop(names)
    separator = model.read_options.label_separator or "|"
    suggested = [*map(separator.join, observed.predicted.take(rows).to_lists())]
    new |= {
        PICKED_AS: pl.Series(np.where(drawn, RANDOM, INFORMATIVE)),
        "confidence": pl.Series(observed.confidence[rows].round(4)),
        "suggested": pl.Series(suggested, dtype=pl.String),
        **dict.fromkeys(names, pl.Series([None] * len(rows), dtype=pl.String)),
    }
    sheet = with_new_columns(table, new)
    return sheet, sheet.columns[-len(names) :]
